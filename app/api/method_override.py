"""tus lets a client that can't send PATCH, DELETE or HEAD name the method in a header."""

from http import HTTPMethod

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.context import API


class MethodOverride:
    """It comes before the gate, which must judge the method that takes effect."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].startswith(f"{API}/uploads"):
            method = Headers(scope=scope).get("x-http-method-override", "").upper()
            if method in HTTPMethod.__members__:
                scope = {**scope, "method": method}  # a copy: the server frames the reply by the real method
        await self._app(scope, receive, send)
