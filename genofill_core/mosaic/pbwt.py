"""The positional Burrows-Wheeler transform (Durbin 2014), a word at a time.

After each word the donors are sorted by their alleles read backwards, so a target's neighbours in that order are the
donors that have matched it for longest.
"""

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.compiled.simd import count_bits
from genofill_core.mosaic.words import Words

_FILL_NEIGHBOURS = 24
_MOST_NEIGHBOURS = 96


@kernel
def sort_donors(
    words: Words, n_donors: int, alleles: Words, known: Words, stride: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the donors' order (checkpoints, donors) and each target's place in it (targets, checkpoints).

    There is a checkpoint after every `stride` words, and after the last.
    """
    n_words, n_targets = len(words), len(alleles)
    n_checkpoints = (n_words + stride - 1) // stride
    orders = np.empty((n_checkpoints, n_donors), np.int32)
    places = np.empty((n_targets, n_checkpoints), np.int32)
    order, place = np.arange(n_donors).astype(np.int32), np.full(n_targets, n_donors // 2)
    keys, spare = np.empty(n_donors, np.int64), np.empty(n_donors, np.int64)
    ordered, previous = np.empty(n_donors, np.int64), np.empty(n_donors, np.int32)
    for word in range(n_words):
        for i in range(n_donors):
            previous[i] = order[i]
            ordered[i] = words[word, order[i]]
            keys[i] = ordered[i] << 32 | i
        _sort_by_byte(keys, 32, spare)
        _sort_by_byte(spare, 40, keys)
        for target in range(n_targets):
            filled = _fill(alleles[target, word], known[target, word], ordered, place[target])
            key, low, span = filled << 32 | place[target], 0, n_donors
            while span > 1:
                low += (keys[low + span // 2 - 1] < key) * (span // 2)
                span -= span // 2
            place[target] = places[target, word // stride] = low + (keys[low] < key)
        for i in range(n_donors):
            order[i] = orders[word // stride, i] = previous[keys[i] & 0xFFFFFFFF]
    return orders, places


@kernel
def _sort_by_byte(keys: NDArray[np.int64], shift: int, out: NDArray[np.int64]) -> None:
    starts = np.zeros(257, np.int64)
    for key in keys:
        starts[(key >> shift & 255) + 1] += 1
    for byte in range(256):
        starts[byte + 1] += starts[byte]
    for key in keys:
        out[starts[key >> shift & 255]] = key
        starts[key >> shift & 255] += 1


@kernel
def _fill(alleles: int, known: int, ordered: NDArray[np.int64], place: int) -> int:
    """Take a word's unknown alleles from the nearest neighbour that agrees best on the known ones."""
    if known == 0xFFFF:
        return alleles
    fewest, best = 17, 0
    for step in range(2 * _FILL_NEIGHBOURS):
        i = place + (step // 2 if step % 2 == 0 else -1 - step // 2)
        if 0 <= i < len(ordered) and count_bits((ordered[i] ^ alleles) & known) < fewest:
            fewest, best = count_bits((ordered[i] ^ alleles) & known), ordered[i]
            if fewest == 0:
                break
    return alleles & known | best & ~known


@kernel
def add_neighbours(
    orders: NDArray[np.int32], places: NDArray[np.int32], taken: NDArray[np.bool_], pool: NDArray[np.int32], size: int
) -> int:
    """Fill `pool` from `size` on with donors not yet taken, nearest first, and return its new size."""
    n_donors = orders.shape[1]
    for distance in range(_MOST_NEIGHBOURS):
        for checkpoint in range(len(orders)):
            if size + 2 > len(pool):
                return size
            for i in (places[checkpoint] + distance, places[checkpoint] - 1 - distance):
                donor = orders[checkpoint, min(max(i, 0), n_donors - 1)]
                pool[size] = donor
                size += 1 - taken[donor]
                taken[donor] = True
    return size
