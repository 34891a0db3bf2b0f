"""The contract that every architecture keeps."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import Calls, Dosages
from genofill_core.data.reference import Reference
from genofill_core.models.bins import MissingRateBin
from genofill_core.models.registry import ARCHITECTURES
from genofill_core.progress import Report, ignore


@dataclass(frozen=True, kw_only=True, eq=False)
class Window:
    """Some samples' calls around the panel rows that are wanted."""

    core: range  # the rows to answer for, within the model's own core
    rows: NDArray[np.int32]  # the typed rows of the core and its flanks, ascending; may be empty
    calls: Calls  # (len(rows), samples)

    def __post_init__(self) -> None:
        if len(self.calls) != len(self.rows):
            raise ValueError(f"{len(self.calls)} rows of calls for {len(self.rows)} typed rows")


class Model(Protocol):
    # True: takes calls with no UNPHASED bit, and gives each haplotype's chance of ALT.
    # False: ignores order, and gives the chances of at least one ALT and of two.
    phased: bool
    # True: the dosage of an observed allele is predicted without it. False: that dosage means nothing.
    leaves_one_out: bool

    def reach(self, core: range, typed_rows: NDArray[np.int32]) -> range:
        """Return the rows, flanks included, that `impute` reads, given all the chromosome's typed rows."""

    def impute(self, window: Window) -> Dosages:
        """Return (len(core), 2 x samples), from 0 to CERTAIN. A sample's result never depends on the others.

        The caller restores observed and absent alleles, and caps the sum over a site's rows.
        """


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingTask:
    reference: Reference  # its haplotypes' `samples` leave out the scoring split
    training: NDArray[np.int32]  # samples
    tuning: NDArray[np.int32]  # samples, for early stopping and calibration
    wanted: Mapping[range, list[MissingRateBin]]  # the bins to train for each core
    seed: int = 0
    seconds: float | None = None  # the budget for the whole task
    checkpoints: Path | None = None  # survives an interruption, and is the same folder when the task is repeated
    options: Mapping[str, Any] = field(default_factory=dict)  # the architecture's own, such as a preset
    report: Report = ignore
    more_contigs: Sequence[Reference] = ()  # to learn from too, if the weights belong to no site


@dataclass(frozen=True, kw_only=True, eq=False)
class Trained:
    core: range
    bin: MissingRateBin
    config: dict[str, Any]  # JSON
    weights: dict[str, NDArray[Any]]


class Architecture(Protocol):
    """Each module that the registry names has these functions."""

    def cores(self, reference: Reference, rows: range, options: Mapping[str, Any]) -> list[range]:
        """Tile `rows` into the cores of its models, without cutting a multi-allelic site."""

    def train(self, task: TrainingTask) -> Iterator[Trained]:
        """Yield one model for each wanted core and bin, as soon as it is ready."""

    def load(self, trained: Trained, reference: Reference) -> Model: ...


def architecture(name: str) -> Architecture:
    """Import late: Keras costs seconds, and most jobs don't need it."""
    return cast(Architecture, importlib.import_module(ARCHITECTURES[name].module))
