import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from genofill_core.data.reference import Reference
from genofill_core.neural import frame as frames
from genofill_core.neural.calibration import Calibration, Logits
from genofill_core.neural.encoder import Encoder
from genofill_core.neural.examples import Examples
from genofill_core.neural.frame import Frame, tile
from genofill_core.neural.linear import Gaussian, SampleCovariance, Shrinkage, scale_of
from genofill_core.neural.options import design
from genofill_core.neural.tracks import UNKNOWN, to_tracks
from tests.neural.lab import ARRAY, SCATTERED, TINY, task_for
from tests.simulate import simulate

POPULATION = simulate(100, 60, seed=2)
SHARES = POPULATION.alleles.T.astype(np.float32)
COVARIANCE = SampleCovariance(SHARES[:160], np.arange(60.0))


@pytest.mark.parametrize("rate", [0, 0.1, 0.5, 0.9, 1])
def test_prediction_matches_the_textbook_formula(rate):
    gaussian, tracks = COVARIANCE.shrink(Shrinkage(components=4)), SHARES[160:]
    seen = np.repeat(np.random.default_rng(0).random((20, 60)) >= rate, 2, axis=0)
    share, residual = gaussian.predict(tracks, seen)
    scale = scale_of(gaussian.frequency)
    covariance = gaussian.covariance * np.outer(scale, scale)
    for track, known in enumerate(seen):
        gain = covariance[:, known] @ np.linalg.inv(covariance[known][:, known])
        assert_allclose(
            share[track], gaussian.frequency + gain @ (tracks[track] - gaussian.frequency)[known], atol=1e-5
        )
        assert_allclose(residual[track], 1 - np.diag(gain @ covariance[known]) / np.diag(covariance), atol=1e-5)


def test_without_fading_it_is_ridge_regression():
    gaussian, seen = COVARIANCE.shrink(Shrinkage(ridge=0.1, reach=np.inf)), np.arange(60) % 3 == 0
    unit = np.sqrt(scale_of(gaussian.frequency) ** 2 + 0.01)[seen]
    ridge = Ridge(alpha=0.1 * 160).fit(SHARES[:160, seen] / unit, SHARES[:160, ~seen])
    share = gaussian.predict(SHARES[160:], np.tile(seen, (40, 1))).share
    assert_allclose(share[:, ~seen], ridge.predict(SHARES[160:, seen] / unit), atol=1e-4)


def test_stored_weights_predict_as_the_fitted_ones_do():
    fitted = COVARIANCE.shrink(Shrinkage(ridge=1e-4))
    seen = np.random.default_rng(0).random((40, 60)) < 0.7
    stored = Gaussian.from_weights(**fitted.weights())
    assert_allclose(stored.predict(SHARES[160:], seen).share, fitted.predict(SHARES[160:], seen).share, atol=0.01)


@pytest.mark.parametrize("rows", [range(200), range(3, 150), range(7, 9)])
def test_cores_tile_the_rows_between_sites(rows):
    site = np.searchsorted([0, 3, 7, 9, *range(18, 200, 11)], np.arange(200), "right")
    reference = Reference(chromosome="1", variants=pl.DataFrame({"site": site}), haplotypes=None)
    cores = tile(reference, rows, design("stici", {"rows_per_model": 16}))
    assert [row for core in cores for row in core] == list(rows)
    assert all(site[core.start] != site[core.start - 1] for core in cores)


@pytest.mark.parametrize("core", [range(20), range(20, 45), range(45, 60)])
@pytest.mark.parametrize("unphased", [False, True])
def test_each_row_falls_at_its_own_place_in_the_input(core, unphased, monkeypatch):
    monkeypatch.setattr(frames, "_BLOCK_ROWS", 12)
    monkeypatch.setattr(frames, "_FAR_ROWS", 6)
    plan = design("stici", TINY | {"unphased": unphased})
    frame = Frame.around(core, plan, POPULATION.reference())
    tracks = to_tracks(POPULATION.calls, unphased)
    fitted = Encoder.fit(frame, tracks[:, frame.rows] / np.float32(1 + unphased), frame.rows * 1.0, Shrinkage())
    inputs = Encoder.from_weights(fitted.weights(), core, plan, 60).encode(tracks[:, frame.rows])
    own = tracks[:, core.start : core.stop]
    assert len(frame.blocks) > 1
    assert (inputs["sites"][:, 4 : 4 + len(core), : 3 + unphased].argmax(axis=2) == own).all()
    assert (inputs["prior"][:, : len(core)].argmax(axis=2) == own).all()


def examples_of(population, **options):
    reference = population.reference()
    task = task_for(reference, "stici", TINY | options, bins=[SCATTERED, ARRAY])
    return Examples(task, Frame.around(range(60), design("stici", task.options), reference), 32, np.inf)


def test_batches_have_each_bins_rate_and_count_only_hidden_alleles():
    examples = examples_of(POPULATION)
    batches = [examples.batch(step) for step in range(30)]
    hidden = np.stack([batch.inputs["sites"][:, 4:64, 2] for batch in batches])
    assert (np.stack([batch.targets.sum(axis=2)[:, :60] for batch in batches]) == hidden).all()
    scattered, array = hidden.reshape(30, 2, 2, 4, 60).mean(axis=(0, 1, 3, 4))
    assert scattered == pytest.approx(0.26, abs=0.05)
    assert array == pytest.approx(0.85, abs=0.02)


def test_the_linear_path_never_encodes_a_track_that_it_was_fitted_to():
    """These rows are unlinked, so a prior that beats frequencies has seen the answers."""
    noise = np.random.default_rng(0).choice(np.array([0, 1, 4, 5], np.uint8), (60, 40))
    examples = examples_of(type(POPULATION)("1", POPULATION.variants, POPULATION.samples[:40], noise), recombine=False)
    batches = [examples.batch(step) for step in range(20)]
    right = [(b.inputs["prior"].argmax(axis=2) == b.targets.argmax(axis=2))[b.targets.any(axis=2)] for b in batches]
    assert np.concatenate(right).mean() == pytest.approx(0.5, abs=0.03)


def test_published_scda_meets_the_same_masks_in_every_epoch():
    for fresh in (True, False):
        examples = examples_of(POPULATION, fresh_masks=fresh)
        same = np.array_equal(examples.batch(0).inputs["sites"], examples.batch(10).inputs["sites"])
        assert same != fresh


def test_an_epoch_of_fixed_masks_holds_every_training_sample():
    examples = examples_of(POPULATION, published=True, unphased=True, fresh_masks=False)
    seen = np.concatenate([examples.batch(step).targets.argmax(axis=2)[:, :60] for step in range(5)])
    assert sorted(seen.tolist()) == sorted(POPULATION.alt_counts.T[20:].tolist())


def test_half_calls_and_haploid_calls_as_genotypes():
    calls = np.array([[0b0001, 0b1101, 0b1100, 0b1001, 0b1111]], np.uint8)  # 1|0, 1, 0, 1|. and no copy
    assert to_tracks(calls, True).ravel().tolist() == [1, 2, 0, UNKNOWN, UNKNOWN]
    assert to_tracks(calls, False).ravel().tolist() == [1, 0, 1, UNKNOWN, 0, UNKNOWN, 1, UNKNOWN, UNKNOWN, UNKNOWN]


def test_calibration_finds_the_true_weights():
    rng = np.random.default_rng(0)
    logits = Logits(*np.cumsum(rng.normal(size=(3, 30_000, 1)) * [-1, 1], axis=0))
    chance = Calibration(prior=0.5, network=0.1).chances(logits)[:, 1]
    found = Calibration.fit(logits, np.eye(2)[(rng.random(30_000) < chance).astype(int)])
    assert_allclose([found.prior, found.network], [0.5, 0.1], atol=0.03)
