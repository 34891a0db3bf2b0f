"""Connections to SQLite or PostgreSQL, which behave alike: any number of readers, and one writer at a time."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import pydantic_core
from filelock import FileLock
from sqlalchemy import Connection, Select, create_engine, event, func, inspect, make_url, select

from genofill_core.errors import InputError
from jobs_store.settings import Settings
from jobs_store.tables import Record

SCHEMA_REVISION = max(one.name[:4] for one in (files("migrations") / "versions").iterdir() if one.name[0].isdigit())
WRITER_LOCK = 0x67656E6F  # any number that every genofill process agrees on
WAIT_SECONDS = 30


class Database:
    def __init__(self, settings: Settings) -> None:
        self._data_dir = settings.data_dir
        self._writer = threading.Lock()  # threads queue here, because SQLite's own wait is a sleep and retry
        url = make_url(settings.database_url or "sqlite://")
        self.is_sqlite = url.get_backend_name() == "sqlite"
        connect_args: dict[str, Any]
        if self.is_sqlite:
            url = url.set(database=url.database or str(settings.data_dir / "genofill.db"))
            connect_args = {"isolation_level": None, "timeout": WAIT_SECONDS}
        else:
            # A frozen process must not hold the writer's lock for ever.
            options = f"-c idle_in_transaction_session_timeout={WAIT_SECONDS}s"
            connect_args = {"connect_timeout": 5, "options": options}
        self.engine = create_engine(
            url,
            connect_args=connect_args,
            pool_pre_ping=not self.is_sqlite,
            pool_size=16,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=lambda value: pydantic_core.to_json(value, inf_nan_mode="null").decode(),
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _set_up_sqlite)

    def read(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """Run a transaction that no other writer overlaps, so that what it reads stays true until it commits.

        One that is not `durable` survives any process being killed, but a power cut may undo it.
        """
        with self._writer, self.engine.begin() as db:
            if self.is_sqlite:
                db.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                db.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                wait = "on" if durable else "off"
                db.exec_driver_sql(
                    f"SELECT pg_advisory_xact_lock({WRITER_LOCK}), set_config('synchronous_commit', '{wait}', true)"
                )
            yield db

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


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def page_of(db: Connection, query: Select[*tuple[Any, ...]], page: int, per_page: int) -> tuple[Sequence[Record], int]:
    """Return one page of the rows, counting from 1, and the number on all pages."""
    total = db.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return db.execute(query.limit(per_page).offset((page - 1) * per_page)).all(), total
