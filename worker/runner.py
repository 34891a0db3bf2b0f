"""Takes task after task from the database, until none is left."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import structlog
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from jobs_store import jobs, tasks, workers
from jobs_store.store import Store
from jobs_store.vocabulary import Queue
from worker.attempt import Attempt
from worker.child import Child

RETRY_SECONDS = 0.5

log = structlog.get_logger()


class Runner:
    def __init__(self, store: Store, profile: workers.WorkerProfile, wake: Callable[[Queue, str], None]) -> None:
        self._store, self._profile, self._wake = store, profile, wake
        self._child = Child(profile.threads, show_output=store.settings.log_level == "debug")
        self._busy = threading.Lock()
        self._tidier = ThreadPoolExecutor(1)  # the next job need not wait for it, and housekeeping covers its failures
        self._stop_by = math.inf

    def drain(self) -> None:
        with self._busy, suppress(OperationalError):  # a sweep comes back to it when the database does
            with self._store.write(durable=False) as db:
                lease = self._claim(db)
            while lease:
                lease = self._run(lease)

    def sweep(self) -> None:
        """Say that we are alive, take back dead workers' tasks, and look for work whose message was lost."""
        settings = self._store.settings
        with self._store.write(durable=False) as db:
            workers.check_in(db, self._profile, settings.lease_seconds + settings.sweep_seconds)
            tasks.reap(db)
            stranded = not self._busy.locked() and tasks.next_for(db, self._profile)
        if stranded:
            threading.Thread(target=self.drain, daemon=True).start()

    def wind_down(self) -> None:
        """Take no more tasks, and hand the current one back unless it ends soon."""
        self._stop_by = min(self._stop_by, time.monotonic() + self._store.settings.shutdown_seconds)

    def close(self) -> None:
        self.wind_down()
        with self._busy:
            self._child.stop()
        with self._store.write(durable=False) as db:
            workers.check_out(db, self._profile)

    def _must_stop(self) -> bool:
        return time.monotonic() >= self._stop_by

    def _claim(self, db: Connection) -> tasks.Lease | None:
        if self._stop_by < math.inf:
            return None
        return tasks.claim(db, self._profile, self._store.settings.lease_seconds)

    def _run(self, lease: tasks.Lease) -> tasks.Lease | None:
        """Run a task, and return the next."""
        job_id, attempt = lease.task.job_id, Attempt(self._store, lease)
        log.debug("task started", job_id=job_id, task=lease.task.name)
        try:
            attempt.run(self._child, self._must_stop)
            if attempt.failed:
                attempt.free_disk()
            following = self._settle(attempt, job_id)
        except tasks.LeaseLost:
            log.info("lease lost", job_id=job_id, task=lease.task.name)
            self._tidier.submit(jobs.tidy, self._store, job_id)
            with self._store.write(durable=False) as db:
                following = self._claim(db)
        else:
            if attempt.ends_job:
                self._store.job_ended.ring(job_id)
                log.info("job ended", job_id=job_id, failed=attempt.failed)
                self._tidier.submit(jobs.tidy, self._store, job_id)
        if self._stop_by == math.inf:
            self._child.ensure_running()  # so that a replacement is warm before the next job comes
        return following

    def _settle(self, attempt: Attempt, job_id: str) -> tasks.Lease | None:
        """Record the attempt and claim the next task in one transaction, waiting out a database that is away."""
        while True:
            try:
                with self._store.write(durable=attempt.ends_job) as db:
                    attempt.record(db)
                    ready = Counter[Queue]() if attempt.ends_job else tasks.release_wave(db, job_id)
                    following = self._claim(db)
                    if following and following.task.job_id == job_id:
                        ready[following.task.queue] -= 1
                    to_wake = workers.helpers(db, ready, self._profile)
            except OperationalError:
                log.warning("database unreachable", job_id=job_id)
                if self._must_stop():
                    return None
                time.sleep(RETRY_SECONDS)
            else:
                for queue in to_wake:
                    self._wake(queue, job_id)
                return following
