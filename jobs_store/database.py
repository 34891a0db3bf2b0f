"""Connections to SQLite or PostgreSQL."""

import re
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.resources import files
from pathlib import Path
from typing import Any

import pydantic_core
from filelock import FileLock
from sqlalchemy import URL, Connection, Select, create_engine, event, exc, func, inspect, make_url, select, text
from sqlalchemy.engine import ExceptionContext

from genofill_core.errors import InputError
from jobs_store.settings import Settings
from jobs_store.tables import Record

SCHEMA_REVISION = max(one.name[:4] for one in (files("migrations") / "versions").iterdir() if one.name[0].isdigit())
WAIT_SECONDS = 30
SPARE_BYTES = 8 << 20  # twice what SQLite's log holds between checkpoints


class Database:
    def __init__(self, settings: Settings) -> None:
        self._data_dir = settings.data_dir
        url = make_url(settings.database_url or "sqlite://")
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # Threads queue here, because SQLite's own wait is a sleep and retry.
        self._writer = threading.Lock() if self.is_sqlite else nullcontext()
        self.engine = create_engine(
            url.set(database=url.database or str(settings.data_dir / "genofill.db"))
            if self.is_sqlite
            else _postgres_url(url, settings.lease_seconds),
            # The drivers begin no transaction: `write` does.
            connect_args={"isolation_level": None, "timeout": WAIT_SECONDS} if self.is_sqlite else {"autocommit": True},
            pool_pre_ping=not self.is_sqlite,
            pool_size=16,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=lambda value: pydantic_core.to_json(value, inf_nan_mode="null").decode(),
        )
        event.listen(self.engine, "handle_error", _as_operational)
        if self.is_sqlite:
            event.listen(self.engine, "connect", _set_up_sqlite)

    def read(self) -> Connection:
        try:
            return self.engine.connect()
        except exc.TimeoutError as error:  # every connection of the pool waits for the database
            raise exc.OperationalError(None, None, error) from None

    @contextmanager
    def write(self, *, lock: str | None = "accounts", durable: bool = True) -> Iterator[Connection]:
        """Run a transaction that no other with the same `lock` overlaps. On SQLite, no other overlaps it at all.

        One that is not `durable` survives any process being killed, but a power cut may undo it.
        """
        with self._writer, self.read() as db, db.begin():
            if self.is_sqlite:
                db.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                db.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                locking = f"SELECT pg_advisory_xact_lock({zlib.crc32(lock.encode())})" if lock else ""
                db.exec_driver_sql(f"BEGIN; SET LOCAL synchronous_commit={'on' if durable else 'off'}; {locking}")
            yield db

    def keep_spare_room(self) -> None:
        """Grow SQLite's file and its log ahead of need, so that users can sign in and delete jobs on a full disk."""
        if self.is_sqlite:
            with self.write(durable=False) as db:
                free = db.scalar(text("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"))
                if min(free, Path(f"{self.engine.url.database}-wal").stat().st_size) < SPARE_BYTES / 2:
                    db.exec_driver_sql(f"CREATE TABLE spare AS SELECT zeroblob({SPARE_BYTES})")
                    db.exec_driver_sql("DROP TABLE spare")

    def migrate(self) -> None:
        """Bring the tables up to date. Several processes may start at once."""
        with FileLock(self._data_dir / "migration.lock"):
            with self.read() as db:
                exists = inspect(db).has_table("alembic_version")
                found = db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() if exists else None
            if found == SCHEMA_REVISION:
                return
            if found and found > SCHEMA_REVISION:
                raise InputError(f"The database (format {found}) was written by a newer genofill. Upgrade this one.")
            from alembic import command, config  # slow to import, and seldom needed

            alembic = config.Config()
            alembic.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
            with self.write() as db:
                alembic.attributes.update(connection=db, data_dir=self._data_dir)
                command.upgrade(alembic, "head")


def _postgres_url(url: URL, lease_seconds: float) -> URL:
    """Give up on a frozen process or a cut link when its leases end. What the admin's URL says comes first."""
    patience = round(1000 * lease_seconds)
    defaults = {"connect_timeout": "5", "keepalives_idle": "5", "keepalives_interval": "5"}
    options = f"-c idle_in_transaction_session_timeout={patience} {url.query.get('options', '')}"
    query = {**defaults, "tcp_user_timeout": str(patience), **url.query, "options": options}
    return url.set(drivername=re.sub(r"^postgres(ql)?$", "postgresql+psycopg", url.drivername), query=query)


def _as_operational(context: ExceptionContext) -> None:
    """Callers know one error for a database that is away, but a session that PostgreSQL ends raises others."""
    error = context.sqlalchemy_exception
    if not context.is_pre_ping and isinstance(error, exc.InternalError | exc.InterfaceError):
        raise exc.OperationalError(context.statement, None, context.original_exception, hide_parameters=True)


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def page_of(db: Connection, query: Select[*tuple[Any, ...]], page: int, per_page: int) -> tuple[Sequence[Record], int]:
    """Return one page of the rows, counting from 1, and the number on all pages."""
    total = db.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return db.execute(query.limit(per_page).offset((page - 1) * per_page)).all(), total
