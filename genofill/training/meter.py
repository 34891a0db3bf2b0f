"""The progress of a whole training run, from that of its tasks."""

import time

from genofill_core.progress import Progress, Report

_WORTH_TELLING_SECONDS = 60


class Meter:
    """A `Report` for the tasks. It adds the time left to their messages, for logs that show no bar."""

    def __init__(self, report: Report, total_cost: float) -> None:
        self._report, self._total_cost = report, total_cost
        self._started = time.monotonic()
        self._finished_cost = self._task_cost = self._task_share = 0.0

    def begin(self, cost: float) -> None:
        self._finished_cost += self._task_cost
        self._task_cost, self._task_share = cost, 0

    def __call__(self, progress: Progress) -> None:
        if progress.total:
            self._task_share = max(self._task_share, min(1, progress.done / progress.total))
        share = (self._finished_cost + self._task_cost * self._task_share) / self._total_cost
        left = (time.monotonic() - self._started) * (1 - share) / share if share else 0
        message = progress.message
        if message and left >= _WORTH_TELLING_SECONDS:
            message += f" (about {in_words(left)} left)"
        self._report(Progress("Training", 100 * share, 100, "%", message))


def in_words(seconds: float) -> str:
    for unit, size in [("days", 24 * 3600), ("hours", 3600), ("minutes", 60)]:
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
