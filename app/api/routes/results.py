"""What a job has made."""

import base64
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse

from app.api import schemas
from app.api.context import PageNumber, PageSize, Server, SignedIn
from genofill.quality import QUALITY_FILE, REPORT_FILE, Quality
from jobs_store import audit, job_queries
from jobs_store.errors import Conflict, NotFound

# The report quotes users' text, so it gets an origin of its own and can load nothing.
REPORT_POLICY = "sandbox allow-popups; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
MEDIA_TYPES = {REPORT_FILE: "text/html", QUALITY_FILE: "application/json"}

router = APIRouter(tags=["results"])


class Download(FileResponse):
    chunk_size = 1 << 20  # each chunk costs a trip to another thread


@router.get("/jobs/{job_id}/files/{name}", response_class=FileResponse)
def download(request: Request, server: Server, caller: SignedIn, job_id: str, name: str) -> FileResponse:
    """Answers Range requests. The ETag and Repr-Digest headers hold the whole file's SHA-256."""
    with server.store.read() as db:
        job = job_queries.get(db, job_id, caller.job_owner)
        file = job_queries.result_file(db, job_id, name)
    if not job.ended_at:
        raise Conflict(f"The job is still {job.state}. Its files appear when it ends.")
    if file is None:
        raise NotFound(f"The job has no such file. {job.error or 'Its `files` field lists them.'}")
    path = server.store.files.jobs / job_id / job.result_folder / file.name
    try:
        status = path.stat()
    except FileNotFoundError:
        raise NotFound("The file is no longer on the server's disk. Run the job again.") from None
    if request.method == "GET":
        with server.store.write(durable=False) as db:
            audit.record(db, caller.actor, "job.download", f"{job_id}/{name}")
    return Download(
        path,
        stat_result=status,
        filename=name,
        media_type=MEDIA_TYPES.get(name, "application/octet-stream"),
        content_disposition_type="inline" if name == REPORT_FILE else "attachment",
        headers={
            "ETag": f'"{file.sha256}"',
            "Repr-Digest": f"sha-256=:{base64.b64encode(bytes.fromhex(file.sha256)).decode()}:",
            "Content-Security-Policy": REPORT_POLICY,
        },
    )


@router.get("/jobs/{job_id}/quality", response_model=Quality)
def get_quality(request: Request, server: Server, caller: SignedIn, job_id: str) -> FileResponse:
    """The models that were used and why, the checks, and the measured accuracy."""
    return download(request, server, caller, job_id, QUALITY_FILE)


@router.get("/jobs/{job_id}/metrics/{kind}")
def get_metrics(
    server: Server,
    caller: SignedIn,
    job_id: str,
    kind: Literal["summary", "samples", "regions", "maf_bins"],
    page: PageNumber = 1,
    per_page: PageSize = 50,
) -> schemas.Page[schemas.Metric]:
    """The figures of `quality`, a page at a time."""
    with server.store.read() as db:
        job_queries.get(db, job_id, caller.job_owner)
        return schemas.Page[schemas.Metric].of(job_queries.metrics_of(db, job_id, kind, page, per_page), page, per_page)
