"""With panel 'self' and a network: train a panel of the job's own on the upload, and impute against that."""

from collections.abc import Callable
from dataclasses import dataclass

from filelock import FileLock

from genofill.imputation.stage import Stage
from genofill.imputation.summary.figures import summarise
from genofill.imputation.workspace import Workspace
from genofill.quality import Finding, Quality
from genofill.spec import ImputeJob, Step
from genofill.training import train
from genofill.training.spec import TrainJob, TrainOptions
from genofill_core.options import ReadOptions
from genofill_core.progress import Report, ignore

_PANEL = "own"


@dataclass
class OwnModels(Stage):
    run_steps: Callable[[ImputeJob, Report], None]
    name = "train"

    @staticmethod
    def inner_workspace(work: Workspace) -> Workspace:
        """The same job against the panel that is trained, in a work folder within the job's."""
        job = work.job
        options = job.options.model_copy(update={"panel": _PANEL})
        folders = {"panels_dir": job.work_dir / "panels", "work_dir": job.work_dir / "own"}
        return Workspace(job.model_copy(update={"options": options, "visible_panels": [], **folders}))

    def plan(self, work: Workspace, report: Report) -> list[Step]:
        return [Step(name=self.name, stage=self.name, wave=0, weight=1, needs_keras=True)]

    def run(self, work: Workspace, step: Step, report: Report) -> None:
        job, inner, scratch = work.job, self.inner_workspace(work).job, work.job.work_dir / "training"
        shared = job.options.model_dump(
            include={"architecture", "region", "species", "build", *ReadOptions.model_fields}
        )
        rate = "0-0.5" if (work.read_checked().summary.call_rate or 0) >= 0.5 else "0.5-1"
        options = TrainOptions(panel=_PANEL, missing_rate=rate, minutes=job.options.training_minutes, **shared)
        with FileLock(job.work_dir / "own.lock"):  # unlike other steps, this one rewrites its files in place
            scratch.mkdir(exist_ok=True)
            train(TrainJob(inputs=job.inputs, options=options, panels_dir=inner.panels_dir, work_dir=scratch), report)
            self.run_steps(inner, ignore)
        work.written += job.work_dir.rglob("*")

    def merge(self, work: Workspace, quality: Quality) -> None:
        summarise(quality, self.inner_workspace(work))
        for model in quality.models:
            model.pin = ""  # the models are deleted with the job
        if quality.accuracy:
            quality.accuracy.method += " The models were trained on most of them."
            message = "The models were trained on this upload, so the accuracy that was measured on it is optimistic."
            quality.findings.append(Finding(level="info", code="trained_on_upload", message=message))
