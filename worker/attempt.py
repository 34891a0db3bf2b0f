"""One attempt at one task: hand it to the child, and keep its lease alive meanwhile."""

import time
from collections.abc import Callable

import structlog
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from genofill.catalogue.spec import InstallJob, InstallOptions
from genofill.spec import ImputeJob, ImputeOptions, InputFile, Step
from genofill.training.spec import TrainJob, TrainOptions
from genofill_core.progress import Progress
from jobs_store import audit, jobs, panel_access, public_panels, tasks
from jobs_store.settings import GB
from jobs_store.store import Store
from jobs_store.vocabulary import JobKind, JobState, Role, TaskKind
from worker.child import Child, ChildDied
from worker.messages import DISK_FULL, OUT_OF_MEMORY, Order, Outcome

HEARTBEAT_SECONDS = 0.5

log = structlog.get_logger()


class Attempt:
    def __init__(self, store: Store, lease: tasks.Lease) -> None:
        self._store, self._lease, self._task = store, lease, lease.task
        self._progress = Progress(lease.task.stage)
        self._fraction = self._seconds = 0.0
        self._is_installation = "catalogue" in lease.task.options
        self._lines: list[str] = []
        self._work_folder: str = lease.task.work_folder or f"work-{lease.token}"
        self._outcome: Outcome | ChildDied | None = None

    def run(self, child: Child, must_stop: Callable[[], bool]) -> None:
        """Return when there is something to `record`. The child is then free."""
        if refusal := self._refusal():
            self._outcome = Outcome(error=refusal)
            return
        started = time.monotonic()
        child.send(self._order())
        try:
            self._outcome = self._watch(child, must_stop)
        except ChildDied as death:
            self._outcome = death
        finally:
            self._seconds = time.monotonic() - started
            if not isinstance(self._outcome, Outcome) or self._outcome.trace:
                child.stop()
        if isinstance(self._outcome, Outcome) and self.failed:  # so that a full disk has room to record the failure
            mine = {f"work-{self._lease.token}", f"result-{self._lease.token}"} - {self._outcome.result.folder}
            self._store.files.remove_folders(self._task.job_id, mine)

    def _refusal(self) -> str | None:
        """What its owner may do can change while a job waits."""
        task, panel = self._task, self._task.options["panel"]
        if task.kind != TaskKind.PREPARE:
            return None
        if task.disabled:
            return "The job did not start, because its owner's account was disabled."
        if task.job_kind == JobKind.TRAIN and task.role != Role.ADMIN:
            return "The training did not start, because its owner is no longer an admin."
        if task.job_kind == JobKind.IMPUTE:
            with self._store.read() as db:
                if not panel_access.may_use(self._store, db, task.user_id, panel):
                    return (
                        f"The job did not start, because panel {panel} is no longer there or no longer shared with "
                        "you. Ask an admin, or run the job again with another panel."
                    )
        return None

    def _order(self) -> Order:
        task, files = self._task, self._store.files
        folder = files.jobs / task.job_id
        inputs: dict[str, list[InputFile]] = {"genotypes": [], "map": []}
        for number, file in enumerate(task.inputs):
            path = files.input_path(task.job_id, number)
            inputs[file["role"]].append(InputFile(path=path, name=file["name"], sha256=file.get("sha256")))
        folders = {"panels_dir": files.panels, "work_dir": folder / self._work_folder}
        job: ImputeJob | TrainJob | InstallJob
        if self._is_installation:
            job = InstallJob(options=InstallOptions(**task.options), **folders)
        elif task.job_kind == JobKind.TRAIN:
            options = TrainOptions(**task.options)
            job = TrainJob(options=options, inputs=inputs["genotypes"], genetic_maps=inputs["map"], **folders)
        else:
            job = ImputeJob(
                options=ImputeOptions(**task.options),
                inputs=inputs["genotypes"],
                out_dir=folder / f"result-{self._lease.token}",
                visible_panels=task.visible_panels,
                **folders,
            )
        return Order(task.kind, job, task.step and Step(**task.step))

    def _watch(self, child: Child, must_stop: Callable[[], bool]) -> Outcome | None:
        settings = self._store.settings
        interval = min(HEARTBEAT_SECONDS, settings.lease_seconds / 4)
        next_beat = time.monotonic() + interval
        while not must_stop():
            message = child.receive(max(0, next_beat - time.monotonic()))
            if isinstance(message, Outcome):
                return message
            if message:
                self._note(message)
            if time.monotonic() >= next_beat:
                if settings.worker_memory_gb and child.memory_bytes() > settings.worker_memory_gb * GB:
                    return Outcome(error=OUT_OF_MEMORY, trace="passed GENOFILL_WORKER_MEMORY_GB")
                if self._store.files.is_nearly_full():
                    return Outcome(error=DISK_FULL, trace="used half of GENOFILL_MIN_FREE_GB")
                self._beat()
                next_beat = time.monotonic() + interval
        return None

    def _note(self, progress: Progress) -> None:
        self._progress = progress
        if progress.total:
            self._fraction = min(1, max(self._fraction, progress.done / progress.total))
        if progress.message:
            self._lines.append(progress.message)

    def _beat(self) -> None:
        seconds = self._store.settings.lease_seconds
        try:
            with self._store.write(lock=None, durable=False) as db:
                tasks.heartbeat(db, self._lease, seconds, self._progress.stage, self._fraction)
                jobs.log(db, self._task.job_id, self._lines)
            self._lines.clear()
        except OperationalError:  # work on: the database may be back before anyone takes the task
            log.warning("heartbeat failed", job_id=self._task.job_id)

    @property
    def failed(self) -> bool:
        return isinstance(self._outcome, Outcome) and self._outcome.error is not None

    @property
    def ends_job(self) -> bool:
        return self.failed or (self._task.kind == TaskKind.FINISH and isinstance(self._outcome, Outcome))

    def record(self, db: Connection) -> None:
        """A fault is logged only if the lease holds: cancelling a job takes its files from under its task."""
        outcome, job_id = self._outcome, self._task.job_id
        if outcome is None:
            tasks.hand_back(db, self._lease)
        elif isinstance(outcome, ChildDied):
            tasks.crashed(db, self._lease, str(outcome))
            log.warning("task crashed", job_id=job_id, task=self._task.name, cause=str(outcome))
        else:
            tasks.complete(db, self._lease, self._seconds)
            if outcome.trace:
                log.error("task failed", job_id=job_id, task=self._task.name, trace=outcome.trace)
            jobs.log(db, job_id, self._lines)
            if self.ends_job:
                state = JobState.FAILED if self.failed else JobState.SUCCEEDED
                jobs.end(db, job_id, state, outcome.error, outcome.result, outcome.question)
                if self._task.job_kind == JobKind.TRAIN and not self.failed:
                    panel_access.share_trained(self._store, db, job_id)
            elif self._task.kind == TaskKind.PREPARE:
                tasks.plan(db, job_id, self._work_folder, outcome.steps)
            elif self._is_installation:  # its first chromosomes can be used while the others are fetched
                actor = audit.Actor(self._task.owner, None)
                public_panels.share_if_public(self._store, db, actor, self._task.options["panel"])
