"""Authentication. It is middleware, because FastAPI reads a body before it runs any dependency."""

import hmac

from sqlalchemy.exc import OperationalError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.context import API, Caller, address_of
from app.api.problems import explain, problem
from jobs_store import credentials
from jobs_store.store import Store
from jobs_store.tables import Record
from jobs_store.vocabulary import Role, SecretKind

COOKIE = "genofill_session"
GUARDED = ("/api/", "/metrics")  # the pages, which hold no data, are outside these
ADMINS_ONLY = (f"{API}/admin/", "/metrics")
PUBLIC = {("POST", f"{API}/session"), ("POST", f"{API}/invitations/check"), ("POST", f"{API}/invitations/accept")}


def csrf_token(session_secret: str) -> str:
    return credentials.digest(f"csrf {session_secret}")


class Gate:
    def __init__(self, app: ASGIApp, store: Store) -> None:
        self._app, self._store = app, store

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http":
            request = Request(scope)
            try:
                request.state.caller = await self._identify(request)
                refusal = _refuse(request, request.state.caller)
            except OperationalError as error:
                refusal = await explain(request, error)
        await (refusal or self._app)(scope, receive, send)

    async def _identify(self, request: Request) -> Caller | None:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        kind = SecretKind.TOKEN
        if scheme.lower() != "bearer":
            kind, secret = SecretKind.SESSION, request.cookies.get(COOKIE, "")
        found: Record | None = None
        if secret:
            found = await run_in_threadpool(credentials.authenticate, self._store, kind, secret.strip())
        if found is None:
            return None
        return Caller(
            user_id=found.user_id,
            name=found.name,
            role=Role(found.role),
            address=address_of(request),
            credential_id=found.id,
            csrf_token=csrf_token(secret) if kind == SecretKind.SESSION else None,
        )


def _refuse(request: Request, caller: Caller | None) -> Response | None:
    path = request.scope["path"]
    if (request.method, path) in PUBLIC:
        if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            return problem(403, "Sign in from this server's own page.")
        return None
    if not path.startswith(GUARDED):
        return None
    if caller is None:
        message = "Sign in, or send `Authorization: Bearer TOKEN` with a token that has not expired or been revoked."
        return problem(401, message, {"WWW-Authenticate": "Bearer"})
    if caller.csrf_token and request.method not in ("GET", "HEAD"):
        sent = request.headers.get("x-csrf-token", "")
        if not hmac.compare_digest(sent.encode(), caller.csrf_token.encode()):
            return problem(403, "The X-CSRF-Token header is missing or wrong. Reload the page.")
    if path.startswith(ADMINS_ONLY) and not caller.is_admin:
        return problem(403, "Only an admin can do this.")
    return None
