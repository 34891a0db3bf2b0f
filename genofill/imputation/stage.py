"""What every stage of a job does: it plans its tasks, runs one, and merges their results."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from genofill.imputation.plan import Chunk
from genofill.imputation.workspace import Workspace
from genofill.quality import Quality
from genofill.spec import Step
from genofill_core.progress import Progress, Report

_SMALL_CHUNK_ROWS, _MOST_GROUPED_ROWS = 100, 65536  # a chunk that small is not worth a task of its own
_LEAST_ROWS, _FIRST_PASS_ROWS = 512, 4096  # what even the smallest chunk counts as, so that a task's time is bounded


class Stage:
    """Each method may be called in another process, and more than once, so all results go through the workspace."""

    name = ""

    def plan(self, work: Workspace, report: Report) -> list[Step]:
        """Return tasks that may run side by side, once those of all earlier stages are done."""
        return []

    def run(self, work: Workspace, step: Step, report: Report) -> None:
        raise NotImplementedError(f"{type(self).__name__} plans no task")

    def merge(self, work: Workspace, quality: Quality) -> None:
        """Add to the result, after all tasks of the job and after the earlier stages' merges."""


class ChunkStage(Stage):
    """A stage whose task is one chunk, or several small ones."""

    def tasks(self, work: Workspace, weights: Iterable[tuple[Chunk, float]], needs_keras: bool) -> list[Step]:
        steps, rows = list[Step](), 0
        for chunk, weight in weights:
            own_rows = max(
                len(chunk.rows) + len(range(*chunk.passed)), _FIRST_PASS_ROWS if chunk.has_first_pass else _LEAST_ROWS
            )
            rows += own_rows
            if not steps or (chunk.is_modelled and len(chunk.rows) >= _SMALL_CHUNK_ROWS) or rows > _MOST_GROUPED_ROWS:
                steps.append(Step(name=f"{self.name}-{chunk.index}", stage=self.name, wave=0, weight=0))
                rows = own_rows
            work.plan.steps.setdefault(steps[-1].name, []).append(chunk.index)
            steps[-1].weight += weight
            steps[-1].needs_keras |= needs_keras and chunk.needs_keras
        return steps

    def run(self, work: Workspace, step: Step, report: Report) -> None:
        members = work.plan.steps[step.name]
        for done, index in enumerate(members):
            self.run_chunk(work, work.plan.chunks[index], partial(report_share, report, done, 1, len(members)))

    def run_chunk(self, work: Workspace, chunk: Chunk, report: Report) -> None:
        raise NotImplementedError


def report_share(report: Report, done: float, share: float, total: float, progress: Progress) -> None:
    """Report the progress of one share of some work as that of the whole."""
    within = progress.done / progress.total if progress.total else 0
    report(replace(progress, done=100 * (done + share * within) / total, total=100, unit="%"))
