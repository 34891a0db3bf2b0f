"""What a worker and its child process say to each other, besides `Progress`."""

from dataclasses import dataclass, field
from typing import Any

from genofill.catalogue.spec import InstallJob
from genofill.spec import ImputeJob, Step
from genofill.training.spec import TrainJob
from jobs_store.jobs import NO_RESULT, Result
from jobs_store.vocabulary import TaskKind

DISK_FULL = "The server's disk filled up during the job. Delete jobs that you no longer need, then submit it again."
OUT_OF_MEMORY = (
    "The job needs more memory than this server gives it. Split the samples over several jobs, or tell an admin."
)


@dataclass(frozen=True)
class Order:
    kind: TaskKind
    job: ImputeJob | TrainJob | InstallJob
    step: Step | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    steps: list[Step] = field(default_factory=list)
    result: Result = NO_RESULT
    error: str | None = None  # for the job's owner
    question: dict[str, Any] | None = None  # whose answer would resolve the error
    trace: str | None = None  # for the admin, if the input was not to blame; the child is then replaced
