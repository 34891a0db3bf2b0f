"""Haplotypes at the typed sites, 16 sites to a word. Typed site j is bit j % 16 of word j // 16."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.compiled.simd import SHORT_LANES
from genofill_core.data.alleles import CHUNK, Alleles
from genofill_core.data.calls import ALT, MISSING, Calls
from genofill_core.mosaic.arrays import aligned, round_up

WORD = 16
Words = NDArray[np.uint16]


class Target(NamedTuple):
    """One haplotype of `Targets`."""

    alleles: Words
    known: Words


@dataclass(frozen=True, eq=False)
class Targets:
    alleles: Words  # (haplotypes, words): set for ALT
    known: Words  # (haplotypes, words): set where the allele was observed

    def __getitem__(self, haplotype: int) -> Target:
        return Target(self.alleles[haplotype], self.known[haplotype])

    @classmethod
    def from_calls(cls, calls: Calls) -> Self:
        shape = (round_up(len(calls), WORD) // WORD, 2, calls.shape[1])
        alleles, known = np.zeros(shape, np.uint16), np.zeros(shape, np.uint16)
        _pack_calls(np.ascontiguousarray(calls), alleles, known)
        return cls(*(np.ascontiguousarray(w.transpose(2, 1, 0)).reshape(-1, shape[0]) for w in (alleles, known)))


def to_bits(words: Words, n_sites: int) -> NDArray[np.uint8]:
    """Unpack (..., words) into (..., sites) of 0 and 1."""
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, count=n_sites, bitorder="little")


def typed_words(alleles: Alleles, haplotypes: NDArray[np.int32], rows: NDArray[np.int32]) -> Words:
    """Return (words, haplotypes) at the given ascending rows, with the haplotypes padded to whole vectors."""
    words = aligned((round_up(len(rows), WORD) // WORD, round_up(len(haplotypes), SHORT_LANES)), np.uint16)
    column_of = np.full(alleles.n_haplotypes, -1, np.int32)
    column_of[haplotypes] = np.arange(len(haplotypes))
    for block, first_site, offsets in alleles.blocks_at(rows):
        # Numba takes longer to find a named tuple's type than the kernel takes to run.
        _add_block(tuple(block), offsets, first_site, haplotypes, column_of, words)
    return words


@kernel
def _pack_calls(calls: Calls, alleles: Words, known: Words) -> None:
    for site in range(len(calls)):
        bit = np.uint16(1 << site % WORD)
        for side in range(2):
            row, is_alt, is_known = calls[site], alleles[site // WORD, side], known[site // WORD, side]
            for sample in range(len(row)):
                allele = row[sample] >> 2 * side & 3
                is_alt[sample] |= bit * (allele == ALT)
                is_known[sample] |= bit * (allele < MISSING)


@kernel
def _add_block(
    block: tuple[Any, ...],
    offsets: NDArray[np.int32],
    first_site: int,
    haplotypes: NDArray[np.int32],
    column_of: NDArray[np.int32],
    words: Words,
) -> None:
    """Set the bits of the typed sites from `first_site` on, which are these rows of the block."""
    common, patterns, pattern_of, first_carrier, carriers = block
    by_chunk, by_pattern = np.ascontiguousarray(patterns.T), np.zeros(len(patterns), np.uint16)
    place = 0
    for index, offset in enumerate(offsets):
        site = first_site + index
        word, bit = words[site // WORD], np.uint16(1 << site % WORD)
        while place < len(common) and common[place] < offset:
            place += 1
        if place < len(common) and common[place] == offset:
            chunk, wanted = by_chunk[place // CHUNK], np.uint32(1 << place % CHUNK)
            for pattern in range(len(chunk)):
                by_pattern[pattern] |= bit * (chunk[pattern] & wanted != 0)
        for entry in range(first_carrier[offset], first_carrier[offset + 1]):
            if column_of[carriers[entry]] >= 0:
                word[column_of[carriers[entry]]] |= bit
        if site % WORD == WORD - 1 or index == len(offsets) - 1:
            for column in range(len(haplotypes)):
                word[column] |= by_pattern[pattern_of[np.uint32(haplotypes[column])]]
            by_pattern[:] = 0
