"""Each kernel of mosaic beside a slow, obvious twin."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from genofill_core.data.alleles import pack
from genofill_core.data.calls import ALT, MISSING, encode, haplotype_alleles
from genofill_core.models.contract import Window
from genofill_core.mosaic import selection
from genofill_core.mosaic.arrays import aligned, square_scratch, transpose_rows
from genofill_core.mosaic.copying import COPIED, N_SHARED, PER_PASS
from genofill_core.mosaic.messages import NEGLIGIBLE
from genofill_core.mosaic.model import Copier, PackedWindow, Passes
from genofill_core.mosaic.network import HIDDEN, Network, input_count, to_inputs, write_dosages
from genofill_core.mosaic.pbwt import Pbwt, add_neighbours, place_target, sort_donors
from genofill_core.mosaic.selection import NEW_DONOR, Donors, Selector
from genofill_core.mosaic.words import Targets, to_bits, typed_words
from tests.panels.test_alleles import in_blocks
from tests.simulate import simulate


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_transposing_rows(dtype):
    rng = np.random.default_rng(0)
    source, rows = rng.integers(256, size=(200, 200)).astype(dtype), rng.integers(200, size=128).astype(np.int32)
    out = np.zeros((128, 128), dtype)
    transpose_rows(source, rows, 5, 133, out, square_scratch(dtype))
    assert_array_equal(out, source[rows, 5:133].T)


def test_packing_calls():
    calls = simulate(7, 37).with_gaps(0.2).calls
    targets = Targets.from_calls(calls)
    assert_array_equal(to_bits(targets.alleles, 37), haplotype_alleles(calls).T == ALT)
    assert_array_equal(to_bits(targets.known, 37), haplotype_alleles(calls).T < MISSING)


def test_pbwt_sorts_by_reversed_prefix():
    population = simulate(40, 96)
    donors, targets = (Targets.from_calls(part.calls) for part in population.split(5))
    orders = sort_donors(np.ascontiguousarray(donors.alleles.T), 70, 2)
    places = np.array([place_target(Pbwt(donors.alleles, orders, 2), *targets[target]) for target in range(10)])
    for checkpoint, end in enumerate([32, 64, 96]):
        prefixes = [tuple(haplotype[:end][::-1]) for haplotype in population.alleles.T]
        assert orders[checkpoint].tolist() == sorted(range(70), key=prefixes.__getitem__)
        for target, prefix in enumerate(prefixes[70:]):
            before = sum(other < prefix for other in prefixes[:70])
            assert before <= places[target, checkpoint] <= before + prefixes[:70].count(prefix)


def test_neighbours_come_nearest_first_and_once():
    orders = np.array([np.arange(20), np.arange(20)[::-1]], np.int32)
    taken, pool = np.arange(20) == 5, np.zeros(7, np.int32)
    size = add_neighbours(orders, np.array([5, 13], np.int32), taken, pool, 0)
    assert pool[:size].tolist() == [4, 6, 7, 3, 8, 2]


def ranks_by_definition(donors, target, fade):
    """Return (left, right and both; donors; words). donors is (donors, words, 16) and target (words, 16)."""
    here, cap = 512 * ((donors != target) & (target < MISSING)).sum(axis=2), 5 * 512
    sides = np.zeros((2, *here.shape), int)
    for side, order in zip(sides, (range(len(fade)), range(len(fade))[::-1]), strict=True):
        carried = 0
        for word in order:
            side[:, word] = carried * int(fade[word]) >> 16
            carried = np.minimum(side[:, word] + here[:, word], cap)
    return np.stack([*(sides + here // 128), sides.sum(axis=0) + here])


def selector_for(reference, targets, n_states):
    n_sites, n_donors = reference.alleles.shape
    words = typed_words(pack(reference.alleles == 1), np.arange(n_donors, dtype="i4"), np.arange(n_sites, dtype="i4"))
    return Selector(Donors(words, n_donors, reference.reference().maf), Targets.from_calls(targets.calls), n_states, 20)


def test_states_hold_the_best_ranked_donors():
    reference, targets = simulate(78, 160, seed=1).split(3)
    targets = targets.with_gaps(0.2)
    selector, donors = selector_for(reference, targets, 32), reference.alleles.T.reshape(150, 10, 16)
    for target, alleles in enumerate(targets.alleles.T):
        conditioning = selector.select(target, excluded=range(8, 10))
        ranks = ranks_by_definition(donors, alleles.reshape(10, 16), selector.fade)
        ranks[:, 8:10] = 10**6
        for word, chosen in enumerate(conditioning.donors):
            assert len(set(chosen)) == 32
            inside, outside = ranks[:, chosen, word], np.delete(ranks[..., word], chosen, axis=1).min(axis=1)
            is_ahead = inside <= outside[:, None] + 1  # the holder's edge
            assert is_ahead[:2].sum(axis=1).min() >= 10
            side_limits = np.sort(ranks[:2, :, word])[:, 11, None] + 1
            assert (is_ahead[2] | (inside[:2] <= side_limits).any(axis=0)).all()
            assert_array_equal(
                to_bits(conditioning.state_words[word, :, None].astype(np.uint16), 16), donors[chosen, word]
            )
        assert_array_equal(
            conditioning.state_words[1:] >= NEW_DONOR, conditioning.donors[1:] != conditioning.donors[:-1]
        )


def test_a_large_family_on_one_side_leaves_states_for_the_other():
    """The target follows a family of 100 to the middle, and then a lone donor that it resembles less closely."""
    reference, targets = simulate(101, 160, seed=3).split(1)
    rng = np.random.default_rng(0)
    alleles, target = rng.integers(2, size=(160, 200)), rng.integers(2, size=160)
    alleles[:80, :100], alleles[72:128, 150] = target[:80, None], target[72:128]
    reference.calls[:], targets.calls[:, 0] = encode(alleles[:, 0::2], alleles[:, 1::2]), encode(target, target)
    chosen = selector_for(reference, targets, 32).select(0).donors[4]
    assert 150 in chosen
    assert (chosen < 100).sum() >= 10


def test_pools_find_the_donors_that_a_target_copies(monkeypatch):
    monkeypatch.setattr(selection, "LARGEST_UNPOOLED", 100)
    rng = np.random.default_rng(0)
    reference = simulate(800, 1600, seed=2)
    reference.calls[:] ^= (rng.random(reference.calls.shape) < 0.02) * np.uint8(5)
    copied = rng.integers(10, 800, 4).repeat(400)
    targets = reference.take(samples=[0])
    targets.calls[:, 0] = reference.calls[np.arange(1600), copied]
    conditioning = selector_for(reference, targets.with_gaps(0.05), 32).select(0, excluded=range(2))
    assert all(2 * copied[16 * word] in chosen for word, chosen in enumerate(conditioning.donors))
    assert all(len(set(chosen) - {0, 1}) == 32 for chosen in conditioning.donors)
    assert_array_equal(conditioning.state_words[1:] >= NEW_DONOR, conditioning.donors[1:] != conditioning.donors[:-1])


def posterior_by_matrices(donors, target, cm, rate, mismatch):
    """The textbook forward-backward algorithm. Returns (sites, donors), with and without each site's own allele."""
    n = donors.shape[1]  # a switch can also land on the two excluded haplotypes, and is then lost
    emissions = np.where((donors != target[:, None]) & (target[:, None] < MISSING), mismatch, 1.0)
    moves = [(1 - r) * np.eye(n) + r / (n + 2) for r in 1 - np.exp(-rate * np.maximum(np.diff(cm), 1e-6))]
    forward, backward = np.ones(donors.shape), np.ones(donors.shape)
    for site, move in enumerate(moves):
        forward[site + 1] = (forward[site] * emissions[site]) @ move
    for site, move in reversed(list(enumerate(moves))):
        backward[site] = move @ (backward[site + 1] * emissions[site + 1])
    return [each / each.sum(axis=1, keepdims=True) for each in (forward * backward * emissions, forward * backward)]


@pytest.mark.parametrize("core", [range(600), range(130, 530), range(577, 578)])
@pytest.mark.parametrize("rarest_common", [256, 7], ids=["all common", "some rare"])
def test_copying_matches_the_textbook(core, rarest_common):
    population, targets = simulate(27, 600, seed=3).split(2)
    reference, rows = population.reference(), np.arange(2, 597, 7, dtype=np.int32)
    reference = replace(
        reference, haplotypes=replace(reference.haplotypes, alt=in_blocks(population.alleles, rarest_common))
    )
    calls = targets.take(sites=rows).with_gaps(0.1).calls
    passes = Passes(np.array([1, 10, 40], np.float32), np.array([1e-4, 1e-2, 0.1], np.float32), 48, 20)
    # The targets pose as the first sample, which leaves exactly 48 donors, so that selection drops none.
    copier = Copier(PackedWindow.of(reference, Window(core=core, rows=rows, calls=calls), np.zeros(2, int)), passes)
    donors, anchors = population.alleles[:, 2:], np.concatenate([[0], rows, [599]])
    for target, alleles in enumerate(haplotype_alleles(calls).T):
        out = np.empty(copier.width, np.uint8)
        uncertain = copier.copy(target, out)
        features = copier.features.transpose(0, 2, 1).reshape(-1, input_count(3))[: len(uncertain)]
        observed = rows[(alleles < MISSING) & (rows >= core.start) & (rows < core.stop)]
        certain = np.setdiff1d(core, np.union1d(uncertain, observed))
        for p, (rate, mismatch) in enumerate(zip(passes.switch_rate, passes.mismatch, strict=True)):
            padded = np.pad(alleles, 1, constant_values=MISSING)
            weights, left_out = posterior_by_matrices(donors[anchors], padded, reference.cm[anchors], rate, mismatch)
            between = np.stack([np.interp(reference.cm, reference.cm[anchors], each) for each in weights.T], axis=1)
            alt = (between * donors).sum(axis=1)
            minor = np.where(reference.frequency > 0.5, 1 - alt, alt)
            assert_allclose(features[:, PER_PASS * p + COPIED], minor[uncertain], atol=1e-4)
            assert_allclose(out[certain - copier.origin] / 100, alt[certain], atol=48 * NEGLIGIBLE)
            if p == 1:
                expected = (left_out * donors[anchors]).sum(axis=1)[np.searchsorted(anchors, observed)]
                assert_allclose(out[observed - copier.origin] / 100, expected, atol=0.0051)


def test_network_matches_numpy():
    rng = np.random.default_rng(0)
    n_inputs, n_features = input_count(3), 3 * PER_PASS + N_SHARED
    raw, features = rng.random((48, n_inputs), np.float32), aligned((3, n_inputs, 16), np.float32)
    features[:] = raw.reshape(3, 16, -1).transpose(0, 2, 1)
    to_inputs(features, 40, 3)
    inputs = features.transpose(0, 2, 1).reshape(48, -1)
    copied, logarithms = raw[:, COPIED : 3 * PER_PASS : PER_PASS], np.log2(raw[:, :n_features] + 1e-5)
    logarithms[:, COPIED : 3 * PER_PASS : PER_PASS] -= np.log2(1 - copied + 1e-5)
    assert_allclose(inputs, np.hstack([logarithms, copied]), atol=0.09)

    shapes = [(n_inputs + 1, HIDDEN[0]), (HIDDEN[0] + 1, HIDDEN[1]), (HIDDEN[1] + 1, 1)]
    layers = [rng.normal(0, 0.3, shape).astype(np.float32) for shape in shapes]
    values = inputs[:40]
    for layer in layers:
        logits = values @ layer[:-1] + layer[-1]
        values = np.maximum(logits, 0)
    minor, frequency, out = 100 / (1 + np.exp(-logits[:, 0])), rng.random(104, np.float32), np.zeros(40, np.uint8)
    write_dosages(
        features, np.arange(64, 104, dtype="i4"), Network(*layers), frequency, 64, aligned((2, 16, 16), "f4"), out
    )
    assert_allclose(out, np.where(frequency[64:] > 0.5, 100 - minor, minor), atol=0.6)
