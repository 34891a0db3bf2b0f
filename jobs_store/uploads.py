"""Resumable uploads. The file's length on disk is how much has arrived."""

import secrets
import time
from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, insert, select, update

from jobs_store import users
from jobs_store.errors import NotFound, TooLarge
from jobs_store.settings import GB
from jobs_store.storage import flush
from jobs_store.store import Store
from jobs_store.tables import Record, uploads

MAX_OPEN_UPLOADS = 2000  # for each user
GONE = "There is no such upload. It may have expired, or a job may have used it. Upload the file again."


def admit(store: Store, db: Connection, user: str, size: int) -> int:
    """Refuse `size` bytes that pass a limit. Return the most that would be accepted."""
    limit = int(store.settings.max_upload_gb * GB)
    if size > limit:
        raise TooLarge(f"This server takes uploads of up to {limit / GB:g} GB. Split the samples over several jobs.")
    room = users.require_storage(db, user, size)
    store.files.require_room(size)
    return min(limit, room, store.files.free_bytes() - 1)


def expiry(store: Store) -> float:
    return time.time() + store.settings.upload_hours * 3600


def create(store: Store, user_id: int, user: str, name: str, size: int, tus_metadata: str) -> Record:
    with store.write(lock=users.storage_lock(user)) as db:
        admit(store, db, user, size)
        if db.execute(select(func.count()).where(uploads.c.user_id == user_id)).scalar_one() >= MAX_OPEN_UPLOADS:
            raise TooLarge(f"You have {MAX_OPEN_UPLOADS} uploads that no job uses. Submit or delete some.")
        values = {
            "id": secrets.token_hex(16),
            "user_id": user_id,
            "name": name,
            "size": size,
            "tus_metadata": tus_metadata,
        }
        upload = db.execute(insert(uploads).values(**values, expires_at=expiry(store)).returning(uploads)).one()
        (store.files.uploads / upload.id).touch()
        flush([store.files.uploads])
    return upload


def get(db: Connection, user_id: int, upload_id: str) -> Record:
    if upload := db.execute(select(uploads).filter_by(id=upload_id, user_id=user_id)).first():
        return upload
    raise NotFound(GONE)


def of_user(db: Connection, user_id: int) -> Sequence[Record]:
    return db.execute(select(uploads).filter_by(user_id=user_id).order_by(uploads.c.name, uploads.c.id)).all()


def offset(store: Store, upload: Record) -> int:
    try:
        return int((store.files.uploads / upload.id).stat().st_size)
    except FileNotFoundError:
        raise NotFound(GONE) from None


def charge(store: Store, user: str, upload_id: str, size: int) -> float:
    """Count the upload as `size` bytes, or refuse if that passes the quota. Return when it now expires."""
    expires_at, this = expiry(store), uploads.c.id == upload_id
    with store.write(lock=users.storage_lock(user), durable=False) as db:
        if (growth := size - (db.scalar(select(uploads.c.stored_bytes).where(this)) or 0)) > 0:
            users.require_storage(db, user, growth)
        db.execute(update(uploads).where(this).values(stored_bytes=size, expires_at=expires_at))
    return expires_at


def remove(store: Store, upload_ids: Sequence[str]) -> None:
    """The files go first: a row without a file expires in the end, but a file without a row would stay."""
    for upload_id in upload_ids:
        (store.files.uploads / upload_id).unlink(missing_ok=True)
    with store.write(lock=None, durable=False) as db:
        db.execute(delete(uploads).where(uploads.c.id.in_(upload_ids)))


def expired(db: Connection) -> Sequence[str]:
    return db.scalars(select(uploads.c.id).where(uploads.c.expires_at < time.time())).all()
