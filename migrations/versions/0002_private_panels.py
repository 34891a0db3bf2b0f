"""Panels are private until shared. Jobs can ask a question, files count once, and the audit log names its subjects."""

from pathlib import Path

import sqlalchemy as sa
from alembic import context, op

from models_store.lifecycle import panel_id
from models_store.panels import ID_FILE, panel_names

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    data_dir: Path = context.config.attributes["data_dir"]
    _share_existing_panels(data_dir / "panels")
    _count_arrived_bytes(data_dir / "uploads")
    _name_audit_subjects()
    _restart_running_jobs()
    op.add_column("jobs", sa.Column("question", sa.JSON()))
    op.add_column("jobs", sa.Column("planned_at", sa.Double()))
    op.add_column("jobs", sa.Column("share_with", sa.Text()))
    op.create_table(
        "reused_inputs",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_reused_inputs_job_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_reused_inputs_user_id"),
        sa.PrimaryKeyConstraint("job_id", "position", name="pk_reused_inputs"),
    )


def _share_existing_panels(panels_dir: Path) -> None:
    """A panel with an id file is newer than the first format, though it may be older than this migration's run."""
    shares = op.create_table(
        "panel_shares",
        sa.Column("panel", sa.Text(), nullable=False),
        sa.Column("panel_id", sa.Text(), nullable=False),
        sa.Column("users", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("panel", name="pk_panel_shares"),
    )
    restrictions = sa.table("restricted_panels", sa.column("panel"), sa.column("users", sa.JSON))
    restricted = {row.panel: row.users for row in op.get_bind().execute(sa.select(restrictions))}
    for name in panel_names(panels_dir):
        if not (panels_dir / name / ID_FILE).exists() and (id_ := panel_id(panels_dir, name)):
            op.execute(shares.insert().values(panel=name, panel_id=id_, users=restricted.get(name)))
    op.drop_table("restricted_panels")


def _count_arrived_bytes(uploads_dir: Path) -> None:
    op.add_column("uploads", sa.Column("stored_bytes", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("uploads", sa.Column("tus_metadata", sa.Text()))
    uploads = sa.table("uploads", sa.column("id"), sa.column("stored_bytes"))
    for path in uploads_dir.glob("*"):
        op.execute(uploads.update().where(uploads.c.id == path.name).values(stored_bytes=path.stat().st_size))


def _restart_running_jobs() -> None:
    """Their work folders and steps have the first format's layout."""
    op.execute("DELETE FROM tasks WHERE kind IN ('step', 'finish')")
    op.execute("UPDATE tasks SET kind = 'prepare', name = 'prepare', stage = 'prepare', share = 0.15")
    op.execute("UPDATE tasks SET state = 'ready', fraction = 0, worker = NULL, lease = NULL, lease_expires_at = NULL")
    op.execute(
        "UPDATE jobs SET state = 'queued', stage = 'queued', progress = 0, started_at = NULL, work_folder = NULL "
        "WHERE ended_at IS NULL"
    )


def _name_audit_subjects() -> None:
    for name in ("job_id", "panel", "label"):
        op.add_column("audit_log", sa.Column(name, sa.Text()))
    log = sa.table("audit_log", *map(sa.column, ("action", "target", "job_id", "panel", "label")))
    jobs = sa.table("jobs", sa.column("id"), sa.column("name"), sa.column("options", sa.JSON))
    tokens = sa.table("credentials", sa.column("id"), sa.column("name"))

    of_job = log.c.action.startswith("job.") | (log.c.action == "panel.train")
    op.execute(log.update().where(of_job).values(job_id=sa.func.substr(log.c.target, 1, 16)))
    job = sa.select(jobs.c.name).where(jobs.c.id == log.c.job_id)
    panel = job.with_only_columns(jobs.c.options["panel"].as_string())
    op.execute(log.update().where(of_job).values(label=job.scalar_subquery(), panel=panel.scalar_subquery()))

    token = sa.select(tokens.c.name).where(sa.cast(tokens.c.id, sa.Text) == log.c.target)
    op.execute(log.update().where(log.c.action.startswith("token.")).values(label=token.scalar_subquery()))

    of_panel = (log.c.action.startswith("panel.") | log.c.action.startswith("model.")) & ~of_job
    for target in op.get_bind().scalars(sa.select(log.c.target).where(of_panel).distinct()).all():
        op.execute(log.update().where(of_panel, log.c.target == target).values(panel=target.partition(" ")[0]))
