"""Copy the donors' alleles onto one target haplotype.

A row where all the slots that matter agree is certain. Any other row becomes a *cell*, whose features the network
turns into a probability.
"""

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel
from genofill_core.compiled.simd import BYTE_LANES, LANES, load, lowest_bit, prefetch, splat, store, union, where
from genofill_core.data.calls import CERTAIN
from genofill_core.data.reference import TILE_ROWS
from genofill_core.mosaic.messages import (
    FORWARD,
    LEFT,
    MESSAGE_ROWS,
    SPARE,
    Floats,
    SlotBits,
    advance,
    chance_against,
    copy_message,
    drop_fresh,
    mark_what_matters,
    weigh,
    weight_on,
)
from genofill_core.mosaic.words import CHUNK, WORD, Words

# A cell's features: these for each pass, then the shared ones.
COPIED, PEAK, PER_PASS = 0, 1, 2  # the weight on the minor allele; the heaviest slot's weight
MAF, DISTANCE = 0, 1  # cM to the typed sites
AGREEMENT, SURPRISE, N_SHARED = 2, 3, 4  # how well the left fits the right; how often this target defies its donors

_ONE = np.float32(1)


@inlined
def _compare(states: NDArray[np.uint32], alleles: Words, known: Words, word: int, differences: SlotBits) -> None:
    for k in range(0, len(differences), LANES):
        store(differences, (k,), (load(states, (word, k)) ^ alleles[word]) & known[word])


@inlined
def _poll(carried: SlotBits, matters: SlotBits) -> tuple[int, int]:
    """Return the rows of a chunk where some slot that matters has ALT, and those where some has REF."""
    alt, ref = splat(np.uint32(0)), splat(np.uint32(0))
    for k in range(0, len(carried), LANES):
        alt = alt | load(carried, (k,)) & load(matters, (k,))
        ref = ref | (load(carried, (k,)) ^ 0xFFFFFFFF) & load(matters, (k,))
    return int(union(alt)), int(union(ref))


@inlined
def _describe_cell(
    messages: Floats,
    scales: Floats,
    peaks: Floats,
    carried: SlotBits,
    bit: int,
    frequency: np.float32,
    along: np.float32,
    gap: np.float32,
    features: Floats,
    cell: int,
) -> None:
    block, lane, shared = np.uint64(cell // LANES), np.uint64(cell % LANES), PER_PASS * len(peaks)
    for p in range(len(peaks)):
        alt = weight_on(messages, scales, p, carried, bit, along)
        features[block, PER_PASS * p + COPIED, lane] = alt if frequency <= 0.5 else _ONE - alt
        features[block, PER_PASS * p + PEAK, lane] = peaks[p]
    features[block, shared + MAF, lane] = min(frequency, _ONE - frequency)
    features[block, shared + DISTANCE, lane] = gap * along * (_ONE - along)
    features[block, shared + AGREEMENT, lane] = _ONE / scales[LEFT, len(peaks) // 2]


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

    `rows` are the typed sites, with one entry more than the words hold, and they span start to stop.
    """
    n_words, n_slots = donors.shape
    n_passes, share, origin = len(mismatch), _ONE / np.float32(len(haplotypes)), start // BYTE_LANES * BYTE_LANES
    differences, carried, matters = slot_bits[0], slot_bits[1], slot_bits[2]
    scales, border_scales = np.ones((MESSAGE_ROWS, n_passes), np.float32), np.ones((n_words, n_passes), np.float32)
    peaks, holders = np.empty(n_passes, np.float32), np.empty(n_slots, np.uint32)
    any_alt, left_out = np.zeros(len(out) // CHUNK, np.uint32), np.zeros(len(rows), np.uint8)

    # Backward, saving only the message at each word's border. The rest are made again where they stay in cache.
    messages[SPARE] = _ONE / np.float32(n_slots)
    for word in range(n_words - 1, -1, -1):
        copy_message(messages, scales, SPARE, borders, border_scales, word)
        if rows[word * WORD] <= start:
            break
        _compare(states, alleles, known, word, differences)
        for bit in range(WORD - 1, -1, -1):
            advance(messages, scales, SPARE, SPARE, differences, bit, switch, word * WORD + bit + 1, mismatch, share)
        drop_fresh(messages, SPARE, states, word)

    n_cells, n_observed, surprise = 0, 0, 0.0
    for word in range(n_words):
        first_site, loaded = word * WORD, -1
        if rows[first_site] >= stop:
            break
        _compare(states, alleles, known, word, differences)
        drop_fresh(messages, FORWARD, states, word)
        if rows[first_site + WORD] > start:
            for k in range(n_slots):
                holders[k] = haplotypes[donors[word, k]]
                prefetch(chunks, (rows[first_site] // TILE_ROWS, holders[k], 0))
            copy_message(borders, border_scales, word, messages, scales, WORD - 1)
            for bit in range(WORD - 1, 0, -1):
                advance(messages, scales, bit, bit - 1, differences, bit, switch, first_site + bit + 1, mismatch, share)

        for bit in range(WORD):
            site = first_site + bit
            advance(messages, scales, FORWARD, FORWARD, differences, bit, switch, site, mismatch, share)
            first, last = max(rows[site], start), min(rows[site + 1], stop)
            if first >= last:
                continue
            weigh(messages, scales, bit, switch, site + 1, share, peaks)
            if known[word] >> bit & 1 and rows[site] >= start:
                against = chance_against(messages, scales, differences, bit, mismatch)
                percent = np.int32(np.float32(CERTAIN) * against + np.float32(0.5))
                left_out[site] = CERTAIN - percent if alleles[word] >> bit & 1 else percent
                first, n_observed, surprise = first + 1, n_observed + 1, surprise + float(against**8)
                if first == last:
                    continue

            mark_what_matters(messages, scales, matters)
            gap = np.float32(cm[min(rows[site + 1], len(cm) - 1)] - cm[rows[site]]) + np.float32(1e-7)
            for chunk in range(first // CHUNK, (last + CHUNK - 1) // CHUNK):
                if chunk != loaded:
                    loaded, tile, part = chunk, np.uint64(chunk // LANES), np.uint64(chunk % LANES)
                    for k in range(n_slots):
                        carried[k] = chunks[tile, holders[k], part]
                alt, ref = _poll(carried, matters)
                wanted = (1 << min(last - CHUNK * chunk, CHUNK)) - (1 << max(first - CHUNK * chunk, 0))
                any_alt[chunk - origin // CHUNK] |= alt & wanted
                uncertain = np.int64(alt) & np.int64(ref) & wanted
                while uncertain:
                    offset, uncertain = lowest_bit(uncertain), uncertain & uncertain - 1
                    row = cell_rows[n_cells] = CHUNK * chunk + offset
                    along = np.float32(cm[row] - cm[rows[site]]) / gap
                    _describe_cell(
                        messages, scales, peaks, carried, offset, frequency[row], along, gap, features, n_cells
                    )
                    n_cells += 1

    for block in range((n_cells + LANES - 1) // LANES):
        store(features, (block, PER_PASS * n_passes + SURPRISE, 0), (surprise + 1) / (n_observed + 200))
    for i, alts in enumerate(any_alt.view(np.int64)):
        store(out, (i * BYTE_LANES,), where(alts, splat(np.uint8(CERTAIN)), 0))
    for site in range(n_words * WORD):
        if known[site // WORD] >> site % WORD & 1 and start <= rows[site] < stop:
            out[rows[site] - origin] = left_out[site]
    return n_cells
