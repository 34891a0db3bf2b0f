"""Turn a reference's calls into whole haplotypes, a window at a time."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import (
    ABSENT,
    CERTAIN,
    NO_HAPLOTYPE,
    Calls,
    Dosages,
    encode,
)
from genofill_core.phasing import exchange, switches
from genofill_core.phasing.self_panel import complete

WINDOW_CALLS = 1 << 25  # bounds the memory
MIN_WINDOW_ROWS, MAX_WINDOW_ROWS = 2048, 16384
FLANK_ROWS = 512

ReadCalls = Callable[[int, int], Calls]


def windows(n_rows: int, n_samples: int) -> list[range]:
    size = int(np.clip(WINDOW_CALLS // n_samples // FLANK_ROWS * FLANK_ROWS, MIN_WINDOW_ROWS, MAX_WINDOW_ROWS))
    return [range(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def completed_calls(
    read: ReadCalls, cm: NDArray[np.float64], site: NDArray[np.int32], n_samples: int, unphased: bool
) -> Iterator[Calls]:
    """Yield the calls of each of `windows`, phased and with no gaps. Phase is continuous from one to the next."""

    shared: Calls | None = None  # the previous window's calls around the border
    for core in windows(len(cm), n_samples):
        start, stop = max(0, core.start - FLANK_ROWS), min(len(cm), core.stop + FLANK_ROWS)
        calls = _call(complete(read(start, stop), cm[start:stop], site[start:stop]), site[start:stop])
        if unphased and shared is not None:
            calls = exchange(calls, switches(shared, calls[: len(shared)]))
        shared = calls[max(0, core.stop - FLANK_ROWS - start) :]
        yield calls[core.start - start : core.stop - start]


def _call(dosages: Dosages, site: NDArray[np.int32]) -> Calls:
    """Take the likeliest alleles. A site's rows are filled apart, so only the likeliest of its ALTs is kept."""
    first_rows = np.flatnonzero(np.diff(site, prepend=-1))
    likeliest = np.repeat(np.maximum.reduceat(dosages, first_rows), np.diff(first_rows, append=len(site)), axis=0)
    is_alt = (dosages > CERTAIN // 2) & (dosages == likeliest)
    alleles = np.where(dosages == NO_HAPLOTYPE, np.uint8(ABSENT), is_alt)
    return encode(alleles[:, 0::2], alleles[:, 1::2])
