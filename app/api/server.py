"""Runs the API on uvicorn."""

import math
import socket

import uvicorn

from app.api.application import create_app
from genofill_core.errors import InputError
from jobs_store.store import Store


class Server(uvicorn.Server):
    def __init__(self, store: Store) -> None:
        self._app = create_app(store)
        super().__init__(
            uvicorn.Config(
                self._app,
                log_config=None,
                access_log=False,
                server_header=False,
                ws="none",
                timeout_keep_alive=75,  # longer than a client or proxy keeps an idle connection
                timeout_graceful_shutdown=math.ceil(store.settings.shutdown_seconds),
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.context.watcher.close()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Can't listen on {host}:{port}: {error.strerror}. Choose another --host or --port.") from None
