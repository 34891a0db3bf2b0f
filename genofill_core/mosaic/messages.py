"""The steps of the Li and Stephens model over one target's slots, for several passes at once.

`messages` is (rows, passes, slots), and `scales` holds one over the sum of each row and pass. The first WORD rows are a
word's backward messages: row i is that of the typed site after the word's i-th. Interval j lies before typed site j.
"""

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined
from genofill_core.compiled.simd import LANES, has_bits, largest, load, maximum, splat, store, total, where
from genofill_core.mosaic.selection import FRESH
from genofill_core.mosaic.words import WORD

Floats = NDArray[np.float32]
SlotBits = NDArray[np.uint32]  # (slots,)

# LEFT and RIGHT are the slots' weights at the two ends of an interval.
FORWARD, LEFT, RIGHT, SPARE, MESSAGE_ROWS = range(WORD, WORD + 5)
NEGLIGIBLE = np.float32(1e-3)  # a slot with less weight in every pass makes no row uncertain

_ONE, _ZERO, _TINY = np.float32(1), np.float32(0), np.float32(1e-14)


@inlined
def advance(
    messages: Floats,
    scales: Floats,
    source: int,
    out: int,
    differences: SlotBits,
    bit: int,
    switch: Floats,
    interval: int,
    mismatch: Floats,
    share: np.float32,
) -> None:
    """Carry a message over an interval and the typed site beyond it. `share` is each donor's chance after a switch."""
    wanted = splat(np.uint32(1 << bit))
    for p in range(len(mismatch)):
        kept = splat((_ONE - switch[interval, p]) * scales[source, p])
        entering, penalty, summed = splat(switch[interval, p] * share), splat(mismatch[p]), splat(_ZERO)
        for k in range(0, len(differences), LANES):
            value = load(messages, (source, p, k)) * kept + entering
            value = where(has_bits(load(differences, (k,)), wanted), value * penalty, value)
            store(messages, (out, p, k), value)
            summed += value
        scales[out, p] = _ONE / total(summed)


@inlined
def drop_fresh(messages: Floats, row: int, states: NDArray[np.uint32], word: int) -> None:
    """A message doesn't cross into or out of a slot that changes donor where `word` begins."""
    for p in range(messages.shape[1]):
        for k in range(0, messages.shape[2], LANES):
            staying = ~has_bits(load(states, (word, k)), FRESH)
            store(messages, (row, p, k), where(staying, load(messages, (row, p, k)), _ZERO))


@inlined
def copy_message(source: Floats, scales: Floats, row: int, out: Floats, out_scales: Floats, out_row: int) -> None:
    for p in range(source.shape[1]):
        out_scales[out_row, p] = scales[row, p]
        for k in range(0, source.shape[2], LANES):
            store(out, (out_row, p, k), load(source, (row, p, k)))


@inlined
def weigh(
    messages: Floats, scales: Floats, backward: int, switch: Floats, interval: int, share: np.float32, peaks: Floats
) -> None:
    """Set LEFT and RIGHT for an interval, and each pass's heaviest weight."""
    for p in range(len(peaks)):
        stay, entering = _ONE - switch[interval, p], splat(switch[interval, p] * share)
        left_sum, right_sum, peak = splat(_ZERO), splat(_ZERO), splat(_ZERO)
        for k in range(0, messages.shape[2], LANES):
            before = load(messages, (FORWARD, p, k)) * scales[FORWARD, p]
            after = load(messages, (backward, p, k)) * scales[backward, p] + _TINY  # every slot may have been dropped
            at_left, at_right = before * (after * stay + entering), (before * stay + entering) * after
            store(messages, (LEFT, p, k), at_left)
            store(messages, (RIGHT, p, k), at_right)
            left_sum, right_sum, peak = left_sum + at_left, right_sum + at_right, maximum(peak, at_left)
        scales[LEFT, p], scales[RIGHT, p] = _ONE / total(left_sum), _ONE / total(right_sum)
        peaks[p] = largest(peak) * scales[LEFT, p]


@inlined
def chance_against(messages: Floats, scales: Floats, differences: SlotBits, bit: int, mismatch: Floats) -> np.float32:
    """The middle pass's chance of the other allele at the interval's left end, had that site not been seen."""
    p, differing = len(mismatch) // 2, splat(_ZERO)
    for k in range(0, len(differences), LANES):
        differs = has_bits(load(differences, (k,)), 1 << bit)
        differing = where(differs, differing + load(messages, (LEFT, p, k)), differing)
    against = total(differing) * scales[LEFT, p]
    return np.float32(against / (against + mismatch[p] * max(_ONE - against, _ZERO)))


@inlined
def mark_what_matters(messages: Floats, scales: Floats, matters: SlotBits) -> None:
    for k in range(0, len(matters), LANES):
        heaviest = splat(_ZERO)
        for p in range(messages.shape[1]):
            at_left = load(messages, (LEFT, p, k)) * scales[LEFT, p]
            heaviest = maximum(heaviest, at_left + load(messages, (RIGHT, p, k)) * scales[RIGHT, p])
        store(matters, (k,), where(splat(NEGLIGIBLE + NEGLIGIBLE) < heaviest, splat(np.uint32(0xFFFFFFFF)), 0))


@inlined
def weight_on(messages: Floats, scales: Floats, p: int, carried: SlotBits, bit: int, along: np.float32) -> np.float32:
    """The weight of the slots that carry a bit, `along` the way from the interval's left end to its right."""
    wanted, left_sum, right_sum = splat(np.uint32(1 << bit)), splat(_ZERO), splat(_ZERO)
    for k in range(0, len(carried), LANES):
        carries = has_bits(load(carried, (k,)), wanted)
        left_sum = where(carries, left_sum + load(messages, (LEFT, p, k)), left_sum)
        right_sum = where(carries, right_sum + load(messages, (RIGHT, p, k)), right_sum)
    return np.float32(total(left_sum * ((_ONE - along) * scales[LEFT, p]) + right_sum * (along * scales[RIGHT, p])))
