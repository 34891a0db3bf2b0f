"""The Li and Stephens model for both haplotypes of a sample at once: a state is a pair of slots.

The model moves in steps of `stride` sites, and switches only between them. The calls are taken as unordered, so the
matrix of pairs is symmetric, and a step is

    pairs[a, b] = likelihood(a, b) * (pairs[a, b] * keep[a] * keep[b] + enter[a] + enter[b])

The forward pass saves the matrix only once a word. With the two vectors of each step, that gives any row again.
"""

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel
from genofill_core.compiled.simd import LANES, has_bits, load, maximum, splat, store, total, where
from genofill_core.mosaic.messages import Floats
from genofill_core.mosaic.selection import FRESH
from genofill_core.mosaic.words import WORD

KEEP, ENTER, SUMS, TRAIL_ROWS = 0, 1, 2, 3  # what each step leaves behind; SUMS are the rows' sums after it
MOST_PATTERNS = 16  # of alleles in a step

_ONE, _ZERO, _HALF = np.float32(1), np.float32(0), np.float32(0.5)
_LEAST = np.float32(1e-9)  # keeps a run of mismatches from underflowing


@kernel
def forward(
    states: NDArray[np.uint32],
    calls: NDArray[np.uint8],
    likelihood: Floats,
    switch: Floats,
    stride: int,
    patterns: Floats,
    pairs: Floats,
    trail: Floats,
    totals: Floats,
) -> None:
    """Fill pairs[word], the matrix before each word, and the trail and the total of each step.

    `likelihood` is (call, copied ALT count). switch[step] is for the interval before the step, and is 1 at both ends.
    """
    n = states.shape[1]
    for step in range(len(calls) // stride):
        word, bit, before = step * stride // WORD, step * stride % WORD, max(step - 1, 0)
        stay, entering = _ONE - switch[step], switch[step] / np.float32(n)
        scale = _ONE / totals[before] if step else _ZERO
        for k in range(0, n, LANES):
            staying = ~has_bits(load(states, (word, k)), 0 if bit else FRESH)
            others = where(staying, load(trail, (before, SUMS, k)) * (stay * entering * scale), _ZERO)
            store(trail, (step, KEEP, k), where(staying, splat(stay * np.sqrt(scale)), _ZERO))
            store(trail, (step, ENTER, k), others + _HALF * entering * entering)
            store(trail, (step, SUMS, k), _ZERO)
            store(patterns, (0, k), _ONE)
            for i in range(stride):
                call, is_alt = calls[step * stride + i], has_bits(load(states, (word, k)), 1 << bit + i)
                with_ref = where(is_alt, splat(likelihood[call, 1]), likelihood[call, 0])
                with_alt = where(is_alt, splat(likelihood[call, 2]), likelihood[call, 1])
                for pattern in range(1 << i):
                    store(patterns, (pattern | 1 << i, k), maximum(load(patterns, (pattern, k)) * with_alt, _LEAST))
                    store(patterns, (pattern, k), maximum(load(patterns, (pattern, k)) * with_ref, _LEAST))
        source, summed = word + (bit > 0), splat(_ZERO)
        for a in range(0, n, 4):  # four rows at once spare the sums three trips to memory
            alleles = states[word, a], states[word, a + 1], states[word, a + 2], states[word, a + 3]
            for k in range(0, n, LANES):
                keep, enter = load(trail, (step, KEEP, k)), load(trail, (step, ENTER, k))
                sums = load(trail, (step, SUMS, k))
                for i in range(4):
                    value = load(pairs, (source, a + i, k)) * (keep * trail[step, KEEP, a + i])
                    value = value + (enter + trail[step, ENTER, a + i])
                    value = value * load(patterns, (alleles[i] >> bit & (1 << stride) - 1, k))
                    store(pairs, (word + 1, a + i, k), value)
                    sums += value
                store(trail, (step, SUMS, k), sums)
        for k in range(0, n, LANES):
            summed += load(trail, (step, SUMS, k))
        totals[step] = total(summed)


@inlined
def _replay(
    states: NDArray[np.uint32],
    calls: NDArray[np.uint8],
    likelihood: Floats,
    stride: int,
    pairs: Floats,
    trail: Floats,
    word: int,
    first_step: int,
    last: int,
    a: int,
    k: int,
    rows: Floats,
) -> None:
    """Set rows[i, k : k + LANES] to that part of row `a` after the word's i-th step, for i up to `last`."""
    value, columns, alleles = load(pairs, (word, a, k)), load(states, (word, k)), states[word, a]
    chance, i, stop = splat(_ONE), 0, (last + 1) * stride
    for bit in range(stop):
        call, own = calls[np.uint64(word * WORD + bit)], np.uint64(alleles >> bit & 1)
        with_ref, with_alt = likelihood[call, own], likelihood[call, own + np.uint64(1)]
        chance = chance * where(has_bits(columns, 1 << bit), splat(with_alt), with_ref)
        if bit + 1 == (i + 1) * stride:
            step, row = np.uint64(first_step + i), np.uint64(a)
            value = value * (load(trail, (step, KEEP, k)) * trail[step, KEEP, row])
            value = (value + (load(trail, (step, ENTER, k)) + trail[step, ENTER, row])) * maximum(chance, _LEAST)
            store(rows, (i, k), value)
            chance, i = splat(_ONE), i + 1


@kernel
def _draw(weights: Floats, summed: np.float32) -> int:
    left = np.random.random() * summed
    for i in range(len(weights)):
        left -= weights[i]
        if left < 0:
            return i
    return int(np.argmax(weights))


@kernel
def draw_paths(
    states: NDArray[np.uint32],
    calls: NDArray[np.uint8],
    likelihood: Floats,
    switch: Floats,
    stride: int,
    rows: Floats,
    pairs: Floats,
    trail: Floats,
    totals: Floats,
    seed: int,
    paths: NDArray[np.uint8],
) -> int:
    """After `forward`, fill (paths, sites) with the two copied alleles, coded as calls. Return the switches drawn."""
    (n_words, n), per_word = states.shape, WORD // stride
    np.random.seed(seed)
    n_switches, share = -2 * len(paths), 1 / n
    # A path runs on while its chance of having done so exceeds one uniform draw, so it needs no draw at each step.
    slots, luck = np.zeros((len(paths), 2), np.int64), np.random.random(len(paths))
    for word in range(n_words - 1, -1, -1):  # all the paths take a word while it is in the cache
        first_step = word * per_word
        for path in range(len(paths)):
            a, b, limit, unbroken, replayed = slots[path, 0], slots[path, 1], luck[path], 1.0, False
            for i in range(per_word - 1, -1, -1):
                if not replayed:
                    _replay(states, calls, likelihood, stride, pairs, trail, word, first_step, i, a, b & -LANES, rows)
                    replayed = True
                step, at_border = first_step + i, i == per_word - 1 and word + 1 < n_words
                stay, entering = 1.0 - switch[step + 1], switch[step + 1] * share
                stay_a = 0.0 if at_border and states[word + 1, a] & FRESH else stay
                stay_b = 0.0 if at_border and states[word + 1, b] & FRESH else stay
                only_a, only_b = stay_a * entering * trail[step, SUMS, a], stay_b * entering * trail[step, SUMS, b]
                both, switching = stay_a * stay_b * rows[i, b], only_a + only_b + entering * entering * totals[step]
                unbroken *= both / (both + switching)
                if unbroken <= limit:
                    limit, unbroken, replayed, drawn = np.random.random(), 1.0, False, np.random.random() * switching
                    n_switches += 1 + (drawn >= only_a + only_b)
                    b_stays = only_a <= drawn < only_a + only_b
                    held = a if drawn < only_a else b if b_stays else _draw(trail[step, SUMS], totals[step])
                    for k in range(0, n, LANES):
                        _replay(states, calls, likelihood, stride, pairs, trail, word, first_step, i, held, k, rows)
                    other = _draw(rows[i], trail[step, SUMS, held])
                    a, b = (other, held) if b_stays else (held, other)
                for bit in range(i * stride, (i + 1) * stride):
                    paths[path, word * WORD + bit] = states[word, a] >> bit & 1 | (states[word, b] >> bit & 1) << 2
            slots[path, 0], slots[path, 1], luck[path] = a, b, limit / unbroken
    return n_switches
