"""Haplotypes at the typed sites, 16 sites to a word. Typed site j is bit j % 16 of word j // 16."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.compiled.simd import LANES, SHORT_LANES
from genofill_core.data.calls import ALT, MISSING, Calls
from genofill_core.data.reference import TILE_ROWS, Tiles
from genofill_core.mosaic.arrays import aligned, read_only, round_up

WORD = 16
CHUNK = 32  # panel rows that are read at once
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


def typed_words(tiles: Tiles, haplotypes: NDArray[np.int32], rows: NDArray[np.int32]) -> Words:
    """Return (words, haplotypes) at the given rows, with the haplotypes padded to whole vectors."""
    if len(rows) and not 0 <= rows[0] <= rows[-1] < len(tiles) * TILE_ROWS:
        raise ValueError(f"rows {rows[0]} to {rows[-1]} lie outside {len(tiles)} tiles")
    words = aligned((round_up(len(rows), WORD) // WORD, round_up(len(haplotypes), SHORT_LANES)), np.uint16)
    _gather_words(as_chunks(tiles), haplotypes, rows, words)
    return words


def as_chunks(tiles: Tiles) -> NDArray[np.uint32]:
    """View tiles as (tiles, haplotypes, 16) chunks."""
    return read_only(tiles).view(np.uint32)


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
def _gather_words(
    chunks: NDArray[np.uint32], haplotypes: NDArray[np.int32], rows: NDArray[np.int32], words: Words
) -> None:
    by_chunk = np.empty((LANES, 256), np.uint32)  # a slice of one tile, transposed so that haplotypes are contiguous
    start = 0
    while start < len(rows):
        tile, stop = rows[start] // TILE_ROWS, start
        while stop < len(rows) and rows[stop] // TILE_ROWS == tile:
            stop += 1
        for first in range(0, len(haplotypes), 256):
            count = min(256, len(haplotypes) - first)
            for i in range(count):
                line = chunks[tile, haplotypes[first + i]]
                for chunk in range(LANES):
                    by_chunk[chunk, i] = line[chunk]
            for site in range(start, stop):
                source, out = by_chunk[rows[site] % TILE_ROWS // CHUNK], words[site // WORD, first:]
                wanted, bit = np.uint32(1 << rows[site] % CHUNK), np.uint16(1 << site % WORD)
                for i in range(count):
                    out[i] |= bit * (source[i] & wanted != 0)
        start = stop
