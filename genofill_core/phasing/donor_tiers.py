"""With no panel: whom to copy from where. Samples that all lack a site would otherwise copy each other's guesses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_FEWEST_DONORS, _MOST_ATTEMPTS = 3, 8
_MOST_CALLS = 0.8  # a tier's donors hold this share of the calls at each of its sites
_NOTABLE_SHARE = 0.1  # a tier leaves out this share of the samples, and has this share of the gaps


class Tier(NamedTuple):
    sites: NDArray[np.bool_]  # those that it fills
    donors: NDArray[np.int32]
    guessed: NDArray[np.bool_]  # the sites that the donors lack, where a match with them means nothing


def donor_tiers(called: NDArray[np.bool_]) -> list[Tier]:
    """Given (samples, sites), share out the sites among the arrays that they came from; most gaps first."""
    by_site = called.sum(axis=0)
    gaps, left, untried, tiers = len(called) - by_site, np.ones(len(by_site), bool), by_site >= _FEWEST_DONORS, []
    for _ in range(_MOST_ATTEMPTS):
        if gaps[untried].sum() <= _NOTABLE_SHARE * gaps.sum():
            break
        seed = np.argmax(gaps * untried)
        alike = untried & (called[called[:, seed]].sum(axis=0) >= _MOST_CALLS * by_site)
        by_sample = called[:, alike].sum(axis=1)
        donors = by_sample > by_sample.max() / 2
        held = called[donors].sum(axis=0)
        own = left & (held >= _MOST_CALLS * by_site)
        is_few = _FEWEST_DONORS <= donors.sum() < (1 - _NOTABLE_SHARE) * len(donors)
        if is_few and gaps[own].sum() > _NOTABLE_SHARE * gaps.sum():
            tiers.append(Tier(own, np.flatnonzero(donors).astype(np.int32), held < _NOTABLE_SHARE * donors.sum()))
            left = left & ~own
        untried &= left & ~alike
    tiers.append(Tier(left, np.arange(len(called), dtype=np.int32), np.zeros_like(left)))
    return sorted((tier for tier in tiers if tier.sites.any()), key=lambda tier: -gaps[tier.sites].sum())
