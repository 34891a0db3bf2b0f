"""kombu's filesystem transport, with a folder for each queue, whole messages, and no wait between polls."""

# ruff: noqa: PTH103, PTH104, PTH108, PTH123, PTH208  # pathlib would double the cost of a message
import ctypes
import json
import math
import os
import select
import shutil
import time
from contextlib import suppress
from functools import cached_property
from io import FileIO
from queue import Empty
from typing import Any

from kombu.transport import filesystem

_libc = ctypes.CDLL(None)
HAS_INOTIFY, TOUCHED_OR_MOVED_IN = hasattr(_libc, "inotify_init1"), 0x84  # Linux's way to tell of a change at once
POLL_SECONDS = 0.1 if HAS_INOTIFY else 0.01
MAX_UNREAD = 100  # broadcasts, after which their listener counts as gone


class Channel(filesystem.Channel):  # type: ignore[misc]
    @cached_property
    def _listed(self) -> dict[str, list[str]]:
        """Names are kept between reads, or taking a long queue's messages would cost the square of their number."""
        return {}

    def _new_queue(self, queue: str, **_: Any) -> None:
        os.makedirs(f"{self.data_folder_in}/{queue}", exist_ok=True)

    def _size(self, queue: str) -> int:
        return len(os.listdir(f"{self.data_folder_in}/{queue}"))

    def _put(self, queue: str, payload: dict[str, Any], **_: Any) -> None:
        """Publish by rename. kombu writes in place, and half a message ends the worker that reads it."""
        draft = f"{self.data_folder_in}/draft-{id(self)}-{os.getpid()}"
        with open(draft, "wb") as file:
            file.write(json.dumps(payload).encode())
        os.rename(draft, f"{self.data_folder_in}/{queue}/{time.time_ns()}-{payload['properties']['delivery_tag']}")

    def _get(self, queue: str) -> Any:
        """Whoever unlinks a message owns it."""
        folder = f"{self.data_folder_in}/{queue}"
        while names := self._listed.get(queue) or sorted(os.listdir(folder), reverse=True):
            self._listed[queue] = names
            # Another worker may be quicker, or a power cut may have torn it.
            with suppress(FileNotFoundError, ValueError), FileIO(f"{folder}/{names.pop()}") as file:
                os.unlink(file.name)
                return json.loads(file.read())
        raise Empty

    def _purge(self, queue: str) -> None:
        shutil.rmtree(f"{self.data_folder_in}/{queue}", ignore_errors=True)

    def get_table(self, exchange: str) -> list[Any]:
        return [binding for binding in super().get_table(exchange) if self._size(binding.queue) < MAX_UNREAD]

    def basic_ack(self, *arguments: Any, **options: Any) -> None:
        super().basic_ack(*arguments, **options)
        for queue in self._active_queues[:1]:  # this is the task's thread, and the one that reads messages sleeps
            os.utime(f"{self.data_folder_in}/{queue}")


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        is_worker = any(channel.qos.prefetch_count for channel in self.channels)  # it looks for signals between calls
        deadline = time.monotonic() + (POLL_SECONDS if is_worker else timeout or math.inf)
        while time.monotonic() < deadline:
            with suppress(Empty):
                self.cycle.get(self._deliver)
                return
            for changes in select.select(self._changes, [], [], POLL_SECONDS)[0]:
                changes.read(4096)
        raise TimeoutError

    @cached_property
    def _changes(self) -> list[FileIO]:
        descriptor = _libc.inotify_init1(os.O_CLOEXEC) if HAS_INOTIFY else -1
        for queue in self._callbacks if descriptor >= 0 else ():
            folder = os.fsencode(f"{self.channels[0].data_folder_in}/{queue}")
            _libc.inotify_add_watch(descriptor, folder, TOUCHED_OR_MOVED_IN)
        return [FileIO(descriptor)] if descriptor >= 0 else []
