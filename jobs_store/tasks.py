"""The leases by which workers share a job's tasks. Every write on behalf of a task needs its lease."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection, Text, bindparam, cast, exists, func, select, update

from genofill.spec import Step
from jobs_store import jobs as job_changes
from jobs_store.jobs import FINISH_SHARE, PREPARE_SHARE, task_row
from jobs_store.tables import Record, jobs, tasks, users, workers
from jobs_store.users import quota
from jobs_store.vocabulary import JobKind, JobState, Queue, TaskKind, TaskState
from jobs_store.workers import WorkerProfile

MAX_CRASHES = 3
LONG_TASK_SECONDS = 1
CLAIMS = "claims"  # the write lock for `claim` and `reap`

_running, _sibling = jobs.alias(), tasks.alias()
_RUNNING_JOBS = select(func.count()).where(_running.c.user_id == users.c.id, _running.c.state == JobState.RUNNING)
_ROOM = quota("max_running_jobs") - _RUNNING_JOBS.scalar_subquery()  # for more jobs of this user
_GPU_WORKER = exists().where(workers.c.expires_at > bindparam("now"), cast(workers.c.queues, Text).contains(Queue.GPU))
# While no worker listens to the gpu queue, its tasks count in the cpu queue too.
_IN_QUEUE = {Queue.CPU: (tasks.c.queue == Queue.CPU) | ~_GPU_WORKER, Queue.GPU: tasks.c.queue == Queue.GPU}
_READY = select().select_from(tasks.join(jobs).join(users)).where(tasks.c.state == TaskState.READY)
_COUNT = _READY.add_columns(jobs.c.state, _ROOM, *map(func.count().filter, _IN_QUEUE.values()))
_COUNT = _COUNT.group_by(users.c.id, jobs.c.state)
_FAIREST = (
    _READY.add_columns(
        *tasks.c["id", "job_id", "kind", "name", "stage", "step", "crashes"],
        *jobs.c["user_id", "options", "inputs", "visible_panels", "work_folder"],
        *users.c["disabled", "role"],
        users.c.name.label("owner"),
        jobs.c.kind.label("job_kind"),
    )
    .where((jobs.c.state == JobState.RUNNING) | (_ROOM > 0))
    # The user who has waited longest goes first, and an admin's own jobs don't wait for their trainings.
    .order_by(users.c.served_at, jobs.c.kind == JobKind.TRAIN, jobs.c.created_at, tasks.c.id)
    .limit(1)
)
_NEXT = {queue: _FAIREST.where(condition) for queue, condition in _IN_QUEUE.items()}
# Whatever changes a job's tasks locks the job's row first, so only writers for the same job wait for each other.
_LOCKED_JOB = select(jobs.c.id).where(jobs.c.id == bindparam("job")).with_for_update(key_share=True).scalar_subquery()
_CHANGE_TASK = update(tasks).where(tasks.c.id == bindparam("task"), tasks.c.job_id == _LOCKED_JOB)
_TAKE = _CHANGE_TASK.where(tasks.c.state == TaskState.READY)
_FENCED = _CHANGE_TASK.where(tasks.c.lease == bindparam("token"))
_SERVED = update(users).where(users.c.id == bindparam("user"), users.c.served_at < bindparam("at"))
_SERVED = _SERVED.values(served_at=bindparam("at"))
_CHANGE_JOB = update(jobs).where(jobs.c.id == bindparam("job"))
_SHOW_PROGRESS = _CHANGE_JOB.values(
    state=JobState.RUNNING,
    started_at=func.coalesce(jobs.c.started_at, bindparam("now")),
    progress=select(func.sum(tasks.c.share * tasks.c.fraction)).where(tasks.c.job_id == jobs.c.id).scalar_subquery(),
)
_OPEN_WAVE = select(func.min(_sibling.c.wave)).where(
    _sibling.c.job_id == bindparam("job"), _sibling.c.state != TaskState.DONE
)
_RELEASE_WAVE = (
    update(tasks)
    .where(tasks.c.job_id == bindparam("job"), tasks.c.state == TaskState.WAITING)
    .where(tasks.c.wave == _OPEN_WAVE.scalar_subquery())
    .values(state=TaskState.READY)
    .returning(tasks.c.queue)
)
_NO_LEASE = {"lease": None, "lease_expires_at": None}


@dataclass(frozen=True)
class Lease:
    task: Record  # with its job's options and inputs
    token: str


class LeaseLost(Exception):
    """The job was cancelled or deleted, or the task was given to another worker."""


def count_startable(db: Connection) -> dict[Queue, int]:
    """Count the ready tasks of each queue, but for those that their owners' quotas hold back."""
    counts = dict.fromkeys(Queue, 0)
    for state, room, *ready in db.execute(_COUNT, {"now": time.time()}):
        for queue, n in zip(Queue, ready, strict=True):
            counts[queue] += n if state == JobState.RUNNING else min(n, max(0, room))
    return counts


def claim(db: Connection, worker: WorkerProfile, queue: Queue, seconds: float) -> Lease | None:
    now = time.time()
    task = db.execute(_NEXT[queue], {"now": now}).first()
    if task is None:
        return None
    lease = Lease(task, secrets.token_hex(8))
    held = {"state": TaskState.LEASED, "worker": worker.name, "lease": lease.token, "lease_expires_at": now + seconds}
    db.execute(_SERVED, {"user": task.user_id, "at": now})
    if not db.execute(_TAKE, held | {"task": task.id, "job": task.job_id}).rowcount:  # it has just been cancelled
        return claim(db, worker, queue, seconds)
    db.execute(_SHOW_PROGRESS, {"job": task.job_id, "now": now, "stage": task.stage})
    job_changes.log(db, task.job_id, [f"Started {task.name} on {worker.name} ({worker.device})."])
    return lease


def heartbeat(db: Connection, lease: Lease, seconds: float, stage: str, fraction: float) -> None:
    _fenced(db, lease, lease_expires_at=time.time() + seconds, fraction=fraction)
    db.execute(_SHOW_PROGRESS, {"job": lease.task.job_id, "now": time.time(), "stage": stage})


def complete(db: Connection, lease: Lease, seconds: float = 0) -> None:
    """After a long task, others go first for as long again. So a small job waits for one such task, not one a step."""
    if seconds >= LONG_TASK_SECONDS:
        db.execute(_SERVED, {"user": lease.task.user_id, "at": time.time() + seconds})
    _fenced(db, lease, state=TaskState.DONE, fraction=1, **_NO_LEASE)


def plan(db: Connection, job_id: str, work_folder: str, steps: Sequence[Step]) -> None:
    """Add the tasks that follow `prepare`."""
    waves = {wave: number for number, wave in enumerate(sorted({step.wave for step in steps}), 1)}
    share_per_weight = (1 - PREPARE_SHARE - FINISH_SHARE) / (sum(step.weight for step in steps) or 1)
    rows = [
        task_row(
            TaskKind.STEP,
            name=step.name,
            stage=step.stage,
            step=step.model_dump(),
            wave=waves[step.wave],
            share=step.weight * share_per_weight,
            queue=Queue.GPU if step.needs_keras else Queue.CPU,
        )
        for step in steps
    ]
    job_changes.add_tasks(db, job_id, [*rows, task_row(TaskKind.FINISH, wave=len(waves) + 1, share=FINISH_SHARE)])
    db.execute(_CHANGE_JOB, {"job": job_id, "work_folder": work_folder, "planned_at": time.time()})


def release_wave(db: Connection, job_id: str) -> list[Queue]:
    """If a wave is done, make the next one ready. Return the queue of each of its tasks."""
    return list(map(Queue, db.scalars(_RELEASE_WAVE, {"job": job_id})))


def hand_back(db: Connection, lease: Lease) -> None:
    _fenced(db, lease, state=TaskState.READY, fraction=0, **_NO_LEASE)


def crashed(db: Connection, lease: Lease, cause: str) -> None:
    """Queue the task again, or fail its job if it keeps crashing."""
    task = lease.task
    _fenced(db, lease, state=TaskState.READY, fraction=0, crashes=task.crashes + 1, **_NO_LEASE)
    job_changes.log(db, task.job_id, [f"{task.name} was interrupted: {cause}."])
    if task.crashes + 1 >= MAX_CRASHES:
        error = (
            f"The job was interrupted {MAX_CRASHES} times at {task.name}; the last time, {cause}. It may need more "
            "memory than the server has, or a file may be damaged. Try fewer samples, or tell an admin."
        )
        job_changes.end(db, task.job_id, JobState.FAILED, error)


def reap(db: Connection) -> None:
    """Take back the tasks of workers that have gone silent."""
    expired = select(tasks).where(tasks.c.state == TaskState.LEASED, tasks.c.lease_expires_at < time.time())
    while task := db.execute(expired).first():
        with suppress(LeaseLost):  # it has just answered
            crashed(db, Lease(task, task.lease), "its worker stopped answering")


def _fenced(db: Connection, lease: Lease, /, **values: object) -> None:
    held = {"task": lease.task.id, "job": lease.task.job_id, "token": lease.token}
    if not db.execute(_FENCED, values | held).rowcount:
        raise LeaseLost
