"""Argon2 passwords, with a limit on failed attempts."""

import secrets
import threading
import time
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from sqlalchemy import Connection, delete, insert, select, update

from jobs_store import audit, credentials
from jobs_store.errors import TooManyAttempts
from jobs_store.store import Store
from jobs_store.tables import Record, password_attempts, users
from jobs_store.users import named
from jobs_store.vocabulary import SecretKind

WINDOW_SECONDS = 900
# The first limit stops a guesser without letting them lock the real user out from elsewhere.
FAILURES_PER_NAME_AND_ADDRESS = 5
FAILURES_PER_NAME_OR_ADDRESS = 50

_hasher = PasswordHasher()
_hashing = threading.Semaphore(2)  # each hash takes 64 MB


def hashed(password: str) -> str:
    with _hashing:
        return _hasher.hash(password)


def replace(db: Connection, user_id: int, name: str, password_hash: str, keep_session: int | None = None) -> None:
    """Set a password. That ends the user's sessions, links and lock-outs."""
    db.execute(update(users).where(users.c.id == user_id).values(password_hash=password_hash))
    db.execute(delete(password_attempts).where(password_attempts.c.name_sha256 == credentials.digest(name.lower())))
    credentials.revoke_all(db, user_id, SecretKind.SESSION, SecretKind.INVITATION, but=keep_session)


def verify(store: Store, name: str, password: str, address: str) -> Record | None:
    """Return the user if this is their password. An unknown name takes as long as a wrong password."""
    attempt = {"name_sha256": credentials.digest(name.lower()), "address": address}
    with store.write(durable=False) as db:
        _count_attempt(db, attempt)  # before the slow check, so that parallel guesses are counted too
        user = db.execute(select(users).where(named(name), ~users.c.disabled)).first()
    stored = (user and user.password_hash) or _decoy()
    try:
        with _hashing:
            _hasher.verify(stored, password)
    except VerifyMismatchError:
        with store.write() as db:
            audit.record(db, audit.Actor(user.name if user else None, address), "session.refuse")
        return None
    with store.write(durable=False) as db:
        db.execute(delete(password_attempts).filter_by(**attempt))
    return user


def _count_attempt(db: Connection, attempt: dict[str, str]) -> None:
    db.execute(delete(password_attempts).where(password_attempts.c.at < time.time() - WINDOW_SECONDS))
    same_name = password_attempts.c.name_sha256 == attempt["name_sha256"]
    same_address = password_attempts.c.address == attempt["address"]
    recent = db.execute(select(same_name, same_address).where(same_name | same_address)).all()
    if (
        sum(all(matches) for matches in recent) >= FAILURES_PER_NAME_AND_ADDRESS
        or max(map(sum, zip(*recent, strict=True)), default=0) >= FAILURES_PER_NAME_OR_ADDRESS
    ):
        raise TooManyAttempts(
            f"Too many wrong passwords. Wait {WINDOW_SECONDS // 60} minutes, or ask an admin for a new link."
        )
    db.execute(insert(password_attempts).values(**attempt, at=time.time()))


@cache
def _decoy() -> str:
    return hashed(secrets.token_hex())
