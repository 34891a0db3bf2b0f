from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from genofill_core.data.calls import ABSENT, ALT_COUNT, KNOWN_COUNT, MISSING, NO_CALL, NO_HAPLOTYPE, UNPHASED, encode
from genofill_core.mosaic.selection import NEW_DONOR
from genofill_core.phasing import exchange, phase, switches
from genofill_core.phasing.averaging import Average
from genofill_core.phasing.ordering import PHASE_SIGN, add_votes, conform, follow_votes
from genofill_core.phasing.sampler import IS_OPEN
from genofill_core.phasing.self_panel import complete
from genofill_core.phasing.shared_states import share_states
from genofill_core.phasing.sweeps import CHOOSE, DRAW, FOLLOW, Messages, Sample, SampleHmm, sweep
from tests.simulate import simulate

POPULATION, TARGETS = simulate(170, 400, seed=7).split(20)
ROWS = np.arange(400, dtype=np.int32)
ALT_REF, REF_ALT, EITHER = encode(1, 0), encode(0, 1), encode(0, 1, False)


def switch_error(truth, calls):
    agreements = [column[column != 0] for column in (PHASE_SIGN[truth] * PHASE_SIGN[calls]).T]
    return np.concatenate([each[1:] != each[:-1] for each in agreements]).mean()


def small_hmm(seed):
    """Return a model of 48 sites and 16 states, and its likelihood of one haplotype."""
    rng = np.random.default_rng(seed)
    alleles = POPULATION.alleles[:48, 16 * seed :][:, :16].astype(int)
    state_words = (alleles.reshape(3, 16, 16) << np.arange(16)[:, None]).sum(axis=1)
    stay = np.concatenate([[0], rng.uniform(0.8, 0.99, 47), [0]]).astype(np.float32)

    def likelihood(haplotype):
        message = np.zeros(16)
        for site, allele in enumerate(haplotype):
            message = message * stay[site] + (message.sum() if site else 1) * (1 - stay[site]) / 16
            message *= np.where((allele < MISSING) & (alleles[site] != allele), 0.01, 1)
        return message.sum()

    return SampleHmm(state_words.astype(np.uint32), stay, np.float32(0.01)), likelihood


def prepared(calls, estimate):
    is_open = IS_OPEN[calls]
    slot = np.where(is_open, np.cumsum(is_open) - 1, -1).astype(np.int32)
    messages = Messages(np.zeros((2, 16), np.float32), np.zeros((48, 2, 16), np.float32))
    return Sample(calls, slot, estimate.copy(), np.ones(48, np.float32)), messages


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_sweep_chooses_as_the_textbook_model_does(seed, backward):
    hmm, likelihood = small_hmm(seed)
    estimate, calls = TARGETS.calls[:48, seed].copy(), TARGETS.unphased().with_gaps(0.2, seed).calls[:48, seed].copy()
    (sample, messages), is_gap = prepared(calls, estimate), KNOWN_COUNT[calls] == 0

    def observed(codes):
        return np.where(is_gap, MISSING, [codes & 3, codes >> 2])

    log_likelihood = sweep(hmm, sample, messages, FOLLOW, not backward, 0)
    assert_allclose(log_likelihood, np.log([likelihood(one) for one in observed(estimate)]).sum(), rtol=1e-4)
    sweep(hmm, sample, messages, CHOOSE, backward, 0)
    assert (sample.slot >= 0).sum() > 10
    for site in np.flatnonzero(sample.slot >= 0):
        is_behind = np.arange(48) > site if backward else np.arange(48) < site
        weights = dict.fromkeys([0, 1, 4, 5] if is_gap[site] else [1, 4], 0)
        for code, ahead in product(weights, (observed(estimate), observed(estimate)[::-1])):
            pair = np.where(is_behind, observed(sample.estimate), ahead)
            pair[:, site] = code & 3, code >> 2
            weights[code] += likelihood(pair[0]) * likelihood(pair[1])
        chosen = weights[sample.estimate[site]]
        assert_allclose(sample.chances[site], chosen / sum(weights.values()), rtol=2e-3)
        assert chosen > 0.99 * max(weights.values())


def test_a_draw_takes_each_order_as_often_as_its_chance():
    hmm, _ = small_hmm(0)
    calls = np.full(48, NO_CALL, np.uint8)
    calls[[3, 30]] = EITHER
    sample, messages = prepared(calls, np.where(calls == EITHER, ALT_REF, 0).astype(np.uint8))
    sweep(hmm, sample, messages, FOLLOW, True, 0)
    chances, agree = {}, []
    for seed in range(3000):
        sweep(hmm, sample, messages, DRAW, False, seed)
        agree.append(sample.estimate[3] == sample.estimate[30])
        chances[agree[-1]] = sample.chances[30]
    assert_allclose([np.mean(agree), chances[True] + chances[False]], [chances[True], 1], atol=0.03)


def test_a_message_does_not_cross_into_a_state_that_changes_donor():
    """State 0 alone fits one haplotype, which must switch back into it if it is replaced."""
    state_words = np.zeros((2, 16), np.uint32)
    state_words[:, 0] = 0xFFFF
    calls, stay = np.full(32, EITHER, np.uint8), np.concatenate([[0], np.full(31, 0.999), [0]]).astype(np.float32)
    found = []
    for flag in (0, NEW_DONOR):
        state_words[1, 0] |= flag
        sample, messages = prepared(calls, np.full(32, ALT_REF, np.uint8))
        hmm = SampleHmm(state_words, stay, np.float32(1e-9))
        found.append([sweep(hmm, sample, messages, FOLLOW, backward, 0) for backward in (False, True)])
    assert_allclose(np.subtract(*found), np.log(16 / 0.001), rtol=0.01)


def test_a_donor_keeps_one_state_while_either_haplotype_wants_it():
    rng = np.random.default_rng(0)
    words = np.tile(np.arange(90, dtype=np.uint16), (40, 1))  # so that a state's word names its donor
    chosen = np.empty((2, 40, 12), np.int32)
    for side in chosen:
        donors = rng.permutation(np.arange(2, 90))
        for own in side:
            for k in rng.integers(12, size=4):
                donors[[k, other]] = donors[[other := rng.integers(12, 88), k]]
            own[:] = donors[:12]
    out = np.empty((40, 32), np.uint32)
    share_states(chosen, words, np.zeros(90, np.uint16), out)
    holders = out & NEW_DONOR - 1
    assert holders.min() >= 2
    assert all(set(chosen[:, word].ravel()) <= set(holders[word]) for word in range(40))
    assert (out[1:] >= NEW_DONOR)[holders[1:] != holders[:-1]].all()
    for word in range(10, 40):
        assert len(set(holders[word])) == 32
        assert not set(holders[word][out[word] >= NEW_DONOR]) & set(holders[word - 1]) & set(chosen[:, word].ravel())


def test_votes_outweigh_switches():
    truth, calls = TARGETS.calls[:, 0].copy(), TARGETS.unphased().calls[:, 0].copy()
    votes = np.zeros(400, np.float32)
    for start, chance in [(100, 0.9), (200, 1.0), (300, 0.8)]:
        estimate = np.concatenate([truth[:start], exchange(truth[start:], True)])
        add_votes(calls, estimate, np.full(400, chance, np.float32), start == 200, votes)
    follow_votes(calls, votes, estimate)
    assert_array_equal(estimate, truth)


@pytest.mark.parametrize(
    ("calls", "site", "estimate", "expected"),
    [
        ([ALT_REF, EITHER, NO_CALL], [0, 1, 2], [REF_ALT, REF_ALT, ALT_REF], [ALT_REF, ALT_REF, REF_ALT]),
        ([EITHER, EITHER], [0, 0], [ALT_REF, ALT_REF], [ALT_REF, REF_ALT]),
        ([encode(MISSING, 1, False), encode(1, ABSENT)], [0, 1], [ALT_REF, 0], [ALT_REF, encode(1, 1)]),
        ([ALT_REF, NO_CALL], [0, 0], [ALT_REF, encode(1, 1)], [ALT_REF, REF_ALT]),
    ],
    ids=["given phase", "1/2", "half and haploid calls", "one ALT to a haplotype"],
)
def test_an_estimate_conforms_to_what_was_observed(calls, site, estimate, expected):
    estimate = np.array(estimate, np.uint8)
    conform(np.array(calls, np.uint8), np.array(site, np.int32), estimate)
    assert_array_equal(estimate, expected)


def test_averaging_follows_the_best_phasing():
    best, other = np.array([[ALT_REF], [0], [ALT_REF]], np.uint8), np.array([[REF_ALT], [0], [ALT_REF]], np.uint8)
    average = Average(range(10, 15), np.array([11, 12, 13], np.int32), best)
    average.add(best, np.tile(np.uint8([80, 0]), (5, 1)))
    average.add(other, np.tile(np.uint8([10, 60]), (5, 1)))
    assert average.result().tolist() == [[70, 5]] * 3 + [[45, 30]] * 2


def test_phasing_is_accurate_and_changes_no_genotype():
    calls = TARGETS.unphased().with_gaps(0.03).calls
    phasings = phase(POPULATION.reference(), ROWS, calls)
    assert switch_error(TARGETS.calls, phasings[0]) < 0.03
    assert phasings.max() < UNPHASED
    for table in (ALT_COUNT, KNOWN_COUNT):
        assert (table[phasings] == table[calls]).all()


def test_phasing_ignores_the_order_of_samples_and_of_alleles_and_the_threads(monkeypatch):
    calls = TARGETS.unphased().calls
    monkeypatch.setenv("GENOFILL_THREADS", "1")
    expected = phase(POPULATION.reference(), ROWS, calls)
    monkeypatch.setenv("GENOFILL_THREADS", "3")
    assert_array_equal(phase(POPULATION.reference(), ROWS, exchange(calls, True)[:, ::-1])[:, :, ::-1], expected)


def test_a_given_phase_is_kept():
    given = np.random.default_rng(0).random(TARGETS.calls.shape) < 0.7
    best = phase(POPULATION.reference(), ROWS, np.where(given, TARGETS.calls, TARGETS.unphased().calls))[0]
    assert_array_equal(best[given], TARGETS.calls[given])
    assert (best != TARGETS.calls).mean() < 0.003


def test_windows_are_joined_by_their_shared_rows():
    exchanged = np.arange(20) % 3 == 0
    assert_array_equal(switches(TARGETS.calls, exchange(TARGETS.calls, exchanged)), exchanged)


@pytest.mark.parametrize("spacing", [1e-6, 1e-3, 1.0])
@pytest.mark.parametrize("form", ["unphased", "haploid"])
def test_a_cohort_fills_its_own_gaps_whatever_its_positions(form, spacing):
    truth = getattr(POPULATION.take(samples=slice(80)), form)()
    calls = truth.with_gaps(0.1).calls
    dosages = complete(calls, np.arange(400) * spacing)
    assert ((dosages[:, 1::2] == NO_HAPLOTYPE) == (form == "haploid")).all()
    counts = np.where(dosages == NO_HAPLOTYPE, 0, dosages).reshape(400, -1, 2).sum(axis=2) / 100
    gaps = KNOWN_COUNT[calls] == 0
    assert_array_equal(counts[~gaps], truth.alt_counts[~gaps])
    assert (np.rint(counts) == truth.alt_counts)[gaps].mean() > 0.96


@pytest.mark.parametrize("seed", range(6))
def test_inbred_lines_are_never_filled_as_heterozygous(seed):
    """So few lines give little to learn from, and no draw of the gaps may lead that astray."""
    first = POPULATION.take(samples=slice(60)).calls & 3
    calls = np.where(np.random.default_rng(seed).random(first.shape) < 0.3, np.uint8(NO_CALL), encode(first, first))
    dosages = complete(calls, np.arange(400) / 1e3)
    assert_array_equal(dosages[:, 0::2], dosages[:, 1::2])
    assert ((dosages[:, 0::2] > 50) == first).mean() > 0.99
