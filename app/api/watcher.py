"""Lets requests wait for a job to end."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from jobs_store.bell import Bell, heard

POLL_SECONDS = 0.5  # a worker on another machine can't ring the bell


class Watcher:
    def __init__(self, bell: Bell) -> None:
        self._bell = bell
        self._waiting: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self.closed = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        loop, descriptor = asyncio.get_running_loop(), self._bell.listen()
        loop.add_reader(descriptor, lambda: self._wake(heard(descriptor)))
        try:
            yield
        finally:
            loop.remove_reader(descriptor)
            os.close(descriptor)

    def close(self) -> None:
        """Let every waiting request answer now, so that the server can stop."""
        self.closed = True
        self._wake(list(self._waiting))

    @contextmanager
    def watching(self, job_id: str) -> Iterator[asyncio.Event]:
        """Enter this before reading the job, so that an end in between is not missed."""
        rung = asyncio.Event()
        self._waiting[job_id].add(rung)
        try:
            yield rung
        finally:
            self._waiting[job_id].discard(rung)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    def _wake(self, job_ids: list[str]) -> None:
        for job_id in job_ids:
            for rung in self._waiting.get(job_id, ()):
                rung.set()


async def pause(rung: asyncio.Event, seconds: float = POLL_SECONDS) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(rung.wait(), min(seconds, POLL_SECONDS))
    rung.clear()
