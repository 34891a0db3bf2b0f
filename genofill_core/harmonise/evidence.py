"""How well calls fit a panel row, as log likelihoods: by their frequency, and by linkage with their neighbours."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import ALT_COUNT, KNOWN_COUNT, Calls
from genofill_core.data.reference import Haplotypes

Floats = NDArray[np.float64]

_DEFAULT_DRIFT, _LEAST_DRIFT = 0.1, 0.02  # as Fst; continents differ by about 0.1
_ENOUGH_SITES = 30
_NEIGHBOURS = 10  # on each side
_PANEL_SAMPLES = 600
_INDEPENDENT_SAMPLES = 100  # relatives repeat each other, so a cohort never counts for more than this
_LEAST_R2 = 0.1
_LEAST_VARIANCE = 0.1  # of a genotype about its prediction: leaves room for errors and recombination


def _angle(frequency: NDArray[np.floating]) -> Floats:
    """On this scale, drift and sampling noise hardly depend on the frequency."""
    return np.asarray(2 * np.arcsin(np.sqrt(np.clip(frequency, 0, 1))), np.float64)


def drift(frequency: Floats, n_alleles: NDArray[np.integer], panel_frequency: NDArray[np.floating]) -> float:
    """Estimate how far the cohort is from the panel, from sites that are in no doubt."""
    usable = (n_alleles > 0) & (np.minimum(panel_frequency, 1 - panel_frequency) > 0.05)
    if usable.sum() < _ENOUGH_SITES:
        return _DEFAULT_DRIFT
    excess = (_angle(frequency[usable]) - _angle(panel_frequency[usable])) ** 2 - 1 / n_alleles[usable]
    return max(_LEAST_DRIFT, float(excess.mean()))


def frequency_fit(
    frequency: Floats, n_alleles: NDArray[np.integer], panel_frequency: NDArray[np.floating], drift: float
) -> Floats:
    gap = np.nan_to_num(_angle(frequency) - _angle(panel_frequency))
    return np.asarray(-(gap**2) / (2 * (drift + 1 / np.maximum(n_alleles, 1))))


def genotypes(calls: Calls) -> Floats:
    """From 0 to 2 whatever the ploidy, and NaN where missing."""
    return np.take(2 * ALT_COUNT / np.where(KNOWN_COUNT > 0, KNOWN_COUNT, np.nan), calls)


def panel_genotypes(haplotypes: Haplotypes, rows: NDArray[np.integer]) -> Floats:
    """Return (rows, samples) for an even spread of the panel's samples."""
    samples = haplotypes.samples[haplotypes.ploidy[haplotypes.samples] > 0]
    samples = samples[:: len(samples) // _PANEL_SAMPLES + 1]
    wanted, places = np.unique(rows, return_inverse=True)
    alleles = haplotypes.alt.at(wanted, (2 * samples[:, None] + np.arange(2)).ravel())[places]
    return np.asarray(alleles[:, 0::2] + alleles[:, 1::2], np.float64)


def neighbours(anchor_rows: NDArray[np.integer], row: int) -> NDArray[np.int64]:
    """Return the indexes of the sorted `anchor_rows` that are nearest to `row`."""
    middle = int(np.searchsorted(anchor_rows, row))
    return np.arange(max(0, middle - _NEIGHBOURS), min(len(anchor_rows), middle + _NEIGHBOURS))


def linkage_fit(observed: Floats, around: Floats, panel: Floats, panel_around: Floats, drift: float) -> float:
    """Learn in the panel to predict a site from those around it, and see how well that predicts the cohort."""
    called = ~np.isnan(observed)
    mean, means = panel.mean(), panel_around.mean(axis=1, keepdims=True)
    centred = panel_around - means
    penalty = (2 + 0.01 * len(panel)) * np.eye(len(centred))
    weights = np.linalg.solve(centred @ centred.T + penalty, centred @ (panel - mean))
    spare = max(1, len(panel) - len(centred) - 1)
    unexplained = ((panel - mean - weights @ centred) ** 2).sum() / spare
    if unexplained > (1 - _LEAST_R2) * panel.var():
        weights[:], unexplained = 0, panel.var()
    residuals = (observed - mean - weights @ np.nan_to_num(around - means))[called]
    if not len(residuals):
        return 0.0
    # Drift moves every residual the same way, so their mean is one observation, however many samples there are.
    variance, count = unexplained + _LEAST_VARIANCE, min(len(residuals), _INDEPENDENT_SAMPLES)
    mean_variance = variance / count + drift * mean * (2 - mean)
    return float(-count * residuals.var() / (2 * variance) - residuals.mean() ** 2 / (2 * mean_variance))
