"""How far to trust each path in one bin, so that a dosage means what it says and R2 tracks the true r2."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import softmax

from genofill_core.neural.tracks import Floats, alt_share

_PULL = 1.0  # towards no change, in units of one wrong call, for tuning splits with few minor alleles


class Logits(NamedTuple):
    """Each has the classes last, and includes the one before it."""

    frequency: Floats
    prior: Floats  # with the linear path
    network: Floats


class Calibration(BaseModel):
    """Weighs only what each path adds, so that without evidence the answer is still the allele frequency."""

    prior: float = 1.0
    network: float = 1.0  # near 0, the network adds nothing

    def chances(self, logits: Logits) -> Floats:
        added = self.prior * (logits.prior - logits.frequency) + self.network * (logits.network - logits.prior)
        return np.asarray(softmax(logits.frequency + added, axis=-1), np.float32)

    @classmethod
    def fit(cls, logits: Logits, targets: Floats) -> Self:
        """Minimise the squared error of the chances, which is what R2 is made of. Each array is (examples, classes)."""
        stages = np.stack([stage.T for stage in logits]).astype(np.float64)
        paths = np.diff(stages, axis=0)

        def cost(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            chances = softmax(stages[0] + np.tensordot(weights, paths, 1), axis=0)
            miss, change = chances - targets.T, weights - 1
            slope = 2 * chances * (miss - (miss * chances).sum(axis=0))
            return np.square(miss).sum() + _PULL * change @ change, np.tensordot(paths, slope, 2) + 2 * _PULL * change

        limits = {"maxiter": 20, "ftol": 1e-6}
        prior, network = minimize(cost, np.ones(2), jac=True, bounds=[(0, None)] * 2, options=limits).x
        return cls(prior=prior, network=network)

    def error(self, logits: Logits, targets: Floats) -> float:
        """The mean squared error over (examples, classes), on the scale of one allele."""
        miss = alt_share(self.chances(logits)) - alt_share(targets)
        return float(np.square(miss).sum(dtype=np.float64) / max(1, len(targets)))
