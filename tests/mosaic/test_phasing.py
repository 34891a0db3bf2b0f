import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from genofill_core.data.calls import ABSENT, ALT_COUNT, KNOWN_COUNT, MISSING, NO_CALL, NO_HAPLOTYPE, UNPHASED, encode
from genofill_core.mosaic.selection import NEW_DONOR
from genofill_core.phasing import exchange, phase, switches
from genofill_core.phasing.averaging import Average
from genofill_core.phasing.ordering import PHASE_SIGN, conform, consensus
from genofill_core.phasing.paths import PairHmm, Trellis, draw_paths, forward
from genofill_core.phasing.sampler import LIKELIHOOD
from genofill_core.phasing.self_panel import complete
from tests.simulate import simulate

POPULATION, TARGETS = simulate(170, 400, seed=7).split(20)
ROWS = np.arange(400, dtype=np.int32)
ALT_REF, REF_ALT, EITHER = encode(1, 0), encode(0, 1), encode(0, 1, False)


def switch_error(truth, calls):
    agreements = [column[column != 0] for column in (PHASE_SIGN[truth] * PHASE_SIGN[calls]).T]
    return np.concatenate([each[1:] != each[:-1] for each in agreements]).mean()


def pair_posterior_by_matrices(alleles, replaced, calls, switch, stride):
    """Return (sites, 3): the chance of each copied ALT count. The model runs over all pairs of states."""
    n = alleles.shape[1]
    counts = (alleles[:, :, None] + alleles[:, None, :]).reshape(len(calls), -1)
    emissions = np.take_along_axis(LIKELIHOOD[calls].astype(float), counts, 1).reshape(-1, stride, n * n).prod(axis=1)
    moves = []
    for step in range(1, len(emissions)):
        stays = ~replaced[step * stride // 16] if step * stride % 16 == 0 else np.ones(n)
        one = np.diag((1 - switch[step]) * stays) + switch[step] / n
        moves.append(np.kron(one, one))
    ahead, backward = emissions.copy(), np.ones_like(emissions)
    for step, move in enumerate(moves):
        ahead[step + 1] *= ahead[step] @ move
    for step, move in reversed(list(enumerate(moves))):
        backward[step] = move @ (backward[step + 1] * emissions[step + 1])
    posterior = (ahead * backward / (ahead * backward).sum(axis=1, keepdims=True)).repeat(stride, axis=0)
    return np.stack([(posterior * (counts == count)).sum(axis=1) for count in range(3)], axis=1)


@pytest.mark.parametrize("stride", [1, 2, 4])
def test_paths_are_drawn_from_the_textbook_posterior(stride):
    rng = np.random.default_rng(stride)
    alleles, replaced = POPULATION.alleles[:48, :16].astype(int), rng.random((3, 16)) < 0.3
    state_words = ((alleles.reshape(3, 16, 16) << np.arange(16)[:, None]).sum(axis=1) + NEW_DONOR * replaced).astype(
        np.uint32
    )
    calls = TARGETS.unphased().with_gaps(0.7).calls[:48, 0].copy()
    switch = np.concatenate([[1], rng.uniform(0.01, 0.2, 48 // stride - 1), [1]]).astype(np.float32)
    hmm = PairHmm(state_words, LIKELIHOOD, switch, stride)
    trellis = Trellis(*(np.zeros(shape, np.float32) for shape in [(4, 16, 16), (48, 3, 16), 48, (16, 16)]))
    paths = np.empty((8000, 48), np.uint8)
    forward(hmm, calls, trellis)
    draw_paths(hmm, calls, trellis, 0, paths)
    drawn = np.stack([(ALT_COUNT[paths] == count).mean(axis=0) for count in range(3)], axis=1)
    assert_allclose(drawn, pair_posterior_by_matrices(alleles, replaced, calls, switch, stride), atol=0.025)


def test_consensus_outvotes_switches_and_stray_alleles():
    truth = TARGETS.calls[:, 0]
    paths = np.stack([truth] * 5)
    for path, start in enumerate([100, 0, 200, 300, 350]):
        paths[path, start:] = exchange(paths[path, start:], True)
    paths[2, 5:15] = 0
    out = np.empty_like(truth)
    consensus(paths, out)
    assert_array_equal(out, truth)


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
