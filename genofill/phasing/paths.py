"""The Li and Stephens model for both haplotypes of a sample at once: a state is a pair of slots.

The calls are taken as unordered, so the matrix of states is symmetric and its row sums are its column sums.
"""

import numpy as np
from numpy.typing import NDArray

from genofill.kernel import kernel
from genofill.mosaic.copying import Floats
from genofill.mosaic.selection import FRESH
from genofill.mosaic.words import WORD
from genofill.simd import LANES, has_bits, load, splat, store, total, where

_ONE, _ZERO, _HALF = np.float32(1), np.float32(0), np.float32(0.5)


@kernel
def _advance_word(
    states: NDArray[np.uint32],
    word: int,
    calls: NDArray[np.uint8],
    likelihood: Floats,
    switch: Floats,
    share: np.float32,
    borders: Floats,
    pairs: Floats,
    spare: Floats,
    keep_all: bool,
) -> None:
    """Run the forward pass from borders[word] into pairs[0], or into pairs[site] for each of the word's sites.

    Below a matrix's rows are two more: its column sums, and its total.
    """
    n = states.shape[1]
    for k in range(0, n, LANES):
        staying = ~has_bits(load(states, (word, k)), FRESH)
        for a in range(n + 1):
            mask = 0 if a < n and states[word, a] & FRESH else staying
            store(pairs, (0, a, k), where(mask, load(borders, (word, a, k)), _ZERO))
    pairs[0, n + 1, 0] = borders[word, n + 1, 0]
    for bit in range(WORD):
        source, out = (max(bit - 1, 0), bit) if keep_all else (0, 0)
        site = word * WORD + bit
        stay, entering, scale = _ONE - switch[site], switch[site] * share, _ONE / pairs[source, n + 1, 0]
        kept, summed, chances = splat(stay * stay * scale), splat(_ZERO), likelihood[calls[site]]
        for k in range(0, n, LANES):
            store(spare, (0, k), load(pairs, (source, n, k)) * (stay * entering * scale) + _HALF * entering * entering)
        for k in range(0, n, LANES):
            is_alt = has_bits(load(states, (word, k)), 1 << bit)
            with_ref, with_alt = (
                where(is_alt, splat(chances[1]), chances[0]),
                where(is_alt, splat(chances[2]), chances[1]),
            )
            arriving, even, odd = load(spare, (0, k)), splat(_ZERO), splat(_ZERO)
            for a in range(0, n, 2):
                one = load(pairs, (source, a, k)) * kept + (arriving + spare[0, a])
                two = load(pairs, (source, a + 1, k)) * kept + (arriving + spare[0, a + 1])
                one = one * where(-(np.int64(states[word, a]) >> bit & 1), with_alt, with_ref)
                two = two * where(-(np.int64(states[word, a + 1]) >> bit & 1), with_alt, with_ref)
                store(pairs, (out, a, k), one)
                store(pairs, (out, a + 1, k), two)
                even, odd = even + one, odd + two
            store(pairs, (out, n, k), even + odd)
            summed += even + odd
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
    share: np.float32,
    seed: int,
    borders: Floats,
    pairs: Floats,
    spare: Floats,
    paths: NDArray[np.uint8],
) -> int:
    """Fill (paths, sites) with the two copied alleles, coded as calls, and return the number of switches drawn.

    `likelihood` is (call, copied ALT count). switch[site] is for the interval before the site, and is 1 at both ends.
    """
    n_words, n = states.shape
    np.random.seed(seed)
    borders[0] = _ONE
    for word in range(n_words - 1):
        _advance_word(states, word, calls, likelihood, switch, share, borders, pairs, spare, np.bool_(False))
        for a in range(n + 2):
            for k in range(0, n, LANES):
                store(borders, (word + 1, a, k), load(pairs, (0, a, k)))

    slots = np.zeros((len(paths), 2), np.uint64)
    # One uniform draw serves until it causes a switch: given that it didn't, its rescaled value is uniform again.
    luck, n_switches = np.random.random(len(paths)), -2 * len(paths)
    for word in range(n_words - 1, -1, -1):
        _advance_word(states, word, calls, likelihood, switch, share, borders, pairs, spare, np.bool_(True))
        for bit in range(WORD - 1, -1, -1):
            site = word * WORD + bit
            stay, entering = 1.0 - switch[site + 1], np.float64(switch[site + 1] * share)
            at_border, neither = bit == WORD - 1 and word + 1 < n_words, entering * entering * pairs[bit, n + 1, 0]
            for path in range(len(paths)):
                a, b = slots[path, 0], slots[path, 1]
                stay_a = 0.0 if at_border and states[word + 1, a] & FRESH else stay
                stay_b = 0.0 if at_border and states[word + 1, b] & FRESH else stay
                both = stay_a * stay_b * pairs[bit, a, b]
                only_a, only_b = stay_a * entering * pairs[bit, n, a], stay_b * entering * pairs[bit, n, b]
                drawn = luck[path] * (both + only_a + only_b + neither)
                if drawn < both:
                    luck[path] = drawn / both
                else:
                    luck[path], drawn = np.random.random(), np.random.random() * (only_a + only_b + neither)
                    n_switches += 1
                    if only_a <= drawn < only_a + only_b:
                        a = np.uint64(_draw(pairs[bit, b], pairs[bit, n, b]))
                    else:
                        if drawn >= only_a:
                            a = np.uint64(_draw(pairs[bit, n], pairs[bit, n + 1, 0]))
                            n_switches += 1
                        b = np.uint64(_draw(pairs[bit, a], pairs[bit, n, a]))
                    slots[path, 0], slots[path, 1] = a, b
                paths[path, site] = states[word, a] >> bit & 1 | (states[word, b] >> bit & 1) << 2
    return n_switches
