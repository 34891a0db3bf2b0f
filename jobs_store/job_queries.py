"""What users see of jobs."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, case, func, select

from jobs_store.credentials import DAY
from jobs_store.database import page_of
from jobs_store.errors import NotFound
from jobs_store.tables import Record, jobs, log_lines, metrics, policy, result_files, users
from jobs_store.vocabulary import JobState

PROGRESS_FOR_ESTIMATE = 0.05
MAX_LOG_LINES = 1000

# A period counts from when it was set at the earliest, so that a slip of an admin's finger deletes nothing at once.
_KEPT_FROM = case((jobs.c.ended_at < policy.c.retention_set_at, policy.c.retention_set_at), else_=jobs.c.ended_at)
EXPIRES_AT = select(_KEPT_FROM + policy.c.retention_days * DAY).correlate(jobs).scalar_subquery()
_JOBS = select(jobs, users.c.name.label("owner"), EXPIRES_AT.label("expires_at")).join_from(jobs, users)
_ONE = _JOBS.where(jobs.c.id == bindparam("job"))
_FILES = select(result_files).where(result_files.c.job_id.in_(bindparam("jobs"))).order_by(result_files.c.name)
_FILE = select(result_files).filter_by(job_id=bindparam("job"), name=bindparam("name"))
_WAITING = (
    select(jobs.c.id, jobs.c.user_id, users.c.served_at)
    .join_from(jobs, users)
    .where(jobs.c.state == JobState.QUEUED)
    .order_by(jobs.c.created_at)
)


def get(db: Connection, job_id: str, user_id: int | None) -> Record:
    """Return the job if it is the user's. A `user_id` of None reaches every job."""
    job = db.execute(_ONE, {"job": job_id}).first()
    if job is None or user_id not in (None, job.user_id):
        raise NotFound("There is no such job.")
    return job


def listed(
    db: Connection, owner: str | None, states: Collection[JobState], page: int, per_page: int
) -> tuple[list[dict[str, Any]], int]:
    query = _JOBS.order_by(jobs.c.created_at.desc(), jobs.c.id)
    if owner:
        query = query.where(users.c.name == owner)
    if states:
        query = query.where(jobs.c.state.in_(states))
    rows, total = page_of(db, query, page, per_page)
    return describe(db, rows), total


def describe(db: Connection, rows: Sequence[Record]) -> list[dict[str, Any]]:
    files = defaultdict(list)
    if with_results := [job.id for job in rows if job.result_folder]:
        for file in db.execute(_FILES, {"jobs": with_results}):
            files[file.job_id].append(file)
    places = _queue_places(db) if any(job.state == JobState.QUEUED for job in rows) else {}
    return [
        job._asdict()
        | {"files": files[job.id], "queue_position": places.get(job.id), "seconds_left": _seconds_left(job)}
        for job in rows
    ]


def _queue_places(db: Connection) -> dict[str, int]:
    """Users take turns, and the one who has waited longest goes first."""
    turns: defaultdict[int, int] = defaultdict(int)
    order = []
    for age, (job_id, user_id, served_at) in enumerate(db.execute(_WAITING)):
        order.append((turns[user_id], served_at, age, job_id))
        turns[user_id] += 1
    return {job_id: place for place, (*_, job_id) in enumerate(sorted(order), 1)}


def _seconds_left(job: Record) -> float | None:
    if job.state != JobState.RUNNING or job.progress < PROGRESS_FOR_ESTIMATE:
        return None
    return max(0.0, round(float((time.time() - job.started_at) * (1 - job.progress) / job.progress), 1))


def log_after(db: Connection, job_id: str, line_id: int) -> Sequence[Record]:
    lines = select(log_lines).where(log_lines.c.job_id == job_id, log_lines.c.id > line_id)
    return db.execute(lines.order_by(log_lines.c.id).limit(MAX_LOG_LINES)).all()


def result_file(db: Connection, job_id: str, name: str) -> Record | None:
    return db.execute(_FILE, {"job": job_id, "name": name}).first()


def metrics_of(db: Connection, job_id: str, kind: str, page: int, per_page: int) -> tuple[Sequence[Record], int]:
    query = select(metrics.c.label, metrics.c.figures.label("values")).filter_by(job_id=job_id, kind=kind)
    return page_of(db, query.order_by(metrics.c.position), page, per_page)


def count_by_state(db: Connection) -> dict[str, int]:
    return dict(db.execute(select(jobs.c.state, func.count()).group_by(jobs.c.state)).all())
