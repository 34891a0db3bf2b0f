"""Genotypes in one byte each.

Matrices are (rows, samples). A row is one ALT allele of a site, so a site with three ALTs has three rows, and on
each of them an allele is that ALT or not. Haplotypes 2i and 2i + 1 belong to sample i.

A *call* is what was observed. Bits 0-1 hold the first allele, bits 2-3 the second, and bit 4 says that their order
is unknown. That bit is set only where order matters: when the two alleles differ and neither is ABSENT.

A *dosage* is what is known after imputation: the chance of ALT on one haplotype, in percent.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Calls = NDArray[np.uint8]  # (rows, samples)
Dosages = NDArray[np.uint8]  # (rows, 2 x samples): 0 to CERTAIN, NO_DOSAGE or NO_HAPLOTYPE

REF, ALT, MISSING = 0, 1, 2
ABSENT = 3  # no such chromosome copy: the second allele of a haploid call, or both on a female's Y
UNPHASED = 16
NO_CALL = MISSING | MISSING << 2
N_CODES = 32  # the length of a table that is indexed by call

CERTAIN = 100
NO_DOSAGE = 101  # missing, at a site that passes through unimputed
NO_HAPLOTYPE = 102  # the dosage of an ABSENT allele


def encode(first: ArrayLike, second: ArrayLike, phased: ArrayLike = True) -> Calls:
    one, two = np.asarray(first, np.uint8), np.asarray(second, np.uint8)
    unordered = ~np.asarray(phased, bool) & (one != two) & (two != ABSENT)
    return np.asarray(one | two << 2 | unordered.astype(np.uint8) << 4, np.uint8)


def first_allele(calls: Calls) -> NDArray[np.uint8]:
    return calls & np.uint8(3)


def second_allele(calls: Calls) -> NDArray[np.uint8]:
    return calls >> np.uint8(2) & np.uint8(3)


def haplotype_alleles(calls: Calls) -> NDArray[np.uint8]:
    """Return (rows, 2 x samples) of REF, ALT, MISSING or ABSENT."""
    return np.stack([first_allele(calls), second_allele(calls)], axis=-1).reshape(len(calls), 2 * calls.shape[1])


def hide(calls: Calls) -> Calls:
    """Return the calls with their alleles missing and their ploidy kept."""
    return _HIDDEN[calls]


_CODES = np.arange(N_CODES, dtype=np.uint8)
_FIRST, _SECOND = first_allele(_CODES), second_allele(_CODES)
_HIDDEN = encode(np.maximum(_FIRST, MISSING), np.maximum(_SECOND, MISSING))

# Tables to index by call.
ALT_COUNT = (_FIRST == ALT).astype(np.uint8) + (_SECOND == ALT)
KNOWN_COUNT = (_FIRST < MISSING).astype(np.uint8) + (_SECOND < MISSING)
PLOIDY = (_FIRST != ABSENT).astype(np.uint8) + (_SECOND != ABSENT)
IS_COMPLETE = (KNOWN_COUNT == PLOIDY) & (PLOIDY > 0)
