"""Read a reference as an upload with no panel, and say what that did to it."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from genofill.training.spec import TrainJob
from genofill_core.data.cohort import Cohort
from genofill_core.data.compressed_call_file import CompressedCallFile
from genofill_core.errors import InputError
from genofill_core.harmonise import Harmonised, harmonise
from genofill_core.harmonise.reasons import REPAIRED, Reason
from genofill_core.progress import Progress, Report
from genofill_core.qc.finding import counted, listed
from genofill_core.readers import read_genotypes
from genofill_core.readers.weak_calls import KEEP_THEM

STAGE = "Building the panel"
_LEFT_OUT = {
    Reason.NO_VARIATION: "no ALT allele",
    **dict.fromkeys([Reason.FILTER_KEPT, Reason.FAILED_FILTER], "a failed FILTER"),
}


def read_reference(job: TrainJob, scratch: Path, report: Report, species: str | None, build: str | None) -> Cohort:
    genotypes = read_genotypes([(file.path, file.name) for file in job.inputs], scratch / "read", job.options, report)
    harmonised = harmonise(
        genotypes, None, scratch / "cohort", report=report, species=species, build=build, call_file=CompressedCallFile
    )
    shutil.rmtree(scratch / "read")
    for note in _notes(harmonised):
        report(Progress(STAGE, message=note))
    cohort, name = harmonised.cohort, job.inputs[0].name
    if not any(len(chromosome.typed) for chromosome in cohort.chromosomes):
        if Reason.FILTER_KEPT in harmonised.reasons:
            raise InputError(
                f"No site of {name} passed its FILTER. If FILTER doesn't mark faults here, give {KEEP_THEM}."
            )
        raise InputError(f"{name} has no site with an ALT allele, so there is nothing to learn from.")
    if len(cohort.samples) < 2:
        raise InputError(f"{name} has one sample. A reference needs two at least, and better hundreds.")
    return cohort


def _notes(harmonised: Harmonised) -> Iterator[str]:
    yield from harmonised.genotypes.notes
    if count := harmonised.genotypes.weak_calls.total():
        yield f"Treated {counted(count, 'weak call')} as missing. To trust them, give {KEEP_THEM}."
    for reason, count in harmonised.reasons.items():
        sites = harmonised.site_list.lazy().filter(reason=reason.words).head(3)
        places = sites.select(pl.format("{}:{}", "chromosome", "position")).collect().to_series()
        action = "Repaired" if reason.action == REPAIRED else "Left out"
        words = _LEFT_OUT.get(reason, reason.words)
        yield f"{action} {counted(count, 'site')} ({words}), such as {listed(places.to_list())}."
    declared, cohort = harmonised.genotypes.declared_sex, harmonised.cohort
    if overruled := [
        name for name, sex in zip(cohort.samples, cohort.sex, strict=True) if declared.get(name, sex) != sex
    ]:
        yield f"Declared male, but kept with two copies of X as their calls show: {listed(overruled)}."
