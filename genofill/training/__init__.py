"""Build a panel, and train, score and store its models. `spec` is light; `train` loads the rest when it is called."""

from genofill.training.spec import TrainJob, TrainResult
from genofill_core.progress import Report, ignore


def train(job: TrainJob, report: Report = ignore) -> TrainResult:
    """Safe to repeat: it goes on from where an interrupted run stopped."""
    from genofill.training.steps import run

    return run(job, report)
