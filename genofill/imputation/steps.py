"""The stages of a job: `prepare`, then each `Step` wave by wave, then `finish`. Each is safe to repeat."""

import gc
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from genofill.imputation import own_models
from genofill.imputation.checking import check_upload
from genofill.imputation.first_pass import run_first_pass
from genofill.imputation.outputs import formats_of
from genofill.imputation.parts import make_parts, read_done
from genofill.imputation.plan import Plan
from genofill.imputation.planning import FIRST_PASS, make_plan
from genofill.imputation.result import write_result
from genofill.imputation.summary import summarise
from genofill.imputation.warming import practice_job
from genofill.imputation.workspace import CHECKED_FILE, PLAN_FILE, Workspace, open_workspace
from genofill.quality import Finding, Quality
from genofill.spec import SELF_PANEL, ImputeJob, Step
from genofill_core import harmonise, qc
from genofill_core.errors import InputError
from genofill_core.genome.regions import parse_region
from genofill_core.progress import Progress, Report, ignore


def prepare(job: ImputeJob, report: Report = ignore) -> list[Step]:
    """Read, harmonise, check and choose models. A job that fails QC leaves its findings in `out_dir`."""
    work, options = open_workspace(job, afresh=True), job.options
    span = parse_region(options.region) if options.region else None
    if options.models and options.panel == SELF_PANEL:
        raise InputError("Panel 'self' has no stored models to pin. Leave out `models`, or name their panel.")
    quality, refusal = check_upload(work, span, report)
    try:
        if refusal:
            raise InputError(refusal)
        plan, steps = Plan(), list[Step]()
        if options.mode == "impute":
            formats_of(work)
            plan, steps = make_plan(work, span, [one.call_rate for one in quality.samples if one.call_rate] or [1])
    except InputError as error:
        quality.outcome = "refused"
        if all(finding.level != "error" for finding in quality.findings):
            quality.findings.append(Finding(level="error", code="refused", message=str(error)))
        write_result(work, quality)
        raise
    (work.prepared / CHECKED_FILE).write_bytes(quality.model_dump_json().encode())
    (work.prepared / PLAN_FILE).write_bytes(plan.model_dump_json().encode())
    summary = quality.summary
    found = (
        f"{summary.samples:,} samples and {summary.uploaded_sites:,} sites, of which {summary.typed_sites:,} are used"
    )
    report(Progress("check", message=f"Read {found}."))
    return [own_models.OWN_MODELS_STEP] if own_models.trains_own_models(options) else steps


def run_step(job: ImputeJob, step: Step, report: Report = ignore) -> None:
    work = open_workspace(job)
    if step.name == own_models.OWN_MODELS_STEP.name:
        with FileLock(job.work_dir / "own.lock"):  # unlike other steps, this one rewrites its files in place
            own_models.train_own_models(job, 1 - (_checked(work).summary.call_rate or 0), report)
            _run_steps(own_models.inner_job(job), ignore)
        return
    members = work.plan.steps[step.name]
    for done, index in enumerate(members):
        run_region = run_first_pass if step.stage == FIRST_PASS else make_parts
        run_region(work, work.plan.regions[index], partial(_report_share, report, done, 1, len(members)))


def finish(job: ImputeJob, report: Report = ignore) -> Quality:
    """Join the steps' parts, and write every file of the result to `out_dir`."""
    report(Progress("write"))
    work, trained = open_workspace(job), own_models.trains_own_models(job.options)
    quality = _checked(work)
    if trained:
        work = open_workspace(own_models.inner_job(job))
    done = [read_done(work, region) for region in work.plan.regions]
    if done:
        summarise(quality, work, done)
    if trained:
        own_models.note_own_models(quality)
    write_result(work, quality, done)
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
        run_step(job, step, partial(_report_share, report, done, step.weight, total))
        done += step.weight


def _report_share(report: Report, done: float, share: float, total: float, progress: Progress) -> None:
    """Report the progress of one share of some work as that of the whole."""
    within = progress.done / progress.total if progress.total else 0
    report(replace(progress, done=100 * (done + share * within) / total, total=100, unit="%"))


def _checked(work: Workspace) -> Quality:
    return Quality.model_validate_json((work.prepared / CHECKED_FILE).read_bytes())
