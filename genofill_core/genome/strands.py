"""The two strands, and when a file keeps to one of them."""

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}

STRAYS = 0.001  # a file with no more exceptions than this has one habit
_FEWEST_WITNESSES = 3


def habit(zeros: int, ones: int, fewest: int = _FEWEST_WITNESSES) -> int | None:
    """Return 0 or 1 if all but a few strays of enough sites show it."""
    is_clear = zeros + ones >= fewest and min(zeros, ones) <= STRAYS * (zeros + ones)
    return int(ones > zeros) if is_clear else None
