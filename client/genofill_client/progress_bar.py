"""One line on stderr, shown only while there is progress to tell of."""

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn
from rich.progress import Progress as RichProgress

from genofill_client.records import Progress


class ProgressBar:
    """Leaving a `with` block clears the line."""

    def __init__(self, enabled: bool) -> None:
        console = Console(stderr=True)
        self._enabled = enabled and (console.is_terminal or console.is_jupyter)
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        self._display = RichProgress(*columns, console=console, transient=True, redirect_stdout=False)
        self._task = self._display.add_task("", total=1)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        if self._enabled:
            self._display.stop()

    def show(self, progress: Progress) -> None:
        if self._enabled:
            self._display.update(self._task, description=progress.text, completed=progress.share)
            self._display.start()
