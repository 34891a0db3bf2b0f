"""The contract between the stages and whatever supplies the dosages: a panel's models, or the cohort itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.filling.view import ChunkView
from genofill.imputation.workspace import Samples, Workspace, typed_within
from genofill_core.data.calls import MISSING, Calls, Dosages, first_allele, second_allele
from genofill_core.data.cohort import CohortChromosome
from genofill_core.data.reference import Reference
from genofill_core.errors import InputError

FLANK_SITES = 256  # typed sites on each side, where no model says how far it reads
CALLS_AT_ONCE = 1 << 20

# (layers, typed sites, samples). The first layer is the calls, in the best phase. The others are the imputer's own.
Layers = NDArray[np.uint8]


@dataclass(eq=False)
class Imputer(ABC):
    """Its `typed` arguments count along the chromosome's typed sites."""

    view: ChunkView

    @staticmethod
    @abstractmethod
    def cut(
        work: Workspace, chromosome: CohortChromosome, reference: Reference, rows: range
    ) -> Iterator[tuple[range, dict[str, Any]]]:
        """Tile the rows into chunks, each with its own fields, and add the models to the plan."""

    @staticmethod
    @abstractmethod
    def refusal(work: Workspace) -> InputError:
        """For a job in which no chunk is modelled."""

    @abstractmethod
    def first_pass(self, typed: range, calls: Calls, samples: Samples) -> Layers:
        """Do the work in which samples learn from each other."""

    @abstractmethod
    def exchange(self, layers: Layers) -> Layers:
        """Exchange each sample's two haplotypes."""

    @abstractmethod
    def impute(self, core: range, typed: range, layers: Layers) -> Dosages:
        """Return the dosages of these panel rows. No sample's depend on another's."""

    def window(self, with_keras: bool = True) -> range:
        """Return the typed sites of the core and its flanks."""
        typed = self.view.typed
        return range(max(0, typed.start - FLANK_SITES), min(len(self.view.chromosome.rows), typed.stop + FLANK_SITES))

    def leaves_one_out(self) -> NDArray[np.bool_]:
        """For each row of the chunk."""
        return np.zeros(len(self.view.chunk.rows), bool)

    def held_out_r2(self) -> NDArray[np.float32]:
        return np.full(len(self.view.chunk.rows), np.nan, np.float32)


def place_of(chromosome: CohortChromosome, reference: Reference, rows: range) -> str:
    positions = reference.variants["position"]
    return "{}:{}-{}".format(*chromosome.place(positions[rows[0]], positions[rows[-1]]))


def median_missing_rate(chromosome: CohortChromosome, rows: range) -> float:
    called, typed = np.zeros(chromosome.stored.n_samples, np.int64), typed_within(chromosome, rows)
    for start in typed[:: (step := max(1, CALLS_AT_ONCE // len(called)))]:
        calls = chromosome.calls(start, min(start + step, typed.stop))
        complete = (first_allele(calls) < MISSING) & (second_allele(calls) != MISSING)
        called += complete.view(np.uint8).sum(axis=0, dtype=np.uint32)
    has_chromosome = chromosome.ploidy.copies.any(axis=0)
    return float(1 - np.median(called[has_chromosome]) / len(rows)) if has_chromosome.any() else 1.0
