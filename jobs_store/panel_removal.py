"""Deleting a panel, with all that the database says of it."""

from sqlalchemy import select

from jobs_store import audit, jobs, panel_access
from jobs_store.errors import Conflict, NotFound
from jobs_store.job_queries import PANEL
from jobs_store.store import Store
from jobs_store.tables import jobs as job_table
from jobs_store.vocabulary import UNFINISHED, JobState
from models_store.lifecycle import PanelBusy, deleting
from models_store.panels import folder_names


def delete_panel(store: Store, actor: audit.Actor, name: str) -> None:
    """Refuse while a job runs with it. Jobs that only wait for it fail, and the results of ended jobs stay."""
    if name not in folder_names(store.files.panels):
        raise NotFound(f"There is no panel named {name!r}.")
    using = select(job_table.c.id, job_table.c.state).where(job_table.c.state.in_(UNFINISHED), name == PANEL)
    try:
        with deleting(store.files.panels, name), store.write() as db:
            unfinished = db.execute(using).all()
            if running := [job.id for job in unfinished if job.state == JobState.RUNNING]:
                raise Conflict(f"Job {running[0]} is running with panel {name}. Wait for it to end, or cancel it.")
            for job in unfinished:
                reason = f"An admin deleted panel {name} before this job started. Run it again with another panel."
                jobs.end(db, job.id, JobState.FAILED, reason)
            panel_access.forget(db, name)
            audit.record(db, actor, "panel.delete", name, panel=name)
    except PanelBusy as error:
        raise Conflict(str(error)) from None
