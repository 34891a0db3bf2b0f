"""Which genotype files a job gives, and what they are called."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

from genofill.imputation.workspace import Workspace
from genofill.quality import Quality
from genofill_core.errors import InputError
from genofill_core.writers.bcf import Bcf
from genofill_core.writers.format import ChunkFile, Format, Written
from genofill_core.writers.indexed import Header
from genofill_core.writers.table import Table
from genofill_core.writers.vcf import Vcf

STEM = "imputed"
version_of = cache(version)


def formats_of(work: Workspace, notes: Sequence[tuple[str, str]] = ()) -> dict[str, Format]:
    """Return the job's formats by name. A choice that this upload can't have is refused."""
    options, cohort = work.job.options, work.cohort
    names = [chromosome.name for chromosome in cohort.chromosomes]
    header = Header(
        samples=cohort.samples,
        contigs=[name for one in cohort.chromosomes for name in one.contigs],
        fields=tuple(dict.fromkeys(options.fields.split(","))),
        filters=work.failed_filters,
        notes=notes,
        chromosome_set=cohort.chromosome_set,
    )
    if options.output_format == "bcf":
        return {"bcf": Bcf(header)}
    if options.output_format == "pgen":
        from genofill_core.writers.pgen import Pgen

        return {"pgen": Pgen(header, cohort.sex, cohort.pedigree, cohort.unpaired_x())}
    if options.output_format == "table" and not cohort.table:
        raise InputError(
            "Table output copies the layout of an uploaded table. Send one table, or choose vcf, bcf or pgen."
        )
    formats: dict[str, Format] = {"vcf": Vcf(header)}
    if cohort.table and options.output_format in ("table", "auto"):
        formats["table"] = Table(cohort.table, names)
    return formats


def header_notes(quality: Quality) -> list[tuple[str, str]]:
    """What made a result, so that the file says it even without quality.json."""
    provenance = quality.provenance
    models = dict.fromkeys(model.pin or model.architecture for model in quality.models)
    return [
        ("source", f"genofill {provenance.versions['genofill']}"),
        ("genofill_panel", provenance.panel.name),
        ("genofill_build", provenance.panel.build or provenance.options.get("build") or "unknown"),
        ("genofill_models", ",".join(models)),
    ]


def join_chunks(work: Workspace, format_: Format, chunks: Sequence[ChunkFile], folder: Path) -> list[Written]:
    if not work.job.options.split_chromosomes or isinstance(format_, Table):
        return format_.join(chunks, folder, STEM)
    written, taken = [], set()
    for chromosome, own in groupby(chunks, lambda chunk: chunk.chromosome):
        label = re.sub(r"[^A-Za-z0-9_-]", "_", chromosome)[:100]
        while label.lower() in taken:
            label += "_"
        taken.add(label.lower())
        written += format_.join(list(own), folder, f"{STEM}.{label}")
    return written
