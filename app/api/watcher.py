"""Lets requests wait for a job to end."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

import kombu

from jobs_store.housekeeping import repeating
from worker.broker import ENDED_JOBS, Broker, if_reachable

POLL_SECONDS = 0.5  # for an end that the broker does not tell of
RECONNECT_SECONDS = 2


class Watcher:
    def __init__(self, broker: Broker) -> None:
        self._broker, self.closed = broker, False
        self._ends = WeakValueDictionary[str, asyncio.Event]()  # each lasts while a request holds it

    @contextmanager
    def listening(self) -> Iterator[None]:
        self._loop = asyncio.get_running_loop()
        with repeating(self._listen, RECONNECT_SECONDS):
            yield

    def close(self) -> None:
        """Let every waiting request answer now, so that the server can stop."""
        self.closed = True
        for ended in self._ends.values():
            ended.set()

    def end_of(self, job_id: str) -> asyncio.Event:
        """Ask for this before reading the job, so that an end in between is not missed."""
        return self._ends.setdefault(job_id, asyncio.Event())

    @contextmanager
    def watching(self, job_id: str) -> Iterator[asyncio.Event]:
        yield self.end_of(job_id)

    def _listen(self) -> None:
        with if_reachable(), self._broker.celery.connection() as connection:
            connection.Consumer(kombu.Queue(ENDED_JOBS), callbacks=[self._wake], no_ack=True).consume()
            while not self.closed:
                with suppress(TimeoutError):
                    connection.drain_events(timeout=POLL_SECONDS)

    def _wake(self, job_id: str, _message: object = None) -> None:
        if ended := self._ends.get(job_id):
            self._loop.call_soon_threadsafe(ended.set)


async def pause(ended: asyncio.Event, seconds: float = POLL_SECONDS) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(ended.wait(), min(seconds, POLL_SECONDS))
