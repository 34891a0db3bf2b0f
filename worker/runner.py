"""Claims one task, runs it in the child process, and records what came of it."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import structlog
from sqlalchemy.exc import OperationalError

from jobs_store import jobs, tasks, workers
from jobs_store.vocabulary import Queue
from worker.attempt import Attempt
from worker.broker import Broker
from worker.child import Child

RETRY_SECONDS = 0.5

log = structlog.get_logger()


class Runner:
    def __init__(self, broker: Broker, profile: workers.WorkerProfile) -> None:
        self._store, self._profile, self._broker = broker.store, profile, broker
        self._child = Child(profile.threads, show_output=self._store.settings.log_level == "debug")
        self._busy = threading.Lock()
        self._stop_by, self._idle_since = math.inf, time.monotonic()

    def run_task(self, queue: Queue, on_claim: Callable[..., None] = lambda **_: None) -> bool:
        """Return whether the queue had a task."""
        with self._busy, suppress(OperationalError):  # a sweep comes back to it when the database does
            with self._store.write(lock=tasks.CLAIMS, durable=False) as db:
                seconds = self._store.settings.lease_seconds
                lease = tasks.claim(db, self._profile, queue, seconds) if self._stop_by == math.inf else None
            if lease:
                on_claim(job=lease.task.job_id, step=lease.task.name)
                self._run(lease)
                self._idle_since = time.monotonic()
                return True
        return False

    def sweep(self) -> None:
        """Jobs go on while the broker is away, without messages."""
        while not self._broker.sweep() and any(map(self.run_task, self._profile.queues)):
            pass

    def has_been_idle(self, seconds: float) -> bool:
        if self._busy.locked() or time.monotonic() - self._idle_since < seconds:
            return False
        with self._store.read() as db:  # a message may be on its way
            return not any(map(tasks.count_startable(db).get, self._profile.queues))

    def check_in(self) -> None:
        settings = self._store.settings
        with self._store.write(lock="workers", durable=False) as db:
            workers.check_in(db, self._profile, settings.lease_seconds + settings.sweep_seconds)

    def wind_down(self) -> None:
        """Take no more tasks, and hand the current one back unless it ends soon."""
        self._stop_by = min(self._stop_by, time.monotonic() + self._store.settings.shutdown_seconds)

    def close(self) -> None:
        self._child.stop()
        with suppress(OperationalError):
            with self._store.write(lock="workers", durable=False) as db:
                workers.check_out(db, self._profile)
            self._broker.recount()

    def _must_stop(self) -> bool:
        return time.monotonic() >= self._stop_by

    def _run(self, lease: tasks.Lease) -> None:
        job_id, attempt = lease.task.job_id, Attempt(self._store, lease)
        log.debug("task started", job_id=job_id, task=lease.task.name)
        ready = []
        try:
            attempt.run(self._child, self._must_stop)
            ready = self._record(attempt, job_id)
            if attempt.ends_job:
                self._broker.announce_end(job_id)
                log.info("job ended", job_id=job_id, failed=attempt.failed)
        except tasks.LeaseLost:
            log.info("lease lost", job_id=job_id, task=lease.task.name)
        if ready:
            self._broker.announce(ready)
        else:  # the task may be ready again, or the owner's quota may let another job start
            self._broker.recount()
            jobs.tidy(self._store, job_id)  # if it has ended
        if self._stop_by == math.inf:
            self._child.ensure_running()  # so that a replacement is warm before the next job comes

    def _record(self, attempt: Attempt, job_id: str) -> list[Queue]:
        """Return the queue of each task that is ready as a result. Wait out a database that is away."""
        while True:
            try:
                with self._store.write(lock=None, durable=attempt.ends_job) as db:
                    attempt.record(db)
                    return [] if attempt.ends_job else tasks.release_wave(db, job_id)
            except OperationalError:
                log.warning("database unreachable", job_id=job_id)
                if self._must_stop():
                    raise
                time.sleep(RETRY_SECONDS)
