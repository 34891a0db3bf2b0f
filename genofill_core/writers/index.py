"""Tabix and CSI indexes, built from the offsets that the writer already knows."""

import struct
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from genofill_core.writers import bgzf

# Consecutive records that begin in one window and end in one window. `start` and `stop` are virtual offsets.
RUN = np.dtype([(name, np.int64) for name in ("contig", "first_window", "last_window", "start", "stop", "records")])
Runs = NDArray[np.void]

_WINDOW_BITS = 14
_TABIX_DEPTH = 5  # reaches 2**29 bases, which wheat's chromosomes pass
_CSI_DEPTH = 6  # reaches 2**32
_VCF_COLUMNS = (2, 1, 2, 0, ord("#"), 0)  # tabix's preset for VCF


def runs_of(
    contig: NDArray[np.int64], start: NDArray[np.int64], end: NDArray[np.int64], offsets: NDArray[np.int64]
) -> Runs:
    """Summarise records by their 0-based, half-open spans. `offsets` has one more entry, where the last one ends."""
    first_window, last_window = np.maximum(start, 0) >> _WINDOW_BITS, np.maximum(end - 1, 0) >> _WINDOW_BITS
    heads = np.flatnonzero(np.diff([contig, first_window, last_window], prepend=-1).any(axis=0))
    tails = np.append(heads[1:], len(start))
    runs = np.empty(len(heads), RUN)
    runs["contig"], runs["first_window"], runs["last_window"] = contig[heads], first_window[heads], last_window[heads]
    runs["start"], runs["stop"], runs["records"] = offsets[heads], offsets[tails], tails - heads
    return runs


def shifted(runs: Runs, file_offset: int) -> Runs:
    moved = runs.copy()
    moved["start"] += file_offset << bgzf.OFFSET_BITS
    moved["stop"] += file_offset << bgzf.OFFSET_BITS
    return moved


def build(contigs: Mapping[str, Runs], is_text: bool) -> tuple[str, bytes]:
    """Return the index's suffix and content. For BCF, `contigs` must be those of the header, in its order."""
    if is_text:
        contigs = {name: runs for name, runs in contigs.items() if len(runs)}
    names = b"".join(name.encode() + b"\0" for name in contigs)
    columns = struct.pack("<7i", *_VCF_COLUMNS, len(names)) + names if is_text else b""
    count = struct.pack("<i", len(contigs))
    is_tabix = is_text and all(runs["last_window"].max() < 8**_TABIX_DEPTH for runs in contigs.values())
    if is_tabix:
        head = b"TBI\1" + count + columns
    else:
        head = b"CSI\1" + struct.pack("<3i", _WINDOW_BITS, _CSI_DEPTH, len(columns)) + columns + count
    body = b"".join(_contig(runs, is_tabix) for runs in contigs.values())
    return ".tbi" if is_tabix else ".csi", bgzf.compress(head + body + struct.pack("<Q", 0)) + bgzf.EOF_BLOCK


def _contig(runs: Runs, is_tabix: bool) -> bytes:
    if not len(runs):
        return struct.pack("<i", 0)
    depth = _TABIX_DEPTH if is_tabix else _CSI_DEPTH
    earliest = _earliest_offsets(runs)
    chunks: dict[tuple[int, int], list[int]] = {}
    for _, first, last, start, stop, _ in runs.tolist():
        height = -(-(first ^ last).bit_length() // 3)  # of the smallest bin that holds both windows
        chunk = chunks.setdefault((height, first >> 3 * height), [])
        if chunk and chunk[-1] >> bgzf.OFFSET_BITS == start >> bgzf.OFFSET_BITS:
            chunk[-1] = stop
        else:
            chunk += start, stop

    def packed(number: int, offset: int, values: list[int]) -> bytes:
        head = struct.pack("<I", number) if is_tabix else struct.pack("<IQ", number, offset)
        return head + struct.pack(f"<i{len(values)}Q", len(values) // 2, *values)

    bins = [
        packed(8 ** (depth - height) // 7 + place, earliest[place << 3 * height], chunk)
        for (height, place), chunk in chunks.items()
    ]
    totals = [runs["start"][0], runs["stop"][-1], runs["records"].sum(), 0]
    bins.append(packed(8 ** (depth + 1) // 7 + 1, 0, totals))
    linear = struct.pack("<i", len(earliest)) + earliest.astype("<u8").tobytes() if is_tabix else b""
    return struct.pack("<i", len(bins)) + b"".join(bins) + linear


def _earliest_offsets(runs: Runs) -> NDArray[np.int64]:
    """For each window, the first record that ends in it or beyond."""
    reached = np.maximum.accumulate(runs["last_window"])
    return np.asarray(runs["start"][np.searchsorted(reached, np.arange(reached[-1] + 1))], np.int64)
