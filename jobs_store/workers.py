"""Which workers are alive, and what each can do."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, bindparam, delete, insert, select

from jobs_store.tables import Record, tasks, workers
from jobs_store.vocabulary import Queue, TaskState

_CURRENT_JOB = select(tasks.c.job_id).where(tasks.c.state == TaskState.LEASED, tasks.c.worker == workers.c.name)
_ALIVE = (
    select(workers, _CURRENT_JOB.limit(1).scalar_subquery().label("job_id"))
    .where(workers.c.expires_at > bindparam("now"))
    .order_by(workers.c.name)
)


@dataclass(frozen=True, kw_only=True)
class WorkerProfile:
    name: str
    device: str
    queues: tuple[Queue, ...]
    threads: int
    started_at: float


def check_in(db: Connection, worker: WorkerProfile, seconds: float) -> None:
    check_out(db, worker)
    db.execute(insert(workers), asdict(worker) | {"seen_at": time.time(), "expires_at": time.time() + seconds})


def check_out(db: Connection, worker: WorkerProfile) -> None:
    db.execute(delete(workers).where((workers.c.name == worker.name) | (workers.c.expires_at < time.time())))


def alive(db: Connection) -> Sequence[Record]:
    return db.execute(_ALIVE, {"now": time.time()}).all()
