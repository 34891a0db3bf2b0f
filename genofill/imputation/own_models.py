"""With panel 'self' and a network: train a panel of the job's own on the upload, and impute against that."""

from genofill.quality import Finding, Quality
from genofill.spec import SELF_PANEL, ImputeJob, ImputeOptions, Step
from genofill.training import train
from genofill.training.spec import TrainJob, TrainOptions
from genofill_core.options import ReadOptions
from genofill_core.progress import Report

OWN_MODELS_STEP = Step(name="train", stage="train", wave=1, weight=1, needs_keras=True)
_PANEL = "own"
_SEEN_IN_TRAINING = " The models were trained on most of them."


def trains_own_models(options: ImputeOptions) -> bool:
    return options.panel == SELF_PANEL and options.architecture in ("stici", "scda") and options.mode == "impute"


def inner_job(job: ImputeJob) -> ImputeJob:
    """The same job against the panel that `train_own_models` builds, in a work folder within the job's."""
    options = job.options.model_copy(update={"panel": _PANEL})
    folders = {"panels_dir": job.work_dir / "panels", "work_dir": job.work_dir / "own"}
    return job.model_copy(update={"options": options, "visible_panels": [], **folders})


def train_own_models(job: ImputeJob, missing_rate: float, report: Report) -> None:
    shared = job.options.model_dump(include={"architecture", "region", "species", "build", *ReadOptions.model_fields})
    options = TrainOptions(
        panel=_PANEL,
        missing_rate="0-0.5" if missing_rate <= 0.5 else "0.5-1",
        minutes=job.options.training_minutes,
        **shared,
    )
    scratch = job.work_dir / "training"
    scratch.mkdir(exist_ok=True)
    train(TrainJob(inputs=job.inputs, options=options, panels_dir=inner_job(job).panels_dir, work_dir=scratch), report)


def note_own_models(quality: Quality) -> None:
    for model in quality.models:
        model.pin = ""  # the models are deleted with the job
    if quality.accuracy:
        quality.accuracy.method += _SEEN_IN_TRAINING
        message = "The models were trained on this upload, so the accuracy that was measured on it is optimistic."
        quality.findings.append(Finding(level="info", code="trained_on_upload", message=message))
