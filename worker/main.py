"""Runs one worker until it is told to stop."""

import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import structlog
from celery import signals
from celery.exceptions import SecurityWarning
from sqlalchemy.exc import OperationalError

from genofill_core.errors import InputError
from genofill_core.neural.hardware import device
from jobs_store.store import Store
from jobs_store.vocabulary import Queue
from jobs_store.workers import WorkerProfile, alive
from worker.broker import WAKE, celery_app, wake
from worker.runner import Runner

log = structlog.get_logger()


def run_worker(store: Store, queues: Sequence[Queue], threads: int, embedded: bool) -> None:
    profile = WorkerProfile(
        name=f"{socket.gethostname()}-{os.getpid()}",
        device=device().name,
        queues=tuple(queues or (Queue if device().is_gpu else [Queue.CPU])),
        threads=threads,
        started_at=time.time(),
    )
    app = celery_app(store)
    runner = Runner(store, profile, partial(wake, app))
    stopped = threading.Event()
    sweeper = threading.Thread(target=_sweep, args=(runner, stopped, store.settings.sweep_seconds), daemon=True)

    def on_message(job_id: str) -> None:
        log.debug("woken", job_id=job_id)
        runner.drain()  # whichever task is next by turn, which need not be this job's

    warnings.filterwarnings("ignore", category=SecurityWarning)  # about root, on many lines that are not JSON
    app.task(on_message, name=WAKE)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # or Celery replaces our log format
    signals.worker_shutting_down.connect(lambda **_: runner.wind_down(), weak=False)
    celery_worker = app.Worker(
        hostname=profile.name,
        queues=[queue.value for queue in profile.queues],
        pool_cls="threads",
        concurrency=1,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    if embedded:
        threading.Thread(target=_stop_with_server, daemon=True).start()
    log.info("worker started", worker=profile.name, device=profile.device, queues=profile.queues, threads=threads)
    try:
        sweeper.start()
        celery_worker.start()
    finally:
        stopped.set()
        sweeper.join()
        with suppress(OperationalError):
            runner.close()
        log.info("worker stopped", worker=profile.name)


def require_live_worker(store: Store) -> None:
    with store.read() as db:
        if not any(worker.name.rpartition("-")[0] == socket.gethostname() for worker in alive(db)):
            raise InputError("No worker on this machine has checked in lately.")


def _sweep(runner: Runner, stopped: threading.Event, seconds: float) -> None:
    while not stopped.is_set():
        try:
            runner.sweep()
        except Exception as error:
            log.warning("sweep failed", error=type(error).__name__, exc_info=not isinstance(error, OperationalError))
        stopped.wait(seconds)


def _stop_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)  # the server holds the other end
    os.kill(os.getpid(), signal.SIGTERM)
