from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from genofill.training import completion
from genofill.training.build import ensure_panel, split_samples
from genofill_core.data.calls import ABSENT, ALT_COUNT, IS_COMPLETE, encode
from genofill_core.errors import InputError
from genofill_core.progress import ignore
from tests.panels.helpers import add_bundle, build_panel, job_for
from tests.simulate import simulate, write_vcf


def stored_calls(panel, chromosome="1", filled=False):
    reference = panel.reference(chromosome)
    return reference.haplotypes.calls(range(len(reference.cm)), np.arange(panel.manifest.n_samples), filled=filled)


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(completion, "MIN_WINDOW_ROWS", 512)
    monkeypatch.setattr(completion, "MAX_WINDOW_ROWS", 512)
    monkeypatch.setattr(completion, "FLANK_ROWS", 100)


def test_a_panel_holds_its_reference(tmp_path, small_windows, monkeypatch):
    monkeypatch.setattr("genofill_core.data.reference._ROWS_AT_ONCE", 8)
    populations = [simulate(30, 1100, seed, chromosome=name) for seed, name in enumerate(["10", "2"])]
    files = [write_vcf(tmp_path / f"{one.chromosome}.vcf.gz", one) for one in populations]
    (tmp_path / "map").write_text("0 chr2 0\n2000000 chr2 6\n")
    messages = []
    panel, _ = ensure_panel(
        job_for(tmp_path, files, [tmp_path / "map"]), lambda progress: messages.append(progress.message)
    )
    assert list(panel.chromosomes) == ["2", "10"]
    assert any("lacks chromosome 10" in message for message in messages)
    for population, cm_per_mb in zip(populations, [1, 3], strict=True):
        reference = panel.reference(population.chromosome)
        np.testing.assert_array_equal(stored_calls(panel, population.chromosome), population.calls)
        for rows in (range(len(population.calls)), range(3, 9), np.array([7, 2, 2, 11]), np.empty(0, int)):
            assert reference.variants_at(rows).drop("cm", "frequency").equals(population.variants[np.array(rows)])
        np.testing.assert_allclose(reference.frequency, population.alleles.mean(axis=1), rtol=1e-6)
        np.testing.assert_allclose(np.diff(reference.cm), np.diff(population.variants["position"]) * cm_per_mb / 1e6)


def test_models_learn_nothing_of_the_scoring_samples(panel):
    split, learning = panel.split("1"), panel.learning_reference("1")
    assert [len(part) for part in vars(split).values()] == [96, 12, 12]
    assert sorted([*split.training, *split.tuning]) == learning.haplotypes.samples.tolist()
    assert not set(split.scoring) & set(learning.haplotypes.samples)
    learners = simulate(120, 400).take(samples=learning.haplotypes.samples)
    np.testing.assert_allclose(learning.frequency, learners.alleles.mean(axis=1), rtol=1e-6)


@pytest.mark.parametrize(("count", "held_out"), [(2, 0), (9, 0), (10, 1), (300, 30), (50_000, 200)])
def test_the_split_keeps_most_samples_for_training(count, held_out):
    samples = split_samples([str(index) for index in range(count)], seed=0)
    assert len({*samples.tuning, *samples.scoring}) == 2 * len(samples.scoring) == 2 * held_out


def test_an_unphased_reference_with_gaps_is_phased_across_windows_and_filled(tmp_path, small_windows):
    truth = simulate(100, 1100)
    given = truth.with_gaps(0.05).unphased()
    panel = build_panel(tmp_path, given)
    observed, filled = IS_COMPLETE[given.calls], stored_calls(panel, filled=True)
    np.testing.assert_array_equal(IS_COMPLETE[stored_calls(panel)], observed)
    np.testing.assert_array_equal(ALT_COUNT[filled][observed], truth.alt_counts[observed])
    assert (ALT_COUNT[filled] != truth.alt_counts)[~observed].mean() < 0.05
    assert panel.chromosomes["1"].phased_by_us
    assert panel.chromosomes["1"].filled_share == pytest.approx(1 - observed.mean())

    switches = []
    for sample in range(100):
        rows = np.flatnonzero(observed[:, sample] & (truth.alt_counts[:, sample] == 1))
        switched = np.diff(filled[rows, sample] == truth.calls[rows, sample])
        switches += switched[np.diff(rows // 512) > 0].tolist()
    assert np.mean(switches) < 0.15  # windows that were not joined would give 0.5


def test_a_filled_haplotype_has_one_alt_of_a_site_at_most():
    dosages = np.array([[60, 100], [70, 0], [55, 55]], np.uint8)
    assert completion._call(dosages, np.array([0, 0, 1])).ravel().tolist() == encode([0, 1, 1], [1, 0, 1]).tolist()


def test_males_are_haploid_on_x_and_females_lack_y(tmp_path):
    x = simulate(20, 100, chromosome="X", start=5_000_000)
    is_male = np.arange(20) % 2 == 0
    x = replace(x, calls=np.where(is_male, x.haploid().calls, x.calls))
    build_panel(tmp_path, x)
    y = simulate(20, 50, chromosome="Y", start=5_000_000).haploid().take(samples=np.flatnonzero(is_male)[::-1])
    panel = build_panel(tmp_path, y)
    np.testing.assert_array_equal(stored_calls(panel, "X"), x.calls)
    np.testing.assert_allclose(panel.reference("X").frequency, (x.alleles == 1).sum(axis=1) / 30, rtol=1e-6)
    np.testing.assert_array_equal(stored_calls(panel, "Y")[:, is_male], y.calls[:, ::-1])
    assert (stored_calls(panel, "Y")[:, ~is_male] == encode(ABSENT, ABSENT)).all()
    assert is_male[np.concatenate(list(vars(panel.split("Y")).values()))].all()


def test_a_table_can_be_a_reference(tmp_path):
    population = simulate(20, 60).haploid()
    names = [f"{row}_chrI_{position}_A_G" for row, position in enumerate(population.variants["position"])]
    table = pl.DataFrame((population.calls.T & 1) + 1, schema=names).insert_column(
        0, pl.Series("id", population.samples)
    )
    table.write_csv(tmp_path / "table.tsv", separator="\t")
    job = job_for(tmp_path, [tmp_path / "table.tsv"], table_coding="1,2", table_missing="0", table_samples="rows")
    panel, (chromosome,) = ensure_panel(job, ignore)
    np.testing.assert_array_equal(stored_calls(panel, chromosome), population.calls)


def test_the_same_reference_is_known_in_another_order_and_spelling(panel, tmp_path):
    again = replace(simulate(120, 400).take(samples=slice(None, None, -1)), chromosome="chr1")
    assert build_panel(tmp_path, again).manifest.chromosomes == panel.manifest.chromosomes


def one_changed_call(population):
    calls = population.calls.copy()
    calls[200, 60] ^= 1
    return replace(population, calls=calls)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (one_changed_call, "other sites or genotypes"),
        (lambda population: population.take(sites=slice(399)), "400 sites, not 399"),
        (lambda population: population.take(samples=slice(100)), "another reference"),
        (lambda population: replace(population, samples=["new", *population.samples[1:]]), "such as 'new'"),
    ],
)
def test_another_reference_is_refused(panel, tmp_path, change, message):
    add_bundle(panel, "mosaic", range(400), (0, 0.5), 0.1)
    before = (panel.path / "panel.json").read_bytes()
    with pytest.raises(InputError, match=message):
        build_panel(tmp_path, change(simulate(120, 400)))
    assert (panel.path / "panel.json").read_bytes() == before


def test_a_panel_with_no_model_gives_way_to_another_reference(panel, tmp_path):
    other = simulate(30, 50, seed=1)
    assert (stored_calls(build_panel(tmp_path, other)) == other.calls).all()


def test_another_map_or_build_is_refused(panel, tmp_path):
    add_bundle(panel, "mosaic", range(400), (0, 0.5), 0.1)
    population = simulate(120, 400)
    (tmp_path / "map").write_text("0 1 0\n2000000 1 6\n")
    with pytest.raises(InputError, match="no genetic map"):
        build_panel(tmp_path, population, maps=[tmp_path / "map"])
    build_panel(tmp_path, population, build="GRCh37")
    with pytest.raises(InputError, match="GRCh37, not GRCh38"):
        build_panel(tmp_path, population, build="GRCh38")


def test_a_map_of_other_chromosomes_is_refused_and_leaves_no_panel(tmp_path):
    (tmp_path / "map").write_text("0 2 0\n2000000 2 6\n")
    with pytest.raises(InputError, match="The map has the chromosomes 2"):
        build_panel(tmp_path, simulate(12, 20), maps=[tmp_path / "map"])
    assert not (tmp_path / "panels" / "p").exists()
