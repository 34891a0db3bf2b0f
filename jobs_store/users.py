"""Users, their quotas, and the policy that applies to them all."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, cast, func, insert, select, update

from genofill_core.errors import InputError
from jobs_store.errors import Conflict, NotFound, TooLarge
from jobs_store.settings import GB
from jobs_store.tables import AnyText, Record, jobs, policy, reused_inputs, uploads, users
from jobs_store.vocabulary import USER_NAME_PATTERN, Role


def quota(name: str) -> ColumnElement[int]:
    return func.coalesce(users.c[name], select(policy.c[name]).scalar_subquery()).label(name)


def named(name: str | ColumnElement[str]) -> ColumnElement[bool]:
    """Names are unique whatever their letter case, so any case finds one."""
    return func.lower(users.c.name) == func.lower(cast(name, AnyText))


def _owned(size: Any) -> ColumnElement[int]:
    total = select(func.sum(size)).where(size.table.c.user_id == users.c.id).scalar_subquery()
    return cast(func.coalesce(total, 0), BigInteger)


_REPEATS = (
    select(reused_inputs.c.user_id, (func.sum(reused_inputs.c.size) - func.max(reused_inputs.c.size)).label("size"))
    .group_by(reused_inputs.c.user_id, reused_inputs.c.origin)
    .subquery()
)
_USERS = select(
    *users.c["id", "name", "role", "disabled", "created_at"],
    users.c.password_hash.is_not(None).label("has_password"),
    quota("max_running_jobs"),
    quota("max_storage_bytes"),
    (_owned(jobs.c.stored_bytes) + _owned(uploads.c.stored_bytes) - _owned(_REPEATS.c.size)).label("stored_bytes"),
).order_by(users.c.name)
_BY_NAME = _USERS.where(named(bindparam("name")))


def find(db: Connection, name: str) -> Record | None:
    return db.execute(_BY_NAME, {"name": name}).first()


def get(db: Connection, name: str) -> Record:
    if user := find(db, name):
        return user
    raise NotFound(f"There is no user {name!r}.")


def everyone(db: Connection) -> Sequence[Record]:
    return db.execute(_USERS).all()


def create(db: Connection, name: str, role: Role) -> Record:
    if not re.fullmatch(USER_NAME_PATTERN, name):
        raise InputError("A user's name has up to 64 letters, digits and . _ @ + -, and starts with a letter or digit.")
    if find(db, name):
        raise Conflict(f"The name {name!r} is taken, perhaps in another letter case.")
    db.execute(insert(users).values(name=name, role=role, created_at=time.time()))
    return get(db, name)


def change(db: Connection, name: str, changes: Mapping[str, Any]) -> Record:
    had_admin = has_admin(db)
    if changes:
        db.execute(update(users).where(users.c.id == get(db, name).id).values(**changes))
    if had_admin and not has_admin(db):
        raise Conflict("That would leave no admin. Make another user an admin first.")
    return get(db, name)


def has_admin(db: Connection) -> bool:
    return db.scalar(select(users.c.id).where(users.c.role == Role.ADMIN, ~users.c.disabled)) is not None


def storage_lock(name: str) -> str:
    """For a transaction that checks the user's quota and then uses it."""
    return f"storage of {name}"


def require_storage(db: Connection, name: str, size: int) -> int:
    """Refuse `size` more bytes if they pass the user's quota. Return how many more would fit."""
    user = get(db, name)
    room: int = user.max_storage_bytes - user.stored_bytes
    if size > room:
        raise TooLarge(
            f"This would pass your storage quota of {user.max_storage_bytes / GB:.3g} GB, of which you use "
            f"{user.stored_bytes / GB:.3g}. Delete jobs or unfinished uploads that you no longer need, or ask an "
            "admin for more."
        )
    return room


def get_policy(db: Connection) -> Record:
    return db.execute(select(policy)).one()


def set_policy(db: Connection, values: Mapping[str, Any]) -> None:
    if values["retention_days"] != get_policy(db).retention_days:
        db.execute(update(policy).values(retention_set_at=time.time()))
    db.execute(update(policy).values(**values))
