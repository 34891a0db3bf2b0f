"""An uploaded chromosome's calls, counted before anything is repaired."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.genotypes import Chromosome
from genofill_core.harmonise.call_counts import CallCounts, count_calls

Mask = NDArray[np.bool_]
SEX_CHROMOSOMES = ("X", "Y", "MT")
END = int(np.iinfo(np.int32).max)
WHOLE = (0, END)


@dataclass(frozen=True, eq=False)
class Counted:
    chromosome: Chromosome
    key: str
    by_row: CallCounts
    by_sample: CallCounts
    expected_het: NDArray[np.float64]  # for each row: the chance that an outbred diploid is heterozygous
    span: tuple[int, int] = WHOLE  # all but the ends that the file itself calls XY, PAR1 or PAR2

    @cached_property
    def positions(self) -> NDArray[np.int32]:
        return self.chromosome.variants["position"].to_numpy()

    @cached_property
    def mean_expected_het(self) -> float:
        return float(self.expected_het.mean())

    def rows_between(self, first: int, last: int) -> slice:
        """Both positions are included."""
        return slice(int(np.searchsorted(self.positions, first)), int(np.searchsorted(self.positions, last, "right")))

    def between(self, first: int, last: int) -> CallCounts:
        """Count by sample."""
        rows = self.rows_between(first, last)
        is_all = rows.stop - rows.start == len(self.positions)
        return self.by_sample if is_all else count_calls(self.chromosome, rows.start, rows.stop)[1]

    def lone_alleles(self, counts: CallCounts) -> NDArray[np.int32]:
        """Some tools write a haploid 0 as 0/., but on an autosome that is far more often half of a call."""
        return counts["haploid"] + counts["half"] if self.key in (*SEX_CHROMOSOMES, "Z", "23") else counts["haploid"]
