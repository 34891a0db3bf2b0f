"""The Li and Stephens model for both haplotypes of a sample at once: a state is a pair of slots.

The model moves in steps of `stride` sites, and switches only between them. The calls are taken as unordered, so the
matrix of pairs is symmetric, and a step is

    pairs[a, b] = likelihood(a, b) * (pairs[a, b] * keep[a] * keep[b] + enter[a] + enter[b])

The forward pass saves the matrix only once a word. With the two vectors of each step, that gives any row again.
"""

import numpy as np
from numpy.typing import NDArray

from genofill.kernel import inlined, kernel
from genofill.mosaic.messages import Floats
from genofill.mosaic.selection import FRESH
from genofill.mosaic.words import WORD
from genofill.simd import LANES, has_bits, load, maximum, splat, store, total, where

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
    last_step: int,
    a: int,
    k: int,
    rows: Floats,
) -> None:
    """Set rows[i, k : k + LANES] to that part of row `a` after the word's i-th step, up to `last_step`."""
    word = last_step * stride // WORD
    value, first_step = load(pairs, (word, a, k)), word * WORD // stride
    for step in range(first_step, last_step + 1):
        chance = splat(_ONE)
        for site in range(step * stride, (step + 1) * stride):
            own, is_alt = states[word, a] >> site % WORD & 1, has_bits(load(states, (word, k)), 1 << site % WORD)
            chance = chance * where(is_alt, splat(likelihood[calls[site], own + 1]), likelihood[calls[site], own])
        value = value * (load(trail, (step, KEEP, k)) * trail[step, KEEP, a])
        value = (value + (load(trail, (step, ENTER, k)) + trail[step, ENTER, a])) * maximum(chance, _LEAST)
        store(rows, (step - first_step, k), value)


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
    n, n_steps, per_word = states.shape[1], len(calls) // stride, WORD // stride
    np.random.seed(seed)
    n_switches = -2 * len(paths)
    for path in paths:
        # One uniform draw serves until it causes a switch: given that it didn't, its rescaled value is uniform again.
        a, b, luck, replayed = 0, 0, np.random.random(), False
        for step in range(n_steps - 1, -1, -1):
            word, i = step // per_word, step % per_word
            if i == per_word - 1 or not replayed:
                _replay(states, calls, likelihood, stride, pairs, trail, step, a, b // LANES * LANES, rows)
                replayed = True
            stay, entering, after = 1.0 - switch[step + 1], switch[step + 1] / n, min(step + 1, n_steps - 1)
            stay_a, stay_b = stay * (trail[after, KEEP, a] > 0), stay * (trail[after, KEEP, b] > 0)
            only_a, only_b = stay_a * entering * trail[step, SUMS, a], stay_b * entering * trail[step, SUMS, b]
            both, switching = stay_a * stay_b * rows[i, b], only_a + only_b + entering * entering * totals[step]
            if luck * (both + switching) < both:
                luck *= (both + switching) / both
            else:
                luck, drawn, replayed = np.random.random(), np.random.random() * switching, False
                n_switches += 1 + (drawn >= only_a + only_b)
                b_stays = only_a <= drawn < only_a + only_b
                held = a if drawn < only_a else b if b_stays else _draw(trail[step, SUMS], totals[step])
                for k in range(0, n, LANES):
                    _replay(states, calls, likelihood, stride, pairs, trail, step, held, k, rows)
                other = _draw(rows[i], trail[step, SUMS, held])
                a, b = (other, held) if b_stays else (held, other)
            for bit in range(i * stride, (i + 1) * stride):
                path[word * WORD + bit] = states[word, a] >> bit & 1 | (states[word, b] >> bit & 1) << 2
    return n_switches
