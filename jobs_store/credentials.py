"""Tokens, sessions and invitations: random secrets, of which only a hash is stored."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from sqlalchemy import Connection, bindparam, delete, insert, select, update
from sqlalchemy.exc import OperationalError

from jobs_store import audit, users
from jobs_store.errors import Conflict, NotFound
from jobs_store.store import Store
from jobs_store.tables import Record, credentials
from jobs_store.tables import users as user_table
from jobs_store.vocabulary import TOKEN_DAYS, Role, SecretKind

DAY = 86_400
INVITATION_DAYS = 7
LAST_USE_RESOLUTION = 600  # seconds; a write for every request would cost more than the request

_HOLDER = (
    select(*credentials.c["id", "user_id", "last_used_at"], user_table.c.name, user_table.c.role)
    .join_from(credentials, user_table)
    .where(
        credentials.c.sha256 == bindparam("sha256"),
        credentials.c.kind == bindparam("kind"),
        credentials.c.expires_at > bindparam("now"),
        ~user_table.c.disabled,
    )
)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue(db: Connection, user_id: int, kind: SecretKind, seconds: float, name: str = "") -> tuple[str, Record]:
    secret, now = f"gf_{secrets.token_hex(24)}", time.time()
    row = insert(credentials).values(
        user_id=user_id, kind=kind, name=name, sha256=digest(secret), created_at=now, expires_at=now + seconds
    )
    return secret, db.execute(row.returning(credentials)).one()


def invite(db: Connection, user_id: int, base_url: str) -> tuple[str, Record]:
    """Return a link that sets the user's password, once. Earlier links stop working."""
    if db.scalar(select(user_table.c.disabled).where(user_table.c.id == user_id)):
        raise Conflict("This user is disabled, so a link would not work. Enable them first.")
    revoke_all(db, user_id, SecretKind.INVITATION)
    secret, row = issue(db, user_id, SecretKind.INVITATION, INVITATION_DAYS * DAY)
    return f"{base_url.rstrip('/')}/join#{secret}", row  # a browser never sends the fragment, so no proxy logs it


def holder(db: Connection, kind: SecretKind, secret: str) -> Record | None:
    return db.execute(_HOLDER, {"sha256": digest(secret), "kind": kind, "now": time.time()}).first()


def authenticate(store: Store, kind: SecretKind, secret: str) -> Record | None:
    with store.read() as db:
        found = holder(db, kind, secret)
    if found and time.time() - (found.last_used_at or 0) > LAST_USE_RESOLUTION:
        # A full disk must not lock users out.
        with suppress(OperationalError), store.write(lock=None, durable=False) as db:
            db.execute(update(credentials).where(credentials.c.id == found.id).values(last_used_at=time.time()))
    return found


def tokens_of(db: Connection, user_id: int) -> Sequence[Record]:
    mine = select(credentials).where(credentials.c.user_id == user_id, credentials.c.kind == SecretKind.TOKEN)
    return db.execute(mine.order_by(credentials.c.id)).all()


def revoke(db: Connection, user_id: int, credential_id: int) -> str:
    """Return the name that it had."""
    mine = delete(credentials).where(credentials.c.user_id == user_id, credentials.c.id == credential_id)
    if (name := db.scalar(mine.returning(credentials.c.name))) is None:
        raise NotFound("There is no such token.")
    return str(name)


def revoke_all(db: Connection, user_id: int, *kinds: SecretKind, but: int | None = None) -> None:
    theirs = delete(credentials).where(credentials.c.user_id == user_id, credentials.c.kind.in_(kinds))
    db.execute(theirs.where(credentials.c.id != but))


def create_first_admin(store: Store, base_url: str) -> tuple[str, str, str] | None:
    """If the server has no admin, make one, and return their name, token and set-up link."""
    with store.write() as db:
        if users.has_admin(db):
            return None
        taken = {user.name.lower() for user in users.everyone(db)}
        names = (f"admin{number if number > 1 else ''}" for number in count(1))
        admin = users.create(db, next(name for name in names if name not in taken), Role.ADMIN)
        token, _ = issue(db, admin.id, SecretKind.TOKEN, TOKEN_DAYS * DAY, "first start")
        link, _ = invite(db, admin.id, base_url)
        audit.record(db, audit.SERVER, "user.create", admin.name)
    return admin.name, token, link
