"""The Li and Stephens model over one target's slots, run in several passes that differ in how long they remember.

Between two typed sites, each pass weighs the slots at both ends. A row where all the slots that matter agree is
certain. Any other row becomes a *cell*, whose features the network turns into a probability.
"""

import numpy as np
from numpy.typing import NDArray

from genofill.calls import CERTAIN
from genofill.kernel import inlined, kernel
from genofill.mosaic.selection import FRESH
from genofill.mosaic.words import WORD, Words
from genofill.simd import (
    BYTE_LANES,
    LANES,
    has_bits,
    largest,
    load,
    lowest_bit,
    maximum,
    prefetch,
    splat,
    store,
    total,
    union,
    where,
)

Floats = NDArray[np.float32]

NEGLIGIBLE = np.float32(1e-3)  # a slot with less weight in every pass makes no row uncertain
_ONE, _ZERO, _TINY = np.float32(1), np.float32(0), np.float32(1e-14)

# A cell's features: these for each pass, then the shared ones.
COPIED, PEAK, PER_PASS = 0, 1, 2  # the weight on the minor allele; the heaviest slot's weight
MAF, DISTANCE = 0, 1  # cM to the typed sites
AGREEMENT, SURPRISE, N_SHARED = 2, 3, 4  # how well the left fits the right; how often this target defies its donors


@inlined
def advance(
    messages: Floats,
    scales: Floats,
    source: int,
    out: int,
    differences: NDArray[np.uint32],
    bit: int,
    switch: Floats,
    interval: int,
    mismatch: Floats,
    share: np.float32,
) -> None:
    """Carry messages[source] over an interval and the typed site beyond it. `scales` holds 1 / each message's sum."""
    wanted = splat(np.uint32(1 << bit))
    for p in range(len(mismatch)):
        kept = splat((_ONE - switch[interval, p]) * scales[source, p])
        entering, penalty, summed = splat(switch[interval, p] * share), splat(mismatch[p]), splat(_ZERO)
        for k in range(0, len(differences), LANES):
            value = load(messages, (source, p, k)) * kept + entering
            value = where(has_bits(load(differences, (k,)), wanted), value * penalty, value)
            store(messages, (out, p, k), value)
            summed += value
        scales[out, p] = _ONE / total(summed)


@kernel
def _move(
    source: Floats,
    scales: Floats,
    i: int,
    out: Floats,
    out_scales: Floats,
    j: int,
    states: NDArray[np.uint32],
    word: int,
) -> None:
    """Copy a message, less the slots that change donor where `word` begins."""
    for p in range(source.shape[1]):
        out_scales[j, p] = scales[i, p]
        for k in range(0, source.shape[2], LANES):
            store(out, (j, p, k), where(~has_bits(load(states, (word, k)), FRESH), load(source, (i, p, k)), _ZERO))


@kernel
def copy_alleles(
    chunks: NDArray[np.uint32],
    haplotypes: NDArray[np.int32],
    cm: NDArray[np.float64],
    frequency: Floats,
    rows: NDArray[np.int32],
    start: int,
    stop: int,
    switch: Floats,
    mismatch: Floats,
    alleles: Words,
    known: Words,
    donors: NDArray[np.int32],
    states: NDArray[np.uint32],
    messages: Floats,
    borders: Floats,
    slot_bits: NDArray[np.uint32],
    features: Floats,
    cell_rows: NDArray[np.int32],
    out: NDArray[np.uint8],
) -> int:
    """Write the certain dosages of rows start to stop into `out`, which begins at start's multiple of 64, and return
    the number of cells. An observed row gets its leave-one-out dosage.

    Interval i lies before typed site i. `rows` has one entry more than the words hold, and spans start to stop.
    """
    n_words, n_slots = donors.shape
    n_passes, share = len(mismatch), _ONE / np.float32(len(haplotypes))
    forward, left, right, spare = WORD, WORD + 1, WORD + 2, WORD + 3  # below these: a word's backward messages
    differences, carried, matters = slot_bits[0], slot_bits[1], slot_bits[2]
    scales, border_scales = np.ones((WORD + 4, n_passes), np.float32), np.ones((n_words + 1, n_passes), np.float32)
    peaks, lines = np.empty(n_passes, np.float32), np.empty(n_slots, np.uint32)
    origin = start // BYTE_LANES * BYTE_LANES
    certain, left_out = np.zeros(len(out) // 32, np.uint32), np.zeros(len(rows), np.uint8)

    borders[n_words] = _ONE / np.float32(n_slots)
    for word in range(n_words - 1, 0, -1):
        if rows[word * WORD] <= start:
            break
        for k in range(0, n_slots, LANES):
            store(differences, (k,), (load(states, (word, k)) ^ alleles[word]) & known[word])
        messages[spare], scales[spare] = borders[word + 1], border_scales[word + 1]
        for bit in range(WORD - 1, -1, -1):
            advance(messages, scales, spare, spare, differences, bit, switch, word * WORD + bit + 1, mismatch, share)
        _move(messages, scales, spare, borders, border_scales, word, states, word)

    n_cells, n_observed, surprise = 0, 0, 0.0
    for word in range(n_words):
        if rows[word * WORD] >= stop:
            break
        for k in range(0, n_slots, LANES):
            store(differences, (k,), (load(states, (word, k)) ^ alleles[word]) & known[word])
        _move(messages, scales, forward, messages, scales, forward, states, word)
        in_core = rows[(word + 1) * WORD] > start
        if in_core:
            for k in range(n_slots):
                lines[k] = haplotypes[donors[word, k]]
                prefetch(chunks, (rows[word * WORD] // 512, lines[k], 0))
            messages[WORD - 1], scales[WORD - 1] = borders[word + 1], border_scales[word + 1]
            for bit in range(WORD - 1, 0, -1):
                advance(
                    messages, scales, bit, bit - 1, differences, bit, switch, word * WORD + bit + 1, mismatch, share
                )
        loaded = -1
        for bit in range(WORD):
            site = word * WORD + bit
            advance(messages, scales, forward, forward, differences, bit, switch, site, mismatch, share)
            first, last = max(rows[site], start), min(rows[site + 1], stop)
            if first >= last:
                continue

            for p in range(n_passes):
                stay, entering = _ONE - switch[site + 1, p], splat(switch[site + 1, p] * share)
                left_sum, right_sum, peak = splat(_ZERO), splat(_ZERO), splat(_ZERO)
                for k in range(0, n_slots, LANES):
                    before = load(messages, (forward, p, k)) * scales[forward, p]
                    after = load(messages, (bit, p, k)) * scales[bit, p] + _TINY
                    at_left, at_right = before * (after * stay + entering), (before * stay + entering) * after
                    store(messages, (left, p, k), at_left)
                    store(messages, (right, p, k), at_right)
                    left_sum, right_sum, peak = left_sum + at_left, right_sum + at_right, maximum(peak, at_left)
                scales[left, p], scales[right, p] = _ONE / total(left_sum), _ONE / total(right_sum)
                peaks[p] = largest(peak) * scales[left, p]

            if known[word] >> bit & 1 and rows[site] >= start:
                p, differing = n_passes // 2, splat(_ZERO)
                for k in range(0, n_slots, LANES):
                    mask = has_bits(load(differences, (k,)), 1 << bit)
                    differing = where(mask, differing + load(messages, (left, p, k)), differing)
                against = total(differing) * scales[left, p]
                against = against / (against + mismatch[p] * max(_ONE - against, _ZERO))
                percent = np.int32(np.float32(CERTAIN) * against + np.float32(0.5))
                left_out[site] = CERTAIN - percent if alleles[word] >> bit & 1 else percent
                first, n_observed, surprise = first + 1, n_observed + 1, surprise + against**8
                if first == last:
                    continue

            for k in range(0, n_slots, LANES):
                heaviest = splat(_ZERO)
                for p in range(n_passes):
                    at_left = load(messages, (left, p, k)) * scales[left, p]
                    heaviest = maximum(heaviest, at_left + load(messages, (right, p, k)) * scales[right, p])
                store(matters, (k,), where(splat(NEGLIGIBLE + NEGLIGIBLE) < heaviest, splat(np.uint32(0xFFFFFFFF)), 0))

            left_cm = cm[rows[site]]
            gap = np.float32(cm[min(rows[site + 1], len(cm) - 1)] - left_cm) + np.float32(1e-7)
            for chunk in range(first // 32, (last + 31) // 32):
                if chunk != loaded:
                    loaded, tile, part = chunk, np.uint64(chunk // 16), np.uint64(chunk % 16)
                    for k in range(n_slots):
                        carried[k] = chunks[tile, lines[k], part]
                some, some_not = splat(np.uint32(0)), splat(np.uint32(0))
                for k in range(0, n_slots, LANES):
                    some = some | load(carried, (k,)) & load(matters, (k,))
                    some_not = some_not | (load(carried, (k,)) ^ 0xFFFFFFFF) & load(matters, (k,))
                wanted = (1 << min(last - 32 * chunk, 32)) - (1 << max(first - 32 * chunk, 0))
                any_alt = np.int64(union(some)) & wanted
                uncertain = any_alt & np.int64(union(some_not))
                certain[chunk - origin // 32] |= any_alt
                while uncertain:
                    row, row_bit = 32 * chunk + lowest_bit(uncertain), splat(np.uint32(uncertain & -uncertain))
                    uncertain &= uncertain - 1
                    along = np.float32(cm[row] - left_cm) / gap
                    block, lane, alt_is_minor = (
                        np.uint64(n_cells // LANES),
                        np.uint64(n_cells % LANES),
                        frequency[row] <= 0.5,
                    )
                    for p in range(n_passes):
                        left_sum, right_sum = splat(_ZERO), splat(_ZERO)
                        for k in range(0, n_slots, LANES):
                            mask = has_bits(load(carried, (k,)), row_bit)
                            left_sum = where(mask, left_sum + load(messages, (left, p, k)), left_sum)
                            right_sum = where(mask, right_sum + load(messages, (right, p, k)), right_sum)
                        alt = total(
                            left_sum * ((_ONE - along) * scales[left, p]) + right_sum * (along * scales[right, p])
                        )
                        features[block, PER_PASS * p + COPIED, lane] = alt if alt_is_minor else _ONE - alt
                        features[block, PER_PASS * p + PEAK, lane] = peaks[p]
                    shared = PER_PASS * n_passes
                    features[block, shared + MAF, lane] = min(frequency[row], _ONE - frequency[row])
                    features[block, shared + DISTANCE, lane] = gap * along * (_ONE - along)
                    features[block, shared + AGREEMENT, lane] = _ONE / scales[left, n_passes // 2]
                    cell_rows[n_cells] = row
                    n_cells += 1

    for i in range((n_cells + LANES - 1) // LANES):
        store(features, (i, PER_PASS * n_passes + SURPRISE, 0), (surprise + 1) / (n_observed + 200))
    for i in range(0, len(out), BYTE_LANES):
        store(
            out,
            (i,),
            where(np.int64(certain[i // 32]) | np.int64(certain[i // 32 + 1]) << 32, splat(np.uint8(CERTAIN)), 0),
        )
    for site in range(n_words * WORD):
        if known[site // WORD] >> site % WORD & 1 and start <= rows[site] < stop:
            out[rows[site] - origin] = left_out[site]
    return n_cells
