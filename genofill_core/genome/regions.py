"""A part of the genome, as users write it."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.errors import InputError

_LAST_POSITION = 2**31 - 1


class Region(NamedTuple):
    chromosome: str
    start: int = 0  # positions, both included
    end: int = _LAST_POSITION

    def rows(self, positions: NDArray[np.integer]) -> range:
        """Return which of these ascending positions lie within it."""
        return range(np.searchsorted(positions, self.start), np.searchsorted(positions, self.end, "right"))


def parse_region(text: str) -> Region:
    """Read 20, 20:1000000-2000000 or 20:1,000,000-, as bcftools does."""
    chromosome, colon, span = text.strip().rpartition(":")
    if not colon and span:
        return Region(span)
    if chromosome and (match := re.fullmatch(r"([0-9]{1,12})-([0-9]{0,12})", span.replace(",", ""))):
        start, end = (min(int(position or _LAST_POSITION), _LAST_POSITION) for position in match.groups())
        if start <= end:
            return Region(chromosome, start, end)
    raise InputError(f"{text!r} is not a region. Write a chromosome, or a part of one such as 20:1000000-2000000.")
