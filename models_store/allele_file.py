"""`Alleles` on disk.

Format 2 is a zstd frame for each block, then each block's stop row and stop byte, then the number of blocks, all as
little-endian 64-bit integers. A frame holds the block's numbers of patterns and of carriers (32 bits each), and then:

    a byte for each row: 1 if it is common
    each row's number of carriers
    the carriers, each as the distance from the one before, modulo the number of haplotypes
    the patterns
    each haplotype's pattern

An array is as many bytes wide as its largest possible value needs, and holds all its lowest bytes first.

Format 1 is (tiles, haplotypes, 64) bytes. Row r is bit r % 8 of byte r % 512 // 8 in tile r // 512.
"""

import io
from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.alleles import BLOCK_CHUNKS, BLOCK_COMMON_ROWS, Alleles, Block, all_common
from genofill_core.errors import InputError
from genofill_core.zstd import zstd

_ZSTD: dict[int, int] = {zstd.CompressionParameter.compression_level: 7, zstd.CompressionParameter.checksum_flag: 1}
_PATTERN_BYTES = 4 * BLOCK_CHUNKS
_CACHED_BYTES = 96 << 20  # of one file's blocks
_MOST_BLOCK_BYTES = 1 << 30
_TILE_BLOCKS = 512 // BLOCK_COMMON_ROWS


def write_alleles(path: Path, blocks: Iterable[Block]) -> None:
    stops, n_rows = [], 0
    with path.open("wb") as file:
        for block in blocks:
            file.write(zstd.compress(_encode(block), options=_ZSTD))
            n_rows += block.n_rows
            stops += [n_rows, file.tell()]
        file.write(np.array([*stops, len(stops) // 2], "<i8").tobytes())


@lru_cache(maxsize=2)
def open_alleles(path: Path, checksum: str, n_rows: int, n_haplotypes: int, owner: str) -> Alleles:
    """The checksum keeps a rebuilt panel from being served its predecessor's blocks."""
    damaged = InputError(f"{path.name} of {owner} is damaged. Restore it, or build the panel again.")
    size = path.stat().st_size
    data = np.memmap(path, np.uint8, "r") if size > 8 else np.zeros(8, np.uint8)
    count = int(data[-8:].view("<i8")[0])
    if not 0 < count <= (size - 8) // 16:
        raise damaged
    borders, offsets = np.vstack([[0, 0], data[-8 - 16 * count : -8].view("<i8").reshape(-1, 2)]).T.copy()
    if borders[-1] != n_rows or (np.diff(borders) <= 0).any() or borders.min() < 0:
        raise damaged

    @lru_cache(maxsize=_CACHED_BYTES // (6 * n_haplotypes + 16384) + 1)
    def block(index: int) -> Block:
        try:
            reader = zstd.ZstdDecompressor()
            raw = reader.decompress(data[offsets[index] : offsets[index + 1]].data, _MOST_BLOCK_BYTES)
            if not reader.eof:
                raise ValueError("the frame has no end")
            return _decode(raw, int(borders[index + 1] - borders[index]), n_haplotypes)
        except (zstd.ZstdError, ValueError):
            raise damaged from None

    return Alleles(borders, n_haplotypes, block)


def open_tiles(path: Path, n_rows: int, n_haplotypes: int, owner: str) -> Alleles:
    """Open a file of format 1."""
    shape = -(-n_rows // (_TILE_BLOCKS * BLOCK_COMMON_ROWS)), n_haplotypes, _TILE_BLOCKS, BLOCK_CHUNKS
    if path.stat().st_size != 4 * np.prod(shape):
        raise InputError(f"{path.name} of {owner} has the wrong size. Restore it, or build the panel again.")
    return all_common(partial(_tile_part, np.memmap(path, "<u4", "r", shape=shape), n_rows), n_rows, n_haplotypes)


def _tile_part(tiles: NDArray[np.uint32], n_rows: int, block: int) -> NDArray[np.uint32]:
    is_row = np.arange(BLOCK_COMMON_ROWS) < n_rows - block * BLOCK_COMMON_ROWS
    return np.asarray(tiles[block // _TILE_BLOCKS, :, block % _TILE_BLOCKS]) & _as_chunks(is_row)


def _as_chunks(bits: NDArray[np.bool_]) -> NDArray[np.uint32]:
    return np.packbits(bits, bitorder="little").view(np.uint32)


def _width(most: int) -> int:
    return -(-most.bit_length() // 8)


def _encode(block: Block) -> bytes:
    n_haplotypes, is_common = len(block.pattern_of), np.zeros(block.n_rows, np.uint8)
    is_common[block.common] = 1

    def planes(values: NDArray[np.integer], most: int) -> bytes:
        return values.astype("<u4").view(np.uint8).reshape(-1, 4).T[: _width(most)].tobytes()

    return b"".join(
        [
            np.array([len(block.patterns), len(block.carriers)], "<u4").tobytes(),
            is_common.tobytes(),
            planes(np.diff(block.first_carrier), n_haplotypes),
            planes(np.mod(np.diff(block.carriers.astype(np.int64), prepend=0), n_haplotypes), n_haplotypes),
            block.patterns.view(np.uint8).T.tobytes(),
            planes(block.pattern_of, len(block.patterns) - 1),
        ]
    )


def _decode(raw: bytes, n_rows: int, n_haplotypes: int) -> Block:
    """Kernels check no bounds, and a panel may come from elsewhere, so all that they rely on is checked here."""
    stream = io.BytesIO(raw)

    def planes(count: int, width: int) -> NDArray[np.uint8]:
        return np.frombuffer(stream.read(count * width), np.uint8).reshape(width, count)

    def numbers(count: int, most: int) -> NDArray[np.uint32]:
        stored, values = planes(count, _width(most)), np.zeros(count, np.uint32)
        for byte, plane in enumerate(stored):
            values.view(np.uint8)[byte::4] = plane
        return values

    n_patterns, n_carriers = planes(8, 1)[0].view("<u4").tolist()
    common = np.flatnonzero(planes(n_rows, 1)[0]).astype(np.int32)
    counts = numbers(n_rows, n_haplotypes)
    first_carrier = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
    carriers = (np.cumsum(numbers(n_carriers, n_haplotypes), dtype=np.int64) % n_haplotypes).astype(np.uint32)
    patterns = planes(n_patterns, _PATTERN_BYTES).T.copy().view(np.uint32)
    pattern_of = numbers(n_haplotypes, n_patterns - 1)
    unused = ~_as_chunks(np.arange(BLOCK_COMMON_ROWS) < len(common))
    fits = len(common) <= BLOCK_COMMON_ROWS and first_carrier[-1] == n_carriers and pattern_of.max() < n_patterns
    if not fits or counts[common].any() or (len(common) < BLOCK_COMMON_ROWS and (patterns & unused).any()):
        raise ValueError("the parts of a block don't fit")
    return Block(common, patterns, pattern_of, first_carrier, carriers)
