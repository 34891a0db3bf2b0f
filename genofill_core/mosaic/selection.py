"""Choose, for each word of a target, its conditioning haplotypes: the few donors that are worth copying there.

Donors are ranked three times, by their mismatches to the left of the word, to its right, and all around it. Mismatches
fade with distance. Each side has its share of the model's states, or a large family that matches on one side would take
them all, just where the target switches to another. A donor keeps its state for as long as it stays among the best, so
that the model can follow it. A large panel is first narrowed to a pool of the target's PBWT neighbours, block by block.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel
from genofill_core.compiled.simd import (
    LANES,
    SHORT_LANES,
    count_bits,
    load,
    lowest_bit,
    minimum,
    scale_down,
    splat,
    store,
    where,
)
from genofill_core.mosaic.arrays import aligned, round_up, square_scratch, transpose_rows
from genofill_core.mosaic.pbwt import Pbwt, add_neighbours, place_target, sort_donors
from genofill_core.mosaic.words import WORD, Targets, Words

Masks = NDArray[np.int64]  # a bit for each donor, a vector's worth in each

NEW_DONOR = 1 << WORD  # in a state's word: its donor is not the one of the word before

LARGEST_UNPOOLED = 4096
_POOL = 1024
_BLOCK_WORDS, _MARGIN_WORDS = 32, 16  # at an array's density
_ARRAY_WORD_DIVERSITY = 4.0

_MISMATCH = 512
_WORST_SIDE = 5 * _MISMATCH  # past this, the target has surely switched donor
_TIE_BREAK = 4  # in a side's ranking, for a mismatch in the word itself
_SIDE_RANK_BITS, _RANK_BITS = 12, 14
_EXCLUDED = 0xFF00
_SIDE_SHARES = 0.32, 0.375  # of the states; any number between them will do, which shortens the search
_BY_LEFT, _BY_RIGHT, _BY_BOTH, _CARRIED, _RANK_ROWS = range(5)


class Conditioning(NamedTuple):
    donors: NDArray[np.int32]  # (words, states): columns of the donors' words
    state_words: NDArray[np.uint32]  # (words, states): the donor's alleles, and NEW_DONOR


class Comparison(NamedTuple):
    """A target beside its candidate donors, along some words."""

    words: Words  # (words, candidates)
    alleles: Words
    known: Words
    fade: Words  # what is left of a mismatch after each word, in 65536ths


class Candidates(NamedTuple):
    donors: NDArray[np.int32]
    excluded: tuple[int, int]  # the first and the stop of those that are the target's own
    n_held: int  # the first so many begin in states 0, 1, ...


class Ranking(NamedTuple):
    rights: Words  # (words, candidates): the faded mismatches to the right of each word
    ranks: Words  # (_RANK_ROWS, candidates): at one word; lower is better


class Donors:
    """What selection knows of the donors of a window, whatever its targets."""

    def __init__(self, words: Words, count: int, maf: NDArray[np.float32], may_pool: bool = True) -> None:
        if count > words.shape[1] or words.shape[1] % SHORT_LANES:
            raise ValueError(f"{count} donors in {words.shape} words")
        self.count, self.n_words = count, len(words)
        # The number of a word's sites at which two haplotypes are expected to differ.
        self.diversity = (2 * maf * (1 - maf)).reshape(-1, WORD).sum(axis=1)
        self.alleles: Words | Pbwt = self._sorted(words) if may_pool and count > LARGEST_UNPOOLED else words

    def _sorted(self, words: Words) -> Pbwt:
        # Sequence data has far less to tell in a word than an array has, so its blocks are longer.
        stride = int(np.clip(round(_ARRAY_WORD_DIVERSITY / (self.diversity.mean() + 1e-6)), 1, 8))
        rows = np.minimum(np.arange(round_up(len(words), SHORT_LANES), dtype=np.int32), len(words) - 1)
        # A pool is copied a vector at a time from any word on, so the last donor needs one after it.
        by_donor = aligned((words.shape[1] + 1, len(rows)), np.uint16)
        transpose_rows(words, rows, 0, words.shape[1], by_donor, square_scratch(np.uint16))
        return Pbwt(by_donor, sort_donors(words, self.count, stride), stride)


class Selector:
    """One thread's working space. Each `select` overwrites what the last one returned."""

    def __init__(self, donors: Donors, targets: Targets, n_states: int, horizon: float) -> None:
        """`horizon` is the diversity over which a mismatch fades to 1/e."""
        if n_states % LANES or n_states > _POOL // 2:
            raise ValueError(f"{n_states} states is not a multiple of {LANES} up to {_POOL // 2}")
        if targets.alleles.shape[1] != donors.n_words:
            raise ValueError(f"targets of {targets.alleles.shape[1]} words, for donors of {donors.n_words}")
        self.donors, self.targets = donors, targets
        self.fade = (0xFFFF * np.exp(-donors.diversity / horizon)).astype(np.uint16)
        shape = donors.n_words, min(n_states, max(LANES, (donors.count - 2) // LANES * LANES))
        self.conditioning = Conditioning(aligned(shape, np.int32), aligned(shape, np.uint32))
        if isinstance(donors.alleles, Pbwt):  # each block's pool is copied here
            n_words = round_up((_BLOCK_WORDS + 2 * _MARGIN_WORDS) * donors.alleles.stride, SHORT_LANES)
            self.words, self.squares = aligned((n_words, _POOL), np.uint16), square_scratch(np.uint16)
            self.taken = np.zeros(donors.count, np.bool_)
        else:
            self.words, self.everyone = donors.alleles, np.arange(donors.count, dtype=np.int32)
        self.ranking = Ranking(
            aligned(self.words.shape, np.uint16), aligned((_RANK_ROWS, self.words.shape[1]), np.uint16)
        )

    def select(self, target: int, excluded: range = range(0)) -> Conditioning:
        """`excluded` holds the target's own haplotypes, where they are among the donors."""
        comparison, own = Comparison(self.words, *self.targets[target], self.fade), (excluded.start, excluded.stop)
        if isinstance(pbwt := self.donors.alleles, Pbwt):
            self.taken[slice(*own)] = True
            _select_from_pools(pbwt, comparison, self.taken, self.squares, self.ranking, self.conditioning)
            self.taken[slice(*own)] = False
        else:
            _fill_states(comparison, Candidates(self.everyone, own, 0), 0, self.ranking, self.conditioning)
        return self.conditioning


@inlined
def _look_right(comparison: Comparison, width: int, rights: Words) -> None:
    words, alleles, known, fade = comparison
    for i in range(0, width, SHORT_LANES):
        store(rights, (len(alleles) - 1, i), 0)
    for word in range(len(alleles) - 1, 0, -1):
        target, mask, kept = alleles[word], known[word], fade[word - 1]
        for i in range(0, width, SHORT_LANES):
            here = count_bits((load(words, (word, i)) ^ target) & mask) * _MISMATCH
            store(rights, (word - 1, i), scale_down(minimum(load(rights, (word, i)) + here, _WORST_SIDE), kept))


@inlined
def _rank(comparison: Comparison, word: int, held: Masks, ranking: Ranking) -> None:
    """Set the three rows of ranks, and carry the mismatches on the left over the word."""
    (words, alleles, known, fade), (rights, ranks) = comparison, ranking
    target, mask, kept = alleles[word], known[word], fade[word]
    for v in range(len(held)):
        i = v * SHORT_LANES
        here = count_bits((load(words, (word, i)) ^ target) & mask)
        left, right = scale_down(load(ranks, (_CARRIED, i)), kept), load(rights, (word, i))
        store(ranks, (_CARRIED, i), minimum(left + here * _MISMATCH, _WORST_SIDE))
        edge = where(held[v], splat(np.uint16(1)), 2)  # a tie goes to the holder, and 0 stays free
        store(ranks, (_BY_LEFT, i), left + here * _TIE_BREAK + edge)
        store(ranks, (_BY_RIGHT, i), right + here * _TIE_BREAK + edge)
        store(ranks, (_BY_BOTH, i), left + right + here * _MISMATCH + edge)


@inlined
def _take_best(ranks: Words, row: int, fewest: int, most: int, best: Masks) -> None:
    """Add the row's best donors to `best`: any number from `fewest` to `most`, whichever is found first."""
    limit, n_better = 0, 0
    for bit in range((_RANK_BITS if row == _BY_BOTH else _SIDE_RANK_BITS) - 1, -1, -1):
        count, trial = 0, splat(np.uint16(limit | 1 << bit))
        for v in range(len(best)):
            count += count_bits(load(ranks, (row, v * SHORT_LANES)) < trial)
        if count <= most:
            limit, n_better = limit | 1 << bit, count
            if count >= fewest:
                break
    for v in range(len(best)):
        rank = load(ranks, (row, v * SHORT_LANES))
        better = rank < limit
        tied = (rank < limit + 1) & ~better
        while n_better < fewest and tied:
            better |= tied & -tied
            tied &= tied - 1
            n_better += 1
        best[v] |= better


@kernel
def _fill_states(
    comparison: Comparison, candidates: Candidates, skip: int, ranking: Ranking, out: Conditioning
) -> None:
    """Give out the states of each word from `skip` on."""
    pool, (first_excluded, stop_excluded), n_held = candidates
    words, (rights, ranks), (donors, state_words) = comparison.words, ranking, out
    n_vectors = (len(pool) + SHORT_LANES - 1) // SHORT_LANES
    n_filled = min(donors.shape[1], len(pool) - (stop_excluded - first_excluded))
    fewest, most = int(n_filled * _SIDE_SHARES[0]), int(n_filled * _SIDE_SHARES[1])
    held, best = np.zeros(n_vectors, np.int64), np.zeros(n_vectors, np.int64)
    state_of, holder = np.arange(len(pool)), np.arange(donors.shape[1])
    free = np.arange(donors.shape[1])
    for i in range(n_held):
        held[i // SHORT_LANES] |= 1 << i % SHORT_LANES
    n_free = n_filled - n_held
    _look_right(comparison, n_vectors * SHORT_LANES, rights)
    ranks[_CARRIED] = 0
    for word in range(skip):
        _rank(comparison, word, held, ranking)
    for word in range(len(donors)):
        _rank(comparison, skip + word, held, ranking)
        for row in range(_CARRIED):
            for i in range(first_excluded, stop_excluded):
                ranks[row, i] = _EXCLUDED
            for i in range(len(pool), n_vectors * SHORT_LANES):
                ranks[row, i] = _EXCLUDED
        best[:] = 0
        for row in (_BY_LEFT, _BY_RIGHT):
            _take_best(ranks, row, fewest, most, best)
        for v in range(n_vectors):
            store(ranks, (_BY_BOTH, v * SHORT_LANES), where(~best[v], load(ranks, (_BY_BOTH, v * SHORT_LANES)), 0))
        _take_best(ranks, _BY_BOTH, n_filled, n_filled, best)
        for v in range(n_vectors):
            leaving = held[v] & ~best[v]
            while leaving:
                free[n_free] = state_of[v * SHORT_LANES + lowest_bit(leaving)]
                leaving &= leaving - 1
                n_free += 1
        n_replaced = n_free
        for v in range(n_vectors):
            arriving = best[v] & ~held[v]
            held[v] = best[v]
            while arriving:
                n_free -= 1
                holder[free[n_free]] = v * SHORT_LANES + lowest_bit(arriving)
                state_of[holder[free[n_free]]] = free[n_free]
                arriving &= arriving - 1
        for state in range(n_filled):
            member = np.uint64(holder[state])  # unsigned, or Numba checks each use for a negative index
            donors[word, state], state_words[word, state] = pool[member], words[skip + word, member]
        for i in range(n_replaced):
            state_words[word, free[i]] |= NEW_DONOR
        for state in range(n_filled, donors.shape[1]):  # a panel of a few samples repeats them
            donors[word, state], state_words[word, state] = (
                donors[word, state - n_filled],
                state_words[word, state - n_filled],
            )


@kernel
def _select_from_pools(
    pbwt: Pbwt, comparison: Comparison, taken: NDArray[np.bool_], squares: Words, ranking: Ranking, out: Conditioning
) -> None:
    (by_donor, orders, stride), (donors, state_words) = pbwt, out
    pool_words, alleles, known, fade = comparison
    n_words, n_states = donors.shape
    places, pool = place_target(pbwt, alleles, known), np.zeros(_POOL, np.int32)
    for start in range(0, n_words, _BLOCK_WORDS * stride):
        stop = min(start + _BLOCK_WORDS * stride, n_words)
        low, high = max(start - _MARGIN_WORDS * stride, 0), min(stop + _MARGIN_WORDS * stride, n_words)
        n_held = n_states * (start > 0)
        for state in range(n_held):
            pool[state] = donors[start - 1, state]
            taken[pool[state]] = True
        # A match that covers the block shows best in the orders after it.
        first, last = start // stride, (high + stride - 1) // stride
        size = add_neighbours(orders[first:last], places[first:last], taken, pool, n_held)
        filler = 0
        while size < n_states:
            pool[size] = filler
            size += 1 - taken[filler]
            filler += 1
        for i in range(size):
            taken[pool[i]] = False
        padded = pool[: (size + SHORT_LANES - 1) // SHORT_LANES * SHORT_LANES]
        transpose_rows(by_donor, padded, low, high, pool_words, squares)
        block = Comparison(pool_words, alleles[low:high], known[low:high], fade[low:high])
        chosen = Conditioning(donors[start:stop], state_words[start:stop])
        _fill_states(block, Candidates(pool[:size], (0, 0), n_held), start - low, ranking, chosen)
