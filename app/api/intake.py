"""Gathers a job's files in its folder: from the form itself, from resumable uploads, or from an earlier job."""

import hashlib
import json
import os
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection
from starlette.concurrency import run_in_threadpool

from app.api.context import Caller
from app.api.forms import MAX_FILES, Form, declared_size, read_form
from app.api.invalid import describe_invalid
from genofill_core.errors import InputError
from jobs_store import job_queries, jobs, uploads
from jobs_store.errors import Conflict, TooLarge
from jobs_store.reuse import JobInput
from jobs_store.store import Store
from jobs_store.tables import Record

Options = TypeVar("Options", bound=BaseModel)


@dataclass(frozen=True)
class Source:
    """The two fields by which files of one role can come."""

    role: str
    files: str
    uploads: str


GENOTYPES, MAPS = Source("genotypes", "files", "uploads"), Source("map", "map", "map_upload")


@dataclass
class Intake:
    store: Store
    caller: Caller
    job_id: str
    form: Form = field(default_factory=Form)
    inputs: list[dict[str, Any]] = field(default_factory=list)
    upload_ids: list[str] = field(default_factory=list)
    earlier: Record | None = None  # the job whose files it uses again
    reused: dict[int, JobInput] = field(default_factory=dict)  # by position among the inputs
    accepted: bool = False  # a job owns the folder

    def path(self, number: int) -> Path:
        return self.store.files.input_path(self.job_id, number)

    def fingerprint(self) -> str:
        sent = [sorted(self.form.fields.items()), [astuple(file) for file in self.form.files]]
        return hashlib.sha256(json.dumps(sent).encode()).hexdigest()

    def gather(self, db: Connection, *sources: Source) -> None:
        roles = {source.files: source.role for source in sources}
        for file in self.form.files:
            if file.field not in roles:
                remedy = "Send it as 'files'." if roles else "This route takes none."
                raise InputError(f"A file came in the field {file.field!r}. {remedy}")
            self.inputs.append({"name": file.name, "size": file.size, "sha256": file.sha256, "role": roles[file.field]})
        for source in sources:
            if source.files in self.form.fields:
                raise InputError(f"The field {source.files!r} holds text. With curl, put @ before the file's name.")
            for upload_id in self.form.fields.pop(source.uploads, []):
                self._use_upload(db, upload_id, source.role)
        if job_id := self.form.take_one("inputs_from"):
            self._reuse(job_queries.get(db, job_id, self.caller.user_id), roles.values())

    def _reuse(self, earlier: Record, roles: Collection[str]) -> None:
        self.earlier = earlier
        left_out = set(self.form.fields.pop("leave_out", []))
        if not left_out <= set(map(str, range(len(earlier.inputs)))):
            raise InputError("`leave_out` takes a position among the earlier job's inputs, counting from 0.")
        for position, file in enumerate(earlier.inputs):
            if str(position) not in left_out and file["role"] in roles:
                self.reused[len(self.inputs)] = JobInput(earlier.id, position)
                self._link(self.store.files.input_path(earlier.id, position), file)

    def _use_upload(self, db: Connection, upload_id: str, role: str) -> None:
        upload = uploads.get(db, self.caller.user_id, upload_id)
        if (arrived := uploads.offset(self.store, upload)) != upload.size:
            raise Conflict(f"Only {arrived} of the {upload.size} bytes of {upload.name} have arrived. Finish it first.")
        self._link(self.store.files.uploads / upload.id, {"name": upload.name, "size": upload.size, "role": role})
        self.upload_ids.append(upload.id)

    def _link(self, source: Path, file: dict[str, Any]) -> None:
        if len(self.inputs) >= MAX_FILES:
            raise TooLarge(f"A job takes up to {MAX_FILES} files. Put them in a zip.")
        try:
            os.link(source, self.path(len(self.inputs)))  # the source stays whole if the job is refused
        except FileNotFoundError:
            raise Conflict(f"{file['name']} has just been deleted or used. Upload it again.") from None
        self.inputs.append(file)


def take_options(form: Form, kind: type[Options], defaults: Mapping[str, Any]) -> Options:
    """Take all the fields that are left."""
    values: dict[str, Any] = {name: form.take_one(name) for name in list(form.fields)}
    try:
        for name in values.keys() & _json_fields(kind):
            values[name] = json.loads(values[name])
        return kind.model_validate({**defaults, **values})
    except ValidationError as error:
        raise InputError(describe_invalid(error.errors(), kind)) from None
    except (ValueError, RecursionError):
        raise InputError(f"The field {name!r} must hold JSON.") from None


def _json_fields(kind: type[BaseModel]) -> set[str]:
    return {name for name, info in kind.model_fields.items() if isinstance(info.default, dict)}


@asynccontextmanager
async def receiving(request: Request, store: Store, caller: Caller, has_form: bool = True) -> AsyncIterator[Intake]:
    """Check the limits, then read the body into a new folder, which is removed unless a job is `accepted`."""
    job_id, limit = await run_in_threadpool(jobs.open_folder, store, caller.name, declared_size(request))
    intake = Intake(store, caller, job_id)
    try:
        if has_form:
            intake.form = await read_form(request, intake.path, limit)
        yield intake
    finally:
        if not intake.accepted:
            await run_in_threadpool(store.files.remove_job, job_id)


def documented_form(options: type[BaseModel] | None, texts: Mapping[str, str], *sources: Source) -> dict[str, Any]:
    """Describe, for OpenAPI, a body that FastAPI never sees."""
    schema: dict[str, Any] = options.model_json_schema() if options else {"type": "object", "properties": {}}
    extra: dict[str, Any] = {}
    for source in sources:
        binary = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
        extra[source.files] = {"type": "array", "items": binary}
        extra[source.uploads] = {"type": "array", "items": {"type": "string"}, "description": "Finished tus uploads."}
    extra |= {name: {"type": "string", "description": text} for name, text in texts.items()}
    schema["properties"] = extra | schema["properties"]
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}
