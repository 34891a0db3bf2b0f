"""BGZF: gzip in independent blocks, so that parts can be compressed apart and an index can point into them."""

import struct

import numpy as np
from isal import igzip_lib, isal_zlib
from numpy.typing import NDArray

from genofill_core.writers.deflate import SLACK, deflate

BLOCK_BYTES = 0xFF00
OFFSET_BITS = 16  # a virtual offset is (the block's place in the file) << 16 | (the place in the unpacked block)

_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
EOF_BLOCK = _HEADER + bytes.fromhex("1b0003000000000000000000")


def blocks(data: bytes | memoryview) -> list[bytes]:
    """Each block but the last holds BLOCK_BYTES of the data."""
    view = memoryview(data)
    pieces = (view[start : start + BLOCK_BYTES] for start in range(0, len(view), BLOCK_BYTES))
    return [_framed(igzip_lib.compress(piece, 1, igzip_lib.COMP_GZIP_NO_HDR)) for piece in pieces]


def compress(data: bytes | memoryview) -> bytes:
    return b"".join(blocks(data))


def genotype_blocks(text: NDArray[np.uint8], size: int, marks: NDArray[np.int32], period: int) -> list[bytes]:
    """As `blocks`, for text[:size]. deflate.py explains the arguments."""
    if len(text) < size + SLACK:
        raise ValueError(f"{len(text)} bytes leave no slack after {size}")
    out, packed, starts = np.empty(2 * BLOCK_BYTES + 1024, np.uint8), [], range(0, size, BLOCK_BYTES)
    borders = np.searchsorted(marks, np.array([*starts, size], np.int32)).tolist()
    for start, first, stop in zip(starts, borders, borders[1:], strict=False):
        own = text.data[start : min(start + BLOCK_BYTES, size)]
        length = deflate(text[start:], len(own), marks[first:stop] - start, period, out)
        trailer = struct.pack("<II", isal_zlib.crc32(own), len(own))
        packed.append(_framed(out[:length].tobytes() + trailer) if length <= BLOCK_BYTES else compress(own))
    return packed


def _framed(body: bytes) -> bytes:
    return b"".join((_HEADER, struct.pack("<H", len(_HEADER) + 1 + len(body)), body))
