"""How far to trust each path in one bin, so that a dosage means what it says and R2 tracks the true r2."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import softmax

from genofill.neural.tracks import Floats, alt_share

_PULL = 1.0  # towards no change, in units of one wrong call, for tuning splits with few minor alleles


class Calibration(BaseModel):
    prior: float = 1.0
    network: float = 1.0  # near 0, the network adds nothing to the linear path or the frequencies
    offsets: tuple[float, ...]  # one for each class

    def chances(self, prior: Floats, logits: Floats) -> Floats:
        """`logits` is the network's output, which includes `prior`."""
        mixed = self.prior * prior + self.network * (logits - prior) + np.array(self.offsets, np.float32)
        return np.asarray(softmax(mixed, axis=-1), np.float32)

    @classmethod
    def fit(cls, prior: Floats, logits: Floats, targets: Floats) -> Self:
        """Minimise the squared error of the chances, which is what R2 is made of. Each argument is (cells, classes)."""
        classes = targets.shape[1]
        paths = np.stack([prior.T, (logits - prior).T]).astype(np.float64)
        unchanged = np.array([1.0, 1.0] + [0.0] * classes)

        def cost(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            chances = softmax(np.tensordot(values[:2], paths, 1) + values[2:, None], axis=0)
            miss, change = chances - targets.T, values - unchanged
            slope = 2 * chances * (miss - (miss * chances).sum(axis=0))
            gradient = np.concatenate([np.tensordot(paths, slope, 2), slope.sum(axis=1)])
            return np.square(miss).sum() + _PULL * change @ change, gradient + 2 * _PULL * change

        found = minimize(cost, unchanged, jac=True, method="L-BFGS-B", options={"maxiter": 20, "ftol": 1e-6}).x
        return cls(prior=found[0], network=found[1], offsets=tuple(found[2:]))


def squared_error(chances: Floats, targets: Floats) -> float:
    """The mean over (cells, classes), on the scale of one allele."""
    return float(np.square(alt_share(chances) - alt_share(targets)).sum(dtype=np.float64) / max(1, len(targets)))
