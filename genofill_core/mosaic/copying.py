"""Copy the donors' alleles onto one target haplotype.

Where all the conditioning haplotypes that matter agree, the target's allele is certain. Any other allele gets features,
from which the network gives its probability.
"""

from typing import NamedTuple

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
from genofill_core.mosaic.selection import Conditioning
from genofill_core.mosaic.words import CHUNK, WORD, Target

# An uncertain allele's features: these for each pass, then the shared ones.
COPIED, PEAK, PER_PASS = 0, 1, 2  # the weight on the minor allele; the heaviest state's weight
MAF, DISTANCE = 0, 1  # cM to the typed sites
AGREEMENT = 2  # how well the states on the left fit those on the right
MISMATCH_RATE, N_SHARED = 3, 4  # how often this target's observed alleles differ from what it would copy

_ONE = np.float32(1)


class PanelArrays(NamedTuple):
    chunks: NDArray[np.uint32]  # see `as_chunks`
    haplotypes: NDArray[np.int32]  # each donor's place in the chunks
    cm: NDArray[np.float64]
    frequency: Floats


class WindowRows(NamedTuple):
    typed: NDArray[np.int32]  # one entry more than the words hold; they span the core
    start: int  # of the core
    stop: int


class Scratch(NamedTuple):
    messages: Floats  # (MESSAGE_ROWS, passes, states)
    borders: Floats  # (words, passes, states)
    state_bits: NDArray[np.uint32]  # (3, states)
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
    (chunks, haplotypes, cm, frequency), (rows, start, stop) = panel, window
    (alleles, known), (donors, state_words) = target, conditioning
    values, border_values, state_bits, features, uncertain_rows = scratch
    (n_words, n_states), mismatch = donors.shape, hmm.mismatch
    n_passes, origin = len(mismatch), start // BYTE_LANES * BYTE_LANES
    differences, carried, matters = state_bits[0], state_bits[1], state_bits[2]
    messages = Messages(values, np.ones((MESSAGE_ROWS, n_passes), np.float32))
    borders = Messages(border_values, np.ones((n_words, n_passes), np.float32))
    peaks, holders = np.empty(n_passes, np.float32), np.empty(n_states, np.uint32)
    any_alt, left_out = np.zeros(len(out) // CHUNK, np.uint32), np.zeros(len(rows), np.uint8)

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
        first_site, loaded = word * WORD, -1
        if rows[first_site] >= stop:
            break
        _compare(state_words, target, word, differences)
        drop_replaced(values, FORWARD, state_words, word)
        if rows[first_site + WORD] > start:
            for k in range(n_states):
                holders[k] = haplotypes[donors[word, k]]
                prefetch(chunks, (rows[first_site] // TILE_ROWS, holders[k], 0))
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
            for chunk in range(first // CHUNK, (last + CHUNK - 1) // CHUNK):
                if chunk != loaded:
                    loaded, tile, part = chunk, np.uint64(chunk // LANES), np.uint64(chunk % LANES)
                    for k in range(n_states):
                        carried[k] = chunks[tile, holders[k], part]
                alt, ref = _poll(carried, matters)
                wanted = (1 << min(last - CHUNK * chunk, CHUNK)) - (1 << max(first - CHUNK * chunk, 0))
                any_alt[chunk - origin // CHUNK] |= alt & wanted
                uncertain = np.int64(alt) & np.int64(ref) & wanted
                while uncertain:
                    offset, uncertain = lowest_bit(uncertain), uncertain & uncertain - 1
                    row = uncertain_rows[n_uncertain] = CHUNK * chunk + offset
                    along = np.float32(cm[row] - cm[rows[site]]) / gap
                    _describe(messages, peaks, carried, offset, frequency[row], along, gap, features, n_uncertain)
                    n_uncertain += 1

    for block in range((n_uncertain + LANES - 1) // LANES):
        store(features, (block, PER_PASS * n_passes + MISMATCH_RATE, 0), (mismatches + 1) / (n_observed + 200))
    for i, alts in enumerate(any_alt.view(np.int64)):
        store(out, (i * BYTE_LANES,), where(alts, splat(np.uint8(CERTAIN)), 0))
    for site in range(n_words * WORD):
        if known[site // WORD] >> site % WORD & 1 and start <= rows[site] < stop:
            out[rows[site] - origin] = left_out[site]
    return n_uncertain
