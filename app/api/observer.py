"""Times and logs every request, and gives every reply the headers that it must have."""

import time
from http import HTTPMethod

import structlog
from prometheus_client import Histogram
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.context import API
from app.api.routes.uploads import VERSION

REQUEST_SECONDS = Histogram("genofill_request_seconds", "Time to answer a request", ["method", "route", "status"])

log = structlog.get_logger()


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                _add_headers(scope["path"], MutableHeaders(scope=message))
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        finally:
            _observe(scope, status, time.perf_counter() - started)


def _add_headers(path: str, headers: MutableHeaders) -> None:
    headers.setdefault("X-Content-Type-Options", "nosniff")
    headers.setdefault("X-Frame-Options", "SAMEORIGIN")
    headers.setdefault("Referrer-Policy", "same-origin")
    if path.startswith(API):
        headers.setdefault("Cache-Control", "no-store")
    if path.startswith(f"{API}/uploads"):
        headers["Tus-Resumable"] = VERSION


def _observe(scope: Scope, status: int, seconds: float) -> None:
    """Name the route and not the URL, into which a user may have pasted a token."""
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    REQUEST_SECONDS.labels(method, route, status).observe(seconds)
    caller = scope.get("state", {}).get("caller")
    job_id = scope.get("path_params", {}).get("job_id") if status < 400 else None
    known = {name: value for name, value in {"user": caller and caller.name, "job_id": job_id}.items() if value}
    write = log.info if status >= 400 or method not in ("GET", "HEAD") else log.debug
    write("request", method=method, route=route, status=status, ms=round(seconds * 1000, 1), **known)
