"""The sites that no model has, which are written as they came."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import ALT_COUNT, IS_COMPLETE, KNOWN_COUNT, UNPHASED, Calls, hide
from genofill_core.data.cohort import Ploidy
from genofill_core.data.recode import WITH_PLOIDY
from genofill_core.evaluation.moments import ratio
from genofill_core.writers.records import Pairs, pairs_of

_CALLS_AT_ONCE = 1 << 20
_IS_HALF = (KNOWN_COUNT > 0) & ~IS_COMPLETE


@dataclass(frozen=True, eq=False)
class Passed:
    variants: pl.DataFrame  # VARIANT_SCHEMA, and "stored_row"
    stored: CallFile
    ploidy: Ploidy

    def pairs(self, stored_rows: NDArray[np.integer], positions: NDArray[np.integer]) -> Pairs:
        return pairs_of(self._calls(stored_rows, positions)[0])

    def survey(self) -> tuple[NDArray[np.float64], NDArray[np.bool_], int, int]:
        """Return each row's ALT frequency and whether it is phased, the calls that stay missing, and the half calls."""
        shares, phased, unfilled, blanked = [], [], 0, 0
        for block in self.variants.iter_slices(max(1, _CALLS_AT_ONCE // self.stored.n_samples)):
            calls, count = self._calls(block["stored_row"].to_numpy(), block["position"].to_numpy())
            shares.append(ratio(ALT_COUNT.take(calls).sum(axis=1), KNOWN_COUNT.take(calls).sum(axis=1)))
            phased.append(calls.max(axis=1) < UNPHASED)
            unfilled += int(
                np.count_nonzero(~IS_COMPLETE.take(calls) & (self.ploidy.at(block["position"].to_numpy()) > 0))
            )
            blanked += count
        return np.concatenate(shares), np.concatenate(phased), unfilled, blanked

    def _calls(self, stored_rows: NDArray[np.integer], positions: NDArray[np.integer]) -> tuple[Calls, int]:
        """plink2 refuses a whole file for one half call, so it becomes haploid if its sample is, and else missing."""
        calls = self.stored.take(stored_rows)
        row, sample = np.nonzero(_IS_HALF.take(calls))
        fitted = WITH_PLOIDY[self.ploidy.copies[self.ploidy.stretch_of(positions[row]), sample], calls[row, sample]]
        calls[row, sample] = np.where(IS_COMPLETE[fitted], fitted, hide(fitted))
        return calls, int(np.count_nonzero(~IS_COMPLETE[fitted]))
