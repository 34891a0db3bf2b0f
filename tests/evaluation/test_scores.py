import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score, f1_score

from genofill_core.data.calls import ABSENT, ALT_COUNT, MISSING, NO_CALL, encode, hide
from genofill_core.evaluation import truth as truth_module
from genofill_core.evaluation.baselines import BASELINES
from genofill_core.evaluation.hiding import choose_hidden
from genofill_core.evaluation.scores import scores_of
from genofill_core.evaluation.sums import ScoreSums
from genofill_core.evaluation.truth import Estimate, Truth
from tests.simulate import simulate

POPULATION = simulate(80, 60, seed=4)
TRUTH = Truth("1", POPULATION.variants, POPULATION.calls)


def score(truth, hidden, estimate, folds=1):
    sums = ScoreSums()
    for samples in np.array_split(np.arange(truth.calls.shape[1]), folds):
        own = Estimate(*(None if part is None else part[:, samples] for part in estimate))
        sums.add(truth, hidden[:, samples], own, samples)
    return {(scores.grouping, scores.group): scores for scores in scores_of(sums)}


def truth_of(calls, sites):
    return Truth("1", POPULATION.variants[: len(sites)].with_columns(site=pl.Series(sites)), np.array(calls))


@pytest.mark.parametrize("folds", [1, 3])
def test_scores_match_plain_formulas_on_the_hidden_genotypes(folds, monkeypatch):
    monkeypatch.setattr(truth_module, "_GENOTYPES_AT_ONCE", 1000)
    rng = np.random.default_rng(0)
    alleles = POPULATION.alleles.reshape(60, 80, 2)
    chance = np.clip(0.6 * alleles + rng.uniform(0, 0.55, alleles.shape), 0, 1)
    one, two, called = chance[..., 0], chance[..., 1], chance > 0.5
    chances = np.stack([(1 - one) * (1 - two), one + two - 2 * one * two, one * two], axis=2)
    hidden, true, dosage = rng.random((60, 80)) < 0.4, alleles.sum(axis=2), one + two
    found = score(TRUTH, hidden, Estimate(encode(called[..., 0], called[..., 1]), dosage, chances), folds)

    per_site = {"iqs": [], "site_r2": [], "info": [], "mach_rsq": []}
    for row, samples in enumerate(hidden):
        x, d, p = true[row, samples], dosage[row, samples], chances[row, samples]
        expected_variance = d.mean() * (1 - d.mean() / 2)
        per_site["mach_rsq"].append(d.var() / expected_variance)
        per_site["info"].append(1 - np.mean(p[:, 1] + 4 * p[:, 2] - d**2) / expected_variance)
        if x.std():
            per_site["site_r2"].append(np.corrcoef(x, d)[0, 1] ** 2)
            per_site["iqs"].append(
                cohen_kappa_score(np.repeat(x, 3), np.tile([0, 1, 2], len(x)), sample_weight=p.ravel())
            )
    minor_true, minor_dosage = (
        np.where(true.mean(axis=1, keepdims=True) > 1, 2 - x, x)[hidden] for x in (true, dosage)
    )
    expected = {name: np.mean(values) for name, values in per_site.items()} | {
        "hidden": hidden.sum(),
        "accuracy": np.mean(called.sum(axis=2)[hidden] == true[hidden]),
        "phased_accuracy": (called == alleles).all(axis=2)[hidden].mean(),
        "f1": f1_score((alleles @ [2, 1])[hidden], (called @ [2, 1])[hidden], average="weighted"),
        "mse": np.mean((dosage - true)[hidden] ** 2),
        "r2": np.corrcoef(minor_true, minor_dosage)[0, 1] ** 2,
    }
    assert found["all", "all"].model_dump(include=set(expected)) == pytest.approx(expected)
    common = np.minimum(true.mean(axis=1), 2 - true.mean(axis=1)) > 0.1
    assert found["maf", "0.05-0.5"].mse == pytest.approx(np.mean((dosage - true)[common][hidden[common]] ** 2))


def test_a_multi_allelic_genotype_is_right_only_as_a_whole():
    # Five samples are 1|2. They are called 1|2, 2|1, 1/2, 1|0 and not at all.
    truth = truth_of([[encode(1, 0)] * 5, [encode(0, 1)] * 5], [0, 0])
    first = [encode(1, 0), encode(0, 1), encode(0, 1, False), encode(1, 0), NO_CALL]
    second = [encode(0, 1), encode(1, 0), encode(0, 1, False), encode(0, 0), NO_CALL]
    found = score(truth, np.ones((2, 5), bool), Estimate.certain(np.array([first, second], np.uint8)))
    scores = found["alleles", "multi-allelic"]
    assert (scores.hidden, scores.unanswered, scores.accuracy, scores.phased_accuracy) == (5, 1, 0.6, 0.4)
    assert scores.iqs is None


def test_unknown_truth_is_not_scored_and_unphased_truth_has_no_phase_to_miss():
    truth = truth_of([[encode(0, 1, False), encode(1, MISSING), encode(1, ABSENT), encode(0, ABSENT)]], [0])
    called = np.array([[encode(1, 0), encode(0, 0), encode(1, ABSENT), encode(1, ABSENT)]])
    scores = score(truth, np.ones((1, 4), bool), Estimate.certain(called))["all", "all"]
    assert (scores.hidden, scores.accuracy, scores.phased_accuracy, scores.mse) == pytest.approx(
        (3, 2 / 3, 2 / 3, 1 / 3)
    )


def test_ld_is_the_highest_r2_with_another_site():
    varying = POPULATION.take(POPULATION.alt_counts.std(axis=1) > 0)
    r2 = np.corrcoef(varying.alt_counts) ** 2 - np.eye(len(varying.calls))
    assert Truth("1", varying.variants, varying.calls).ld == pytest.approx(r2.max(axis=1), abs=1e-4)


def test_variant_types():
    alleles = {"ref": ["A", "A", "AC", "A", "A"], "alt": ["C", "AT", "GT", "<CN0>", "<B>"]}
    variants = pl.DataFrame(alleles | {"svtype": [None, None, None, "DEL", None], "site": range(5)})
    assert Truth("1", variants, POPULATION.calls[:5]).groups["type"].to_list() == [
        "SNV",
        "indel",
        "MNV",
        "DEL",
        "other",
    ]


@pytest.mark.parametrize("scheme", ["random", "maf", "ld", "array"])
def test_hiding_takes_its_share_and_whole_sites(scheme):
    truth = truth_of(POPULATION.calls, np.arange(60) * 3 // 4)
    hidden = choose_hidden(truth, scheme, 0.4, np.random.default_rng(0))
    by_site = hidden[truth.first_rows]
    assert (hidden == by_site[truth.site_of_row]).all()
    assert by_site.mean() == pytest.approx(0.4, abs=0.01)
    assert (hidden == hidden[:, :1]).all() == (scheme == "array")
    if scheme in ("maf", "ld"):
        for name in truth.groups[scheme].unique():
            in_bin = by_site[(truth.groups[scheme] == name).to_numpy()]
            assert np.abs(in_bin.sum(axis=0) - 0.4 * len(in_bin)).max() < 1


@pytest.mark.parametrize("haploid", [False, True])
def test_knn_and_svd_beat_the_mode(haploid):
    known, targets = (POPULATION.haploid() if haploid else POPULATION).split(20)
    truth, hidden = Truth("1", targets.variants, targets.calls), np.random.default_rng(0).random((60, 20)) < 0.2
    given = np.where(hidden, hide(targets.calls), targets.calls)
    accuracy = {
        name: score(truth, hidden, BASELINES[name](truth, known.with_gaps(0.1).calls, given))["all", "all"].accuracy
        for name in ("mode", "knn", "svd")
    }
    assert min(accuracy["knn"], accuracy["svd"]) > accuracy["mode"] + 0.03 > 0.6


def test_the_mode_of_a_multi_allelic_site_is_its_commonest_genotype():
    # 1|1 twice, 2|2 three times, 0|0 twice, and gaps. Row by row, the mode would be 0|0.
    reference = np.array([[5, 5, 0, 0, 0, 0, 0, *[NO_CALL] * 4], [0, 0, 5, 5, 5, 0, 0, *[NO_CALL] * 4]], np.uint8)
    gaps = np.full((2, 1), NO_CALL, np.uint8)
    assert ALT_COUNT[BASELINES["mode"](truth_of(gaps, [0, 0]), reference, gaps).calls].ravel().tolist() == [0, 2]


def test_the_mode_ignores_phase():
    reference = encode([[0, 0, 0, 0, 0, 1, 1]], [[0, 0, 0, 1, 1, 0, 0]])
    gaps = np.full((1, 1), NO_CALL, np.uint8)
    assert BASELINES["mode"](truth_of(gaps, [0]), reference, gaps).dosage.item() == 1


def test_nearest_goes_by_position_or_by_order():
    calls = encode([[0], [MISSING], [MISSING], [1]], ABSENT)
    sites = Truth("1", POPULATION.variants[:4].with_columns(position=pl.Series([10, 90, 95, 100])), calls)
    assert BASELINES["nearest"](sites, calls, calls).dosage.ravel().tolist() == [0, 1, 1, 1]
    assert BASELINES["nearest-order"](sites, calls, calls).dosage.ravel().tolist() == [0, 0, 1, 1]
