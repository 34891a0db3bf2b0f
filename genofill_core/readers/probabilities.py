"""From the probabilities of genotypes or of haplotypes' alleles to calls."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import ABSENT, MISSING, Calls, encode
from genofill_core.data.genotypes import Weakness
from genofill_core.readers.parsed_file import ParsedFile
from genofill_core.readers.weak_calls import LEAST_PROBABILITY

Probabilities = NDArray[np.float32]  # NaN where a sample has none
Numbers = NDArray[np.int16]  # of alleles or genotypes, from 0; -1 if none is likeliest

MOST_SUM = 1.101  # three probabilities, each rounded to one decimal
_ROUNDING = 0.005  # half of a step in BGEN's usual 8 bits, and more


def genotype_calls(
    chances: Probabilities, ploidy: NDArray[np.uint8], n_alleles: int, parsed: ParsedFile, keep_weak_calls: bool
) -> Calls:
    """From (sites, samples, genotypes) in VCF's order, return a row for each ALT."""
    genotype, chance = _likeliest(chances)
    second, first = (np.append(alleles, -1).astype(np.int16) for alleles in np.tril_indices(n_alleles))
    first_allele = np.where(ploidy == 2, first.take(genotype), genotype)
    calls = _calls(first_allele, second.take(genotype), np.zeros_like(genotype, bool), ploidy, n_alleles)
    return calls if keep_weak_calls else _without_weak(calls, chance, parsed)


def haplotype_calls(
    chances: Probabilities, ploidy: NDArray[np.uint8], n_alleles: int, parsed: ParsedFile, keep_weak_calls: bool
) -> Calls:
    """From (sites, samples, haplotypes x alleles), return a row for each ALT."""
    first, chance = _likeliest(chances[..., :n_alleles])
    second, other_chance = _likeliest(chances[..., -n_alleles:])
    chance = np.where(ploidy == 2, chance * other_chance, chance)
    # Among phased calls, PLINK writes an unphased heterozygote as two even chances.
    unphased = (ploidy == 2) & (n_alleles == 2)
    for column in (0, -1):
        unphased &= np.abs(chances[..., column] - 0.5) < _ROUNDING
    first[unphased], second[unphased], chance[unphased] = 0, 1, 1
    calls = _calls(first, second, ~unphased, ploidy, n_alleles)
    return calls if keep_weak_calls else _without_weak(calls, chance, parsed)


def _likeliest(chances: Probabilities) -> tuple[Numbers, Probabilities]:
    """A tie, as in 0 0 0 or 0.33 0.33 0.33, is how these formats say that a call is missing."""
    columns = np.ascontiguousarray(np.moveaxis(chances, -1, 0))
    best = np.fmax.reduce(columns)
    number, n_best = np.zeros(best.shape, np.int16), np.zeros(best.shape, np.int16)
    for index, column in enumerate(columns):
        is_best = column == best
        n_best += is_best
        number += is_best * np.int16(index)
    number[n_best != 1] = -1
    return number, best


def _calls(
    first: Numbers, second: Numbers, phased: NDArray[np.bool_], ploidy: NDArray[np.uint8], n_alleles: int
) -> Calls:
    alts = np.arange(1, n_alleles, dtype=np.int16)[:, None]
    one, two = (
        (numbers[:, None] == alts).view(np.uint8) + (numbers[:, None] < 0) * np.uint8(MISSING)
        for numbers in (first, second)
    )
    calls = encode(one, two | (ploidy[:, None] < 2) * np.uint8(ABSENT), phased[:, None])
    return calls.reshape(-1, first.shape[1])


def _without_weak(calls: Calls, chance: Probabilities, parsed: ParsedFile) -> Calls:
    is_weak = np.repeat(chance < LEAST_PROBABILITY - _ROUNDING, len(calls) // len(chance), axis=0)
    return parsed.without_weak(calls, is_weak, Weakness.LOW_PROBABILITY) if is_weak.any() else calls
