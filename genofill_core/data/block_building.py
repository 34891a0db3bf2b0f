"""Make the blocks of `data.alleles` from rows of calls, as they come."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.alleles import BLOCK_CHUNKS, BLOCK_COMMON_ROWS, CHUNK, Block
from genofill_core.data.calls import ABSENT, ALT, MISSING, N_CODES, Calls, first_allele, second_allele

Bits = NDArray[np.uint8]  # (rows, haplotypes) of 0 and 1

MOST_BLOCK_ROWS = 8192

_FIRST, _SECOND = (allele(np.arange(N_CODES, dtype=np.uint8)) for allele in (first_allele, second_allele))
# Each call's two bits. A haploid call's allele is given twice.
ALT_BITS = np.stack([_FIRST == ALT, (_SECOND == ALT) | (_SECOND == ABSENT) & (_FIRST == ALT)], axis=1)
# A half call counts as wholly missing, because phasing may exchange its alleles.
MISSING_BITS = np.stack([(_FIRST == MISSING) | (_SECOND == MISSING)] * 2, axis=1)


def bits_of(calls: Calls, table: NDArray[np.bool_]) -> Bits:
    """Return (rows, 2 x samples)."""
    pairs, masks = np.empty(calls.shape, np.uint16), (1 << np.arange(N_CODES)) @ table
    _look_up(calls.ravel(), masks.astype(np.uint32), pairs.ravel())
    return pairs.view(np.uint8)


@kernel
def _look_up(calls: NDArray[np.uint8], masks: NDArray[np.uint32], pairs: NDArray[np.uint16]) -> None:
    """Shifts are vectorised, and look-ups in a table are not."""
    first, second = masks
    for index in range(len(calls)):
        call = np.uint32(calls[index] & N_CODES - 1)
        pairs[index] = np.uint32(first >> call) & 1 | (np.uint32(second >> call) & 1) << 8


def to_blocks(batches: Iterable[Bits], n_haplotypes: int, rarest_common: int = 256) -> Iterator[Block]:
    """A row is rare if at most one haplotype in `rarest_common` carries it. The batches' sizes change nothing."""
    chunks = np.zeros((BLOCK_CHUNKS, n_haplotypes), np.uint32)
    common, first_carrier = np.empty(BLOCK_COMMON_ROWS, np.int32), np.zeros(MOST_BLOCK_ROWS + 1, np.int64)
    carriers = np.empty(MOST_BLOCK_ROWS * (n_haplotypes // rarest_common), np.uint32)
    n_rows = n_common = 0

    def finished() -> Block:
        patterns, pattern_of = _distinct(np.ascontiguousarray(chunks.T).view(np.uint64))
        # With the commonest first, most haplotypes' numbers are small, and compress well.
        order = np.argsort(-np.bincount(pattern_of), kind="stable")
        renumbered = np.argsort(order).astype(np.uint32)[pattern_of]
        lists = first_carrier[: n_rows + 1].copy(), carriers[: first_carrier[n_rows]].copy()
        chunks[:] = 0
        return Block(common[:n_common].copy(), patterns[order].view(np.uint32), renumbered, *lists)

    for bits in batches:
        if bits.shape[1] != n_haplotypes:
            raise ValueError(f"bits of {bits.shape[1]} haplotypes, expected {n_haplotypes}")
        bits = np.ascontiguousarray(bits)
        while len(bits):
            before = n_rows
            n_rows, n_common = _add_rows(bits, n_rows, n_common, common, chunks, first_carrier, carriers)
            bits = bits[n_rows - before :]
            if n_common == BLOCK_COMMON_ROWS or n_rows == MOST_BLOCK_ROWS:
                yield finished()
                n_rows = n_common = 0
    if n_rows:
        yield finished()


@kernel
def _add_rows(
    bits: Bits,
    n_rows: int,
    n_common: int,
    common: NDArray[np.int32],
    chunks: NDArray[np.uint32],
    first_carrier: NDArray[np.int64],
    carriers: NDArray[np.uint32],
) -> tuple[int, int]:
    """Add rows to a block until it is full, and return its new numbers of rows and of common rows."""
    n_haplotypes = bits.shape[1]
    for index in range(len(bits)):
        if n_common == BLOCK_COMMON_ROWS or n_rows == MOST_BLOCK_ROWS:
            break
        row, count, at = bits[index], np.uint32(0), first_carrier[n_rows]
        for haplotype in range(n_haplotypes):
            count = np.uint32(count + (row[haplotype] != 0))
        if count > len(carriers) // MOST_BLOCK_ROWS:
            chunk, bit = chunks[n_common // CHUNK], np.uint32(1 << n_common % CHUNK)
            for haplotype in range(n_haplotypes):
                chunk[haplotype] |= bit if row[haplotype] else np.uint32(0)
            common[n_common] = n_rows
            n_common += 1
        else:
            eights = row[: n_haplotypes // 8 * 8].view(np.uint64)
            for eight in range(len(eights) + 1):
                if eight == len(eights) or eights[eight]:
                    for haplotype in range(8 * eight, min(8 * eight + 8, n_haplotypes)):
                        if row[haplotype]:
                            carriers[at] = haplotype
                            at += 1
        n_rows += 1
        first_carrier[n_rows] = at
    return n_rows, n_common


@kernel
def _distinct(pairs: NDArray[np.uint64]) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
    """Return the distinct rows of (haplotypes, 2), and each haplotype's index among them."""
    size = 1 << int(np.log2(len(pairs)) + 2)
    table, found = np.full(size, -1, np.int32), np.empty_like(pairs)
    index_of, count = np.empty(len(pairs), np.uint32), 0
    for haplotype in range(len(pairs)):
        low, high = pairs[haplotype]
        mixed = low * np.uint64(0x9E3779B97F4A7C15) ^ high
        mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
        slot = np.int64(mixed >> np.uint64(32)) & size - 1
        while table[slot] >= 0 and (found[table[slot], 0] != low or found[table[slot], 1] != high):
            slot = slot + 1 & size - 1
        if table[slot] < 0:
            table[slot], found[count, 0], found[count, 1] = count, low, high
            count += 1
        index_of[haplotype] = table[slot]
    return found[:count], index_of
