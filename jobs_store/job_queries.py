"""What users see of jobs."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, case, cast, func, or_, select

from jobs_store.credentials import DAY
from jobs_store.database import page_of
from jobs_store.errors import NotFound
from jobs_store.jobs import PREPARE_SHARE
from jobs_store.tables import AnyText, Record, jobs, log_lines, metrics, policy, result_files, users
from jobs_store.users import named, quota
from jobs_store.vocabulary import JobKind, JobState

PROGRESS_FOR_ESTIMATE = 0.01
MAX_LOG_LINES = 1000

# A period counts from when it was set at the earliest, so that a slip of an admin's finger deletes nothing at once.
_KEPT_FROM = case((jobs.c.ended_at < policy.c.retention_set_at, policy.c.retention_set_at), else_=jobs.c.ended_at)
EXPIRES_AT = select(_KEPT_FROM + policy.c.retention_days * DAY).correlate(jobs).scalar_subquery()
PANEL = jobs.c.options["panel"].as_string()
_JOBS = select(jobs, users.c.name.label("owner"), EXPIRES_AT.label("expires_at")).join_from(jobs, users)
_ONE = _JOBS.where(jobs.c.id == bindparam("job"))
_FILES = select(result_files).where(result_files.c.job_id.in_(bindparam("jobs"))).order_by(result_files.c.name)
_FILE = select(result_files).filter_by(job_id=bindparam("job"), name=bindparam("name"))
_running = jobs.alias()
_RUNNING_JOBS = select(func.count()).where(_running.c.user_id == users.c.id, _running.c.state == JobState.RUNNING)
_WAITING = (
    select(jobs.c.id, jobs.c.user_id, users.c.served_at)
    .join_from(jobs, users)
    .where(jobs.c.state == JobState.QUEUED, _RUNNING_JOBS.scalar_subquery() < quota("max_running_jobs"))
    .order_by(jobs.c.created_at)
)


def get(db: Connection, job_id: str, user_id: int | None) -> Record:
    """Return the job if it is the user's. A `user_id` of None reaches every job."""
    job = db.execute(_ONE, {"job": job_id}).first()
    if job is None or user_id not in (None, job.user_id):
        raise NotFound("There is no such job.")
    return job


def matching(owner: str | None, states: Collection[JobState], search: str) -> list[ColumnElement[bool]]:
    """Each word of `search` must be a part of the job's name, id, panel or owner."""
    searched = (jobs.c.name, jobs.c.id, cast(PANEL, AnyText), users.c.name)
    conditions = [or_(*(text.icontains(word, autoescape=True) for text in searched)) for word in search.split()]
    if owner:
        conditions.append(named(owner))
    if states:
        conditions.append(jobs.c.state.in_(states))
    return conditions


def listed(
    db: Connection, conditions: Sequence[ColumnElement[bool]], brief: bool, page: int, per_page: int
) -> tuple[list[dict[str, Any]], int]:
    rows, total = page_of(db, _JOBS.where(*conditions).order_by(jobs.c.created_at.desc(), jobs.c.id), page, per_page)
    return describe(db, rows, brief), total


def ids(db: Connection, conditions: Sequence[ColumnElement[bool]]) -> Sequence[str]:
    return db.scalars(select(jobs.c.id).join_from(jobs, users).where(*conditions)).all()


def latest_training(db: Connection, panel: str) -> Record | None:
    trainings = select(jobs.c.id, jobs.c.state).where(jobs.c.kind == JobKind.TRAIN, panel == PANEL)
    return db.execute(trainings.order_by(jobs.c.created_at.desc()).limit(1)).first()


def describe(db: Connection, rows: Sequence[Record], brief: bool = False) -> list[dict[str, Any]]:
    files = defaultdict(list)
    if with_results := [job.id for job in rows if job.result_folder and not brief]:
        for file in db.execute(_FILES, {"jobs": with_results}):
            files[file.job_id].append(file)
    places = _queue_places(db) if any(job.state == JobState.QUEUED for job in rows) else {}
    return [
        job._asdict()
        | {"files": files[job.id], "queue_position": places.get(job.id), "seconds_left": _seconds_left(job)}
        | {
            "held_by_quota": job.state == JobState.QUEUED and job.id not in places,
            "inputs": [] if brief else job.inputs,
        }
        for job in rows
    ]


def _queue_places(db: Connection) -> dict[str, int]:
    """Users are served in rotation, longest waiting first. A job that its owner's quota holds has no place."""
    ahead: defaultdict[int, int] = defaultdict(int)
    order = []
    for age, (job_id, user_id, served_at) in enumerate(db.execute(_WAITING)):
        order.append((ahead[user_id], served_at, age, job_id))
        ahead[user_id] += 1
    return {job_id: place for place, (*_, job_id) in enumerate(sorted(order), 1)}


def _seconds_left(job: Record) -> float | None:
    """The steps set the pace: preparing may take a hundredth of a job's time, or most of it."""
    done = job.progress - PREPARE_SHARE
    if job.state != JobState.RUNNING or done < PROGRESS_FOR_ESTIMATE:
        return None
    return max(0.0, round(float((time.time() - (job.planned_at or job.started_at)) * (1 - job.progress) / done), 1))


def log_after(db: Connection, job_id: str, line_id: int, last: int | None) -> Sequence[Record]:
    lines = select(log_lines).where(log_lines.c.job_id == job_id, log_lines.c.id > line_id)
    if last:
        return db.execute(lines.order_by(log_lines.c.id.desc()).limit(last)).all()[::-1]
    return db.execute(lines.order_by(log_lines.c.id).limit(MAX_LOG_LINES)).all()


def result_file(db: Connection, job_id: str, name: str) -> Record | None:
    return db.execute(_FILE, {"job": job_id, "name": name}).first()


def metrics_of(db: Connection, job_id: str, kind: str, page: int, per_page: int) -> tuple[Sequence[Record], int]:
    query = select(metrics.c.label, metrics.c.figures.label("values")).filter_by(job_id=job_id, kind=kind)
    return page_of(db, query.order_by(metrics.c.position), page, per_page)


def count_by_state(db: Connection) -> dict[str, int]:
    return dict(db.execute(select(jobs.c.state, func.count()).group_by(jobs.c.state)).all())
