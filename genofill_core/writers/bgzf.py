"""BGZF: gzip in independent blocks, so that parts can be compressed apart and an index can point into them."""

import struct

from isal import igzip_lib

BLOCK_BYTES = 0xFF00
OFFSET_BITS = 16  # a virtual offset is (the block's place in the file) << 16 | (the place in the unpacked block)

_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
EOF_BLOCK = _HEADER + bytes.fromhex("1b0003000000000000000000")


def blocks(data: bytes | memoryview) -> list[bytes]:
    """Each block but the last holds BLOCK_BYTES of the data."""
    view = memoryview(data)
    return [_block(view[start : start + BLOCK_BYTES]) for start in range(0, len(view), BLOCK_BYTES)]


def compress(data: bytes | memoryview) -> bytes:
    return b"".join(blocks(data))


def _block(data: memoryview) -> bytes:
    body = igzip_lib.compress(data, 1, igzip_lib.COMP_GZIP_NO_HDR)
    return b"".join((_HEADER, struct.pack("<H", len(_HEADER) + 1 + len(body)), body))
