"""The Li and Stephens model for one target haplotype, over its conditioning states, for several passes at once.

A state k copies one of the panel's N haplotypes. Interval j lies before typed site j, and is d[j] cM long. A pass has
its own switch rate r and mismatch m:

    switch[j]      = 1 - exp(-r * d[j])
    emission[j, k] = m if the target's allele at j is known and differs from k's, else 1
    forward[j, k]  = emission[j, k] * ((1 - switch[j]) * forward[j - 1, k] + switch[j] / N)

with each site's message scaled to sum to 1. The backward messages are the same recursion from the right. A state's
weight at a typed site is its message there, times that of the other side carried over the interval. Between two typed
sites, the weights are interpolated in cM.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined
from genofill_core.compiled.simd import LANES, has_bits, largest, load, maximum, splat, store, total, where
from genofill_core.mosaic.selection import NEW_DONOR
from genofill_core.mosaic.words import WORD

Floats = NDArray[np.float32]
StateBits = NDArray[np.uint32]  # (states,)

# LEFT and RIGHT are the states' weights at the two ends of an interval.
FORWARD, LEFT, RIGHT, SPARE, MESSAGE_ROWS = range(WORD, WORD + 5)
NEGLIGIBLE = np.float32(1e-3)  # a state with less weight in every pass makes no row uncertain

_ONE, _ZERO, _TINY = np.float32(1), np.float32(0), np.float32(1e-14)


class Hmm(NamedTuple):
    switch: Floats  # (intervals, passes)
    mismatch: Floats  # (passes,)
    prior: np.float32  # 1 / N: each donor's chance after a switch


class Messages(NamedTuple):
    """The first WORD rows are a word's backward messages: row i is that of the typed site after the word's i-th."""

    values: Floats  # (rows, passes, states)
    scales: Floats  # (rows, passes): one over the sum of the values


@inlined
def advance(
    messages: Messages, source: int, out: int, differences: StateBits, bit: int, hmm: Hmm, interval: int
) -> None:
    """Carry a message over an interval and the typed site beyond it."""
    (values, scales), (switch, mismatch, prior) = messages, hmm
    wanted = splat(np.uint32(1 << bit))
    for p in range(len(mismatch)):
        kept = splat((_ONE - switch[interval, p]) * scales[source, p])
        entering, penalty, summed = splat(switch[interval, p] * prior), splat(mismatch[p]), splat(_ZERO)
        for k in range(0, len(differences), LANES):
            value = load(values, (source, p, k)) * kept + entering
            value = where(has_bits(load(differences, (k,)), wanted), value * penalty, value)
            store(values, (out, p, k), value)
            summed += value
        scales[out, p] = _ONE / total(summed)


@inlined
def drop_replaced(values: Floats, row: int, state_words: NDArray[np.uint32], word: int) -> None:
    """A message doesn't cross into or out of a state that changes donor where `word` begins."""
    for p in range(values.shape[1]):
        for k in range(0, values.shape[2], LANES):
            staying = ~has_bits(load(state_words, (word, k)), NEW_DONOR)
            store(values, (row, p, k), where(staying, load(values, (row, p, k)), _ZERO))


@inlined
def copy_message(source: Messages, row: int, out: Messages, out_row: int) -> None:
    for p in range(source.values.shape[1]):
        out.scales[out_row, p] = source.scales[row, p]
        for k in range(0, source.values.shape[2], LANES):
            store(out.values, (out_row, p, k), load(source.values, (row, p, k)))


@inlined
def weigh(messages: Messages, backward: int, hmm: Hmm, interval: int, peaks: Floats) -> None:
    """Set LEFT and RIGHT for an interval, and each pass's heaviest weight."""
    (values, scales), (switch, _, prior) = messages, hmm
    for p in range(len(peaks)):
        stay, entering = _ONE - switch[interval, p], splat(switch[interval, p] * prior)
        left_sum, right_sum, peak = splat(_ZERO), splat(_ZERO), splat(_ZERO)
        for k in range(0, values.shape[2], LANES):
            before = load(values, (FORWARD, p, k)) * scales[FORWARD, p]
            after = load(values, (backward, p, k)) * scales[backward, p] + _TINY  # every state may have been dropped
            at_left, at_right = before * (after * stay + entering), (before * stay + entering) * after
            store(values, (LEFT, p, k), at_left)
            store(values, (RIGHT, p, k), at_right)
            left_sum, right_sum, peak = left_sum + at_left, right_sum + at_right, maximum(peak, at_left)
        scales[LEFT, p], scales[RIGHT, p] = _ONE / total(left_sum), _ONE / total(right_sum)
        peaks[p] = largest(peak) * scales[LEFT, p]


@inlined
def chance_against(messages: Messages, differences: StateBits, bit: int, mismatch: Floats) -> np.float32:
    """The middle pass's chance of the other allele at the interval's left end, had that site not been seen."""
    values, scales = messages
    p, differing = len(mismatch) // 2, splat(_ZERO)
    for k in range(0, len(differences), LANES):
        differs = has_bits(load(differences, (k,)), 1 << bit)
        differing = where(differs, differing + load(values, (LEFT, p, k)), differing)
    against = total(differing) * scales[LEFT, p]
    return np.float32(against / (against + mismatch[p] * max(_ONE - against, _ZERO)))


@inlined
def mark_what_matters(messages: Messages, matters: StateBits) -> None:
    values, scales = messages
    for k in range(0, len(matters), LANES):
        heaviest = splat(_ZERO)
        for p in range(values.shape[1]):
            at_left = load(values, (LEFT, p, k)) * scales[LEFT, p]
            heaviest = maximum(heaviest, at_left + load(values, (RIGHT, p, k)) * scales[RIGHT, p])
        store(matters, (k,), where(splat(NEGLIGIBLE + NEGLIGIBLE) < heaviest, splat(np.uint32(0xFFFFFFFF)), 0))


@inlined
def weight_on(messages: Messages, p: int, carried: StateBits, bit: int, along: np.float32) -> np.float32:
    """The weight of the states that carry a bit, `along` the way from the interval's left end to its right."""
    values, scales = messages
    wanted, left_sum, right_sum = splat(np.uint32(1 << bit)), splat(_ZERO), splat(_ZERO)
    for k in range(0, len(carried), LANES):
        carries = has_bits(load(carried, (k,)), wanted)
        left_sum = where(carries, left_sum + load(values, (LEFT, p, k)), left_sum)
        right_sum = where(carries, right_sum + load(values, (RIGHT, p, k)), right_sum)
    return np.float32(total(left_sum * ((_ONE - along) * scales[LEFT, p]) + right_sum * (along * scales[RIGHT, p])))
