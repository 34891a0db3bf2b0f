"""A job: `prepare`, then each `Step` wave by wave, then `finish`. Each is safe to repeat."""

import gc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from genofill.imputation.checking import Reading
from genofill.imputation.filling.first_pass import FirstPass
from genofill.imputation.filling.from_cohort import CohortImputer
from genofill.imputation.filling.from_panel import PanelImputer
from genofill.imputation.filling.own_models import OwnModels
from genofill.imputation.imputing import Imputing
from genofill.imputation.plan import Plan
from genofill.imputation.planning import Planning
from genofill.imputation.stage import Stage, report_share
from genofill.imputation.warming import practice_job
from genofill.imputation.workspace import open_workspace
from genofill.imputation.writing.result_files import Writing
from genofill.quality import Finding, Quality
from genofill.spec import SELF_PANEL, ImputeJob, ImputeOptions, Step
from genofill_core import harmonise, qc
from genofill_core.errors import InputError
from genofill_core.models.registry import WANT_GPU
from genofill_core.progress import Progress, Report, ignore


def stages_of(options: ImputeOptions) -> list[Stage]:
    if options.mode == "qc":
        return [Reading(), Writing()]
    if options.panel == SELF_PANEL and options.architecture in WANT_GPU:
        return [Reading(), Planning(CohortImputer), OwnModels(_run_steps), Writing(OwnModels.inner_workspace)]
    imputer = CohortImputer if options.panel == SELF_PANEL else PanelImputer
    return [Reading(), Planning(imputer), FirstPass(imputer), Imputing(imputer), Writing()]


def prepare(job: ImputeJob, report: Report = ignore) -> list[Step]:
    """Read, harmonise, check and choose models. A job that fails QC leaves its findings in `out_dir`."""
    work, steps = open_workspace(job, afresh=True), list[Step]()
    work.plan = Plan()
    try:
        for stage in stages_of(job.options):
            wave = steps[-1].wave + 1 if steps else 1
            steps += [step.model_copy(update={"wave": wave}) for step in stage.plan(work, report)]
    except InputError as error:
        if quality := work.checked:
            quality.outcome = "refused"
            if all(finding.level != "error" for finding in quality.findings):
                quality.findings.append(Finding(level="error", code="refused", message=str(error)))
            Writing().merge(work, quality)
        raise
    work.save()
    return steps


def run_step(job: ImputeJob, step: Step, report: Report = ignore) -> list[Path]:
    """Return the files that it wrote, for a caller that must make them durable."""
    [stage] = [stage for stage in stages_of(job.options) if stage.name == step.stage]
    stage.run(work := open_workspace(job), step, report)
    return work.written


def finish(job: ImputeJob, report: Report = ignore) -> Quality:
    """Merge what the steps made, and write every file of the result to `out_dir`."""
    report(Progress("write"))
    work = open_workspace(job)
    quality = work.read_checked()
    for stage in stages_of(job.options):
        stage.merge(work, quality)
    return quality


def run(job: ImputeJob, report: Report = ignore) -> Quality:
    """Do it all in this process. The steps' progress is reported in percent of them all."""
    _run_steps(job, report)
    return finish(job, report)


def warm_up() -> None:
    """Load the kernels, so that the first job is as fast as the next."""
    harmonise.warm_up()
    qc.warm_up()
    with TemporaryDirectory() as folder:
        run(practice_job(Path(folder)))
    gc.collect()
    gc.freeze()  # or a job now and then waits while the collector walks every imported object


def _run_steps(job: ImputeJob, report: Report) -> None:
    steps = prepare(job, report)
    done, total = 0.0, sum(step.weight for step in steps)
    for step in steps:
        run_step(job, step, partial(report_share, report, done, step.weight, total))
        done += step.weight
