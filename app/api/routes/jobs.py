"""Following, cancelling and deleting jobs."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.sse import EventSourceResponse, format_sse_event
from sqlalchemy.exc import OperationalError
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from app.api import schemas
from app.api.context import Caller, Context, PageNumber, PageSize, Search, Server, SignedIn
from app.api.watcher import pause
from jobs_store import job_queries, jobs
from jobs_store.errors import NotFound
from jobs_store.vocabulary import JobState

KEEP_ALIVE_SECONDS = 15

router = APIRouter(tags=["jobs"])

Wait = Annotated[float, Query(ge=0, le=300, description="Answer when the job ends, or after this many seconds.")]
Brief = Annotated[bool, Query(description="Leave `inputs` and `files` empty. A job can have thousands.")]
LineId = Annotated[int, Query(ge=0, le=2**53, description="Only the lines after the one with this id.")]
States = Annotated[list[JobState] | None, Query(description="Only jobs in one of these states.")]


@router.get("/jobs")
def list_jobs(
    server: Server,
    caller: SignedIn,
    state: States = None,
    search: Search = "",
    brief: Brief = False,
    page: PageNumber = 1,
    per_page: PageSize = 50,
) -> schemas.Page[schemas.Job]:
    """Your jobs, newest first."""
    return list_all_jobs(server, caller, state, caller.name, search, brief, page, per_page)


@router.get("/admin/jobs", tags=["admin"])
def list_all_jobs(
    server: Server,
    caller: SignedIn,
    state: States = None,
    owner: str | None = None,
    search: Search = "",
    brief: Brief = False,
    page: PageNumber = 1,
    per_page: PageSize = 50,
) -> schemas.Page[schemas.Job]:
    """Everyone's jobs, newest first."""
    with server.store.read() as db:
        found = job_queries.listed(db, job_queries.matching(owner, state or [], search), brief, page, per_page)
    return schemas.Page[schemas.Job].of(found, page, per_page)


@router.delete("/admin/jobs", tags=["admin"])
def delete_jobs(
    server: Server,
    caller: SignedIn,
    owner: Annotated[str, Query(min_length=1)],
    state: States = None,
    search: Search = "",
) -> schemas.Deleted:
    """Delete all the jobs of one user that the same query lists."""
    with server.store.read() as db:
        job_ids = job_queries.ids(db, job_queries.matching(owner, state or [], search))
    for job_id in job_ids:
        jobs.remove(server.store, caller.actor, job_id)
    return schemas.Deleted(deleted=len(job_ids))


@router.get("/jobs/{job_id}")
async def get_job(request: Request, server: Server, caller: SignedIn, job_id: str, wait: Wait = 0) -> schemas.Job:
    return await wait_for(server, caller, job_id, wait, request)


async def wait_for(
    server: Context, caller: Caller, job_id: str, seconds: float, request: Request | None = None
) -> schemas.Job:
    deadline = time.monotonic() + seconds

    def look() -> schemas.Job | None:
        with server.store.read() as db:
            job = job_queries.get(db, job_id, caller.job_owner)
            if job.ended_at or server.watcher.closed or time.monotonic() >= deadline:
                return schemas.Job(**job_queries.describe(db, [job])[0])
        return None

    ended = server.watcher.end_of(job_id)
    while not (job := await run_in_threadpool(look)):
        await pause(ended, deadline - time.monotonic(), request)
    return job


@router.get("/jobs/{job_id}/log")
def get_log(
    server: Server,
    caller: SignedIn,
    job_id: str,
    after: LineId = 0,
    last: Annotated[int | None, Query(ge=1, le=1000)] = None,
) -> list[schemas.LogLine]:
    """Up to 1,000 lines that follow the line whose id is `after`. With `last`, that many from the end instead."""
    with server.store.read() as db:
        job_queries.get(db, job_id, caller.job_owner)
        return list(map(schemas.LogLine.model_validate, job_queries.log_after(db, job_id, after, last)))


@router.get("/jobs/{job_id}/events", response_class=StreamingResponse)
async def follow_job(
    server: Server,
    caller: SignedIn,
    job_id: str,
    after: LineId = 0,
    last_event_id: Annotated[int, Header(ge=0, le=2**53)] = 0,
) -> StreamingResponse:
    """Server-sent events: `job` at each change and `log` for each line. The stream closes after the job's end."""
    await wait_for(server, caller, job_id, 0)
    events = _events(server, caller, job_id, max(after, last_event_id))
    return EventSourceResponse(events, headers={"X-Accel-Buffering": "no"})


async def _events(server: Context, caller: Caller, job_id: str, line_id: int) -> AsyncIterator[bytes]:
    shown, shown_at = None, 0.0
    ended = server.watcher.end_of(job_id)
    with suppress(NotFound, OperationalError):
        while True:
            job = await wait_for(server, caller, job_id, 0)
            while lines := await run_in_threadpool(get_log, server, caller, job_id, line_id):
                for line in lines:
                    yield format_sse_event(event="log", id=str(line.id), data_str=line.model_dump_json())
                line_id = lines[-1].id
            if job != shown or time.monotonic() - shown_at > KEEP_ALIVE_SECONDS:
                yield format_sse_event(event="job", data_str=job.model_dump_json())
                shown, shown_at = job, time.monotonic()
            if job.ended_at or server.watcher.closed:
                return
            await pause(ended)


@router.post("/jobs/{job_id}/cancel")
async def cancel_job(server: Server, caller: SignedIn, job_id: str) -> schemas.Job:
    """A job that has already ended stays as it is."""
    await wait_for(server, caller, job_id, 0)
    await run_in_threadpool(jobs.cancel, server.store, caller.actor, job_id)
    return await wait_for(server, caller, job_id, 0)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(server: Server, caller: SignedIn, job_id: str) -> None:
    """Stop the job if it runs, and remove its inputs, results, metrics and log."""
    with server.store.read() as db:
        job_queries.get(db, job_id, caller.job_owner)
    jobs.remove(server.store, caller.actor, job_id)
