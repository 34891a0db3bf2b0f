from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.calls import NO_CALL
from genofill_core.errors import InputError
from genofill_core.models.bins import MissingRateBin
from genofill_core.models.contract import TrainingTask, Window
from genofill_core.mosaic import architecture, selection
from tests.simulate import simulate

POPULATION, TARGETS = simulate(240, 1200, seed=5).split(40)
REFERENCE, EVERYTHING, ROWS = POPULATION.reference(), range(1200), np.arange(3, 1200, 6, dtype=np.int32)
UNTYPED = np.setdiff1d(EVERYTHING, ROWS)


def train(reference):
    wanted = {EVERYTHING: [MissingRateBin(0.8, 0.9)]}
    samples = reference.haplotypes.samples
    return next(
        architecture.train(TrainingTask(reference=reference, training=samples, tuning=samples[:0], wanted=wanted))
    )


@pytest.fixture(scope="module")
def trained():
    return train(REFERENCE)


def impute(trained, calls=TARGETS.calls[ROWS], rows=ROWS, reference=REFERENCE):
    return architecture.load(trained, reference).impute(Window(core=EVERYTHING, rows=rows, calls=calls))


def error(dosages):
    return np.square(dosages[UNTYPED] / 100 - TARGETS.alleles[UNTYPED]).mean()


def test_it_is_accurate_and_calibrated(trained):
    dosages = impute(trained)
    assert error(dosages) < 0.3 * error(100 * REFERENCE.frequency[:, None])
    for low, high in [(0, 10), (10, 50), (50, 90), (90, 101)]:
        inside = (dosages[UNTYPED] >= low) & (dosages[UNTYPED] < high)
        assert TARGETS.alleles[UNTYPED][inside].mean() == pytest.approx(dosages[UNTYPED][inside].mean() / 100, abs=0.06)


@pytest.mark.parametrize("largest_unpooled", [100, 4096])
def test_a_sample_gets_the_same_dosages_in_any_company_and_on_any_threads(trained, monkeypatch, largest_unpooled):
    monkeypatch.setattr(selection, "LARGEST_UNPOOLED", largest_unpooled)
    calls = TARGETS.with_gaps(0.05).calls[ROWS]
    monkeypatch.setenv("GENOFILL_THREADS", "1")
    together = impute(trained, calls)
    monkeypatch.setenv("GENOFILL_THREADS", "3")
    assert_array_equal(impute(trained, calls), together)
    assert_array_equal(impute(trained, calls[:, [37]]), together[:, 74:76])


def test_pooling_costs_little_accuracy(trained, monkeypatch):
    unpooled = error(impute(trained))
    monkeypatch.setattr(selection, "LARGEST_UNPOOLED", 100)
    assert error(impute(trained)) < 1.03 * unpooled


@pytest.mark.parametrize("rows", [ROWS, ROWS[:0]])
def test_with_nothing_observed_it_gives_the_frequencies(trained, rows):
    dosages = impute(trained, np.full((len(rows), 1), NO_CALL, np.uint8), rows)
    assert_array_equal(dosages[:, 0], np.rint(100 * REFERENCE.frequency))


def test_it_copies_only_from_the_allowed_samples(trained):
    own = POPULATION.calls[ROWS][:, :20]
    without = replace(REFERENCE, haplotypes=REFERENCE.haplotypes.only(np.arange(20, 200)))
    errors = [
        np.square(impute(trained, own, reference=each)[UNTYPED] / 100 - POPULATION.alleles[UNTYPED, :40]).mean()
        for each in (REFERENCE, without)
    ]
    assert errors[0] < 0.5 * errors[1]


def test_two_samples_are_enough_and_one_is_refused():
    tiny = POPULATION.take(samples=slice(2)).reference()
    assert impute(train(tiny), reference=tiny).max() <= 100
    with pytest.raises(InputError, match="at least two samples"):
        train(POPULATION.take(samples=slice(1)).reference())


@pytest.mark.parametrize("config", [{"slots": 0}, {"slots": 17}, {"slots": 10**6}, {"horizon": "far"}])
def test_a_damaged_model_is_refused(trained, config):
    with pytest.raises(InputError, match="Train it again"):
        architecture.load(replace(trained, config=trained.config | config), REFERENCE)
    with pytest.raises(InputError, match="Train it again"):
        architecture.load(replace(trained, weights=trained.weights | {"last": np.zeros((3, 1))}), REFERENCE)


def test_cores_tile_the_rows_and_keep_sites_whole():
    reference = replace(REFERENCE, variants=REFERENCE.variants.with_columns(site=np.arange(1200, dtype="i4") // 7))
    cores = architecture.cores(reference, range(70, 1200), {"core_rows": 300})
    assert [row for core in cores for row in core] == list(range(70, 1200))
    assert [core.start % 7 for core in cores] == [0] * 4


@pytest.mark.parametrize(("n_samples", "count"), [(2504, 12), (50_000, 4), (200_000, 3), (2_000_000, 3)])
def test_the_batches_of_a_large_panel_are_fewer_and_fit_in_memory(n_samples, count):
    alt = replace(REFERENCE.haplotypes.alt, n_haplotypes=2 * n_samples)
    variants = REFERENCE.variants[np.arange(30_000) // 25]
    reference = replace(REFERENCE, variants=variants, haplotypes=replace(REFERENCE.haplotypes, alt=alt))
    regions = [architecture.Region(reference, range(30_000))]
    n_batches, length, n_drawn = architecture._batch_shape(regions, MissingRateBin(0, 0.5))
    assert (n_batches, n_batches * n_drawn) == (count, 288)
    assert n_batches * 2 * length * 2 * n_samples <= 1 << 32
