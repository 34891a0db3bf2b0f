"""A progress bar on stderr, or plain lines where that is not a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from genofill_core.progress import Progress, Report

_PLAIN_STEP = 10  # percent between plain lines


@contextmanager
def progress_bar() -> Iterator[Report]:
    if not sys.stderr.isatty():
        yield _PlainLines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn(), bars.TimeRemainingColumn()
    with bars.Progress("{task.description:<10}", *columns, console=Console(stderr=True), transient=True) as display:
        task, scale = display.add_task("start", total=None), (0.0, "")

        def report(progress: Progress) -> None:
            nonlocal task, scale
            if progress.message:
                display.console.print(progress.message, markup=False, highlight=False, emoji=False)
                if not progress.total:
                    return
            if scale != (progress.total, progress.unit):  # the time left is estimated afresh
                display.remove_task(task)
                task, scale = display.add_task("", total=progress.total or None), (progress.total, progress.unit)
            display.update(task, description=progress.stage, completed=progress.done)

        yield report


class _PlainLines:
    def __init__(self) -> None:
        self.shown = 0

    def __call__(self, progress: Progress) -> None:
        if progress.message:
            click.echo(progress.message, err=True)
        elif progress.unit == "%" and progress.done >= self.shown + _PLAIN_STEP:
            self.shown = int(progress.done) // _PLAIN_STEP * _PLAIN_STEP
            click.echo(f"{progress.stage}: {int(progress.done)}%", err=True)
