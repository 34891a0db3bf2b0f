"""Makes replies of errors. Each is {"detail": one sentence}."""

import errno
from collections.abc import Mapping
from typing import Any

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import OperationalError
from starlette.requests import ClientDisconnect

from app.api.invalid import describe_invalid
from app.api.schemas import Problem
from genofill_core.errors import InputError
from jobs_store.errors import Conflict, DiskLow, NotFound, TooLarge, TooManyAttempts
from jobs_store.passwords import WINDOW_SECONDS

STATUS = {NotFound: 404, Conflict: 409, TooLarge: 413, TooManyAttempts: 429, DiskLow: 507}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request was refused, for the reason given."},
    "5XX": {"model": Problem, "description": "503: the database is away; try again. 507: the disk is full."},
}

log = structlog.get_logger()


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)


async def explain(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        return problem(422, describe_invalid(error.errors()))
    if isinstance(error, InputError):
        headers = {"Retry-After": str(WINDOW_SECONDS)} if isinstance(error, TooManyAttempts) else None
        return problem(STATUS.get(type(error), 422), str(error), headers)
    if isinstance(error, ClientDisconnect):
        return problem(400, "The request was cut short.")
    if isinstance(error, OperationalError):
        log.warning("database unreachable", error=type(error.orig).__name__)
        return problem(503, "The database is unreachable or full. Try again shortly.", {"Retry-After": "2"})
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return await explain(request, DiskLow())
    raise error


def handle_errors(app: FastAPI) -> None:
    for kind in (RequestValidationError, InputError, ClientDisconnect, OperationalError, OSError):
        app.add_exception_handler(kind, explain)
