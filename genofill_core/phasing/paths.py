"""The Li and Stephens model of `mosaic.messages` for both haplotypes of a sample at once, over all pairs of states.

The model moves in steps of `stride` sites, and switches only between them. The calls are taken as unordered, so the
matrix of pairs is symmetric, and a step is

    pairs[a, b] = likelihood(a, b) * (pairs[a, b] * keep[a] * keep[b] + enter[a] + enter[b])

The forward pass saves the matrix only once a word. With the two vectors of each step, that gives any row again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel
from genofill_core.compiled.simd import LANES, has_bits, load, maximum, splat, store, total, where
from genofill_core.mosaic.messages import Floats
from genofill_core.mosaic.selection import NEW_DONOR
from genofill_core.mosaic.words import WORD

KEEP, ENTER, SUMS, N_TERMS = 0, 1, 2, 3  # what each step leaves behind; SUMS are the rows' sums after it
MOST_PATTERNS = 16  # of alleles in a step

_ONE, _ZERO, _HALF = np.float32(1), np.float32(0), np.float32(0.5)
_LEAST = np.float32(1e-9)  # keeps a run of mismatches from underflowing


class PairHmm(NamedTuple):
    state_words: NDArray[np.uint32]  # (words, states), as in `Conditioning`
    likelihood: Floats  # (call, copied ALT count)
    switch: Floats  # for the interval before each step; 1 at both ends
    stride: int


class Trellis(NamedTuple):
    """What the forward pass leaves for the drawing of paths."""

    pairs: Floats  # (words + 1, states, states): the matrix before each word
    terms: Floats  # (steps, N_TERMS, states)
    totals: Floats  # (steps,)
    scratch: Floats  # (max(MOST_PATTERNS, WORD), states)


@kernel
def forward(hmm: PairHmm, calls: NDArray[np.uint8], trellis: Trellis) -> None:
    (state_words, likelihood, switch, stride), (pairs, terms, totals, patterns) = hmm, trellis
    n = state_words.shape[1]
    for step in range(len(calls) // stride):
        word, bit, before = step * stride // WORD, step * stride % WORD, max(step - 1, 0)
        stay, entering = _ONE - switch[step], switch[step] / np.float32(n)
        scale = _ONE / totals[before] if step else _ZERO
        for k in range(0, n, LANES):
            staying = ~has_bits(load(state_words, (word, k)), 0 if bit else NEW_DONOR)
            others = where(staying, load(terms, (before, SUMS, k)) * (stay * entering * scale), _ZERO)
            store(terms, (step, KEEP, k), where(staying, splat(stay * np.sqrt(scale)), _ZERO))
            store(terms, (step, ENTER, k), others + _HALF * entering * entering)
            store(terms, (step, SUMS, k), _ZERO)
            store(patterns, (0, k), _ONE)
            for i in range(stride):
                call, is_alt = calls[step * stride + i], has_bits(load(state_words, (word, k)), 1 << bit + i)
                with_ref = where(is_alt, splat(likelihood[call, 1]), likelihood[call, 0])
                with_alt = where(is_alt, splat(likelihood[call, 2]), likelihood[call, 1])
                for pattern in range(1 << i):
                    store(patterns, (pattern | 1 << i, k), maximum(load(patterns, (pattern, k)) * with_alt, _LEAST))
                    store(patterns, (pattern, k), maximum(load(patterns, (pattern, k)) * with_ref, _LEAST))
        source, summed = word + (bit > 0), splat(_ZERO)
        for a in range(0, n, 4):  # four rows at once spare the sums three trips to memory
            alleles = state_words[word, a], state_words[word, a + 1], state_words[word, a + 2], state_words[word, a + 3]
            for k in range(0, n, LANES):
                keep, enter = load(terms, (step, KEEP, k)), load(terms, (step, ENTER, k))
                sums = load(terms, (step, SUMS, k))
                for i in range(4):
                    value = load(pairs, (source, a + i, k)) * (keep * terms[step, KEEP, a + i])
                    value = value + (enter + terms[step, ENTER, a + i])
                    value = value * load(patterns, (alleles[i] >> bit & (1 << stride) - 1, k))
                    store(pairs, (word + 1, a + i, k), value)
                    sums += value
                store(terms, (step, SUMS, k), sums)
        for k in range(0, n, LANES):
            summed += load(terms, (step, SUMS, k))
        totals[step] = total(summed)


@inlined
def _replay(
    hmm: PairHmm, calls: NDArray[np.uint8], trellis: Trellis, word: int, first_step: int, last: int, a: int, k: int
) -> None:
    """Set scratch[i, k : k + LANES] to that part of row `a` after the word's i-th step, for i up to `last`."""
    (state_words, likelihood, _, stride), (pairs, terms, _, rows) = hmm, trellis
    value, columns, alleles = load(pairs, (word, a, k)), load(state_words, (word, k)), state_words[word, a]
    chance, i, stop = splat(_ONE), 0, (last + 1) * stride
    for bit in range(stop):
        call, own = calls[np.uint64(word * WORD + bit)], np.uint64(alleles >> bit & 1)
        with_ref, with_alt = likelihood[call, own], likelihood[call, own + np.uint64(1)]
        chance = chance * where(has_bits(columns, 1 << bit), splat(with_alt), with_ref)
        if bit + 1 == (i + 1) * stride:
            step, row = np.uint64(first_step + i), np.uint64(a)
            value = value * (load(terms, (step, KEEP, k)) * terms[step, KEEP, row])
            value = (value + (load(terms, (step, ENTER, k)) + terms[step, ENTER, row])) * maximum(chance, _LEAST)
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
def draw_paths(hmm: PairHmm, calls: NDArray[np.uint8], trellis: Trellis, seed: int, paths: NDArray[np.uint8]) -> int:
    """After `forward`, fill (paths, sites) with the two copied alleles, coded as calls. Return the switches drawn."""
    (state_words, _, switch, stride), (_, terms, totals, rows) = hmm, trellis
    (n_words, n), per_word = state_words.shape, WORD // stride
    np.random.seed(seed)
    n_switches, prior = -2 * len(paths), 1 / n
    # A path runs on while its chance of having done so exceeds one uniform draw, so it needs no draw at each step.
    states, limits = np.zeros((len(paths), 2), np.int64), np.random.random(len(paths))
    for word in range(n_words - 1, -1, -1):  # all the paths take a word while it is in the cache
        first_step = word * per_word
        for path in range(len(paths)):
            a, b, limit, unbroken, replayed = states[path, 0], states[path, 1], limits[path], 1.0, False
            for i in range(per_word - 1, -1, -1):
                if not replayed:
                    _replay(hmm, calls, trellis, word, first_step, i, a, b & -LANES)
                    replayed = True
                step, at_border = first_step + i, i == per_word - 1 and word + 1 < n_words
                stay, entering = 1.0 - switch[step + 1], switch[step + 1] * prior
                stay_a = 0.0 if at_border and state_words[word + 1, a] & NEW_DONOR else stay
                stay_b = 0.0 if at_border and state_words[word + 1, b] & NEW_DONOR else stay
                only_a, only_b = stay_a * entering * terms[step, SUMS, a], stay_b * entering * terms[step, SUMS, b]
                both, switching = stay_a * stay_b * rows[i, b], only_a + only_b + entering * entering * totals[step]
                unbroken *= both / (both + switching)
                if unbroken <= limit:
                    limit, unbroken, replayed, drawn = np.random.random(), 1.0, False, np.random.random() * switching
                    n_switches += 1 + (drawn >= only_a + only_b)
                    b_stays = only_a <= drawn < only_a + only_b
                    held = a if drawn < only_a else b if b_stays else _draw(terms[step, SUMS], totals[step])
                    for k in range(0, n, LANES):
                        _replay(hmm, calls, trellis, word, first_step, i, held, k)
                    other = _draw(rows[i], terms[step, SUMS, held])
                    a, b = (other, held) if b_stays else (held, other)
                for bit in range(i * stride, (i + 1) * stride):
                    paths[path, word * WORD + bit] = (
                        state_words[word, a] >> bit & 1 | (state_words[word, b] >> bit & 1) << 2
                    )
            states[path, 0], states[path, 1], limits[path] = a, b, limit / unbroken
    return n_switches
