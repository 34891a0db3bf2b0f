"""The sums behind r2 and the squared error. They add up over rows, samples and batches.

Wherever genotypes are scored, x is the true count of an allele and y is its dosage, in one unit. A genotype is
*correct* if its GT holds the true alleles, in any order. A dosage that *rounds* to the true count is named as that.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_NO_VARIATION = 1e-9  # a smaller sum of squared deviations is rounding error


class Moments(NamedTuple):
    """The number of genotypes and five sums over them, all of one shape."""

    n: NDArray[Any]
    x: NDArray[Any]
    y: NDArray[Any]
    xx: NDArray[Any]
    yy: NDArray[Any]
    xy: NDArray[Any]

    @classmethod
    def terms(cls, x: NDArray[Any], y: NDArray[Any], n: NDArray[Any] | None = None) -> Self:
        """What each genotype adds to the sums. Where `n` is 0, x and y must be too."""
        return cls(np.ones_like(x) if n is None else n, x, y, x * x, y * y, x * y)

    @classmethod
    def from_columns(cls, sums: NDArray[Any]) -> Self:
        """Take the first six columns of the last axis, as a kernel or a table has them."""
        return cls(*np.moveaxis(np.asarray(sums[..., : len(cls._fields)], np.float64), -1, 0))

    @property
    def truth_varies(self) -> NDArray[np.bool_]:
        return np.asarray(self._scatter(self.xx, self.x, self.x) > _NO_VARIATION * self.n)

    @property
    def dosage_varies(self) -> NDArray[np.bool_]:
        return np.asarray(self._scatter(self.yy, self.y, self.y) > _NO_VARIATION * self.n)

    def r2(self) -> NDArray[np.float64]:
        """The squared correlation. NaN where the truth doesn't vary, and else 0 where the dosage doesn't."""
        of_truth, of_dosage = self._scatter(self.xx, self.x, self.x), self._scatter(self.yy, self.y, self.y)
        r2 = np.minimum(ratio(self._scatter(self.xy, self.x, self.y) ** 2, of_truth * of_dosage), 1)
        return np.where(self.truth_varies, np.where(self.dosage_varies, r2, 0), np.nan)

    def explained(self, squared_error: NDArray[Any]) -> NDArray[np.float64]:
        """The share of the truth's variance that the dosages explain. NaN where the truth doesn't vary."""
        return np.maximum(0, 1 - ratio(squared_error * self.n, self._scatter(self.xx, self.x, self.x)))

    def _scatter(self, products: NDArray[Any], one: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
        """n squared times the covariance, which is exact for whole numbers."""
        return np.asarray(self.n * products - one * other)


def ratio(above: NDArray[np.number], below: NDArray[np.number]) -> NDArray[np.float64]:
    """NaN where there is nothing below."""
    return np.asarray(np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0))
