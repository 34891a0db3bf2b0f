"""The exact test of Hardy-Weinberg equilibrium (Wigginton, Cutler and Abecasis 2005)."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel


def exact_p(
    diploid: NDArray[np.integer], het: NDArray[np.integer], hom_alt: NDArray[np.integer]
) -> NDArray[np.float64]:
    """Return each site's two-sided p-value from its counts of calls, or NaN if it has none."""
    alt = 2 * hom_alt.astype(np.int64) + het
    p_values = np.empty(len(diploid))
    _exact_p(diploid.astype(np.int64), het.astype(np.int64), np.minimum(alt, 2 * diploid - alt), p_values)
    return p_values


@kernel
def _exact_p(
    diploid: NDArray[np.int64], het: NDArray[np.int64], minor: NDArray[np.int64], p_values: NDArray[np.float64]
) -> None:
    most = 0
    for count in minor:
        most = max(most, count)
    chances = np.empty(most + 1)  # by number of heterozygotes, relative to the likeliest
    for site in range(len(diploid)):
        n, rare = diploid[site], minor[site]
        if n == 0:
            p_values[site] = np.nan
            continue
        middle = rare * (2 * n - rare) // (2 * n)
        middle += (middle ^ rare) & 1
        chances[middle] = 1.0
        for hets in range(middle, 1, -2):
            rare_homs = (rare - hets) // 2
            ratio = hets * (hets - 1) / (4 * (rare_homs + 1) * (n - hets - rare_homs + 1))
            chances[hets - 2] = chances[hets] * ratio
        for hets in range(middle, rare - 1, 2):
            rare_homs = (rare - hets) // 2
            ratio = 4 * rare_homs * (n - hets - rare_homs) / ((hets + 2) * (hets + 1))
            chances[hets + 2] = chances[hets] * ratio
        total = tail = 0.0
        for hets in range(rare & 1, rare + 1, 2):
            total += chances[hets]
            if chances[hets] <= chances[het[site]] * (1 + 1e-9):
                tail += chances[hets]
        p_values[site] = tail / total
