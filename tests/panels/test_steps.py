"""Training at the scale of a genome, with its limits made small."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from genofill.training import networks, planning, steps, train
from genofill.training.plan import LEARN, open_run
from genofill.training.scoring import Scorer, summarise
from genofill_core.errors import InputError
from genofill_core.models.bins import MissingRateBin
from genofill_core.mosaic import architecture
from models_store.archive import export_panel, import_panel
from models_store.bundles import SCORES_FILE, WEIGHTS_FILE, get_bundle, list_bundles, set_retired
from models_store.choice import FREQUENCIES, choose, parse_pins
from models_store.loading import held_out_r2, load_model
from models_store.panels import open_panel
from models_store.row_scores import RowScores
from tests.panels.helpers import add_bundle, build_panel, job_for
from tests.simulate import simulate

GAPS, ARRAY = MissingRateBin(0, 0.5), MissingRateBin(0.8, 0.9)
ONE_BIN = {"architecture": "mosaic", "missing_rate": str(ARRAY)}
TWO_BINS = {"architecture": "mosaic", "missing_rate": f"{GAPS},{ARRAY}"}
ALL = range(400)


@pytest.fixture
def small_regions(monkeypatch):
    monkeypatch.setattr(planning, "REGION_ROWS", 100)
    monkeypatch.setattr(planning, "STEP_REGIONS", 3)


@pytest.fixture(scope="module")
def learn_once():
    learned, learn = {}, architecture._learn

    def remembered(regions, bin_, seed):
        learned[bin_] = learned.get(bin_) or learn(regions, bin_, seed)
        return learned[bin_]

    return remembered


@pytest.fixture
def sampled(panel, tmp_path, small_regions, learn_once, monkeypatch):
    """Trains the panel so that its bin for gaps is scored on a sample, and returns the two bins' models."""
    monkeypatch.setattr(planning, "DENSE_TYPED_PER_CM", 1)
    monkeypatch.setattr(architecture, "_learn", learn_once)

    def run():
        train(job_for(tmp_path, **TWO_BINS))
        return [bundle for bundle in list_bundles(panel) if bundle.manifest.architecture == "mosaic"]

    return run


def n_lessons(folder, **options):
    return sum(step.stage == LEARN for step in steps.prepare(job_for(folder, **ONE_BIN, **options)))


def weights_of(panel):
    return {bundle.manifest.chromosome: bundle.manifest.files[WEIGHTS_FILE] for bundle in list_bundles(panel)}


def test_steps_can_be_repeated_and_run_in_any_order(panel, tmp_path, small_regions, learn_once, monkeypatch):
    monkeypatch.setattr(architecture, "_learn", learn_once)
    shutil.copytree(tmp_path / "panels", tmp_path / "whole" / "panels")
    train(job_for(tmp_path / "whole", **TWO_BINS))
    job = job_for(tmp_path, **TWO_BINS)
    planned = steps.prepare(job)
    assert [step.stage for step in planned] == ["learn", "learn", "score", "score", "store"]
    for step in sorted(2 * planned[::-1], key=lambda step: step.wave):
        steps.run_step(job, step)
    bundles = list_bundles(panel)
    assert steps.finish(job).model_ids == [bundle.id for bundle in bundles]
    assert [(bundle.manifest.core, bundle.edges) for bundle in bundles] == [(ALL, [0, 100, 200, 300, 400])] * 2
    whole = list_bundles(open_panel(tmp_path / "whole" / "panels", "p"))
    assert [bundle.manifest.files for bundle in bundles] == [bundle.manifest.files for bundle in whole]
    assert steps.prepare(job) == [] and steps.finish(job).n_trained == 0

    # One model serves the chromosome, and yet each region has the bin of its own missing rate.
    choices = choose(panel, "1", ALL, lambda rows: 0.1 if rows.start == 100 else 0.85)
    gaps, array = (bundle.id for bundle in bundles)
    assert [(one.start_row, one.model_id) for one in choices] == [(0, array), (100, gaps), (200, array)]


def test_a_step_refuses_a_panel_that_was_replaced(panel, tmp_path):
    job = job_for(tmp_path, **ONE_BIN)
    first, *_ = steps.prepare(job)
    build_panel(tmp_path, simulate(12, 30))
    with pytest.raises(InputError, match="deleted or replaced"):
        steps.run_step(job, first)


def test_chromosomes_that_are_alike_share_what_is_learned_whenever_they_come(tmp_path):
    one, two, three = (simulate(30, 100, chromosome=name, seed=int(name)) for name in "123")
    build_panel(tmp_path, one, two)
    assert n_lessons(tmp_path) == 1
    train(job_for(tmp_path, **ONE_BIN))
    panel = build_panel(tmp_path, three)
    assert (n_lessons(tmp_path), n_lessons(tmp_path, region="3"), n_lessons(tmp_path, region="3", seed=1)) == (0, 0, 1)
    assert n_lessons(tmp_path, region=f"3:1-{three.variants['position'][50]}") == 1
    train(job_for(tmp_path, region="3", **ONE_BIN))
    assert len(weights_of(panel)) == 3 and len(set(weights_of(panel).values())) == 1
    assert len({bundle.manifest.files[SCORES_FILE] for bundle in list_bundles(panel)}) == 3

    set_retired(panel, [bundle.id for bundle in list_bundles(panel)])
    assert n_lessons(tmp_path) == 1


@pytest.mark.parametrize("unlike", ["sparser", "haploid", "fewer samples"])
def test_a_chromosome_of_another_kind_learns_for_itself(tmp_path, unlike):
    other = simulate(30, 100, chromosome="2")
    sparser = replace(other, variants=other.variants.with_columns(other.variants["position"] * 3))
    build_panel(tmp_path, simulate(30, 100))
    build_panel(tmp_path, {"sparser": sparser, "haploid": other.haploid()}.get(unlike) or other.take(samples=slice(15)))
    assert n_lessons(tmp_path) == 2


def test_a_short_chromosome_teaches_no_long_one(tmp_path):
    build_panel(tmp_path, simulate(30, 30))
    train(job_for(tmp_path, **ONE_BIN))
    build_panel(tmp_path, simulate(30, 100, chromosome="2"))
    assert n_lessons(tmp_path) == 1


def test_a_dense_bin_is_scored_on_a_sample_and_borrows_each_sites_r2(panel, sampled):
    gaps, array = sampled()
    assert np.unique(np.flatnonzero(gaps.row_scores(str(GAPS), ALL).hidden) // 100).tolist() == [2]
    assert np.unique(np.flatnonzero(array.row_scores(str(ARRAY), ALL).hidden) // 100).tolist() == [0, 1, 2, 3]
    (choice,) = choose(panel, "1", range(150), lambda rows: 0.1)
    assert (choice.model_id, choice.mse) == (gaps.id, gaps.manifest.scores[str(GAPS)].mse)
    assert "on a sample" in choice.reason
    r2 = held_out_r2(panel, choice, choice.rows)
    np.testing.assert_array_equal(r2, array.row_scores(str(ARRAY), choice.rows).r2)
    assert np.nanmean(r2) > 0.2


@pytest.mark.parametrize("network_comes", ["first", "last"])
def test_a_network_meets_mosaic_on_the_same_masks(panel, sampled, tmp_path, network_comes):
    rows = range(20, 90)
    if network_comes == "last":
        sampled()
        steps.prepare(job := job_for(tmp_path, **TWO_BINS))
        with open_run(job) as run:
            reference = panel.learning_reference("1")
            for _ in range(2):
                networks._score_rivals(run, reference, run.scorer(reference), rows, [GAPS])
    network = add_bundle(panel, "stici", rows, GAPS, 0.19)
    assert len(sampled()) == (3 if network_comes == "last" else 2)
    (choice,) = choose(panel, "1", rows, lambda rows: 0.1)
    assert choice.model_id != network.id and "ahead of stici" in choice.reason and "sample" not in choice.reason

    train(job_for(tmp_path, architecture="mosaic", missing_rate=str(GAPS), minutes=1))  # alone, a bin is never sampled
    newest = max(list_bundles(panel), key=lambda bundle: bundle.manifest.created)
    scores = newest.row_scores(str(GAPS), rows)
    chosen = get_bundle(panel, "1", choice.model_id).row_scores(str(GAPS), rows)
    np.testing.assert_array_equal([chosen.hidden, chosen.baseline_error], [scores.hidden, scores.baseline_error])


def test_frequencies_take_only_the_regions_where_the_model_loses(panel):
    bundle = add_bundle(panel, "mosaic", ALL, ARRAY, np.repeat([0.01, 0.3, 0.01, 0.01], 100), borders=[100, 200, 300])
    choices = choose(panel, "1", range(50, 400), lambda rows: 0.85)
    assert [(one.start_row, one.model_id) for one in choices] == [(50, bundle.id), (100, FREQUENCIES), (200, bundle.id)]


def test_many_short_contigs_share_their_bundles(tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "MOST_APART", 3)
    monkeypatch.setattr(planning, "REGION_ROWS", 130)
    monkeypatch.setattr(planning, "STEP_REGIONS", 1)
    contigs = [simulate(40, 60 + number, chromosome=f"ctg{number}", seed=number) for number in range(4)]
    panel = build_panel(tmp_path, *contigs, simulate(40, 60, chromosome="haploid").haploid())
    result = train(job_for(tmp_path, **TWO_BINS))
    assert result.n_trained == 4 and result.is_new
    assert sorted(train(job_for(tmp_path, **TWO_BINS)).model_ids) == sorted(result.model_ids)
    assert list_bundles(panel)[-1].manifest.region.endswith("and 3 more contigs")

    export_panel(panel, tmp_path / "p.zip", [list_bundles(panel)[-1].id])
    copy = import_panel(tmp_path / "other", tmp_path / "p.zip")
    assert list(copy.chromosomes) == [one.chromosome for one in contigs] and len(list_bundles(copy)) == 1

    rates = dict(zip(copy.chromosomes, [0.1, 0.85, 0.85, 0.1], strict=True))

    def choices(rate_of, **request):
        rows = {name: range(panel.chromosomes[name].n_rows) for name in rates}
        return [
            one for name in rates for one in choose(panel, name, rows[name], lambda _, n=name: rate_of(n), **request)
        ]

    first = choices(rates.get)
    assert [one.missing_rate_bin for one in first] == list(map(str, [GAPS, ARRAY, ARRAY, GAPS]))
    pinned = choices(lambda name: 0.5, pins=parse_pins(panel, ",".join(one.pin for one in first)))
    assert [(one.model_id, one.rows) for one in pinned] == [(one.model_id, one.rows) for one in first]
    for choice in first:  # each contig finds its own rows among the scores, and they are those of the contig alone
        reference = panel.learning_reference(choice.chromosome)
        scorer, bin_ = (
            Scorer(reference, panel.split(choice.chromosome).scoring, 0),
            GAPS if choice.missing_rate < 0.5 else ARRAY,
        )
        (alone,) = scorer.score(load_model(panel, choice.model_id, reference), [choice.rows], bin_)
        np.testing.assert_array_equal(held_out_r2(panel, choice, choice.rows), alone.rows.r2)
        assert choice.mse == pytest.approx(summarise(alone.totals).mse, rel=0.01) and choice.mse < choice.baseline_mse


def test_packed_scores_keep_counts_and_r2_exactly_and_errors_closely():
    rng = np.random.default_rng(0)
    errors = np.exp(rng.uniform(-9, 6.6, (2, 500))).astype(np.float32)
    r2 = np.where(rng.random(500) < 0.3, np.nan, rng.random(500)).astype(np.float16)
    scores = RowScores(hidden=np.arange(500, dtype=np.uint16), error=errors[0], baseline_error=errors[1], r2=r2)
    again = RowScores.unpack(scores.pack(), 500)
    np.testing.assert_array_equal([again.hidden, again.r2], [scores.hidden, r2])
    np.testing.assert_allclose([again.error, again.baseline_error], errors, rtol=0.01)
    for packed, n_rows in [(scores.pack(), 499), (scores.pack()[:-9], 500), (scores.pack()[9:], 500)]:
        with pytest.raises(ValueError, match=r"reshape|[Zz]standard|frame"):
            RowScores.unpack(packed, n_rows)
