"""Lets requests wait for a job to end. However many wait, they cost one query at each look."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

import kombu
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from starlette.requests import ClientDisconnect, Request

from jobs_store.housekeeping import repeating
from jobs_store.tables import jobs
from jobs_store.vocabulary import UNFINISHED
from worker.broker import ENDED_JOBS, Broker, if_reachable

POLL_SECONDS = 0.5  # for an end that the broker does not tell of
RECONNECT_SECONDS = 2
_UNFINISHED = select(jobs.c.id).where(jobs.c.state.in_(UNFINISHED))


class Watcher:
    def __init__(self, broker: Broker) -> None:
        self._broker, self.closed = broker, False
        self._ends = WeakValueDictionary[str, asyncio.Event]()  # each lasts while a request holds it

    @contextmanager
    def listening(self) -> Iterator[None]:
        self._loop = asyncio.get_running_loop()
        with repeating(self._listen, RECONNECT_SECONDS), repeating(self._look, POLL_SECONDS):
            yield

    def close(self) -> None:
        """Let every waiting request answer now, so that the server can stop."""
        self.closed = True
        for ended in self._ends.values():
            ended.set()

    def end_of(self, job_id: str) -> asyncio.Event:
        """Ask for this before reading the job, so that an end in between is not missed."""
        return self._ends.setdefault(job_id, asyncio.Event())

    def _listen(self) -> None:
        with if_reachable(), self._broker.celery.connection() as connection:
            connection.Consumer(kombu.Queue(ENDED_JOBS), callbacks=[self._wake], no_ack=True).consume()
            while not self.closed:
                with suppress(TimeoutError):
                    connection.drain_events(timeout=POLL_SECONDS)

    def _look(self) -> None:
        if waited := {reference.key for reference in self._ends.valuerefs()}:  # a copy, as the loop's thread adds to it
            with suppress(OperationalError), self._broker.store.read() as db:
                for job_id in waited.difference(db.scalars(_UNFINISHED)):
                    self._wake(job_id)

    def _wake(self, job_id: str, _message: object = None) -> None:
        if ended := self._ends.get(job_id):
            self._loop.call_soon_threadsafe(ended.set)


async def pause(ended: asyncio.Event, seconds: float = POLL_SECONDS, request: Request | None = None) -> None:
    """Wait for the end. If the client of `request` goes first, raise `ClientDisconnect`."""
    waits = [asyncio.create_task(ended.wait()), *([asyncio.create_task(_until_gone(request))] if request else [])]
    try:
        done, _ = await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
    if done - {waits[0]}:
        raise ClientDisconnect


async def _until_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
