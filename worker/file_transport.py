"""kombu's filesystem transport, with whole messages and without its wait between polls."""

import os
import select
import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads

from jobs_store.bell import Bell, heard

POLL_SECONDS = 0.1  # for workers that the bell does not reach
BELL = "message-sent"


class Channel(filesystem.Channel):  # type: ignore[misc]
    def _put(self, queue: str, payload: dict[str, Any], **_: Any) -> None:
        """Publish by rename. kombu writes in place, and half a message ends the worker that reads it."""
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4().hex}")
        try:
            draft.write_text(dumps(payload))
            draft.rename(draft.with_suffix(f".{queue}.msg"))
        finally:
            draft.unlink(missing_ok=True)
        Bell(draft.with_name(BELL)).ring()

    def _get(self, queue: str) -> Any:
        """Whoever unlinks a message owns it. kombu moves it to /tmp, which may be another disk."""
        for path in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            with suppress(FileNotFoundError, ValueError):  # another worker was quicker, or a power cut tore it
                text = path.read_bytes()
                path.unlink()
                return loads(text)
        raise Empty


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel

    _bell: int | None = None  # a publisher must not listen, or rings would pile up unheard

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        try:
            self.cycle.get(self._deliver)
        except Empty:
            if self._bell is None:
                self._bell = Bell(Path(self.client.transport_options["data_folder_in"], BELL)).listen()
            # Celery calls again at once, having looked for signals.
            if select.select([self._bell], [], [], POLL_SECONDS)[0]:
                heard(self._bell)
            raise TimeoutError from None

    def close_connection(self, connection: Any) -> None:
        super().close_connection(connection)
        if self._bell is not None:
            os.close(self._bell)
            self._bell = None
