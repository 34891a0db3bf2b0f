"""Chores that repeat, such as removing what has expired or been abandoned."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog
from sqlalchemy import delete, select
from sqlalchemy.exc import OperationalError

from jobs_store import audit, jobs, uploads
from jobs_store.credentials import DAY
from jobs_store.job_queries import EXPIRES_AT
from jobs_store.store import Store
from jobs_store.tables import credentials, folders_to_tidy
from jobs_store.tables import jobs as job_table

EXPIRED_TOKEN_DAYS = 30  # so that an owner can see why a token stopped working
MOST_AT_ONCE = 10_000  # a query takes only so many parameters

log = structlog.get_logger()


@contextmanager
def repeating(chore: Callable[[], object], seconds: float) -> Iterator[None]:
    """Run it in a thread of its own, now and after every pause of `seconds`."""
    stopped = threading.Event()

    def repeat() -> None:
        while not stopped.is_set():
            try:
                chore()
            except Exception as error:
                log.warning("chore failed", error=type(error).__name__, exc_info=type(error) is not OperationalError)
            stopped.wait(seconds)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def keep_house(store: Store) -> None:
    now = time.time()
    # A worker may write for a moment after its job has gone, so wait until its lease would have run out.
    due = folders_to_tidy.c.due_at < now - store.settings.lease_seconds
    with store.read() as db:
        old = db.scalars(select(job_table.c.id).where(now > EXPIRES_AT)).all()
        abandoned = uploads.expired(db)
        untidy = db.scalars(select(folders_to_tidy.c.job_id).where(due).distinct().limit(MOST_AT_ONCE)).all()
    for job_id in old:
        jobs.remove(store, audit.SERVER, job_id)
    for job_id in untidy:
        jobs.tidy(store, job_id)
    for upload_id in abandoned:
        uploads.remove(store, [upload_id])
    with store.write(durable=False) as db:
        db.execute(delete(folders_to_tidy).where(due, folders_to_tidy.c.job_id.in_(untidy)))
        db.execute(delete(credentials).where(credentials.c.expires_at < now - EXPIRED_TOKEN_DAYS * DAY))
    store.database.keep_spare_room()
