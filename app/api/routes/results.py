"""What a job has made."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import structlog
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, StreamingResponse
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from app.api import schemas
from app.api.context import Caller, Context, PageNumber, PageSize, Server, SignedIn
from genofill.quality import QUALITY_FILE, REPORT_FILE, Quality
from jobs_store import audit, job_queries
from jobs_store.errors import Conflict, NotFound
from jobs_store.tables import Record
from models_store.files import zip_stream

# The report quotes users' text, so it gets an origin of its own and can load nothing.
REPORT_POLICY = "sandbox allow-popups; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
MEDIA_TYPES = {REPORT_FILE: "text/html", QUALITY_FILE: "application/json"}

router = APIRouter(tags=["results"])
log = structlog.get_logger()


class Download(FileResponse):
    chunk_size = 1 << 20  # each chunk costs a trip to another thread


def zip_download(pieces: Iterator[bytes], name: str) -> StreamingResponse:
    """`name` must be one that the server has made or checked."""
    headers = {"Content-Disposition": f'attachment; filename="{name}.zip"', "X-Accel-Buffering": "no"}
    return StreamingResponse(pieces, media_type="application/zip", headers=headers)


def _ended_job(db: Connection, caller: Caller, job_id: str) -> Record:
    job = job_queries.get(db, job_id, caller.job_owner)
    if not job.ended_at:
        raise Conflict(f"The job is still {job.state}. Its files appear when it ends.")
    return job


def _path_of(server: Context, job: Record, file: Record) -> Path:
    path: Path = server.store.files.jobs / job.id / job.result_folder / file.name
    if not path.is_file():
        raise NotFound("The file is no longer on the server's disk. Run the job again.")
    return path


def _record_download(request: Request, server: Context, caller: Caller, job: Record, name: str | None) -> None:
    if request.method != "GET":
        return
    try:
        with server.store.write(lock=None, durable=False) as db:
            audit.record_job(db, caller.actor, "job.download", job, name)
    except OperationalError:  # on a full disk, users must save their results before they can delete them
        log.warning("download not audited", user=caller.name, job_id=job.id, file=name)


@router.get("/jobs/{job_id}/archive", response_class=StreamingResponse)
def download_all(request: Request, server: Server, caller: SignedIn, job_id: str) -> StreamingResponse:
    """Every file of the result, in one zip. Unlike the download of a single file, it can't be resumed."""
    with server.store.read() as db:
        job = _ended_job(db, caller, job_id)
        files = job_queries.describe(db, [job])[0]["files"]
    if not files:
        raise NotFound(f"The job has no files. {job.error or ''}".strip())
    name = f"genofill-{job.id}"
    members = {f"{name}/{file.name}": _path_of(server, job, file) for file in files}
    _record_download(request, server, caller, job, None)
    return zip_download(zip_stream(members, compress=False), name)  # the large files are compressed already


@router.get("/jobs/{job_id}/files/{name}", response_class=FileResponse)
def download(request: Request, server: Server, caller: SignedIn, job_id: str, name: str) -> FileResponse:
    """Answers Range requests. The ETag and Repr-Digest headers hold the whole file's SHA-256."""
    with server.store.read() as db:
        job = _ended_job(db, caller, job_id)
        file = job_queries.result_file(db, job_id, name)
    if file is None:
        raise NotFound(f"The job has no such file. {job.error or 'Its `files` field lists them.'}")
    path = _path_of(server, job, file)
    _record_download(request, server, caller, job, name)
    return Download(
        path,
        stat_result=path.stat(),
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
