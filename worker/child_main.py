"""The child process: it alone parses uploads and loads Numba and Keras, so it alone can be killed by them."""

import errno
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from genofill.catalogue.spec import InstallJob
from genofill.imputation.steps import warm_up
from genofill.spec import ImputeJob
from genofill.training.spec import TrainJob
from genofill_core.errors import AmbiguousInput, InputError
from genofill_core.progress import Progress, Report
from jobs_store.jobs import NO_RESULT, Result
from jobs_store.storage import flush
from jobs_store.vocabulary import TaskKind
from worker.messages import DISK_FULL, OUT_OF_MEMORY, Order, Outcome
from worker.results import collect

# Each has `prepare`, `run_step` and `finish`. Only imputation's is loaded before it is needed.
STEPS = {
    ImputeJob: "genofill.imputation.steps",
    TrainJob: "genofill.training.steps",
    InstallJob: "genofill.catalogue.steps",
}
BUG = "The job hit a fault in genofill ({}). Give its id to an admin; the server's log has the details."


def main(descriptor: int) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to us too, but the worker decides when we stop
    with suppress(OSError):  # when memory runs out, Linux should kill this process and not the server
        Path("/proc/self/oom_score_adj").write_text("1000")
    parent, sending = Connection(descriptor), threading.Lock()

    def report(progress: Progress) -> None:
        with sending:
            parent.send(progress)

    with suppress(Exception):  # a job will meet the same fault, and report it
        warm_up()
    with suppress(EOFError):
        while True:
            parent.send(_attempt(parent.recv(), report))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _attempt(order: Order, report: Report) -> Outcome:
    try:
        return _run(order, report)
    except InputError as error:
        return _refused(error)
    except Exception as error:
        traceback.print_exc()  # seen only at the debug level, because a message may quote genotypes
        trace = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
        return Outcome(error=_explain(error), trace=trace)


def _refused(error: InputError, findings: Result = NO_RESULT) -> Outcome:
    question = None
    if isinstance(error, AmbiguousInput):
        question = {"text": error.question, "choices": [choice._asdict() for choice in error.choices]}
    return Outcome(error=str(error), question=question, result=findings)


def _run(order: Order, report: Report) -> Outcome:
    """A task is recorded as done only once its files would survive a power cut."""
    job, steps = order.job, import_module(STEPS[type(order.job)])
    if order.step:
        if written := steps.run_step(job, order.step, report):  # a training's steps flush their own
            flush({*written, job.work_dir}, missing_ok=True)
        return Outcome()
    if isinstance(job, ImputeJob):
        job.out_dir.mkdir()
    if order.kind == TaskKind.FINISH:
        result = steps.finish(job, report)
        if isinstance(job, ImputeJob):
            return Outcome(result=collect(job.out_dir, result))
        report(Progress("train", message=f"Trained panel {result.panel}. New models: {result.n_trained}."))
        return Outcome()
    job.work_dir.mkdir()
    try:
        planned = steps.prepare(job, report)
    except InputError as error:
        return _refused(error, collect(job.out_dir) if isinstance(job, ImputeJob) else NO_RESULT)
    flush([*job.work_dir.rglob("*"), job.work_dir])
    return Outcome(steps=planned)


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return OUT_OF_MEMORY
    # polars and htslib pass the system's words on, but not its number.
    if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        return DISK_FULL
    return BUG.format(type(error).__name__)


if __name__ == "__main__":
    main(int(sys.argv[1]))
