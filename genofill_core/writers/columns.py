"""Read some samples of a matrix on disk."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import Calls

_BLOCK_BYTES = 1 << 24


def read_columns(file: CallFile, start: int, stop: int, columns: slice | NDArray[np.intp]) -> Calls:
    """Return file[start:stop, columns], with only a few megabytes of the rest mapped at a time."""
    wanted = np.arange(file.n_samples)[columns]
    if np.array_equal(wanted, np.arange(file.n_samples)):
        return file.read(start, stop)
    calls = np.empty((stop - start, len(wanted)), np.uint8)
    step = max(1, _BLOCK_BYTES // file.n_samples)
    for first in range(0, len(calls), step):
        block = calls[first : first + step]
        offset = (start + first) * file.n_samples
        block[:] = np.memmap(file.path, np.uint8, "r", offset, (len(block), file.n_samples))[:, columns]
    return calls
