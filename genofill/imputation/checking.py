"""Read, harmonise and check an upload, and put what was found into quality.json's terms."""

import platform
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import PurePath

import numpy as np
import polars as pl

from genofill.imputation.stage import Stage
from genofill.imputation.workspace import SITE_CHECKS_FILE, Workspace
from genofill.imputation.writing.formats import version_of
from genofill.imputation.writing.tsv_files import EXCLUDED_FILE, to_tsv
from genofill.quality import (
    FREQUENCY_CELLS,
    FileRecord,
    Finding,
    PanelRecord,
    Plots,
    Provenance,
    Quality,
    SampleQuality,
    SiteAction,
    Summary,
)
from genofill.spec import SELF_PANEL, ImputeJob, InputFile, Step
from genofill_core.errors import InputError
from genofill_core.harmonise import Harmonised, PanelView, harmonise
from genofill_core.progress import Progress, Report
from genofill_core.qc import Checks, check
from genofill_core.readers import read_genotypes
from genofill_core.writers.format import describe_file
from models_store.files import draft_folder, sha256_of
from models_store.panels import PANEL_FILE, Panel, panel_names, sound_panel

_LIBRARIES = ("genofill", "numpy", "numba", "polars")
_SITE_CHECKS = pl.Schema(
    {
        "call_rate": pl.Float64,
        "frequency": pl.Float64,
        "panel_frequency": pl.Float64,
        "hwe_p": pl.Float32,
        "flag": pl.String,
    }
)


class Reading(Stage):
    """Every later plan depends on the cohort, so this stage does its work as it plans."""

    def plan(self, work: Workspace, report: Report) -> list[Step]:
        if work.job.options.models and work.job.options.panel == SELF_PANEL:
            raise InputError("Panel 'self' has no stored models to pin. Leave out `models`, or name their panel.")
        work.checked, refusal = _check_upload(work, report)
        if refusal:
            raise InputError(refusal)
        summary = work.checked.summary
        found = f"{summary.samples:,} samples and {summary.uploaded_sites:,} sites"
        report(Progress("check", message=f"Read {found}, of which {summary.typed_sites:,} are used."))
        return []


def _check_upload(work: Workspace, report: Report) -> tuple[Quality, str | None]:
    """Fill `work.prepared` with the cohort and the site tables. Return the findings, and why QC refuses, if it does."""
    job, options = work.job, work.job.options
    panel = panel_view(work.panel) if work.panel else None
    shutil.rmtree(work.prepared, ignore_errors=True)
    work.prepared.mkdir(parents=True)
    with draft_folder(job.work_dir) as scratch:
        genotypes = read_genotypes([(file.path, file.name) for file in job.inputs], scratch, options, report)
        only = work.region.chromosome if work.region else None
        harmonised = harmonise(
            genotypes,
            panel,
            work.prepared,
            only,
            report,
            options.species,
            options.build,
            may_pack=not options.split_chromosomes,
        )
        report(Progress("check"))
        checked = check(harmonised, other_panels=_other_panels(job))
    work.cohort = harmonised.cohort
    sites = pl.concat(
        [_SITE_CHECKS.to_frame(), *(own.select(_SITE_CHECKS.names()).cast(_SITE_CHECKS) for own in checked.sites)]
    )
    work.site_checks = sites.fill_nan(None).with_columns(pl.col(pl.Float64).round(6))
    (work.prepared / SITE_CHECKS_FILE).write_bytes(work.site_checks.write_ipc(None).getvalue())
    (work.prepared / EXCLUDED_FILE).write_bytes(to_tsv(harmonised.site_list))
    return _quality(work, harmonised, checked), checked.refusal


def panel_view(panel: Panel) -> PanelView:
    manifest = panel.manifest
    return PanelView(
        name=panel.name,
        chromosomes=list(panel.chromosomes),
        reference=panel.reference,
        species=manifest.species,
        build=manifest.build,
    )


def _other_panels(job: ImputeJob) -> Iterator[PanelView]:
    for name in panel_names(job.panels_dir) if job.visible_panels is None else job.visible_panels:
        if name != job.options.panel and (panel := sound_panel(job.panels_dir, name)):
            yield panel_view(panel)


def _quality(work: Workspace, harmonised: Harmonised, checked: Checks) -> Quality:
    cohort = harmonised.cohort
    summary = Summary(
        samples=len(cohort.samples),
        chromosomes=[name for chromosome in cohort.chromosomes for name in chromosome.contigs],
        uploaded_sites=harmonised.uploaded_sites,
        typed_sites=len(work.site_checks),
        passed_through_sites=sum(len(chromosome.passed.variants) for chromosome in cohort.chromosomes),
        repaired_sites=harmonised.repaired_sites,
        excluded_sites=harmonised.excluded_sites,
        overlap=harmonised.overlap,
        call_rate=checked.call_rate,
        weak_calls=harmonised.weak_calls.total(),
    )
    actions = harmonised.site_list.group_by("action", "reason").len("count").sort("action", "reason")
    samples = checked.samples.select(
        "name", "sex", "flags", pl.col("call_rate", "heterozygosity").fill_nan(None).round(5)
    )
    return Quality(
        outcome="checked",
        summary=summary,
        findings=[Finding(level=one.level, code=one.code, message=one.message) for one in checked.findings],
        site_actions=[SiteAction(**action) for action in actions.to_dicts()],
        samples=[SampleQuality(**sample) for sample in samples.to_dicts()],
        plots=_frequency_plot(work.site_checks) if work.panel else Plots(),
        provenance=Provenance(
            created=datetime.now(UTC),
            versions={"python": platform.python_version(), **{name: version_of(name) for name in _LIBRARIES}},
            options=work.job.options.model_dump(),
            panel=_panel_record(
                work.panel, harmonised, [one.panel_name for one in cohort.chromosomes if one.panel_name]
            ),
            inputs=[_input_record(file) for file in work.job.inputs],
        ),
    )


def _frequency_plot(sites: pl.DataFrame) -> Plots:
    pairs = sites.select("panel_frequency", "frequency").drop_nulls().to_numpy()
    panel, upload = np.minimum(pairs * FREQUENCY_CELLS, FREQUENCY_CELLS - 1).astype(int).T
    cells, counts = np.unique(panel * FREQUENCY_CELLS + upload, return_counts=True)
    varies = len(pairs) > 1 and np.ptp(pairs, axis=0).all()
    return Plots(
        frequency_cells=np.stack([*np.divmod(cells, FREQUENCY_CELLS), counts], axis=1).tolist(),
        frequency_correlation=round(np.corrcoef(pairs.T)[0, 1], 4) if varies else None,
    )


def _panel_record(panel: Panel | None, harmonised: Harmonised, chromosomes: list[str]) -> PanelRecord:
    if panel is None:
        return PanelRecord(name=SELF_PANEL, species=harmonised.species, build=harmonised.build)
    return PanelRecord(
        name=panel.name,
        species=panel.manifest.species or harmonised.species,
        build=panel.manifest.build or harmonised.build,
        samples=panel.manifest.n_samples,
        has_map=bool(chromosomes) and all(panel.chromosomes[name].has_map for name in chromosomes),
        credit=panel.manifest.origin.credit if panel.manifest.origin else None,
        sha256=sha256_of(panel.path / PANEL_FILE),
    )


def _input_record(file: InputFile) -> FileRecord:
    return FileRecord(
        name=PurePath(file.name).name,
        size=file.path.stat().st_size,
        sha256=file.sha256 or describe_file(file.path).sha256,
    )
