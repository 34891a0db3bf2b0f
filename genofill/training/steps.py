"""The stages of a training run: `prepare`, then each `Step` wave by wave, then `finish`. Each is safe to repeat."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from genofill.spec import Step
from genofill.training import lessons, networks
from genofill.training.build import ensure_panel
from genofill.training.meter import Meter
from genofill.training.plan import LEARN, PLAN_FILE, SCORE, STORE, TRAIN, open_run
from genofill.training.planning import Planner, architectures_of, deadline_of, wanted_rows
from genofill.training.spec import TrainJob, TrainResult
from genofill.training.storing import ids_of
from genofill_core.genome.regions import parse_region
from genofill_core.progress import Progress, Report, ignore
from models_store.bundles import bundle_paths
from models_store.files import replace_file
from models_store.lifecycle import in_training

_RUNNERS = {LEARN: lessons.learn, SCORE: lessons.score, STORE: lessons.publish, TRAIN: networks.train}


def prepare(job: TrainJob, report: Report = ignore) -> list[Step]:
    """Build or open the panel, and plan the models that it lacks. The steps can also be run in the list's order."""
    return _prepare(job, job, report)


def _prepare(building: TrainJob, job: TrainJob, report: Report) -> list[Step]:
    options, deadline = job.options, deadline_of(job.options)
    architectures = architectures_of(options)
    region = parse_region(options.region) if options.region else None
    panel, names = ensure_panel(building, report)
    with in_training(panel):
        plan, steps = Planner(job, panel, wanted_rows(panel, names, region), architectures).plan(deadline)
    replace_file(job.work_dir / PLAN_FILE, plan.model_dump_json().encode())
    if plan.finished:
        report(Progress("Training", message=f"An earlier run of this command made {len(plan.finished)} of the models."))
    return steps


def run_step(job: TrainJob, step: Step, report: Report = ignore, seconds: float | None = None) -> None:
    """`seconds` takes the place of the step's planned share of the budget."""
    with open_run(job) as opened:
        work = opened.plan.work[step.name]
        _RUNNERS[step.stage](opened, work if seconds is None else work.model_copy(update={"seconds": seconds}), report)


def finish(job: TrainJob, report: Report = ignore) -> TrainResult:
    with open_run(job) as opened:
        plan = opened.plan
        trained = [id_ for found in ids_of(opened.panel, plan.cores) for id_ in found.values()]
        ids = plan.finished + trained
        is_new = bool(trained) and set(ids) == bundle_paths(opened.panel).keys()
    return TrainResult(
        panel=job.options.panel, model_ids=ids, n_trained=len(trained), is_new=is_new, suggestions=plan.suggestions
    )


def run(job: TrainJob, report: Report = ignore) -> TrainResult:
    """Do it all in this process. Time that one step leaves of the budget goes to the later ones."""
    deadline = deadline_of(job.options)
    job.work_dir.mkdir(parents=True, exist_ok=True)
    # Runs may share a work folder. The build's scratch keeps its place there, so that a later run can clear it away.
    with TemporaryDirectory(dir=job.work_dir) as folder:
        own = job.model_copy(update={"work_dir": Path(folder)})
        steps = _prepare(job, own, report)
        meter, left = Meter(report, sum(step.weight for step in steps)), sum(step.weight for step in steps)
        with open_run(own):  # which holds the panel between the steps too
            for step in steps:
                seconds = max(0, deadline - time.monotonic()) * step.weight / left if job.options.minutes else None
                meter.begin(step.weight)
                run_step(own, step, meter, seconds)
                left -= step.weight
            return finish(own, report)
