"""The sequences that a network reads: haplotypes, or for an unphased model genotypes."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import ALT_COUNT, CERTAIN, IS_COMPLETE, MISSING, PLOIDY, Calls, Dosages, haplotype_alleles

# (tracks, rows) of ALT counts: 0 or 1 on a haplotype, 0 to 2 in a genotype.
Tracks = NDArray[np.int8]
Floats = NDArray[np.float32]
UNKNOWN = -1

# A haploid call reads as a homozygote.
_GENOTYPE = np.where(IS_COMPLETE, ALT_COUNT * np.where(PLOIDY == 1, 2, 1), UNKNOWN).astype(np.int8)


def class_count(unphased: bool) -> int:
    return 3 if unphased else 2


def to_tracks(calls: Calls, unphased: bool) -> Tracks:
    if unphased:
        return np.ascontiguousarray(_GENOTYPE[calls].T)
    alleles = haplotype_alleles(calls).T.astype(np.int8, order="C")
    alleles[alleles >= MISSING] = UNKNOWN
    return alleles


def to_dosages(chances: Floats, haploid: NDArray[np.bool_]) -> Dosages:
    """Convert (tracks, rows, classes) to what `Model.impute` returns. `haploid` is (samples,)."""
    if chances.shape[2] == 2:
        alt = chances[:, :, 1]
    else:
        two = chances[:, :, 2]
        at_least_one = two + chances[:, :, 1] * np.where(haploid, 0.5, 1)[:, None]
        alt = np.stack([at_least_one, two], axis=1).reshape(-1, chances.shape[1])
    return np.ascontiguousarray(np.rint(np.clip(alt, 0, 1) * CERTAIN).T, np.uint8)


def alt_share(chances: Floats) -> Floats:
    """Return the expected share of alleles that are ALT, given chances with the classes last."""
    return chances @ np.linspace(0, 1, chances.shape[-1], dtype=np.float32)
