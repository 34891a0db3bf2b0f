"""The worker that `genofill serve` starts. It is a process of its own, so that jobs never slow the API."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

RESTART_SECONDS = 1

log = structlog.get_logger()


@contextmanager
def embedded_worker(data_dir: Path) -> Iterator[None]:
    stopped = threading.Event()
    command = [sys.executable, "-P", "-m", "app.cli", "worker", "--embedded", "--data-dir", str(data_dir)]

    def supervise() -> None:
        while not stopped.is_set():
            # Leaving this block closes the worker's stdin, which tells it to stop, and waits until it has.
            with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
                while not stopped.wait(RESTART_SECONDS):
                    if process.poll() is not None:
                        log.warning("restarting the embedded worker", status=process.returncode)
                        break

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stopped.set()
        supervisor.join()
