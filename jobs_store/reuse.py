"""Files that several jobs hold. Each counts once against the quota, until the last of those jobs is deleted."""

from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from jobs_store.tables import jobs, reused_inputs


class JobInput(NamedTuple):
    job_id: str
    position: int


def note(db: Connection, user_id: int, earlier: JobInput, later: JobInput, size: int) -> None:
    origin = db.scalar(select(reused_inputs.c.origin).filter_by(**earlier._asdict()))
    holders = [later]
    if origin is None:
        origin = f"{earlier.job_id}/{earlier.position}"
        if db.scalar(select(jobs.c.id).filter_by(id=earlier.job_id)):  # it may have just been deleted
            holders.append(earlier)
    file = {"user_id": user_id, "origin": origin, "size": size}
    db.execute(insert(reused_inputs), [file | holder._asdict() for holder in holders])
