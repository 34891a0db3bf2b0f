"""Array layouts that vector kernels need."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.compiled.simd import BYTE_LANES, interleave, load, store


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line. A vector that straddles two lines costs double."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + BYTE_LANES, np.uint8)
    start = -raw.ctypes.data % BYTE_LANES
    return raw[start : start + size].view(dtype).reshape(shape)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view. Mapped and polars arrays are read-only, and making all so gives a kernel one signature."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def square_scratch(dtype: DTypeLike) -> NDArray[Any]:
    lanes = BYTE_LANES // np.dtype(dtype).itemsize
    return aligned((2, lanes, lanes), dtype)


@kernel
def transpose_rows(
    source: NDArray[Any],
    rows: NDArray[np.int32],
    start: int,
    stop: int,
    out: NDArray[Any],
    squares: NDArray[Any],
) -> None:
    """Set out[: stop - start, : len(rows)] to source[rows, start:stop].T. All three are multiples of the lane count."""
    lanes = squares.shape[1]
    for first_row in range(0, len(rows), lanes):
        for column in range(start, stop, lanes):
            for i in range(lanes):
                store(squares, (0, i, 0), load(source, (rows[first_row + i], column)))
            side, span = 0, 1
            while span < lanes:  # log2(lanes) perfect shuffles transpose a square
                for i in range(lanes // 2):
                    low, high = interleave(load(squares, (side, i, 0)), load(squares, (side, i + lanes // 2, 0)))
                    store(squares, (1 - side, 2 * i, 0), low)
                    store(squares, (1 - side, 2 * i + 1, 0), high)
                side, span = 1 - side, 2 * span
            for i in range(lanes):
                store(out, (column - start + i, first_row), load(squares, (side, i, 0)))
