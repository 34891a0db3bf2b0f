"""A chunk, with the parts of the cohort and the panel that belong to it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.plan import Chunk
from genofill.imputation.workspace import Samples, Workspace, typed_within
from genofill_core.data.calls import Calls, Dosages
from genofill_core.data.cohort import CohortChromosome
from genofill_core.data.reference import Reference
from genofill_core.phasing.pure_lines import homozygous_sites
from genofill_core.writers.calling import Called, Rows, call_genotypes
from genofill_core.writers.columns import read_columns


@dataclass(eq=False)
class ChunkView:
    work: Workspace
    chunk: Chunk

    @property
    def chromosome(self) -> CohortChromosome:
        return self.work.cohort.chromosomes[self.chunk.chromosome]

    @cached_property
    def reference(self) -> Reference:
        reference = self.work.reference(self.chromosome)
        assert reference is not None
        return reference

    @cached_property
    def typed(self) -> range:
        """The typed sites of the core."""
        return typed_within(self.chromosome, self.chunk.rows)

    def rows_of(self, typed: range) -> NDArray[np.int32]:
        return self.chromosome.rows[typed.start : typed.stop]

    def calls(self, typed: range, samples: Samples) -> Calls:
        first = self.chromosome.first_stored_row
        return read_columns(self.chromosome.stored, first + typed.start, first + typed.stop, samples)

    def call(self, rows: NDArray[np.integer], dosages: Dosages, typed: range, calls: Calls, samples: Samples) -> Called:
        """Finish the genotypes of some panel rows, given the calls at the `typed` sites."""
        reference, known, line = self.reference, self.rows_of(typed), np.full(len(rows), -1, np.int64)
        inside = np.flatnonzero(np.isin(known, rows, kind="table"))
        line[np.searchsorted(rows, known[inside])] = inside
        position = reference.variants["position"].to_numpy()[rows]
        described = Rows(site=reference.site[rows], position=position, typed=line, phased=self.chunk.phased)
        ploidy, homozygous = replace(self.chromosome.ploidy, copies=self.chromosome.ploidy.copies[:, samples]), None
        if (is_pure := self.work.is_pure[samples]).any():  # a row is homozygous if the typed sites on both sides are
            at_typed = homozygous_sites(calls, reference.cm[known], reference.frequency[known], is_pure)
            padded = np.vstack([is_pure, at_typed, is_pure])
            homozygous = padded[np.searchsorted(known, rows, "right")] & padded[np.searchsorted(known, rows) + 1]
        return call_genotypes(dosages, described, calls, ploidy, homozygous)
