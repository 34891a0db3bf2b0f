"""The words that the tables, the worker and the API share."""

from enum import StrEnum

TOKEN_DAYS = 365
USER_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._@+-]{0,63}$"


class Role(StrEnum):
    ADMIN = "admin"
    MEMBER = "member"


class SecretKind(StrEnum):
    TOKEN = "token"
    SESSION = "session"
    INVITATION = "invitation"


class JobKind(StrEnum):
    IMPUTE = "impute"
    TRAIN = "train"


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)


class TaskKind(StrEnum):
    PREPARE = "prepare"
    STEP = "step"
    FINISH = "finish"


class TaskState(StrEnum):
    WAITING = "waiting"  # for a lower wave
    READY = "ready"
    LEASED = "leased"
    DONE = "done"


class Queue(StrEnum):
    CPU = "cpu"
    GPU = "gpu"
