"""Weigh the calls that were hidden, so that they resemble the calls that were filled.

Both are counted by three things that make a call hard: its site's MAF, its site's call rate, and the probability that
the model gave to its own answer. Only a weight comes from that probability, and never whether a call was correct.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genofill_core.models.bins import MAF_EDGES
from genofill_core.writers.records import PRECISION, Pairs, pair_field

_CALL_RATE_EDGES, _CERTAINTY_EDGES = (0.5, 0.8, 0.95), (0.6, 0.8, 0.9, 0.97, 0.995)
STRATA = N_MAF_BINS, _, N_CERTAINTIES = len(MAF_EDGES) - 1, len(_CALL_RATE_EDGES) + 1, len(_CERTAINTY_EDGES) + 1
_FEWEST_HIDDEN, _ITERATIONS = 10, 10


def maf_bins(frequency: NDArray[np.floating]) -> NDArray[np.intp]:
    share = frequency.astype(np.float64)
    return np.asarray(np.searchsorted(MAF_EDGES[1:-1], np.round(np.minimum(share, 1 - share), 6)))


def site_strata(frequency: NDArray[np.floating], call_rate: NDArray[np.floating]) -> NDArray[np.intp]:
    """Add a genotype's `certainties` to its site's number for its place in the flattened STRATA."""
    return np.ravel_multi_index((maf_bins(frequency), np.searchsorted(_CALL_RATE_EDGES, call_rate), 0), STRATA)


@cache
def _certainty_of(phased: bool) -> NDArray[np.float64]:
    return np.asarray(pair_field("GP", phased).values.max(axis=1) / PRECISION)


def certainties(pairs: Pairs, phased: bool, edges: ArrayLike = _CERTAINTY_EDGES) -> NDArray[np.intp]:
    return np.asarray(np.searchsorted(edges, _certainty_of(phased)[pairs]))


def matching_edges(pairs: Pairs, phased: bool, counts: NDArray[np.integer]) -> ArrayLike:
    """Return the edges that sort these pairs into classes of these sizes, which undoes a difference in calibration."""
    if min(len(pairs), counts.sum()) < _FEWEST_HIDDEN * N_CERTAINTIES:
        return _CERTAINTY_EDGES
    return np.asarray(np.quantile(_certainty_of(phased)[pairs], np.cumsum(counts)[:-1] / counts.sum()))


def weights(
    weighed: NDArray[np.float64], hidden: NDArray[np.float64], filled: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return what to multiply each stratum's weight by, so that each of the three margins is that of the filled calls.

    This is raking. A class with few hidden calls would be all noise, so it joins the nearest that has enough.
    """
    factors, margins = np.ones(STRATA), []
    for axis, size in enumerate(STRATA):
        place = np.indices(STRATA)[axis]
        counts = np.bincount(place.ravel(), hidden.ravel())
        enough = np.flatnonzero(counts >= min(_FEWEST_HIDDEN, counts.max()))
        margins.append(enough[np.abs(np.arange(size)[:, None] - enough).argmin(axis=1)][place])
    for margin in margins * _ITERATIONS:
        wanted, present = (np.bincount(margin.ravel(), table.ravel()) for table in (filled + 1e-6, weighed * factors))
        factors *= (wanted / np.maximum(present, 1e-300))[margin]
    return factors
