"""Resumable uploads: tus 1.0.0, with its creation, termination and expiration extensions."""

import base64
import fcntl
import os
from contextlib import suppress
from email.utils import formatdate
from functools import partial
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from app.api import schemas
from app.api.context import API, NO_BODY_LIMIT, Caller, Context, Server, SignedIn
from app.api.forms import declared_size, file_label, pour
from genofill_core.errors import InputError
from jobs_store import uploads
from jobs_store.errors import Conflict, NotFound
from jobs_store.settings import GB
from jobs_store.tables import Record

VERSION = "1.0.0"
CHUNK_TYPE = "application/offset+octet-stream"

router = APIRouter(prefix="/uploads", tags=["uploads"])

Size = Annotated[int, Header(ge=0, le=2**53)]
Metadata = Annotated[str, Header(max_length=8192, pattern=schemas.PRINTABLE)]


async def _require_version(tus_resumable: Annotated[str | None, Header(examples=[VERSION])] = None) -> None:
    if tus_resumable != VERSION:
        raise HTTPException(412, f"Send the header Tus-Resumable: {VERSION}.", {"Tus-Version": VERSION})


TUS = [Depends(_require_version)]


def _reply(status: int, **headers: object) -> Response:
    named = {name.replace("_", "-"): str(value) for name, value in headers.items() if value != ""}
    return Response(status_code=status, headers=named)


def _own_upload(server: Context, caller: Caller, upload_id: str) -> Record:
    with server.store.read() as db:
        return uploads.get(db, caller.user_id, upload_id)


@router.options("", status_code=204)
async def describe_uploads(server: Server, caller: SignedIn) -> Response:
    limit = int(server.store.settings.max_upload_gb * GB)
    return _reply(204, tus_version=VERSION, tus_extension="creation,termination,expiration", tus_max_size=limit)


@router.get("")
def list_uploads(server: Server, caller: SignedIn) -> list[schemas.OpenUpload]:
    """Your uploads that no job has used."""
    with server.store.read() as db:
        rows = uploads.of_user(db, caller.user_id)
    listed = []
    for upload in rows:
        with suppress(NotFound):  # a job has just used it
            listed.append(schemas.OpenUpload(**upload._asdict(), arrived=uploads.offset(server.store, upload)))
    return listed


@router.post("", status_code=201, dependencies=TUS, response_class=Response)
def create_upload(server: Server, caller: SignedIn, upload_length: Size, upload_metadata: Metadata = "") -> Response:
    """The last part of the reply's Location is the id that a job's `uploads` field takes."""
    metadata = dict(pair.strip().partition(" ")[::2] for pair in upload_metadata.split(","))
    try:
        name = base64.b64decode(metadata.get("filename", ""), validate=True).decode(errors="replace")
    except ValueError:
        raise InputError("The filename in Upload-Metadata must be in base64.") from None
    upload = uploads.create(server.store, caller.user_id, caller.name, file_label(name), upload_length, upload_metadata)
    return _reply(201, location=f"{API}/uploads/{upload.id}", upload_expires=formatdate(upload.expires_at, usegmt=True))


@router.head("/{upload_id}", dependencies=TUS, response_class=Response)
def inspect_upload(server: Server, caller: SignedIn, upload_id: str) -> Response:
    upload = _own_upload(server, caller, upload_id)
    metadata = upload.tus_metadata
    if metadata is None:  # the first format kept only the name
        metadata = f"filename {base64.b64encode(upload.name.encode()).decode()}"
    return _reply(
        200,
        upload_offset=uploads.offset(server.store, upload),
        upload_length=upload.size,
        upload_metadata=metadata,
        upload_expires=formatdate(upload.expires_at, usegmt=True),
    )


@router.patch(
    "/{upload_id}",
    status_code=204,
    dependencies=TUS,
    max_body_size=NO_BODY_LIMIT,
    openapi_extra={"requestBody": {"content": {CHUNK_TYPE: {"schema": {"type": "string", "format": "binary"}}}}},
)
async def append_to_upload(
    request: Request, server: Server, caller: SignedIn, upload_id: str, upload_offset: Size
) -> Response:
    """What arrives is kept even if the connection breaks. Ask with HEAD where to go on."""
    upload = await run_in_threadpool(_own_upload, server, caller, upload_id)
    if request.headers.get("content-type") != CHUNK_TYPE:
        raise HTTPException(415, f"Send the bytes as {CHUNK_TYPE}.")
    uploads.offset(server.store, upload)
    with (server.store.files.uploads / upload.id).open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HTTPException(423, "Another request is still writing to this upload. Try again shortly.") from None
        if file.seek(0, os.SEEK_END) != upload_offset:
            raise Conflict(f"The upload is at byte {file.tell()}, not {upload_offset}.")
        left = upload.size - upload_offset
        coming = min(left, declared_size(request) or left)
        server.store.files.require_room(coming)
        charge = partial(uploads.charge, server.store, caller.name, upload.id)
        await run_in_threadpool(charge, upload_offset + coming)  # first, or parallel requests could pass the quota
        try:
            await pour(request, partial(_append, file), coming, "That is more than the Upload-Length.")
            await run_in_threadpool(os.fsync, file)
        finally:
            offset = file.tell()
            expires_at = await run_in_threadpool(charge, offset)
    return _reply(204, upload_offset=offset, upload_expires=formatdate(expires_at, usegmt=True))


def _append(file: BinaryIO, piece: bytes) -> None:
    file.write(piece)
    file.flush()  # HEAD reads the offset from the file's length


@router.delete("/{upload_id}", status_code=204, dependencies=TUS)
def delete_upload(server: Server, caller: SignedIn, upload_id: str) -> None:
    uploads.remove(server.store, [_own_upload(server, caller, upload_id).id])
