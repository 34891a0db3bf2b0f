"""How many calls of each kind a row or a sample has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.compiled.simd import BYTE_LANES, has_bits, load, lowest_bit
from genofill_core.data.calls import ALT_COUNT, IS_COMPLETE, KNOWN_COUNT, N_CODES, PLOIDY, UNPHASED, Calls
from genofill_core.data.genotypes import Chromosome

BLOCK_CALLS = 1 << 22

_IS_DIPLOID = IS_COMPLETE & (PLOIDY == 2)
_KINDS = {
    "alt": ALT_COUNT,  # alleles
    "known": KNOWN_COUNT,  # alleles
    "missing": PLOIDY - KNOWN_COUNT,  # alleles
    "possible": PLOIDY > 0,
    "complete": IS_COMPLETE,
    "diploid": _IS_DIPLOID,
    "het": _IS_DIPLOID & (ALT_COUNT == 1),
    "hom_alt": ALT_COUNT == 2,
    "haploid": IS_COMPLETE & (PLOIDY == 1),
    "half": (KNOWN_COUNT == 1) & (PLOIDY == 2),
    "all_ref": IS_COMPLETE & (ALT_COUNT == 0),
    "unphased": np.arange(N_CODES) >= UNPHASED,
}
_WEIGHTS = np.stack(list(_KINDS.values()), axis=1).astype(np.int32)
_COLUMN = {kind: column for column, kind in enumerate(_KINDS)}


@dataclass(frozen=True, eq=False)
class CallCounts:
    counts: NDArray[np.int32]  # (rows or samples, kinds)

    @classmethod
    def zeros(cls, size: int) -> Self:
        return cls(np.zeros((size, len(_KINDS)), np.int32))

    def __getitem__(self, kind: str) -> NDArray[np.int32]:
        return self.counts[:, _COLUMN[kind]]

    def __add__(self, other: "CallCounts") -> "CallCounts":
        return CallCounts(self.counts + other.counts)

    def share(self, kind: str, of: str) -> NDArray[np.float64]:
        """NaN where there is none of `of`."""
        return np.asarray(self[kind] / np.where(self[of] > 0, self[of], np.nan))


class Counter:
    """Adds up blocks of rows."""

    def __init__(self, n_samples: int) -> None:
        self._by_sample = np.zeros((n_samples, N_CODES), np.int32)
        self._by_row = [CallCounts.zeros(0).counts]

    def add(self, calls: Calls) -> None:
        if calls.shape[1] != len(self._by_sample):
            raise ValueError(f"calls for {calls.shape[1]} samples, expected {len(self._by_sample)}")
        self._by_row.append(np.zeros((len(calls), len(_KINDS)), np.int32))
        _count(np.ascontiguousarray(calls), _WEIGHTS, self._by_row[-1], self._by_sample)

    def by_row(self) -> CallCounts:
        return CallCounts(np.concatenate(self._by_row))

    def totals(self) -> tuple[CallCounts, CallCounts]:
        """By row, and by sample."""
        by_row = self.by_row()
        self._by_sample[:, 0] += len(by_row.counts) - self._by_sample.sum(axis=1)
        return by_row, CallCounts(self._by_sample @ _WEIGHTS)


def count_by_row(calls: Calls) -> CallCounts:
    counter = Counter(calls.shape[1])
    counter.add(calls)
    return counter.by_row()


def blocks(start: int, stop: int, n_samples: int) -> Iterator[tuple[int, int]]:
    step = BLOCK_CALLS // n_samples + 1
    return ((first, min(first + step, stop)) for first in range(start, stop, step))


def count_calls(
    chromosome: Chromosome, start: int = 0, stop: int | None = None, only: NDArray[np.bool_] | None = None
) -> tuple[CallCounts, CallCounts]:
    """Count variants[start:stop] by row and by sample, for all samples or `only` some."""
    n_samples = chromosome.stored.n_samples
    counter = Counter(n_samples if only is None else int(only.sum()))
    for first, last in blocks(start, len(chromosome.variants) if stop is None else stop, n_samples):
        calls = chromosome.calls(first, last)
        counter.add(calls if only is None else calls[:, only])
    return counter.totals()


@kernel
def _count(calls: Calls, weights: NDArray[np.int32], by_row: NDArray[np.int32], by_sample: NDArray[np.int32]) -> None:
    """Most of a reference's calls are 0|0, whose code is 0. Those are passed over a vector at a time, and made up."""
    seen = np.zeros((4, N_CODES), np.int32)  # four counts in turn, so that equal neighbours don't wait for each other
    n_samples = calls.shape[1]
    for row in range(len(calls)):
        seen[:] = 0
        for first in range(0, n_samples, BYTE_LANES):
            is_whole = first + BYTE_LANES <= n_samples
            others = has_bits(load(calls, (row, first)), 0xFF) if is_whole else (1 << n_samples - first) - 1
            while others:
                sample, others = np.uint64(first + lowest_bit(others)), others & others - 1
                call = calls[row, sample] & np.uint8(N_CODES - 1)
                seen[sample & np.uint64(3), call] += 1
                by_sample[sample, call] += 1
        seen[0, 0] += n_samples - seen.sum()
        for call in range(N_CODES):
            count = seen[0, call] + seen[1, call] + seen[2, call] + seen[3, call]
            if count:
                for kind in range(weights.shape[1]):
                    by_row[row, kind] += count * weights[call, kind]
