"""The linear path: the best linear prediction of the hidden rows from the observed ones.

One covariance matrix holds the ridge regression of every row on every subset of the others, so it serves all masks
and all bins, and it is fitted in closed form.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from sklearn.utils.extmath import randomized_svd

from genofill_core.neural.tracks import Floats

Doubles = NDArray[np.float64]
_LEAST_VARIANCE = 1e-3  # keeps a singleton from weighing as much as a common row
_RARE_VARIANCE = 0.01  # below this, the ridge stops falling with a row's variance


class Shrinkage(NamedTuple):
    ridge: float = 0.01
    reach: float = 0.5  # correlations fade by 1/e over this share of the rows' span in cM
    components: int = 0  # leading principal components, which carry ancestry and don't fade


class Prediction(NamedTuple):
    """Each is (tracks, rows)."""

    share: Floats  # of alleles that are ALT; may stray outside 0 to 1
    residual: Floats  # the share of the row's variance that is left unexplained


def scale_of(frequency: NDArray[np.floating]) -> Doubles:
    return np.asarray(np.sqrt(frequency * (1 - frequency) + _LEAST_VARIANCE, dtype=np.float64))


class SampleCovariance:
    """What a set of complete tracks says about some rows, before any shrinkage."""

    def __init__(self, shares: Floats, cm: Doubles) -> None:
        self.frequency = shares.mean(axis=0)
        self._standard = (shares - self.frequency) / (scale_of(self.frequency) * len(shares) ** 0.5).astype(np.float32)
        self._products = self._standard.T.astype(np.float64) @ self._standard
        place = (cm - cm[0]) / (cm[-1] - cm[0]) if cm[-1] > cm[0] else np.linspace(0, 1, len(cm))
        self._distance = np.abs(place[:, None] - place)

    def shrink(self, shrinkage: Shrinkage) -> "Gaussian":
        fade = np.exp(-self._distance / shrinkage.reach)
        covariance = self._products * fade
        if shrinkage.components:
            directions = randomized_svd(self._standard, shrinkage.components, random_state=0)[2]
            # Taken out of the tracks themselves, so that what is left to fade is still positive semi-definite.
            scores = np.linalg.qr(self._standard.astype(np.float64) @ directions.T)[0]
            loadings = scores.T @ self._standard
            covariance += (loadings.T @ loadings) * (1 - fade)
        ridge = shrinkage.ridge * (1 + _RARE_VARIANCE / scale_of(self.frequency) ** 2)
        covariance[np.diag_indices_from(covariance)] += ridge
        return Gaussian(self.frequency, covariance)


@dataclass(frozen=True, eq=False)
class Gaussian:
    frequency: Floats  # (rows,)
    covariance: Doubles  # (rows, rows), of shares divided by `scale_of`

    def weights(self) -> dict[str, NDArray[Any]]:
        """The Cholesky factor is stored because, unlike the matrix, it stays valid when rounded to 16 bits."""
        factor = cholesky(self.covariance, lower=True)
        return {"frequency": self.frequency, "factor": factor[np.tril_indices_from(factor)].astype(np.float16)}

    @classmethod
    def from_weights(cls, frequency: Floats, factor: NDArray[np.float16]) -> Self:
        lower = np.zeros((len(frequency), len(frequency)))
        lower[np.tril_indices_from(lower)] = factor
        return cls(frequency, lower @ lower.T)

    def predict(self, shares: NDArray[np.floating], seen: NDArray[np.bool_]) -> Prediction:
        """Both are (tracks, rows). Tracks with the same rows seen share one factorisation."""
        scale = scale_of(self.frequency)
        standard = np.where(seen, (shares - self.frequency) / scale, 0)
        variance = np.zeros_like(standard)
        alike = defaultdict(list)
        for track, pattern in enumerate(np.packbits(seen, axis=1)):
            alike[pattern.tobytes()].append(track)
        for tracks in alike.values():
            observed, hidden = np.flatnonzero(seen[tracks[0]]), np.flatnonzero(~seen[tracks[0]])
            if len(hidden):
                solve = self._solve_for_hidden if len(hidden) < 1.5 * len(observed) else self._solve_for_observed
                gaps = np.ix_(np.array(tracks), hidden)
                standard[gaps], variance[gaps] = solve(standard[tracks], observed, hidden)
        residual = np.clip(variance / self.covariance.diagonal(), 0, 1)
        return Prediction((self.frequency + standard * scale).astype(np.float32), residual.astype(np.float32))

    # The two give the same mean and variance. Each costs the cube of the number of rows that it solves for.

    def _solve_for_hidden(
        self, standard: Doubles, observed: NDArray[np.intp], hidden: NDArray[np.intp]
    ) -> tuple[Doubles, Doubles]:
        precision = self._precision[hidden]
        factor = cholesky(precision.take(hidden, axis=1), lower=True, check_finite=False)
        mean = -cho_solve((factor, True), precision @ standard.T, check_finite=False).T
        return mean, np.square(lapack.dtrtri(factor, lower=True)[0]).sum(axis=0)

    def _solve_for_observed(
        self, standard: Doubles, observed: NDArray[np.intp], hidden: NDArray[np.intp]
    ) -> tuple[Doubles, Doubles]:
        covariance = self.covariance[observed]
        factor = cholesky(covariance.take(observed, axis=1), lower=True, check_finite=False)
        links = solve_triangular(factor, covariance.take(hidden, axis=1), lower=True, check_finite=False)
        evidence = solve_triangular(factor, standard[:, observed].T, lower=True, check_finite=False)
        return evidence.T @ links, self.covariance.diagonal()[hidden] - np.square(links).sum(axis=0)

    @cached_property
    def _precision(self) -> Doubles:
        lower = lapack.dpotri(cholesky(self.covariance, lower=True), lower=True)[0]
        return np.ascontiguousarray(lower + np.tril(lower, -1).T)
