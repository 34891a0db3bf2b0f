"""A worker's handle on its child process."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe

import psutil

from genofill_core.progress import Progress
from worker.messages import Order, Outcome


class ChildDied(Exception):
    pass


class Child:
    def __init__(self, threads: int, show_output: bool) -> None:
        self._environment = os.environ | {"GENOFILL_THREADS": str(threads)}
        for library_setting in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
            self._environment.setdefault(library_setting, str(threads))
        self._output = sys.stderr if show_output else subprocess.DEVNULL  # htslib prints the records that it dislikes
        self._start()

    def _start(self) -> None:
        self._pipe, far_end = Pipe()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "worker.child_main", str(far_end.fileno())],
                pass_fds=[far_end.fileno()],
                env=self._environment,
                stdin=subprocess.PIPE,  # closes when we die, however we die
                stdout=self._output,
                stderr=self._output,
                start_new_session=True,  # Ctrl-C is for the worker, which then decides
            )

    def ensure_running(self) -> None:
        if self._process.poll() is not None:
            self.stop()
            self._start()

    def send(self, order: Order) -> None:
        self.ensure_running()
        with suppress(ConnectionError):  # `receive` tells of it
            self._pipe.send(order)

    def receive(self, seconds: float) -> Progress | Outcome | None:
        try:
            return self._pipe.recv() if self._pipe.poll(seconds) else None
        except (EOFError, OSError):
            status = self._process.wait()
            how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
            raise ChildDied(f"its process ended with {how}") from None

    def memory_bytes(self) -> int:
        """Mapped panels don't count, because the system can take their pages back."""
        try:
            memory = psutil.Process(self._process.pid).memory_info()
        except psutil.Error:
            return 0
        return int(memory.rss - getattr(memory, "shared", 0))

    def stop(self) -> None:
        with self._process:  # closes its stdin, and waits for it
            self._process.kill()
        self._pipe.close()
