"""Ways to choose the genotypes to hide. Each gives (rows, samples), and hides the rows of a site together."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.evaluation import Scheme
from genofill_core.evaluation.truth import Truth
from genofill_core.models.masks import draw_array


def choose_hidden(truth: Truth, scheme: Scheme, rate: float, rng: np.random.Generator) -> NDArray[np.bool_]:
    """With "maf" and "ld", every sample loses `rate` of the sites in each such bin, as in the STICI paper."""
    n_samples = truth.calls.shape[1]
    if scheme == "array":
        return whole_sites(truth, draw_array(truth.maf.astype(np.float32), rate, rng))
    bins = truth.groups["all" if scheme == "random" else scheme].to_numpy()
    hidden = np.zeros((len(bins), n_samples), bool)
    for name in np.unique(bins):
        sites = np.flatnonzero(bins == name)
        counts = np.floor(rate * len(sites) + rng.random(n_samples))  # rounded at random, so small bins get their share
        hidden[sites] = rng.permuted(np.arange(len(sites))[:, None] < counts, axis=0)
    return hidden[truth.site_of_row]


def whole_sites(truth: Truth, lacking: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """`lacking` is (sites,)."""
    return np.repeat(lacking[truth.site_of_row, None], truth.calls.shape[1], axis=1)
