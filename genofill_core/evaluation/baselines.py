"""Simple rivals: the SCDA paper's three, and copying the nearest observed site.

Each takes the reference's calls and the targets' calls on the rows of a `Truth`, whose own calls it never reads.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.impute import KNNImputer

from genofill_core.data.calls import (
    ABSENT,
    ALT,
    ALT_COUNT,
    IS_COMPLETE,
    NO_CALL,
    PLOIDY,
    Calls,
    encode,
    first_allele,
    second_allele,
)
from genofill_core.evaluation.truth import SHARE, Estimate, Floats, Truth

_NEIGHBOURS = 10
_COMPONENTS, _SVD_ROUNDS = 20, 10


def mode(sites: Truth, reference: Calls, targets: Calls) -> Estimate:
    """Give each site's commonest genotype among reference samples of the same ploidy."""
    calls = np.zeros_like(targets)
    for first, count in zip(sites.first_rows, sites.row_counts, strict=True):
        rows = slice(first, first + count)
        known = reference[rows][:, IS_COMPLETE[reference[rows]].all(axis=0)]
        for ploidy in np.unique(PLOIDY[targets[first]]):
            alike = known[:, PLOIDY[known[0]] == ploidy]
            commonest = encode(0, 0 if ploidy == 2 else ABSENT)
            if alike.size:
                copies = ALT_COUNT[alike]  # so that 0|1 and 1|0 count as one
                keys = copies[0] if count == 1 else np.ascontiguousarray(copies.T).view(f"V{count}")[:, 0]
                _, examples, counts = np.unique(keys, return_index=True, return_counts=True)
                commonest = alike[:, examples[counts.argmax()], None]
            calls[rows, PLOIDY[targets[first]] == ploidy] = commonest
    return Estimate.certain(calls)


def knn(sites: Truth, reference: Calls, targets: Calls) -> Estimate:
    imputer = KNNImputer(n_neighbors=_NEIGHBOURS, keep_empty_features=True).fit(SHARE[reference].T)
    return _from_shares(imputer.transform(SHARE[targets].T).T, targets)


def svd(sites: Truth, reference: Calls, targets: Calls) -> Estimate:
    """Project onto the reference's leading components, refilling the gaps from each round's projection."""
    known = SHARE[reference].T
    mean = np.nansum(known, axis=0) / np.maximum(np.isfinite(known).sum(axis=0, dtype=np.float32), 1)
    model = TruncatedSVD(min(_COMPONENTS, *known.shape), random_state=0).fit(np.nan_to_num(known - mean))
    observed = SHARE[targets].T - mean
    filled = np.nan_to_num(observed)
    for _ in range(_SVD_ROUNDS):
        filled = np.where(np.isnan(observed), model.inverse_transform(model.transform(filled)), observed)
    return _from_shares((filled + mean).T, targets)


def nearest(sites: Truth, reference: Calls, targets: Calls, by_order: bool = False) -> Estimate:
    """Copy the sample's nearest observed call, the earlier of two. This suits crosses, where ALT is one parent's."""
    place = np.arange(len(targets)) if by_order else sites.variants["position"].to_numpy().astype(np.int64)
    calls = np.full_like(targets, NO_CALL)
    for sample, own in enumerate(targets.T):
        if len(seen := np.flatnonzero(IS_COMPLETE[own])):
            calls[:, sample] = own[seen[np.searchsorted((place[seen[:-1]] + place[seen[1:]]) / 2, place)]]
    return Estimate.certain(calls)


def _from_shares(shares: Floats, targets: Calls) -> Estimate:
    dosage = (shares.clip(0, 1) * PLOIDY[targets]).astype(np.float32)
    count, haploid = np.rint(dosage), second_allele(targets) == ABSENT
    first = np.where(first_allele(targets) == ABSENT, ABSENT, ALT * (count >= PLOIDY[targets]))
    return Estimate(encode(first, np.where(haploid, ABSENT, ALT * (count >= 1)), phased=False), dosage, None)


BASELINES: dict[str, Callable[[Truth, Calls, Calls], Estimate]] = {
    "mode": mode,
    "knn": knn,
    "svd": svd,
    "nearest": nearest,
    "nearest-order": partial(nearest, by_order=True),
}
