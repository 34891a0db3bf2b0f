"""Average dosages over several phasings, so that doubt about the phase shows as doubt about the alleles."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.calls import Calls, Dosages
from genofill_core.models.contract import Model, Window
from genofill_core.phasing.ordering import PHASE_SIGN

_NEAR_SITES = 64


class Average:
    """Sums dosages, with each sample's two haplotypes exchanged to follow the best phasing."""

    def __init__(self, core: range, rows: NDArray[np.int32], best: Calls) -> None:
        self.rows, self.best = rows.astype(np.int64) - core.start, np.array(best, order="C")
        self.sums, self.count = np.zeros((len(core), 2 * best.shape[1]), np.uint16), 0

    def add(self, phasing: Calls, dosages: Dosages) -> None:
        if dosages.shape != self.sums.shape or phasing.shape != self.best.shape:
            raise ValueError(f"got {phasing.shape} and {dosages.shape} for {self.best.shape} and {self.sums.shape}")
        _add_aligned(self.rows, self.best, np.array(phasing, order="C"), np.ascontiguousarray(dosages), self.sums)
        self.count += 1

    def result(self) -> Dosages:
        self.sums += np.uint16(self.count // 2)
        self.sums //= np.uint16(self.count)
        return self.sums.astype(np.uint8)


def impute_phasings(model: Model, core: range, rows: NDArray[np.int32], phasings: Sequence[Calls] | Calls) -> Dosages:
    if len(phasings) == 1:
        return model.impute(Window(core=core, rows=rows, calls=phasings[0]))
    best = model.impute(Window(core=core, rows=rows, calls=phasings[0]))
    average = Average(core, rows, phasings[0])
    average.add(phasings[0], best)
    first, stop = np.searchsorted(rows, [core.start, core.stop])
    near = slice(max(first - _NEAR_SITES, 0), stop + _NEAR_SITES)
    for phasing in phasings[1:]:
        # With a large panel, most samples have the same phase in every draw, and so the same dosages.
        agreement = PHASE_SIGN[phasings[0][near]] * PHASE_SIGN[phasing[near]]
        differing = np.flatnonzero((agreement > 0).any(axis=0) & (agreement < 0).any(axis=0))
        calls, dosages = phasings[0].copy(), best.copy()
        if len(differing):
            calls[:, differing] = phasing[:, differing]
            redone = model.impute(Window(core=core, rows=rows, calls=phasing[:, differing]))
            dosages.view(np.uint16)[:, differing] = np.ascontiguousarray(redone).view(np.uint16)
        average.add(calls, dosages)
    return average.result()


@kernel
def _add_aligned(
    rows: NDArray[np.int64], best: Calls, phasing: Calls, dosages: Dosages, sums: NDArray[np.uint16]
) -> None:
    n_samples = best.shape[1]
    exchanged = np.zeros(n_samples, np.uint8)
    for typed in range(len(rows) - 1, -1, -1):  # before its first heterozygous call, a sample goes by that one
        _follow(best[typed], phasing[typed], exchanged)
    typed = 0
    for row in range(len(dosages)):
        while typed < len(rows) and rows[typed] <= row:
            _follow(best[typed], phasing[typed], exchanged)
            typed += 1
        pairs, out = dosages[row].view(np.uint16), sums[row].view(np.uint32)
        for sample in range(n_samples):
            first, second = pairs[sample] & 255, pairs[sample] >> 8
            out[sample] += second | first << 16 if exchanged[sample] else first | second << 16


@kernel
def _follow(best: NDArray[np.uint8], phasing: NDArray[np.uint8], exchanged: NDArray[np.uint8]) -> None:
    for sample in range(len(best)):
        agreement = PHASE_SIGN[best[sample]] * PHASE_SIGN[phasing[sample]]
        exchanged[sample] = exchanged[sample] if agreement == 0 else agreement < 0
