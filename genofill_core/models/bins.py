"""The bins by which models are chosen and scores are reported."""

from typing import NamedTuple

MAF_EDGES = (0.0, 0.005, 0.01, 0.05, 0.5)  # each bin is (low, high]


class MissingRateBin(NamedTuple):
    """Holds the rates in (low, high], and 0 too if `low` is 0."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g}-{self.high:g}"

    def holds(self, rate: float) -> bool:
        return self.low < rate <= self.high or rate == self.low == 0

    @property
    def is_scattered(self) -> bool:
        """Low rates come from failed calls; high ones from sites that an array lacks."""
        return self.high <= 0.5


DEFAULT_BINS = tuple(
    MissingRateBin(low, high) for low, high in [(0, 0.5), (0.5, 0.8), (0.8, 0.9), (0.9, 0.97), (0.97, 0.99), (0.99, 1)]
)
