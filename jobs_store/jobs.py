"""How a job begins and ends. `tasks` has what happens in between."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.exc import OperationalError

from jobs_store import audit, reuse, uploads, users
from jobs_store.errors import Conflict
from jobs_store.storage import flush
from jobs_store.store import Store
from jobs_store.tables import folders_to_tidy, jobs, log_lines, metrics, result_files, tasks
from jobs_store.tables import uploads as upload_table
from jobs_store.vocabulary import UNFINISHED, JobKind, JobState, Queue, TaskKind, TaskState

PREPARE_SHARE = 0.15  # of a job's progress
FINISH_SHARE = 0.1

# The statements on a small job's path are built once: building one costs more than running it.
_INSERT_JOB, _INSERT_TASK, _INSERT_LINE = insert(jobs), insert(tasks), insert(log_lines)
_INSERT_FILE, _INSERT_METRIC, _INSERT_FOLDER = insert(result_files), insert(metrics), insert(folders_to_tidy)
_DROP_TASKS = delete(tasks).where(tasks.c.job_id == bindparam("job"))
_FOLDERS = select(jobs.c.state, jobs.c.result_folder).where(jobs.c.id == bindparam("job"))
_END = (
    update(jobs)
    .where(jobs.c.id == bindparam("job"), jobs.c.ended_at.is_(None))
    .values(stored_bytes=jobs.c.stored_bytes + bindparam("result_bytes"))
)


@dataclass(frozen=True, kw_only=True)
class Submission:
    id: str
    user_id: int
    kind: JobKind
    name: str
    options: dict[str, Any]
    inputs: list[dict[str, Any]]  # name, size and role of each file, which is already in the job's folder
    visible_panels: list[str] | None
    idempotency_key: str | None
    fingerprint: str
    uploads: Sequence[str] = ()
    reused: Mapping[int, reuse.JobInput] = field(default_factory=dict)  # by position among the inputs
    share_with: str | None = None
    queue: Queue = Queue.CPU


@dataclass(frozen=True, kw_only=True)
class Result:
    folder: str | None = None
    files: list[dict[str, Any]] = field(default_factory=list)
    metrics: list[dict[str, Any]] = field(default_factory=list)


NO_RESULT = Result()


def open_folder(store: Store, user: str, size: int) -> tuple[str, int]:
    """Make room for a job that is about to arrive. Return its id, and the most that it may bring."""
    job_id = secrets.token_hex(8)
    with store.write(lock=None, durable=False) as db:
        limit = uploads.admit(store, db, user, size)
        tidy_later(db, job_id, uploads.expiry(store))
    (store.files.jobs / job_id).mkdir()
    return job_id, limit


def submitted_before(db: Connection, user_id: int, key: str | None, fingerprint: str) -> str | None:
    if key is None:
        return None
    job = db.execute(select(jobs.c.id, jobs.c.fingerprint).filter_by(user_id=user_id, idempotency_key=key)).first()
    if job and job.fingerprint != fingerprint:
        raise Conflict("This Idempotency-Key was used for a different submission. Give each job a key of its own.")
    return job.id if job else None


def submit(store: Store, actor: audit.Actor, job: Submission) -> str:
    """Make the inputs durable and queue the job. Return its id, or that of the job which this repeats."""
    inputs = [store.files.input_path(job.id, number) for number in range(len(job.inputs))]
    flush([*inputs, store.files.jobs / job.id, store.files.jobs])
    size = sum(file["size"] for file in job.inputs)
    with store.write(lock=users.storage_lock(str(actor.name))) as db:
        if earlier := submitted_before(db, job.user_id, job.idempotency_key, job.fingerprint):
            return earlier
        if job.uploads:
            used = db.execute(delete(upload_table).where(upload_table.c.id.in_(job.uploads))).rowcount
            if used != len(job.uploads):
                raise Conflict("An upload can be used only once. Use inputs_from to run a job's files again.")
        new_bytes = sum(file["size"] for position, file in enumerate(job.inputs) if position not in job.reused)
        users.require_storage(db, str(actor.name), new_bytes)
        columns = {name: value for name, value in vars(job).items() if name in jobs.c}
        queued = {"state": JobState.QUEUED, "stage": "queued", "stored_bytes": size, "created_at": time.time()}
        db.execute(_INSERT_JOB, columns | queued)
        for position, earlier_input in job.reused.items():
            reuse.note(db, job.user_id, earlier_input, reuse.JobInput(job.id, position), job.inputs[position]["size"])
        first = task_row(TaskKind.PREPARE, wave=0, share=PREPARE_SHARE, queue=job.queue, state=TaskState.READY)
        add_tasks(db, job.id, [first])
        action = "panel.train" if job.kind == JobKind.TRAIN else "job.submit"
        action = "panel.install" if "catalogue" in job.options else action
        audit.record(db, actor, action, job.id, job_id=job.id, panel=job.options["panel"], label=job.name)
    for upload_id in job.uploads:
        (store.files.uploads / upload_id).unlink(missing_ok=True)
    return job.id


def task_row(kind: TaskKind, **columns: Any) -> dict[str, Any]:
    defaults = {"name": kind, "stage": kind, "step": None, "queue": Queue.CPU, "state": TaskState.WAITING}
    return {"kind": kind} | defaults | columns


def add_tasks(db: Connection, job_id: str, rows: Sequence[dict[str, Any]]) -> None:
    db.execute(_INSERT_TASK, [row | {"job_id": job_id} for row in rows])


def log(db: Connection, job_id: str, messages: Sequence[str]) -> None:
    if messages:
        db.execute(_INSERT_LINE, [{"job_id": job_id, "at": time.time(), "message": line} for line in messages])


def end(
    db: Connection,
    job_id: str,
    state: JobState,
    error: str | None = None,
    result: Result = NO_RESULT,
    question: dict[str, Any] | None = None,
) -> bool:
    """Give a job its last state, unless it has one. Dropping its tasks takes every worker's lease away."""
    now = time.time()
    values = {"state": state, "stage": state, "error": error, "ended_at": now, "result_folder": result.folder}
    if state == JobState.SUCCEEDED:
        values["progress"] = 1
    size = sum(file["size"] for file in result.files)
    if not db.execute(_END, values | {"job": job_id, "result_bytes": size, "question": question}).rowcount:
        return False
    db.execute(_DROP_TASKS, {"job": job_id})
    for statement, rows in ((_INSERT_FILE, result.files), (_INSERT_METRIC, result.metrics)):
        if rows:
            db.execute(statement, [row | {"job_id": job_id} for row in rows])
    log(db, job_id, [f"The job {state}." if state != JobState.CANCELLED else "The job was cancelled."])
    tidy_later(db, job_id, now)
    return True


def cancel(store: Store, actor: audit.Actor, job_id: str) -> None:
    with store.write(lock=None) as db:
        if end(db, job_id, JobState.CANCELLED):
            audit.record_job(db, actor, "job.cancel", db.execute(select(jobs).filter_by(id=job_id)).one())
    tidy(store, job_id)


def remove(store: Store, actor: audit.Actor, job_id: str) -> None:
    try:
        _forget(store, actor, job_id)
    except OperationalError:  # on a full disk, the files must go first
        store.files.remove_job(job_id)
        _forget(store, actor, job_id)
    store.files.remove_job(job_id)


def _forget(store: Store, actor: audit.Actor, job_id: str) -> None:
    with store.write(lock=None) as db:
        if job := db.execute(delete(jobs).where(jobs.c.id == job_id).returning(jobs)).first():
            audit.record_job(db, actor, "job.delete", job)
            tidy_later(db, job_id, time.time())


def tidy_later(db: Connection, job_id: str, due_at: float) -> None:
    db.execute(_INSERT_FOLDER, {"job_id": job_id, "due_at": due_at})


def tidy(store: Store, job_id: str) -> None:
    """Remove all the files of a job that does not exist, or the scratch files of one that has ended."""
    with store.read() as db:
        job = db.execute(_FOLDERS, {"job": job_id}).first()
    if job is None:
        store.files.remove_job(job_id)
    elif job.state not in UNFINISHED:
        store.files.remove_folders(job_id, store.files.folders_of(job_id) - {job.result_folder})
