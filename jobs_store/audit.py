"""Who did what. An entry commits together with the deed, and keeps the names of what may later be deleted."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, or_, select

from jobs_store.audit_wording import actions_saying
from jobs_store.database import page_of
from jobs_store.tables import AnyText, Record, audit_log

_INSERT = insert(audit_log)
_SEARCHED = audit_log.c["user", "action", "target", "label", "panel", "address"]


@dataclass(frozen=True)
class Actor:
    name: str | None  # None: the server itself, its command line, or an unknown visitor
    address: str | None


SERVER = Actor(None, None)


def record(
    db: Connection,
    actor: Actor,
    action: str,
    target: str = "",
    *,
    job_id: str | None = None,
    panel: str | None = None,
    label: str | None = None,
) -> None:
    """`label` is the name of the job or token."""
    entry = {"at": time.time(), "user": actor.name, "action": action, "target": target, "address": actor.address}
    db.execute(_INSERT, entry | {"job_id": job_id, "panel": panel, "label": label})


def record_job(db: Connection, actor: Actor, action: str, job: Record, file: str | None = None) -> None:
    target = f"{job.id}/{file}" if file else job.id
    record(db, actor, action, target, job_id=job.id, panel=job.options["panel"], label=job.name)


def entries(
    db: Connection, search: str, page: int, per_page: int, action: str = "", **exact: str | None
) -> tuple[Sequence[Record], int]:
    """Each word of `search` must be a part of the entry, and each of `exact` its column, in any letter case."""
    query = select(audit_log).order_by(audit_log.c.id.desc())
    if action:
        query = query.where(audit_log.c.action.icontains(action, autoescape=True))
    for column, value in exact.items():
        if value:
            query = query.where(func.lower(audit_log.c[column], type_=AnyText) == value.lower())
    for word in search.split():
        holds_it = (column.icontains(word, autoescape=True) for column in _SEARCHED)
        query = query.where(or_(*holds_it, audit_log.c.action.in_(actions_saying(word))))
    return page_of(db, query, page, per_page)
