"""The child process: it alone parses uploads and loads Numba and Keras, so it alone can be killed by them."""

import errno
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from genofill.imputation import steps
from genofill.spec import ImputeJob
from genofill.training import train
from genofill.training.spec import TrainJob
from genofill_core.errors import AmbiguousInput, InputError
from genofill_core.progress import Progress, Report
from jobs_store.jobs import NO_RESULT, Result
from jobs_store.storage import flush
from jobs_store.vocabulary import TaskKind
from worker.messages import DISK_FULL, OUT_OF_MEMORY, Order, Outcome
from worker.results import collect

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
        steps.warm_up()
    with suppress(EOFError):
        while True:
            parent.send(_attempt(parent.recv(), report))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _attempt(order: Order, report: Report) -> Outcome:
    try:
        if isinstance(order.job, TrainJob):
            return _train(order.job, report)
        return _impute(order, order.job, report)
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


def _train(job: TrainJob, report: Report) -> Outcome:
    job.work_dir.mkdir()
    trained = train(job, report)
    report(Progress("train", message=f"Trained panel {trained.panel}. New models: {trained.n_trained}."))
    return Outcome()


def _impute(order: Order, job: ImputeJob, report: Report) -> Outcome:
    if order.step:
        before = _contents(job.work_dir)
        steps.run_step(job, order.step, report)
        _flush_new(job.work_dir, before)
        return Outcome()
    job.out_dir.mkdir()
    if order.kind == TaskKind.FINISH:
        return Outcome(result=collect(job.out_dir, steps.finish(job, report)))
    job.work_dir.mkdir()
    try:
        planned = steps.prepare(job, report)
    except InputError as error:
        return _refused(error, collect(job.out_dir))
    _flush_new(job.work_dir, set())
    return Outcome(steps=planned)


def _contents(folder: Path) -> set[tuple[Path, int]]:
    """Each path comes with its inode, which changes when the file is replaced."""
    found = set()
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            found |= _contents(Path(entry)) if entry.is_dir() else {(Path(entry), entry.inode())}
    return found


def _flush_new(folder: Path, before: set[tuple[Path, int]]) -> None:
    """A task is recorded as done only once its files would survive a power cut."""
    new = [path for path, _ in _contents(folder) - before]
    flush([*new, *{path.parent for path in new}, folder], missing_ok=True)  # other workers' drafts come and go


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return OUT_OF_MEMORY
    # polars and htslib pass the system's words on, but not its number.
    if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        return DISK_FULL
    return BUG.format(type(error).__name__)


if __name__ == "__main__":
    main(int(sys.argv[1]))
