"""The Li and Stephens model for both haplotypes of a sample at once: a state is a pair of slots.

The calls are taken as unordered, so the matrix of states is symmetric and its row sums are its column sums.
"""

import numpy as np
from numpy.typing import NDArray

from genofill.kernel import kernel
from genofill.mosaic.copying import Floats
from genofill.mosaic.selection import FRESH
from genofill.mosaic.words import WORD
from genofill.simd import LANES, has_bits, load, maximum, splat, store, total, where

_ONE, _ZERO, _HALF = np.float32(1), np.float32(0), np.float32(0.5)
_LEAST = np.float32(1e-9)  # keeps a run of mismatches from underflowing


@kernel
def _advance_word(
    states: NDArray[np.uint32],
    word: int,
    calls: NDArray[np.uint8],
    likelihood: Floats,
    switch: Floats,
    stride: int,
    share: np.float32,
    borders: Floats,
    pairs: Floats,
    spare: Floats,
) -> None:
    """Run the forward pass from borders[word] into pairs[step], or all in place if `pairs` has one matrix.

    Below a matrix's rows are two more: its column sums, and its total.
    """
    n = states.shape[1]
    for k in range(0, n, LANES):
        staying = ~has_bits(load(states, (word, k)), FRESH)
        for a in range(n + 1):
            mask = 0 if a < n and states[word, a] & FRESH else staying
            store(pairs, (0, a, k), where(mask, load(borders, (word, a, k)), _ZERO))
    pairs[0, n + 1, 0] = borders[word, n + 1, 0]
    n_patterns = 1 << stride
    arriving = n_patterns  # the row of `spare` after the patterns' likelihoods
    for step in range(WORD // stride):
        source, out = max(step - 1, 0) % len(pairs), step % len(pairs)
        bit, chance = step * stride, switch[word * WORD // stride + step]
        stay, entering, scale = _ONE - chance, chance * share, _ONE / pairs[source, n + 1, 0]
        kept, summed = splat(stay * stay * scale), splat(_ZERO)
        for k in range(0, n, LANES):
            from_others = load(pairs, (source, n, k)) * (stay * entering * scale)
            store(spare, (arriving, k), from_others + _HALF * entering * entering)
            store(spare, (0, k), _ONE)
            for i in range(stride):
                call, is_alt = calls[word * WORD + bit + i], has_bits(load(states, (word, k)), 1 << bit + i)
                with_ref = where(is_alt, splat(likelihood[call, 1]), likelihood[call, 0])
                with_alt = where(is_alt, splat(likelihood[call, 2]), likelihood[call, 1])
                for pattern in range(1 << i):
                    store(spare, (pattern | 1 << i, k), maximum(load(spare, (pattern, k)) * with_alt, _LEAST))
                    store(spare, (pattern, k), maximum(load(spare, (pattern, k)) * with_ref, _LEAST))
            store(pairs, (out, n, k), _ZERO)
        for a in range(0, n, 4):  # four rows at once spare the column sums three trips to memory
            for k in range(0, n, LANES):
                column, rows = load(spare, (arriving, k)), splat(_ZERO)
                for i in range(4):
                    value = load(pairs, (source, a + i, k)) * kept + (column + spare[arriving, a + i])
                    value = value * load(spare, (states[word, a + i] >> bit & n_patterns - 1, k))
                    store(pairs, (out, a + i, k), value)
                    rows += value
                store(pairs, (out, n, k), load(pairs, (out, n, k)) + rows)
        for k in range(0, n, LANES):
            summed += load(pairs, (out, n, k))
        pairs[out, n + 1, 0] = total(summed)


@kernel
def _draw(weights: Floats, summed: np.float32) -> int:
    left = np.random.random() * summed
    for i in range(len(weights)):
        left -= weights[i]
        if left < 0:
            return i
    return int(np.argmax(weights))


@kernel
def sample_paths(
    states: NDArray[np.uint32],
    calls: NDArray[np.uint8],
    likelihood: Floats,
    switch: Floats,
    stride: int,
    share: np.float32,
    seed: int,
    borders: Floats,
    pairs: Floats,
    spare: Floats,
    paths: NDArray[np.uint8],
) -> int:
    """Fill (paths, sites) with the two copied alleles, coded as calls, and return the number of switches drawn.

    `likelihood` is (call, copied ALT count). The model moves in steps of `stride` sites, and switches only between
    them. switch[step] is for the interval before the step, and is 1 at both ends.
    """
    n_words, n = states.shape
    np.random.seed(seed)
    borders[0] = _ONE
    for word in range(n_words - 1):
        _advance_word(states, word, calls, likelihood, switch, stride, share, borders, pairs[:1], spare)
        for row in range(n + 2):
            for k in range(0, n, LANES):
                store(borders, (word + 1, row, k), load(pairs, (0, row, k)))

    slots = np.zeros((len(paths), 2), np.uint64)
    # One uniform draw serves until it causes a switch: given that it didn't, its rescaled value is uniform again.
    luck, n_switches = np.random.random(len(paths)), -2 * len(paths)
    for word in range(n_words - 1, -1, -1):
        _advance_word(states, word, calls, likelihood, switch, stride, share, borders, pairs, spare)
        for step in range(WORD // stride - 1, -1, -1):
            chance = switch[word * WORD // stride + step + 1]
            stay, entering = 1.0 - chance, np.float64(chance * share)
            at_border, neither = (
                (step + 1) * stride == WORD and word + 1 < n_words,
                entering * entering * pairs[step, n + 1, 0],
            )
            for path in range(len(paths)):
                a, b = np.uint64(slots[path, 0]), np.uint64(slots[path, 1])
                stay_a = 0.0 if at_border and states[word + 1, a] & FRESH else stay
                stay_b = 0.0 if at_border and states[word + 1, b] & FRESH else stay
                both = stay_a * stay_b * pairs[step, a, b]
                only_a, only_b = stay_a * entering * pairs[step, n, a], stay_b * entering * pairs[step, n, b]
                drawn = luck[path] * (both + only_a + only_b + neither)
                if drawn < both:
                    luck[path] = drawn / both
                else:
                    luck[path], drawn = np.random.random(), np.random.random() * (only_a + only_b + neither)
                    n_switches += 1
                    if only_a <= drawn < only_a + only_b:
                        a = np.uint64(_draw(pairs[step, b], pairs[step, n, b]))
                    else:
                        if drawn >= only_a:
                            a = np.uint64(_draw(pairs[step, n], pairs[step, n + 1, 0]))
                            n_switches += 1
                        b = np.uint64(_draw(pairs[step, a], pairs[step, n, a]))
                    slots[path, 0], slots[path, 1] = a, b
                for bit in range(step * stride, (step + 1) * stride):
                    paths[path, word * WORD + bit] = states[word, a] >> bit & 1 | (states[word, b] >> bit & 1) << 2
    return n_switches
