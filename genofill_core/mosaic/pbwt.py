"""The positional Burrows-Wheeler transform (Durbin 2014), a word at a time.

After each word the donors are sorted by their alleles read backwards, so a target's neighbours in that order are the
donors that have matched it for longest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel
from genofill_core.compiled.simd import count_bits
from genofill_core.mosaic.words import WORD, Words

_FILL_NEIGHBOURS = 24
_MOST_NEIGHBOURS = 96


class Pbwt(NamedTuple):
    """It depends on the donors alone, so any number of targets share it."""

    by_donor: Words  # (donors, words)
    orders: NDArray[np.int32]  # (checkpoints, donors). There is one after every `stride` words, and after the last
    stride: int


@kernel
def sort_donors(words: Words, n_donors: int, stride: int) -> NDArray[np.int32]:
    """Return `Pbwt.orders`."""
    orders = np.empty(((len(words) + stride - 1) // stride, n_donors), np.int32)
    order, starts = np.arange(n_donors).astype(np.uint32), np.empty(1 << WORD, np.uint32)
    spare, keys = np.empty_like(order), np.empty(n_donors, np.uint16)
    for word in range(len(words)):
        starts[:] = 0
        for i in range(n_donors):
            keys[i] = words[word, order[i]]
            starts[words[word, i]] += 1
        total = np.uint32(0)
        for key in range(len(starts)):
            starts[key], total = total, np.uint32(total + starts[key])
        for i in range(n_donors):
            spare[starts[keys[i]]] = order[i]
            starts[keys[i]] += 1
        order, spare = spare, order
        if (word + 1) % stride == 0 or word + 1 == len(words):
            for i in range(n_donors):
                orders[word // stride, i] = order[i]
    return orders


@kernel
def place_target(pbwt: Pbwt, alleles: Words, known: Words) -> NDArray[np.int32]:
    """Return where a target would stand in each order."""
    by_donor, orders, stride = pbwt
    n_donors, places = orders.shape[1], np.empty(len(orders), np.int32)
    filled, place = alleles.copy(), n_donors // 2
    for checkpoint in range(len(orders)):
        start, stop = checkpoint * stride, min((checkpoint + 1) * stride, len(alleles))
        _fill(pbwt, checkpoint, place, known, filled, start, stop)
        low, span = 0, n_donors + 1
        while span > 1:
            donor, word = orders[checkpoint, low + span // 2 - 1], stop - 1
            while word >= 0 and by_donor[donor, word] == filled[word]:
                word -= 1
            comes_before = by_donor[donor, word] < filled[word] if word >= 0 else donor < n_donors // 2
            low, span = (low + span // 2, span - span // 2) if comes_before else (low, span // 2)
        place = places[checkpoint] = low
    return places


@inlined
def _fill(pbwt: Pbwt, checkpoint: int, place: int, known: Words, filled: Words, start: int, stop: int) -> None:
    """Take some words' unknown alleles from the nearest neighbour before them that agrees best on the known ones."""
    by_donor, orders, _ = pbwt
    all_known = 0xFFFF
    for word in range(start, stop):
        all_known &= known[word]
    if all_known == 0xFFFF:
        return
    fewest, best = WORD * (stop - start) + 1, 0
    for step in range(2 * _FILL_NEIGHBOURS):
        i = place + (step // 2 if step % 2 == 0 else -1 - step // 2)
        if 0 <= i < orders.shape[1] and fewest:
            donor, mismatches = orders[checkpoint - 1, i] if checkpoint else i, 0
            for word in range(start, stop):
                mismatches += int(np.int64(count_bits((by_donor[donor, word] ^ filled[word]) & known[word])))
            if mismatches < fewest:
                fewest, best = mismatches, donor
    for word in range(start, stop):
        filled[word] = filled[word] & known[word] | by_donor[best, word] & ~known[word]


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
