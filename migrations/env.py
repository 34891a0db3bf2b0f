"""Runs inside the transaction that `Database.migrate` opens."""

from alembic import context

from jobs_store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
