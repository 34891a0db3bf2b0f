"""Choose, for each word of a target, the few donors that are worth copying there.

Donors are ranked by their mismatches in the word, plus those on either side, which fade with distance. The best hold
*slots*, and a donor keeps its slot for as long as it stays among the best, so that the model can follow it. A large
panel is first narrowed to a pool of the target's PBWT neighbours, block by block.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genofill.kernel import kernel
from genofill.mosaic.arrays import aligned, round_up, square_scratch, transpose_rows
from genofill.mosaic.pbwt import add_neighbours, sort_donors
from genofill.mosaic.words import WORD, Targets, Words
from genofill.simd import LANES, SHORT_LANES, count_bits, load, lowest_bit, minimum, scale_down, splat, store, where

FRESH = 1 << WORD  # in a slot's state: its donor is not the one of the word before

LARGEST_UNPOOLED = 4096
_POOL = 1024
_BLOCK_WORDS, _MARGIN_WORDS = 32, 16  # at an array's density
_ARRAY_WORD_DIVERSITY = 4.0

_MISMATCH = 512
_WORST_SIDE = 5 * _MISMATCH  # past this, the target has surely switched donor
_RANK_BITS = 14
_BARRED = 0xFF00


@dataclass(frozen=True, eq=False)
class Slots:
    donors: NDArray[np.int32]  # (words, slots): columns of the donors' words
    states: NDArray[np.uint32]  # (words, slots): the donor's alleles, and FRESH


class Matcher:
    """What selection shares among all the targets of a window."""

    def __init__(
        self, words: Words, n_donors: int, maf: NDArray[np.float32], targets: Targets, may_pool: bool = True
    ) -> None:
        if targets.alleles.shape[1] != len(words) or n_donors > words.shape[1]:
            raise ValueError(f"{targets.alleles.shape} targets for {n_donors} donors in {words.shape} words")
        self.words, self.n_donors, self.targets = words, n_donors, targets
        # The number of a word's sites at which two haplotypes are expected to differ.
        self.diversity = (2 * maf * (1 - maf)).reshape(-1, WORD).sum(axis=1)
        self.pooled = may_pool and n_donors > LARGEST_UNPOOLED
        if self.pooled:
            # Sequence data has far less to tell in a word than an array has, so its blocks are longer.
            self.stride = int(np.clip(round(_ARRAY_WORD_DIVERSITY / (self.diversity.mean() + 1e-6)), 1, 8))
            self.orders, self.places = sort_donors(words, n_donors, targets.alleles, targets.known, self.stride)
            self.by_donor = aligned((words.shape[1], round_up(len(words), SHORT_LANES) + SHORT_LANES), np.uint16)
            self.by_donor[:, : len(words)] = words.T


class Selector:
    """One thread's working space. Each `select` overwrites the slots that the last one returned."""

    def __init__(self, matcher: Matcher, n_slots: int, horizon: float) -> None:
        """`horizon` is the diversity over which a mismatch fades to 1/e."""
        if n_slots % LANES or n_slots > _POOL // 2:
            raise ValueError(f"{n_slots} slots is not a multiple of {LANES} up to {_POOL // 2}")
        self.matcher, self.fade = matcher, (0xFFFF * np.exp(-matcher.diversity / horizon)).astype(np.uint16)
        shape = len(matcher.words), min(n_slots, max(LANES, (matcher.n_donors - 2) // LANES * LANES))
        self.slots = Slots(aligned(shape, np.int32), aligned(shape, np.uint32))
        if matcher.pooled:
            shape = round_up((_BLOCK_WORDS + 2 * _MARGIN_WORDS) * matcher.stride, SHORT_LANES), _POOL
            self.pool_words, self.ranks = aligned(shape, np.uint16), aligned(shape, np.uint16)
            self.squares = square_scratch(np.uint16)
        else:
            self.ranks = aligned(matcher.words.shape, np.uint16)
            self.everyone = np.arange(matcher.n_donors, dtype=np.int32)

    def select(self, target: int, barred: range = range(0)) -> Slots:
        """`barred` holds the target's own haplotypes, where they are among the donors."""
        matcher, slots = self.matcher, self.slots
        word_data = matcher.targets.alleles[target], matcher.targets.known[target], self.fade
        if matcher.pooled:
            _select_from_pools(
                matcher.by_donor, matcher.orders, matcher.places[target], matcher.stride, *word_data,
                barred.start, barred.stop, self.pool_words, self.squares, self.ranks, slots.donors, slots.states,
            )  # fmt: skip
        else:
            _rank(matcher.words, *word_data, matcher.n_donors, self.ranks)
            self.ranks[:, barred.start : barred.stop] = _BARRED
            n_filled = min(slots.donors.shape[1], matcher.n_donors - len(barred))
            _fill_slots(self.ranks, matcher.words, self.everyone, 0, n_filled, slots.donors, slots.states)
        return slots


@kernel
def _rank(words: Words, alleles: Words, known: Words, fade: Words, n_donors: int, ranks: Words) -> None:
    """Set ranks[word, donor]; lower is better."""
    width = (n_donors + SHORT_LANES - 1) // SHORT_LANES * SHORT_LANES
    side = np.zeros(width, np.uint16)
    for word in range(len(alleles)):
        target, mask, kept = alleles[word], known[word], fade[word]
        for i in range(0, width, SHORT_LANES):
            here = count_bits((load(words, (word, i)) ^ target) & mask) * _MISMATCH
            left = scale_down(load(side, (i,)), kept)
            store(ranks, (word, i), left)
            store(side, (i,), minimum(left + here, _WORST_SIDE))
    side[:] = 0
    for word in range(len(alleles) - 1, -1, -1):
        target, mask, kept = alleles[word], known[word], fade[word]
        for i in range(0, width, SHORT_LANES):
            here = count_bits((load(words, (word, i)) ^ target) & mask) * _MISMATCH
            left, right = load(ranks, (word, i)), scale_down(load(side, (i,)), kept)
            # A match may end within the word, and then the mismatches after its end cost no more.
            store(ranks, (word, i), minimum(left + right + here, minimum(left, right) + _WORST_SIDE))
            store(side, (i,), minimum(right + here, _WORST_SIDE))
        for i in range(n_donors, width):
            ranks[word, i] = _BARRED


@kernel
def _fill_slots(
    ranks: Words,
    words: Words,
    pool: NDArray[np.int32],
    n_held: int,
    n_filled: int,
    donors: NDArray[np.int32],
    states: NDArray[np.uint32],
) -> None:
    """Give the slots of each word to its best-ranked donors. The pool's first `n_held` begin in slots 0, 1, ..."""
    n_vectors = (len(pool) + SHORT_LANES - 1) // SHORT_LANES
    held, best = np.zeros(n_vectors, np.int64), np.zeros(n_vectors, np.int64)
    slot_of, holder = np.arange(len(pool)), np.arange(donors.shape[1])
    free = np.arange(donors.shape[1])
    for i in range(n_held):
        held[i // SHORT_LANES] |= 1 << i % SHORT_LANES
    n_free = n_filled - n_held
    for word in range(len(donors)):
        for v in range(n_vectors):  # a tie goes to the holder
            rank = load(ranks, (word, v * SHORT_LANES))
            store(ranks, (word, v * SHORT_LANES), where(held[v], rank, rank + 1))
        limit, n_better = 0, 0
        for bit in range(_RANK_BITS - 1, -1, -1):
            count, trial = 0, splat(np.uint16(limit | 1 << bit))
            for v in range(n_vectors):
                count += count_bits(load(ranks, (word, v * SHORT_LANES)) < trial)
            if count <= n_filled:
                limit, n_better = limit | 1 << bit, count
                if count == n_filled:
                    break
        for v in range(n_vectors):
            rank = load(ranks, (word, v * SHORT_LANES))
            best[v] = rank < limit
            tied = (rank < limit + 1) & ~best[v]
            while n_better < n_filled and tied:
                best[v] |= tied & -tied
                tied &= tied - 1
                n_better += 1
            leaving = held[v] & ~best[v]
            while leaving:
                free[n_free] = slot_of[v * SHORT_LANES + lowest_bit(leaving)]
                leaving &= leaving - 1
                n_free += 1
        n_fresh = n_free
        for v in range(n_vectors):
            arriving = best[v] & ~held[v]
            held[v] = best[v]
            while arriving:
                n_free -= 1
                holder[free[n_free]] = v * SHORT_LANES + lowest_bit(arriving)
                slot_of[holder[free[n_free]]] = free[n_free]
                arriving &= arriving - 1
        for slot in range(n_filled):
            member = np.uint64(holder[slot])  # unsigned, or Numba checks each use for a negative index
            donors[word, slot], states[word, slot] = pool[member], words[word, member]
        for i in range(n_fresh):
            states[word, free[i]] |= FRESH
        for slot in range(n_filled, donors.shape[1]):  # a panel of a few samples repeats them
            donors[word, slot], states[word, slot] = donors[word, slot - n_filled], states[word, slot - n_filled]


@kernel
def _select_from_pools(
    by_donor: Words,
    orders: NDArray[np.int32],
    places: NDArray[np.int32],
    stride: int,
    alleles: Words,
    known: Words,
    fade: Words,
    first_barred: int,
    stop_barred: int,
    pool_words: Words,
    squares: Words,
    ranks: Words,
    donors: NDArray[np.int32],
    states: NDArray[np.uint32],
) -> None:
    n_words, n_slots = donors.shape
    taken, pool = np.zeros(orders.shape[1], np.bool_), np.zeros(_POOL, np.int32)
    taken[first_barred:stop_barred] = True
    for start in range(0, n_words, _BLOCK_WORDS * stride):
        stop = min(start + _BLOCK_WORDS * stride, n_words)
        low, high = max(start - _MARGIN_WORDS * stride, 0), min(stop + _MARGIN_WORDS * stride, n_words)
        n_held = n_slots * (start > 0)
        for slot in range(n_held):
            pool[slot] = donors[start - 1, slot]
            taken[pool[slot]] = True
        # A match that covers the block shows best in the orders after it.
        first, last = start // stride, (high + stride - 1) // stride
        size = add_neighbours(orders[first:last], places[first:last], taken, pool, n_held)
        filler = 0
        while size < n_slots:
            pool[size] = filler
            size += 1 - taken[filler]
            filler += 1
        for i in range(size):
            taken[pool[i]] = False
        padded = pool[: (size + SHORT_LANES - 1) // SHORT_LANES * SHORT_LANES]
        transpose_rows(by_donor, padded, low, high, pool_words, squares)
        _rank(pool_words, alleles[low:high], known[low:high], fade[low:high], size, ranks)
        skip = start - low
        _fill_slots(
            ranks[skip:], pool_words[skip:], pool[:size], n_held, n_slots, donors[start:stop], states[start:stop]
        )
