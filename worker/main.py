"""Runs one worker until it is told to stop."""

import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Sequence
from typing import Any

import structlog
from celery import signals
from celery.exceptions import SecurityWarning
from celery.worker import state

from genofill_core.errors import InputError
from genofill_core.neural.hardware import device
from jobs_store.housekeeping import repeating
from jobs_store.store import Store
from jobs_store.vocabulary import Queue
from jobs_store.workers import WorkerProfile, alive
from worker.broker import RUN_TASK, Broker
from worker.runner import Runner

log = structlog.get_logger()


def run_worker(store: Store, queues: Sequence[Queue], threads: int, idle_seconds: float | None, embedded: bool) -> None:
    profile = WorkerProfile(
        name=f"{socket.gethostname()}-{os.getpid()}",
        device=device().name,
        queues=tuple(queues or (Queue if device().is_gpu else [Queue.CPU])),
        threads=threads,
        started_at=time.time(),
    )
    broker, seconds = Broker(store), store.settings.sweep_seconds
    runner = Runner(broker, profile)

    def run_task(task: Any) -> None:
        request = state.requests[task.request.id]

        def show(**claimed: str) -> None:  # to `celery inspect` and Flower, as if the message had named them
            request._kwargs, request._kwargsrepr = claimed, repr(claimed)
            request.send_event("task-started", kwargs=request.kwargsrepr)

        runner.run_task(Queue(request.delivery_info["routing_key"]), show)

    def check_in() -> None:
        runner.check_in()
        if idle_seconds and runner.has_been_idle(idle_seconds):
            log.info("worker idle", worker=profile.name, seconds=idle_seconds)
            os.kill(os.getpid(), signal.SIGTERM)

    warnings.filterwarnings("ignore", category=SecurityWarning)  # about root, on many lines that are not JSON
    broker.celery.task(run_task, name=RUN_TASK, bind=True)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # or Celery replaces our log format
    signals.worker_shutting_down.connect(lambda **_: runner.wind_down(), weak=False)
    celery_worker = broker.celery.Worker(
        hostname=profile.name,
        queues=[queue.value for queue in profile.queues],
        pool_cls="threads",
        concurrency=1,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
    )
    if embedded:
        threading.Thread(target=_stop_with_server, daemon=True).start()
    log.info("worker started", worker=profile.name, device=profile.device, queues=profile.queues, threads=threads)
    try:
        with repeating(check_in, seconds), repeating(runner.sweep, seconds):
            celery_worker.start()
    finally:
        runner.close()
        log.info("worker stopped", worker=profile.name)


def require_live_worker(store: Store) -> None:
    with store.read() as db:
        if not any(worker.name.rpartition("-")[0] == socket.gethostname() for worker in alive(db)):
            raise InputError("No worker on this machine has checked in lately.")


def _stop_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)  # the server holds the other end
    os.kill(os.getpid(), signal.SIGTERM)
