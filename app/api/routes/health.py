"""Liveness, readiness and Prometheus metrics."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest
from sqlalchemy.exc import OperationalError

from app.api import schemas
from app.api.context import Server, SignedIn
from jobs_store import job_queries, tasks, workers
from jobs_store.vocabulary import JobState, Queue

JOBS = Gauge("genofill_jobs", "Jobs that exist", ["state"])
WORKERS = Gauge("genofill_workers", "Live workers that listen to a queue", ["queue"])
TASKS = Gauge("genofill_ready_tasks", "Tasks that a free worker of a queue would start", ["queue"])
FREE_BYTES = Gauge("genofill_disk_free_bytes", "Room in the data directory, above the reserve")

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def liveness() -> schemas.Status:
    """The process answers."""
    return schemas.Status(status="ok")


@router.get("/readyz", responses={503: {"model": schemas.Status}})
def readiness(response: Response, server: Server) -> schemas.Status:
    """A job that came now would be accepted and run."""
    checks = {"database": True, "disk": server.store.files.free_bytes() > 0, "workers": False}
    try:
        with server.store.read() as db:
            checks["workers"] = any(Queue.CPU in worker.queues for worker in workers.alive(db))
    except OperationalError:
        checks["database"] = False
    if all(checks.values()):
        return schemas.Status(status="ok", checks=checks)
    response.status_code = 503
    return schemas.Status(status="unavailable", checks=checks)


@router.get("/metrics", response_class=Response)
def metrics(server: Server, caller: SignedIn) -> Response:
    """Needs an admin's token."""
    with server.store.read() as db:
        counts, live, ready = job_queries.count_by_state(db), workers.alive(db), tasks.count_startable(db)
    for state in JobState:
        JOBS.labels(state).set(counts.get(state, 0))
    for queue in Queue:
        WORKERS.labels(queue).set(sum(queue in worker.queues for worker in live))
        TASKS.labels(queue).set(ready[queue])
    FREE_BYTES.set(server.store.files.free_bytes())
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
