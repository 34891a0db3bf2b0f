"""Who did what. An entry commits together with the deed."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from jobs_store.database import page_of
from jobs_store.tables import Record, audit_log

_INSERT = insert(audit_log)


@dataclass(frozen=True)
class Actor:
    name: str | None  # None: the server itself, its command line, or an unknown visitor
    address: str | None


SERVER = Actor(None, None)


def record(db: Connection, actor: Actor, action: str, target: str = "") -> None:
    entry = {"at": time.time(), "user": actor.name, "action": action, "target": target, "address": actor.address}
    db.execute(_INSERT, entry)


def entries(
    db: Connection, user: str | None, action: str | None, page: int, per_page: int
) -> tuple[Sequence[Record], int]:
    query = select(audit_log).order_by(audit_log.c.id.desc())
    if user:
        query = query.where(audit_log.c.user == user)
    if action:
        query = query.where(audit_log.c.action == action)
    return page_of(db, query, page, per_page)
