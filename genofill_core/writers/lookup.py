"""From rows of pairs to bytes by table look-up. This loop writes nearly every byte of a result."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.writers.records import N_PAIRS, Pairs

_WIDE = 16
_GROUP = 8  # pairs that are written at once if all are 0, as nearly all are at a rare site
_TAB, _SEMICOLON = b"\t;"
_CACHED_BYTES = 1 << 20  # what is formatted at a time, at most, so that it is compressed while still in the cache


class Tables(NamedTuple):
    entries: NDArray[np.uint8]  # (tables, N_PAIRS, a multiple of _WIDE)
    lengths: NDArray[np.uint8]  # (tables, N_PAIRS)
    longest: int


def make_tables(entries: Sequence[NDArray[Any]], lengths: Sequence[NDArray[np.integer] | int]) -> Tables:
    """Each of `entries` has the bytes of every pair, of which `lengths` are used."""
    longest = max(int(np.max(length)) for length in lengths)
    if longest > np.iinfo(np.uint8).max:
        raise ValueError(f"an entry has {longest} bytes")
    shape = len(entries), N_PAIRS
    tables = Tables(np.zeros((*shape, -(-longest // _WIDE) * _WIDE), np.uint8), np.empty(shape, np.uint8), longest)
    for number, (entry, length) in enumerate(zip(entries, lengths, strict=True)):
        as_bytes = np.ascontiguousarray(entry).view(np.uint8).reshape(N_PAIRS, -1)[:, :longest]
        tables.entries[number, :, : as_bytes.shape[1]] = as_bytes
        tables.lengths[number] = length
    return tables


class Heads(NamedTuple):
    """A row is written as one or more segments: a head, and then every pair by one of the tables."""

    data: NDArray[np.uint8]
    bounds: NDArray[np.int64]  # (rows x segments + 1,)
    table: NDArray[np.uint8]  # (rows, segments)
    tail: int  # how many of a head's last bytes, such as a newline, go after the pairs


def line_heads(text: bytes, table: NDArray[np.uint8]) -> Heads:
    """One line of `text` for each row."""
    data = np.frombuffer(text, np.uint8)
    return Heads(data, np.append(0, np.flatnonzero(data == ord("\n")) + 1), table[:, None], tail=1)


class Expanded(NamedTuple):
    """Some rows, valid until the next are asked for."""

    text: NDArray[np.uint8]
    size: int  # the bytes of it that are used
    starts: NDArray[np.int64]  # of the rows
    marks: NDArray[np.int32]  # see deflate.py


def expand(heads: Heads, pairs: Pairs, tables: Tables) -> Iterator[Expanded]:
    rows, segments = heads.table.shape
    if rows != len(pairs) or len(heads.bounds) != rows * segments + 1:
        raise ValueError(f"{len(heads.bounds) - 1} heads and {heads.table.shape} tables for {len(pairs)} rows")
    longest_row = segments * (int(np.diff(heads.bounds).max(initial=0)) + pairs.shape[1] * tables.longest)
    out = np.empty(_CACHED_BYTES + longest_row + _WIDE, np.uint8)
    room = Expanded(out, 0, np.empty(rows + 1, np.int64), np.empty(len(out), np.int32))
    zeros = np.array(
        [
            np.resize(entry[0, : max(1, length[0])], _GROUP * tables.longest + _WIDE)
            for entry, length in zip(*tables[:2], strict=True)
        ]
    )
    pairs, heads = np.ascontiguousarray(pairs), heads._replace(table=heads.table.copy())
    row = 0
    while row < rows:
        stop, n_marks = _expand(heads, pairs, tables, zeros, row, room)
        yield Expanded(out, int(room.starts[stop]), room.starts[row:stop].copy(), room.marks[:n_marks])
        row = stop


@intrinsic  # type: ignore[untyped-decorator]
def _copy_wide(typing_context: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """Copy _WIDE bytes with one unaligned load and one store, which Numba has no way to spell."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(array: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, arguments[array]).data
            wide = ir.VectorType(ir.IntType(8), _WIDE).as_pointer()
            return builder.bitcast(builder.gep(data, [arguments[array + 1]]), wide)

        builder.store(builder.load(address(2), align=1), address(0), align=1)

    return types.void(target, types.intp, source, types.intp), generate


@kernel
def _expand(
    given: Heads, pairs: Pairs, tables: Tables, zeros: NDArray[np.uint8], row: int, room: Expanded
) -> tuple[int, int]:
    (heads, bounds, table_of, tail), (entries, lengths, _), (out, _, starts, marks) = given, tables, room
    segments, width, n_samples = table_of.shape[1], entries.shape[2], pairs.shape[1]
    at = n_marks = 0
    while row < len(pairs) and at < _CACHED_BYTES // 2:
        starts[row], line = at, pairs[row]
        for segment in range(segments):
            head, head_end = bounds[row * segments + segment], bounds[row * segments + segment + 1]
            for place in range(head, head_end - tail):
                byte = out[np.uintp(at)] = heads[np.uintp(place)]
                marks[np.uintp(n_marks)] = at
                at, n_marks = at + 1, n_marks + ((byte == _TAB) | (byte == _SEMICOLON) | (place == head))
            table, previous = table_of[row, segment], N_PAIRS
            entry, length, zero = entries[table], lengths[table], zeros[table]
            # Each store spills past its end, and the next overwrites what it spilled.
            for first in range(0, n_samples, _GROUP):
                if previous == 0 and first + _GROUP <= n_samples:
                    anything = 0
                    for offset in range(_GROUP):
                        anything |= line[np.uintp(first + offset)]
                    if anything == 0:
                        for byte in range(0, _GROUP * length[0], _WIDE):
                            _copy_wide(out, at + byte, zero, byte)
                        at += _GROUP * length[0]
                        continue
                for sample in range(first, min(first + _GROUP, n_samples)):
                    pair = line[np.uintp(sample)]
                    _copy_wide(out, at, entry, pair * width)
                    for byte in range(_WIDE, length[pair], _WIDE):
                        _copy_wide(out, at + byte, entry, pair * width + byte)
                    marks[np.uintp(n_marks)] = at
                    n_marks += (pair != 0) & (pair != previous) & (length[pair] > 0)
                    at, previous = at + length[pair], pair
            for place in range(head_end - tail, head_end):
                out[at] = heads[place]
                at += 1
        row += 1
    starts[row] = at
    return row, n_marks
