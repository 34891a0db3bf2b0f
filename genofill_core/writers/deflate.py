"""DEFLATE (RFC 1951) for rows of genotypes, at a cost that follows the carriers.

A general compressor either indexes every byte, which is slow, or misses most repeats. Here the writer gives *marks*:
the places where a run of carriers or a field begins. Only those are indexed, and a run is copied from itself.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel

Bytes = NDArray[np.uint8]
SLACK = 32  # the bytes that are read past a text's end, and never used

_SHORTEST, _LONGEST, _FARTHEST = 3, 258, 32768  # of a match
_FAR_COST = 3  # a match from afar must be this much longer than one with the genotype before
_HASH_BITS, _MIX = 13, np.uint64(0x9E3779B97F4A7C15)
_KEYS = 3  # each mark is indexed by its next 6, 16 and 32 bytes
_END, _N_LENGTHS, _N_SYMBOLS = 256, 286, 316  # the distances' symbols are numbered after the lengths'

_LENGTH_BITS = np.array([0] * 8 + [1, 2, 3, 4, 5]).repeat([1] * 8 + [4] * 5)
_DISTANCE_BITS = np.maximum(np.arange(30) // 2 - 1, 0)
_EXTRA_BITS = np.concatenate([np.zeros(_END + 1, int), _LENGTH_BITS, [0], _DISTANCE_BITS])
_LENGTH_BASES = np.append(_SHORTEST + np.cumsum(1 << _LENGTH_BITS) - (1 << _LENGTH_BITS), _LONGEST)
_DISTANCE_BASES = 1 + np.cumsum(1 << _DISTANCE_BITS) - (1 << _DISTANCE_BITS)
_BASES = np.concatenate([np.zeros(_END + 1, int), _LENGTH_BASES, _DISTANCE_BASES])
_LENGTH_SYMBOL = (_END + np.searchsorted(_LENGTH_BASES, np.arange(_LONGEST + 1), "right")).astype(np.int16)
_DISTANCE_CODE = (np.searchsorted(_DISTANCE_BASES, np.arange(_FARTHEST + 1), "right") - 1).astype(np.int8)
_HEADER_ORDER = np.array([16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15])


def _address(context: Any, builder: Any, signature: Any, arguments: Any, index: int, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[index]]), kind.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _word(typing_context: Any, text: Any, at: Any) -> Any:
    """Load 8 bytes from anywhere."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, 1, ir.IntType(64)), align=1)

    return types.uint64(text, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def _store_word(typing_context: Any, out: Any, at: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, 1, ir.IntType(64)), align=1)

    return types.void(out, types.intp, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _equal_bytes(typing_context: Any, text: Any, one: Any, other: Any) -> Any:
    """How many bytes are the same from these two places on, up to SLACK."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), SLACK)
        both = (builder.load(_address(context, builder, signature, arguments, i, vector), align=1) for i in (1, 2))
        differing = builder.bitcast(builder.icmp_unsigned("!=", *both), ir.IntType(SLACK))
        return builder.zext(builder.cttz(differing, ir.IntType(1)(0)), ir.IntType(64))

    return types.intp(text, types.intp, types.intp), generate


@kernel
def deflate(text: Bytes, size: int, marks: NDArray[np.int32], period: int, out: Bytes) -> int:
    """Compress text[:size] as one last block, and return its bytes in `out`, which holds 2 x size + 1,024.

    `size` fits 16 bits, `marks` ascend within the text, and `period` is the length of the commonest genotype.
    """
    tokens, counts = np.empty(size + 1, np.int32), np.zeros(_N_SYMBOLS, np.int64)
    n_tokens = _parse(text, size, marks, _earlier_marks(text, marks), period, tokens, counts)
    tokens[n_tokens], counts[_END] = _END, 1
    lengths = np.concatenate((_code_lengths(counts[:_N_LENGTHS], 15), _code_lengths(counts[_N_LENGTHS:], 15)))
    codes = np.concatenate((_codes(lengths[:_N_LENGTHS]), _codes(lengths[_N_LENGTHS:])))
    state = _write_header(lengths, out)
    for token in tokens[: n_tokens + 1]:
        value, distance = token & 511, np.uintp(token >> 9)
        symbol = np.uintp(_LENGTH_SYMBOL[value] if distance else value)
        bits, width = codes[symbol], lengths[symbol]
        if distance:
            bits |= (value - _BASES[symbol]) << width
            width += _EXTRA_BITS[symbol]
            symbol = np.uintp(_N_LENGTHS + _DISTANCE_CODE[distance])
            bits |= (codes[symbol] | (np.int64(distance) - _BASES[symbol]) << lengths[symbol]) << width
            width += lengths[symbol] + _EXTRA_BITS[symbol]
        state = _put(out, state, bits, width)
    return state[0] + (state[2] > 0)


@inlined
def _put(out: Bytes, state: tuple[int, int, int], bits: int, width: int) -> tuple[int, int, int]:
    """The state is the bytes that are complete, the bits that wait, and their number."""
    at, waiting, n_waiting = state[0], state[1] | bits << state[2], state[2] + width
    _store_word(out, at, waiting)
    return at + (n_waiting >> 3), waiting >> (n_waiting & ~7), n_waiting & 7


@kernel
def _earlier_marks(text: Bytes, marks: NDArray[np.int32]) -> NDArray[np.uint16]:
    """For each mark and key, the distance back to the last mark with the same hash, or 0."""
    latest, distances = np.zeros((_KEYS, 1 << _HASH_BITS), np.uint16), np.zeros((len(marks) + 1, _KEYS), np.uint16)
    for number in range(len(marks)):
        at = np.intp(marks[number])
        medium = (_word(text, at) * _MIX + _word(text, at + 8)) * _MIX
        long = ((medium + _word(text, at + 16)) * _MIX + _word(text, at + 24)) * _MIX
        for key, hashed in enumerate(((_word(text, at) << np.uint64(16)) * _MIX, medium, long)):
            slot = hashed >> np.uint64(64 - _HASH_BITS)
            distance = at - latest[key, slot]
            distances[number, key], latest[key, slot] = distance * (distance <= _FARTHEST), at
    return distances


@inlined
def _match(text: Bytes, at: int, distance: int, most: int) -> int:
    length = 0
    while 0 < distance <= at and length < most:
        equal = _equal_bytes(text, at + length, at + length - distance)
        length += equal
        if equal < SLACK:
            break
    return min(length, most)


@kernel
def _parse(
    text: Bytes,
    size: int,
    marks: NDArray[np.int32],
    earlier: NDArray[np.uint16],
    period: int,
    tokens: NDArray[np.int32],
    counts: NDArray[np.int64],
) -> int:
    """Take the longest match that the marks around each place suggest. A token is a byte, or distance << 9 | length."""
    at = n_tokens = following = 0
    while at < size:
        most = min(_LONGEST, size - at)
        length, distance = _match(text, at, period, most), period
        to_beat = max(length, 1) + _FAR_COST
        if to_beat < most:
            while following < len(marks) and marks[following] <= at:
                following += 1
            for number in range(max(following - 1, 0), following + 1):
                for key in range(_KEYS):
                    other = int(earlier[number, key])
                    found = _match(text, at, other, most)
                    if found > to_beat:
                        length, distance, to_beat = found, other, found
        if length < _SHORTEST:
            tokens[n_tokens], length = text[at], 1
            counts[text[at]] += 1
        else:
            tokens[n_tokens] = distance << 9 | length
            counts[_LENGTH_SYMBOL[length]] += 1
            counts[_N_LENGTHS + _DISTANCE_CODE[distance]] += 1
        at, n_tokens = at + length, n_tokens + 1
    return n_tokens


@kernel
def _code_lengths(counts: NDArray[np.int64], limit: int) -> NDArray[np.int64]:
    """Huffman's, for at least two symbols. The counts are flattened until no code passes the limit."""
    counts = counts.copy()
    if np.count_nonzero(counts) < 2:
        counts[:2] += 1
    used = np.flatnonzero(counts)
    used = used[np.argsort(counts[used])]
    n, lengths = len(used), np.zeros(len(counts), np.int64)
    weight, parent, depth = np.zeros((3, 2 * n - 1), np.int64)
    weight[:n] = counts[used]
    while True:
        leaf, inner = 0, n
        for node in range(n, 2 * n - 1):
            weight[node] = 0
            for _ in range(2):
                is_leaf = leaf < n and (inner == node or weight[leaf] <= weight[inner])
                child = leaf if is_leaf else inner
                parent[child], leaf, inner = node, leaf + is_leaf, inner + (not is_leaf)
                weight[node] += weight[child]
        for node in range(2 * n - 3, -1, -1):
            depth[node] = depth[parent[node]] + 1
        if depth.max() <= limit:
            lengths[used] = depth[:n]
            return lengths
        weight[:n] = weight[:n] // 2 + 1


@kernel
def _codes(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The canonical codes, with their bits reversed, as they are written."""
    first, codes = np.zeros(17, np.int64), np.zeros(len(lengths), np.int64)
    for length in lengths:
        first[length + 1] += length > 0
    for length in range(1, 16):
        first[length] = (first[length - 1] + first[length]) << 1
    for symbol, length in enumerate(lengths):
        for bit in range(length):
            codes[symbol] = codes[symbol] << 1 | first[length] >> bit & 1
        first[length] += 1
    return codes


@kernel
def _write_header(lengths: NDArray[np.int64], out: Bytes) -> tuple[int, int, int]:
    """The code lengths are themselves Huffman coded, with symbols 17 and 18 for runs of zeros."""
    symbols, runs, counts = np.empty(_N_SYMBOLS, np.int64), np.empty(_N_SYMBOLS, np.int64), np.zeros(19, np.int64)
    at = n = 0
    while at < _N_SYMBOLS:
        run = 0
        while at + run < _N_SYMBOLS and lengths[at + run] == 0 and run < 138:
            run += 1
        symbols[n], runs[n] = lengths[at] if run < 3 else 17 if run < 11 else 18, run
        counts[symbols[n]] += 1
        at, n = at + (1 if run < 3 else run), n + 1
    own_lengths = _code_lengths(counts, 7)
    own_codes = _codes(own_lengths)
    sizes = (_N_LENGTHS - 257) | (_N_SYMBOLS - _N_LENGTHS - 1) << 5 | (len(_HEADER_ORDER) - 4) << 10
    state = _put(out, (0, 0, 0), 0b101 | sizes << 3, 17)  # the last block, with codes of its own
    for symbol in _HEADER_ORDER:
        state = _put(out, state, int(own_lengths[symbol]), 3)
    for symbol, run in zip(symbols[:n], runs[:n]):  # noqa: B905 (Numba's zip takes no keyword)
        state = _put(out, state, int(own_codes[symbol]), int(own_lengths[symbol]))
        if symbol >= 17:
            state = _put(out, state, run - (3 if symbol == 17 else 11), 3 if symbol == 17 else 7)
    return state
