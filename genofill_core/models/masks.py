"""Which genotypes to hide, so that a reference sample looks like an upload of a given missing-rate bin."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.models.bins import MissingRateBin

_COMMON_MAF = 0.05
_LOWEST_RATE, _HIGHEST_RATE = 0.02, 0.998  # at 0 nothing is hidden, and at 1 nothing is left


def draw_rate(bin_: MissingRateBin, rng: np.random.Generator) -> float:
    low, high = np.clip(bin_, _LOWEST_RATE, _HIGHEST_RATE)
    return float(rng.uniform(low, high))


def draw_array(maf: NDArray[np.float32], rate: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return (sites,), True where an array lacks the site. Like real arrays, it keeps mostly common sites."""
    waiting_time = rng.exponential(size=len(maf)) / np.clip(maf, 1e-6, _COMMON_MAF)
    hidden = np.ones(len(maf), bool)
    hidden[np.argsort(waiting_time)[: max(1, round(len(maf) * (1 - rate)))]] = False
    return hidden


def draw_mask(
    bin_: MissingRateBin, maf: NDArray[np.float32], site: NDArray[np.int32], n_samples: int, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Return (rows, samples), True where hidden. The rows of a multi-allelic site are hidden together."""
    _, first_row, site_of_row = np.unique(site, return_index=True, return_inverse=True)
    if bin_.is_scattered:
        rates = np.array([draw_rate(bin_, rng) for _ in range(n_samples)], np.float32)
        hidden = rng.random((len(first_row), n_samples), np.float32) < rates
    else:
        lacking = draw_array(np.maximum.reduceat(maf, first_row), draw_rate(bin_, rng), rng)
        hidden = np.repeat(lacking[:, None], n_samples, axis=1)
    return np.asarray(hidden[site_of_row])
