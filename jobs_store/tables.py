"""The database's tables. A change here needs a migration. Times are seconds since the epoch."""

from typing import Any, TypeAlias

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Row,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

Record: TypeAlias = Row[*tuple[Any, ...]]
Serial = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers rows only in an INTEGER key

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


class AnyText(TypeDecorator[str]):
    """Takes what a user's file may hold and the drivers refuse: NUL, and lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


def _required(name: str, kind: Any, *constraints: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, *constraints, nullable=False, **options)


def _user_id() -> Column[Any]:
    return _required("user_id", Integer, ForeignKey("users.id"))


def _job_id(**options: Any) -> Column[Any]:
    return _required("job_id", AnyText, ForeignKey("jobs.id", ondelete="CASCADE"), **options)


users = Table(
    "users",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", AnyText, unique=True),
    _required("role", AnyText),
    _required("disabled", Boolean, default=False),
    Column("password_hash", AnyText),
    Column("max_running_jobs", Integer),  # NULL: the policy's
    Column("max_storage_bytes", BigInteger),
    _required("served_at", Double, default=0),  # when a worker last took a task of theirs
    _required("created_at", Double),
)

credentials = Table(
    "credentials",
    metadata,
    Column("id", Serial, primary_key=True),
    _user_id(),
    _required("kind", AnyText),
    _required("name", AnyText),
    _required("sha256", AnyText, unique=True),
    _required("created_at", Double),
    _required("expires_at", Double),
    Column("last_used_at", Double),
    sqlite_autoincrement=True,  # a repeated revocation must not hit a newer token
)

password_attempts = Table(
    "password_attempts",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("name_sha256", AnyText),  # people type passwords into the name field
    _required("address", AnyText),
    _required("at", Double),
)

policy = Table(
    "policy",
    metadata,
    Column("id", Integer, primary_key=True),  # there is one row
    Column("retention_days", Double),
    Column("retention_set_at", Double),
    _required("max_running_jobs", Integer),
    _required("max_storage_bytes", BigInteger),
)

panel_shares = Table(
    "panel_shares",
    metadata,
    Column("panel", AnyText, primary_key=True),
    _required("panel_id", AnyText),  # the row means nothing to another panel of that name
    Column("users", JSON(none_as_null=True)),  # NULL: everyone
)

audit_log = Table(
    "audit_log",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("at", Double),
    Column("user", AnyText),
    _required("action", AnyText),
    _required("target", AnyText),
    Column("address", AnyText),
    Column("job_id", AnyText),
    Column("panel", AnyText),
    Column("label", AnyText),  # the name of the job or token
)

uploads = Table(
    "uploads",
    metadata,
    Column("id", AnyText, primary_key=True),
    _user_id(),
    _required("name", AnyText),
    _required("size", BigInteger),
    _required("stored_bytes", BigInteger, server_default="0"),  # what has arrived, or is arriving now
    Column("tus_metadata", AnyText),
    _required("expires_at", Double),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", AnyText, primary_key=True),
    _user_id(),
    _required("kind", AnyText),
    _required("name", AnyText),
    _required("options", JSON),
    _required("inputs", JSON),
    Column("visible_panels", JSON),
    Column("idempotency_key", AnyText),
    _required("fingerprint", AnyText),
    _required("state", AnyText),
    _required("stage", AnyText),
    _required("progress", Double, default=0),
    Column("error", AnyText),
    Column("question", JSON(none_as_null=True)),  # what a failed job asks, with the options that answer it
    Column("share_with", AnyText),  # who gets a training's panel, once it succeeds
    # Each attempt writes to folders of its own, and the one that still holds the lease names them here.
    Column("work_folder", AnyText),
    Column("result_folder", AnyText),
    _required("stored_bytes", BigInteger),
    _required("created_at", Double),
    Column("started_at", Double),
    Column("planned_at", Double),  # when its steps were known
    Column("ended_at", Double),
    UniqueConstraint("user_id", "idempotency_key"),
    Index(None, "user_id", "created_at", "stored_bytes"),
    Index(None, "state", "user_id"),
)

# Files that several jobs hold as hard links, and that count once against their owner's quota.
reused_inputs = Table(
    "reused_inputs",
    metadata,
    _job_id(primary_key=True),
    Column("position", Integer, primary_key=True),  # among the job's inputs
    _user_id(),
    _required("origin", AnyText),  # the same in every job that holds the file
    _required("size", BigInteger),
)

tasks = Table(
    "tasks",
    metadata,
    Column("id", Serial, primary_key=True),
    _job_id(index=True),
    _required("kind", AnyText),
    _required("name", AnyText),
    _required("stage", AnyText),
    Column("step", JSON),
    _required("wave", Integer),
    _required("queue", AnyText),
    _required("state", AnyText, index=True),
    _required("share", Double),  # of the job's progress
    _required("fraction", Double, default=0),  # of the task that is done
    _required("crashes", Integer, default=0),
    Column("worker", AnyText),
    Column("lease", AnyText),
    Column("lease_expires_at", Double),
)

log_lines = Table(
    "log_lines",
    metadata,
    Column("id", Serial, primary_key=True),
    _job_id(index=True),
    _required("at", Double),
    _required("message", AnyText),
)

result_files = Table(
    "result_files",
    metadata,
    _job_id(primary_key=True),
    Column("name", AnyText, primary_key=True),
    _required("size", BigInteger),
    _required("sha256", AnyText),
)

metrics = Table(
    "metrics",
    metadata,
    _job_id(primary_key=True),
    Column("kind", AnyText, primary_key=True),
    Column("position", Integer, primary_key=True),
    _required("label", AnyText),
    _required("figures", JSON),
)

# Job folders that a crash may have left untidy. No folder is ever removed just because no job names it,
# so a server that is started on the wrong database destroys nothing.
folders_to_tidy = Table(
    "folders_to_tidy",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("job_id", AnyText),
    _required("due_at", Double),
)

workers = Table(
    "workers",
    metadata,
    Column("name", AnyText, primary_key=True),
    _required("device", AnyText),
    _required("queues", JSON),
    _required("threads", Integer),
    _required("started_at", Double),
    _required("seen_at", Double),
    _required("expires_at", Double),
)
