"""One bit for each of a chromosome's rows and haplotypes, in blocks that take far less room than that.

Most sites are rare, and a block lists their carriers. Over the common ones, many haplotypes are alike, so a block holds
each distinct pattern once, and says which pattern each haplotype has.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CHUNK = 32  # common rows to an integer
BLOCK_CHUNKS = 4
BLOCK_COMMON_ROWS = BLOCK_CHUNKS * CHUNK


class Block(NamedTuple):
    common: NDArray[np.int32]  # its common rows, ascending, counted from its first row
    patterns: NDArray[np.uint32]  # (patterns, BLOCK_CHUNKS): common[i] is bit i % CHUNK of chunk i // CHUNK
    pattern_of: NDArray[np.uint32]  # (haplotypes,)
    first_carrier: NDArray[np.int64]  # (rows + 1,): where each row's carriers start. A common row has none
    carriers: NDArray[np.uint32]  # haplotypes

    @property
    def n_rows(self) -> int:
        return len(self.first_carrier) - 1


@dataclass(frozen=True, eq=False)
class Alleles:
    borders: NDArray[np.int64]  # each block's first row, and then the number of rows
    n_haplotypes: int
    block: Callable[[int], Block]

    def blocks_over(self, rows: range) -> range:
        first, stop = np.searchsorted(self.borders, [rows.start, rows.stop - 1], "right").tolist()
        return range(first - 1, stop)

    def blocks_at(self, rows: NDArray[np.integer]) -> Iterator[tuple[Block, int, NDArray[np.int32]]]:
        """Yield each block that has some of these ascending rows, the index of its first, and their offsets in it."""
        if len(rows) and not 0 <= rows[0] <= rows[-1] < self.borders[-1]:
            raise ValueError(f"rows {rows[0]} to {rows[-1]} lie outside the {self.borders[-1]} that there are")
        edges = np.searchsorted(rows, self.borders)
        for index in np.flatnonzero(np.diff(edges)).tolist():
            own = rows[edges[index] : edges[index + 1]] - self.borders[index]
            yield self.block(index), int(edges[index]), own.astype(np.int32)

    def at(self, rows: NDArray[np.integer], haplotypes: NDArray[np.integer]) -> NDArray[np.uint8]:
        """Return (rows, haplotypes) of 0 and 1. The rows ascend, and the haplotypes differ."""
        bits = np.zeros((len(rows), len(haplotypes) + 1), np.uint8)
        column_of = np.full(self.n_haplotypes, len(haplotypes))  # carriers that aren't wanted go to the spare column
        column_of[haplotypes] = np.arange(len(haplotypes))
        for block, first, offsets in self.blocks_at(rows):
            place = np.searchsorted(block.common, offsets)
            is_common = np.append(block.common, -1)[place] == offsets
            own = np.ascontiguousarray(block.patterns[block.pattern_of[haplotypes]].view(np.uint8).T)
            place = place[is_common]
            bits[first + np.flatnonzero(is_common), :-1] = own[place // 8] >> (place % 8).astype(np.uint8)[:, None] & 1
            starts, counts = block.first_carrier[offsets], np.diff(block.first_carrier)[offsets]
            entries = np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
            bits[first + np.repeat(np.arange(len(offsets)), counts), column_of[block.carriers[entries]]] = 1
        return np.ascontiguousarray(bits[:, :-1])


def all_common(chunks_of: Callable[[int], NDArray[np.uint32]], n_rows: int, n_haplotypes: int) -> Alleles:
    """Return plain bits as blocks. `chunks_of` gives (haplotypes, BLOCK_CHUNKS) for the number of a block."""
    borders = np.append(np.arange(0, n_rows, BLOCK_COMMON_ROWS), n_rows)
    itself, nobody = np.arange(n_haplotypes, dtype=np.uint32), np.empty(0, np.uint32)

    def block(index: int) -> Block:
        size = borders[index + 1] - borders[index]
        return Block(np.arange(size, dtype=np.int32), chunks_of(index), itself, np.zeros(size + 1, np.int64), nobody)

    return Alleles(borders, n_haplotypes, block)


def pack(bits: NDArray[np.bool_]) -> Alleles:
    """Take (rows, haplotypes) as they are, for haplotypes that don't live long enough to be worth compressing."""
    padded = np.pad(bits, ((0, -len(bits) % BLOCK_COMMON_ROWS), (0, 0))).view(np.uint8)
    eights = padded.reshape(-1, BLOCK_COMMON_ROWS // 8, 8, bits.shape[1])
    packed = np.zeros_like(eights[:, :, 0])
    for bit in range(8):
        packed |= eights[:, :, bit] << np.uint8(bit)
    chunks = np.ascontiguousarray(packed.transpose(0, 2, 1)).view(np.uint32)
    return all_common(chunks.__getitem__, *bits.shape)
