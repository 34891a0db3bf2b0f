"""The panel's alleles over a core, in the form in which `copying` reads them."""

from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.alleles import BLOCK_COMMON_ROWS, Alleles


class CommonAlleles(NamedTuple):
    """Each block has BLOCK_COMMON_ROWS places for common rows. Those that it doesn't need hold no ALT."""

    place: NDArray[np.int32]  # (core rows + 1,): that of the first common row from this one on
    row_at: NDArray[np.int32]  # (places,)
    patterns: NDArray[np.uint32]  # (patterns, BLOCK_CHUNKS)
    pattern_of: NDArray[np.uint32]  # (blocks, haplotypes)


class RareAlleles(NamedTuple):
    """Both ways round: who carries a row, and which rows a haplotype carries."""

    first_carrier: NDArray[np.int64]  # (core rows + 1,)
    carriers: NDArray[np.uint32]
    first_carried: NDArray[np.uint32]  # (haplotypes,)
    carried: NDArray[np.uint32]  # each haplotype's rows, ascending, and then NO_MORE


NO_MORE = 0x7FFFFFFF


class CoreAlleles(NamedTuple):
    common: CommonAlleles
    rare: RareAlleles

    @classmethod
    def of(cls, alleles: Alleles, core: range) -> Self:
        numbers = alleles.blocks_over(core)
        blocks, starts = list(map(alleles.block, numbers)), alleles.borders[numbers.start : numbers.stop + 1]
        row_at = np.repeat(starts[1:, None] - 1, BLOCK_COMMON_ROWS, axis=1).astype(np.int32)
        pattern_of = np.empty((len(blocks), alleles.n_haplotypes), np.uint32)
        n_patterns = 0
        for index, block in enumerate(blocks):
            row_at[index, : len(block.common)] = starts[index] + block.common
            np.add(block.pattern_of, n_patterns, out=pattern_of[index])
            n_patterns += len(block.patterns)
        within = slice(core.start - starts[0], core.stop + 1 - starts[0])
        place = np.cumsum(np.bincount(row_at.ravel() + 1 - starts[0], minlength=within.stop), dtype=np.int32)[within]
        patterns = np.concatenate([block.patterns for block in blocks])

        earlier = accumulate((len(block.carriers) for block in blocks), initial=0)
        ends = (block.first_carrier[1:] + count for block, count in zip(blocks, earlier, strict=False))
        first_carrier = np.concatenate([[0], *ends])[within]
        carriers = np.concatenate([block.carriers for block in blocks])
        by_haplotype = _by_haplotype(first_carrier, carriers, core.start, alleles.n_haplotypes)
        return cls(
            CommonAlleles(place, row_at.ravel(), patterns, pattern_of),
            RareAlleles(first_carrier, carriers, *by_haplotype),
        )


@kernel
def _by_haplotype(
    first_carrier: NDArray[np.int64], carriers: NDArray[np.uint32], first_row: int, n_haplotypes: int
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    first = np.ones(n_haplotypes, np.uint32)
    for entry in range(first_carrier[0], first_carrier[-1]):
        first[carriers[entry]] += 1
    for haplotype in range(1, n_haplotypes):
        first[haplotype] += first[haplotype - 1]
    carried = np.empty(first[-1], np.uint32)
    for haplotype in range(n_haplotypes):  # each list is filled from its end
        first[haplotype] -= 1
        carried[first[haplotype]] = NO_MORE
    for row in range(len(first_carrier) - 2, -1, -1):
        for entry in range(first_carrier[row], first_carrier[row + 1]):
            first[carriers[entry]] -= 1
            carried[first[carriers[entry]]] = first_row + row
    return first, carried
