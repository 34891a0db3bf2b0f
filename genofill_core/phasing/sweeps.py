"""Phase one sample by sweeping two copies of the model of `mosaic.messages` along it, one for each haplotype.

A sweep stops at each *open* site, where the sample is heterozygous or has a gap. It has the two haplotypes' messages
from the sites behind it, and the sweep before it, which went the other way, left those from the sites ahead. With

    fit(i, k, allele) = sum over states of behind[i] * emission(allele) * ahead[k]

the chance of the alleles (a, b) on the haplotypes behind is proportional to

    fit(0, 0, a) * fit(1, 1, b) + fit(0, 1, a) * fit(1, 0, b)

The two terms are the two ways in which the haplotypes ahead can continue them. So a sweep mends a switch as well as a
stray allele, in a time that is linear in the states. After a switch, any of the states is as likely as another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel
from genofill_core.compiled.simd import LANES, has_bits, load, splat, store, total, union, where
from genofill_core.data.calls import ALT, IS_COMPLETE, PLOIDY
from genofill_core.mosaic.messages import Floats
from genofill_core.mosaic.selection import NEW_DONOR
from genofill_core.mosaic.words import WORD
from genofill_core.phasing.ordering import IS_HETEROZYGOUS

# What a sweep does at an open site: keep the estimate, choose the likeliest alleles, or draw them. All but a draw leave
# their messages for the next sweep. A haploid gap always gets a draw, or two lines would keep each other's guesses.
FOLLOW, CHOOSE, DRAW = range(3)

_ONE, _ZERO = np.float32(1), np.float32(0)


class SampleHmm(NamedTuple):
    state_words: NDArray[np.uint32]  # (words, states), as in `Conditioning`
    stay: Floats  # the chance of no switch in the interval before each site; 0 at both ends
    mismatch: np.float32


class Sample(NamedTuple):
    calls: NDArray[np.uint8]
    slot: NDArray[np.int32]  # for each site: its row in `Messages.saved` if it is open, else -1
    estimate: NDArray[np.uint8]  # complete and phased
    chances: Floats  # (sites,): at an open site, the chance of what was chosen


class Messages(NamedTuple):
    moving: Floats  # (2, states)
    saved: Floats  # (open sites, 2, states): from one side, before the site's own allele


@kernel
def sweep(hmm: SampleHmm, sample: Sample, messages: Messages, action: int, backward: bool, seed: int) -> float:
    """Return the log likelihood of the estimate that it leaves."""
    (state_words, stay, mismatch), (calls, slot, estimate, chances), (moving, saved) = hmm, sample, messages
    n_words, n_states = state_words.shape
    if action != FOLLOW:
        np.random.seed(seed)
    moving[:] = 0
    first_scale = second_scale = _ZERO
    kept, log_likelihood, product = _ONE, 0.0, 1.0  # `kept` is the chance of no switch since the last site that told
    for step in range(n_words):
        word = n_words - 1 - step if backward else step
        any_alt, any_ref = splat(np.uint32(0)), splat(np.uint32(0))
        for k in range(0, n_states, LANES):
            alleles = load(state_words, (word, k))
            any_alt, any_ref = any_alt | alleles, any_ref | alleles ^ 0xFFFF
            staying = ~has_bits(load(state_words, (min(word + backward, n_words - 1), k)), NEW_DONOR)
            for side in range(2):
                store(moving, (side, k), where(staying, load(moving, (side, k)), _ZERO))
        has_alt, has_ref = union(any_alt), union(any_ref)
        for passed in range(WORD):
            bit = WORD - 1 - passed if backward else passed
            site = np.uint64(word * WORD + bit)
            kept *= stay[site + np.uint64(backward)]
            row, wanted = slot[site], splat(np.uint32(1 << bit))
            if row < 0 and not (IS_COMPLETE[calls[site]] and (has_ref if calls[site] & 1 else has_alt) >> bit & 1):
                continue  # the site tells no state from another
            entering = splat((_ONE - kept) / np.float32(n_states))
            first_kept, second_kept, kept = splat(kept * first_scale), splat(kept * second_scale), _ONE
            if row >= 0 and action != FOLLOW:
                # Sums over all states, and over those with ALT, for each haplotype behind with each ahead.
                t00 = t01 = t10 = t11 = a00 = a01 = a10 = a11 = splat(_ZERO)
                for k in range(0, n_states, LANES):
                    first, second = (
                        load(moving, (0, k)) * first_kept + entering,
                        load(moving, (1, k)) * second_kept + entering,
                    )
                    ahead, other = load(saved, (row, 0, k)), load(saved, (row, 1, k))
                    is_alt = has_bits(load(state_words, (word, k)), wanted)
                    t00, t01, t10, t11 = (
                        t00 + first * ahead,
                        t01 + first * other,
                        t10 + second * ahead,
                        t11 + second * other,
                    )
                    first, second = where(is_alt, first, _ZERO), where(is_alt, second, _ZERO)
                    a00, a01, a10, a11 = (
                        a00 + first * ahead,
                        a01 + first * other,
                        a10 + second * ahead,
                        a11 + second * other,
                    )
                fits = _fits(total(t00), total(a00), mismatch), _fits(total(t01), total(a01), mismatch)
                others = _fits(total(t10), total(a10), mismatch), _fits(total(t11), total(a11), mismatch)
                estimate[site], chances[site] = _choose(
                    calls[site],
                    fits,
                    others,
                    np.random.random() if action == DRAW or PLOIDY[calls[site]] < 2 else -1.0,
                )

            penalty = mismatch if IS_COMPLETE[calls[site]] else _ONE  # what fills a gap is no evidence
            first_alt, second_alt = -np.int64(estimate[site] & 1), -np.int64(estimate[site] >> 2 & 1)
            first_sum = second_sum = splat(_ZERO)
            saves = row >= 0 and action != DRAW
            for k in range(0, n_states, LANES):
                first, second = (
                    load(moving, (0, k)) * first_kept + entering,
                    load(moving, (1, k)) * second_kept + entering,
                )
                if saves:
                    store(saved, (row, 0, k), first)
                    store(saved, (row, 1, k), second)
                is_alt = has_bits(load(state_words, (word, k)), wanted)
                first, second = (
                    where(is_alt ^ first_alt, first * penalty, first),
                    where(is_alt ^ second_alt, second * penalty, second),
                )
                store(moving, (0, k), first)
                store(moving, (1, k), second)
                first_sum, second_sum = first_sum + first, second_sum + second
            first_scale, second_scale = _ONE / total(first_sum), _ONE / total(second_sum)
            product *= np.float64(first_scale) * second_scale
            if product > 1e200:
                log_likelihood, product = log_likelihood - np.log(product), 1.0
    return float(log_likelihood - np.log(product))


@inlined
def _fits(on_all: np.float32, on_alt: np.float32, mismatch: np.float32) -> tuple[float, float]:
    """Return the fit of REF and that of ALT."""
    on_ref = max(np.float64(on_all) - on_alt, 0.0)
    return float(on_ref + mismatch * np.float64(on_alt)), float(on_alt + mismatch * on_ref)


Fits = tuple[tuple[float, float], tuple[float, float]]  # of one haplotype behind: by haplotype ahead, and by allele


@inlined
def _choose(call: int, first: Fits, second: Fits, uniform: float) -> tuple[int, float]:
    """Return the likeliest alleles that the call allows, and their chance. A `uniform` from 0 to 1 draws them."""
    alt_ref = first[0][1] * second[1][0] + first[1][1] * second[0][0]
    ref_alt = first[0][0] * second[1][1] + first[1][0] * second[0][1]
    ref_ref = alt_alt = 0.0
    if not IS_HETEROZYGOUS[call]:
        ref_ref = first[0][0] * second[1][0] + first[1][0] * second[0][0]
        alt_alt = first[0][1] * second[1][1] + first[1][1] * second[0][1]
        if PLOIDY[call] < 2:  # the two models are then one
            ref_ref, alt_ref, ref_alt, alt_alt = first[0][0], 0.0, 0.0, first[0][1]
    summed = ref_ref + alt_ref + ref_alt + alt_alt
    best, weight, left = 0, -1.0, uniform * summed
    for code, own in ((0, ref_ref), (ALT, alt_ref), (ALT << 2, ref_alt), (ALT | ALT << 2, alt_alt)):
        if own > 0 and (left >= 0 if uniform >= 0 else own > weight):
            best, weight = code, own
        left -= own
    return best, weight / summed
