"""Copy the donors' alleles onto one target haplotype.

Where all the conditioning haplotypes that matter agree, the target's allele is certain. Any other allele gets features,
from which the network gives its probability.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel
from genofill_core.compiled.simd import BYTE_LANES, LANES, has_bits, load, lowest_bit, splat, store, union, where
from genofill_core.data.alleles import BLOCK_CHUNKS, CHUNK
from genofill_core.data.calls import CERTAIN
from genofill_core.mosaic.core_alleles import CommonAlleles, RareAlleles
from genofill_core.mosaic.messages import (
    FORWARD,
    LEFT,
    MESSAGE_ROWS,
    SPARE,
    Floats,
    Hmm,
    Messages,
    StateBits,
    advance,
    chance_against,
    copy_message,
    drop_replaced,
    mark_what_matters,
    weigh,
    weight_on,
)
from genofill_core.mosaic.selection import NEW_DONOR, Conditioning
from genofill_core.mosaic.words import WORD, Target

# An uncertain allele's features: these for each pass, then the shared ones.
COPIED, PEAK, PER_PASS = 0, 1, 2  # the weight on the minor allele; the heaviest state's weight
MAF, DISTANCE = 0, 1  # cM to the typed sites
AGREEMENT = 2  # how well the states on the left fit those on the right
MISMATCH_RATE, N_SHARED = 3, 4  # how often this target's observed alleles differ from what it would copy

STATE_ROWS = 8

_ONE = np.float32(1)


class PanelArrays(NamedTuple):
    common: CommonAlleles
    rare: RareAlleles
    haplotypes: NDArray[np.int32]  # which of the panel's each donor is
    cm: NDArray[np.float64]
    frequency: Floats


class WindowRows(NamedTuple):
    typed: NDArray[np.int32]  # one entry more than the words hold; they span the core
    start: int  # of the core
    stop: int


class Scratch(NamedTuple):
    messages: Floats  # (MESSAGE_ROWS, passes, states)
    borders: Floats  # (words, passes, states)
    by_state: NDArray[np.uint32]  # (STATE_ROWS, states)
    state_of: NDArray[np.uint16]  # (haplotypes,): the state that holds each, if any does
    features: Floats  # (blocks, inputs, LANES): of the uncertain alleles
    uncertain_rows: NDArray[np.int32]


@inlined
def _compare(state_words: NDArray[np.uint32], target: Target, word: int, differences: StateBits) -> None:
    for k in range(0, len(differences), LANES):
        store(differences, (k,), (load(state_words, (word, k)) ^ target.alleles[word]) & target.known[word])


@inlined
def _poll(carried: StateBits, matters: StateBits) -> tuple[int, int]:
    """Return the rows of a chunk where some state that matters has ALT, and those where some has REF."""
    alt, ref = splat(np.uint32(0)), splat(np.uint32(0))
    for k in range(0, len(carried), LANES):
        alt = alt | load(carried, (k,)) & load(matters, (k,))
        ref = ref | (load(carried, (k,)) ^ 0xFFFFFFFF) & load(matters, (k,))
    return int(union(alt)), int(union(ref))


@inlined
def _mark_carriers(
    carriers: NDArray[np.uint32],
    start: int,
    stop: int,
    holders: StateBits,
    state_of: NDArray[np.uint16],
    flags: StateBits,
) -> None:
    """`state_of` is never cleared, so an entry counts only if that state still holds the haplotype."""
    for k in range(0, len(flags), LANES):
        store(flags, (k,), 0)
    for entry in range(start, stop):
        carrier = carriers[np.uint64(entry)]
        if holders[state_of[carrier]] == carrier:
            flags[state_of[carrier]] = 1


@inlined
def _describe(
    messages: Messages,
    peaks: Floats,
    carried: StateBits,
    bit: int,
    frequency: np.float32,
    along: np.float32,
    gap: np.float32,
    features: Floats,
    index: int,
) -> None:
    block, lane, shared = np.uint64(index // LANES), np.uint64(index % LANES), PER_PASS * len(peaks)
    for p in range(len(peaks)):
        alt = weight_on(messages, p, carried, bit, along)
        features[block, PER_PASS * p + COPIED, lane] = alt if frequency <= 0.5 else _ONE - alt
        features[block, PER_PASS * p + PEAK, lane] = peaks[p]
    features[block, shared + MAF, lane] = min(frequency, _ONE - frequency)
    features[block, shared + DISTANCE, lane] = gap * along * (_ONE - along)
    features[block, shared + AGREEMENT, lane] = _ONE / messages.scales[LEFT, len(peaks) // 2]


@kernel
def copy_alleles(
    panel: PanelArrays,
    window: WindowRows,
    hmm: Hmm,
    target: Target,
    conditioning: Conditioning,
    scratch: Scratch,
    out: NDArray[np.uint8],
) -> int:
    """Write the core's certain dosages into `out`, which begins at its start's multiple of 64, and return the number
    of uncertain alleles. An observed row gets its leave-one-out dosage."""
    # Numba counts a reference for each array that is taken out of a tuple, so that is done once, outside the loops.
    (common, rare, haplotypes, cm, frequency), (rows, start, stop) = panel, window
    (place, row_at, patterns, pattern_of), (first_carrier, carriers, first_carried, carried_rows) = common, rare
    (alleles, known), (donors, state_words) = target, conditioning
    values, border_values, by_state, state_of, features, uncertain_rows = scratch
    (n_words, n_states), mismatch = donors.shape, hmm.mismatch
    n_passes, origin = len(mismatch), start // BYTE_LANES * BYTE_LANES
    differences, carried, matters, holders, pattern = by_state[0], by_state[1], by_state[2], by_state[3], by_state[4]
    # For each state: its next rare row, or 0 until that has been looked up; that row's entry; and a flag for one row.
    next_rare, entry, carries = by_state[5], by_state[6], by_state[7]
    messages = Messages(values, np.ones((MESSAGE_ROWS, n_passes), np.float32))
    borders = Messages(border_values, np.ones((n_words, n_passes), np.float32))
    peaks, left_out = np.empty(n_passes, np.float32), np.zeros(len(rows), np.uint8)
    next_rare[:] = 0
    out[:] = 0

    # Backward, saving only the message at each word's border. The rest are made again where they stay in cache.
    values[SPARE] = _ONE / np.float32(n_states)
    for word in range(n_words - 1, -1, -1):
        copy_message(messages, SPARE, borders, word)
        if rows[word * WORD] <= start:
            break
        _compare(state_words, target, word, differences)
        for bit in range(WORD - 1, -1, -1):
            advance(messages, SPARE, SPARE, differences, bit, hmm, word * WORD + bit + 1)
        drop_replaced(values, SPARE, state_words, word)

    n_uncertain, n_observed, mismatches = 0, 0, 0.0
    for word in range(n_words):
        first_site, loaded, is_mapped = word * WORD, -1, False
        if rows[first_site] >= stop:
            break
        _compare(state_words, target, word, differences)
        drop_replaced(values, FORWARD, state_words, word)
        if rows[first_site + WORD] > start:
            for k in range(n_states):
                holders[k] = haplotypes[donors[word, k]]
            for k in range(0, n_states, LANES):
                store(
                    next_rare, (k,), where(~has_bits(load(state_words, (word, k)), NEW_DONOR), load(next_rare, (k,)), 0)
                )
            copy_message(borders, word, messages, WORD - 1)
            for bit in range(WORD - 1, 0, -1):
                advance(messages, bit, bit - 1, differences, bit, hmm, first_site + bit + 1)

        for bit in range(WORD):
            site = first_site + bit
            advance(messages, FORWARD, FORWARD, differences, bit, hmm, site)
            first, last = max(rows[site], start), min(rows[site + 1], stop)
            if first >= last:
                continue
            weigh(messages, bit, hmm, site + 1, peaks)
            if known[word] >> bit & 1 and rows[site] >= start:
                against = chance_against(messages, differences, bit, mismatch)
                percent = np.int32(np.float32(CERTAIN) * against + np.float32(0.5))
                left_out[site] = CERTAIN - percent if alleles[word] >> bit & 1 else percent
                first, n_observed, mismatches = first + 1, n_observed + 1, mismatches + float(against**8)
                if first == last:
                    continue

            mark_what_matters(messages, matters)
            gap = np.float32(cm[min(rows[site + 1], len(cm) - 1)] - cm[rows[site]]) + np.float32(1e-7)
            low, high = int(place[first - start]), int(place[last - start])
            for chunk in range(low // CHUNK, (high + CHUNK - 1) // CHUNK if high > low else 0):
                if chunk != loaded:
                    if chunk // BLOCK_CHUNKS != loaded // BLOCK_CHUNKS:
                        for k in range(n_states):
                            pattern[k] = pattern_of[np.uint64(chunk // BLOCK_CHUNKS), holders[k]]
                    loaded, part = chunk, np.uint64(chunk % BLOCK_CHUNKS)
                    for k in range(n_states):
                        carried[k] = patterns[pattern[k], part]
                alt, ref = _poll(carried, matters)
                any_alt = np.int64(alt) & (1 << min(high - CHUNK * chunk, CHUNK)) - (1 << max(low - CHUNK * chunk, 0))
                certain, uncertain = any_alt & ~np.int64(ref), any_alt & np.int64(ref)
                while certain:
                    out[np.uint64(row_at[np.uint64(CHUNK * chunk + lowest_bit(certain))] - origin)] = CERTAIN
                    certain &= certain - 1
                while uncertain:
                    offset, uncertain = lowest_bit(uncertain), uncertain & uncertain - 1
                    row = uncertain_rows[n_uncertain] = row_at[CHUNK * chunk + offset]
                    along = np.float32(cm[row] - cm[rows[site]]) / gap
                    _describe(messages, peaks, carried, offset, frequency[row], along, gap, features, n_uncertain)
                    n_uncertain += 1

            # A rare row needs work only if a state that matters carries it.
            for lanes in range(0, n_states if first_carrier[last - start] > first_carrier[first - start] else 0, LANES):
                due = (load(next_rare, (lanes,)) < np.uint32(last)) & has_bits(load(matters, (lanes,)), 1)
                while due:
                    k, due = lanes + lowest_bit(due), due & due - 1
                    at = np.int64(entry[k] if next_rare[k] else first_carried[holders[k]])
                    while carried_rows[at] < last:
                        row, at = np.int32(carried_rows[at]), at + 1
                        if row < first or out[row - origin]:
                            continue
                        out[row - origin] = CERTAIN
                        if not is_mapped:
                            for state in range(n_states):
                                state_of[holders[state]] = state
                            is_mapped = True
                        _mark_carriers(
                            carriers,
                            first_carrier[row - start],
                            first_carrier[row - start + 1],
                            holders,
                            state_of,
                            carries,
                        )
                        if _poll(carries, matters)[1] & 1:
                            uncertain_rows[n_uncertain], along = row, np.float32(cm[row] - cm[rows[site]]) / gap
                            _describe(messages, peaks, carries, 0, frequency[row], along, gap, features, n_uncertain)
                            n_uncertain += 1
                    entry[k], next_rare[k] = at, carried_rows[at]

    for block in range((n_uncertain + LANES - 1) // LANES):
        store(features, (block, PER_PASS * n_passes + MISMATCH_RATE, 0), (mismatches + 1) / (n_observed + 200))
    for site in range(n_words * WORD):
        if known[site // WORD] >> site % WORD & 1 and start <= rows[site] < stop:
            out[rows[site] - origin] = left_out[site]
    return n_uncertain
