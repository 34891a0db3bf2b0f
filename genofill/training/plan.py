"""What is left to do in a training run. `prepare` writes it, and every step reads it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from genofill.training.scoring import Scorer
from genofill.training.spec import Suggestion, TrainJob
from genofill_core.data.reference import Reference
from genofill_core.errors import InputError
from genofill_core.models.bins import DEFAULT_BINS, MissingRateBin
from genofill_core.models.contract import TrainingTask
from models_store.lifecycle import in_training, panel_id
from models_store.panels import Panel, find_panel

PLAN_FILE = "plan.json"
LEARN, SCORE, STORE, TRAIN = STAGES = "learn", "score", "store", "train"  # in the order of their waves


class Recipe(BaseModel):
    architecture: str
    options: dict[str, Any]
    digest: str  # by which a repeated command knows its finished work


class Traits(NamedTuple):
    """What decides whether the weights that were learned on one chromosome suit another."""

    n_rows: int
    rows_per_mb: float
    n_haplotypes: int
    has_map: bool
    is_joined: bool


class Core(BaseModel):
    """Rows that get one model for each of some bins."""

    recipe: Recipe
    chromosomes: list[str]  # several are short contigs, whose rows are numbered through them all
    start_row: int
    stop_row: int
    bins: list[MissingRateBin]  # those that no earlier run has stored
    # The rest is for an architecture that learns once for many cores.
    lessons: list[int] = []  # for each bin
    borders: list[int] = []  # between its regions
    r2_bin: MissingRateBin | None = None  # the bins below it are scored on a sample, and take its r2 for each row
    contested: list[int] = []  # the regions where a network is a rival, which are never sampled

    @property
    def rows(self) -> range:
        return range(self.start_row, self.stop_row)

    @property
    def regions(self) -> list[range]:
        return list(map(range, [self.start_row, *self.borders], [*self.borders, self.stop_row]))

    def is_sampled(self, bin_: MissingRateBin) -> bool:
        return self.r2_bin is not None and bin_ in DEFAULT_BINS and bin_ < self.r2_bin


class Lesson(BaseModel):
    """Weights that are learned once, and serve every core that is like these rows."""

    teacher: Core  # with the one bin
    traits: Traits
    is_reusable: bool  # by later runs: it was learned on a whole chromosome, and not on a region of it


class Work(BaseModel):
    """What one step does."""

    lesson: int | None = None
    cores: list[int] = []
    regions: list[int] = []  # of its core
    seconds: float | None = None  # its share of the budget


class Plan(BaseModel):
    panel_id: str | None
    cores: list[Core] = []
    lessons: list[Lesson] = []
    work: dict[str, Work] = {}  # by the name of the step
    finished: list[str] = []  # the ids of the models that an earlier run made
    suggestions: list[Suggestion] = []


@dataclass(frozen=True, eq=False)
class Run:
    job: TrainJob
    panel: Panel
    plan: Plan

    def scorer(self, reference: Reference, about: int | None = None) -> Scorer:
        """On all the scoring samples, or on about this many."""
        samples = self.panel.split(reference.chromosome).scoring
        stride = max(1, len(samples) // about) if about else 1
        return Scorer(reference, samples[::stride], self.panel.manifest.seed)

    def task(self, reference: Reference, recipe: Recipe, **details: Any) -> TrainingTask:
        split, seed = self.panel.split(reference.chromosome), self.job.options.seed
        return TrainingTask(
            reference=reference,
            training=split.training,
            tuning=split.tuning,
            seed=seed,
            options=recipe.options,
            **details,
        )


@contextmanager
def open_run(job: TrainJob) -> Iterator[Run]:
    """Nothing holds the panel between two steps, so each makes sure that it is still the one that was planned for."""
    path, name = job.work_dir / PLAN_FILE, job.options.panel
    gone = InputError(f"Panel {name} was deleted or replaced during its training. Train it again.")
    if (opened := _open(path, path.stat().st_mtime_ns, job.panels_dir, name)) is None:
        raise gone
    panel, plan = opened
    with in_training(panel):
        if not panel.path.exists() or panel_id(job.panels_dir, name) != plan.panel_id:
            raise gone
        yield Run(job, panel, plan)


@lru_cache(maxsize=2)
def _open(path: Path, written: int, panels_dir: Path, name: str) -> tuple[Panel, Plan] | None:
    panel = find_panel(panels_dir, name)
    return (panel, Plan.model_validate_json(path.read_bytes())) if panel else None
