"""The verdict and its figures describe the file that was delivered."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from genofill.imputation.accuracy import hiding, strata
from genofill_core.data.calls import NO_CALL
from genofill_core.phasing.donor_tiers import donor_tiers
from tests.imputation.jobs import ARRAY, TRUTH
from tests.simulate import simulate

ROWS = np.arange(1200)
GAPS = range(201, 400), range(701, 1000)
GAPPED = TRUTH.take((ROWS % 4 == 0) & ~np.isin(ROWS, [*GAPS[0], *GAPS[1]]))


def showing(population, shown):
    return replace(population, calls=np.where(shown, population.unphased().calls, np.uint8(NO_CALL)))


def mixed_density(n_sites, n_samples, every):
    return (np.arange(n_sites) % every == 0)[:, None] | (np.arange(n_samples) % 2 == 0)


def two_arrays(n_sites, n_samples):
    site = np.arange(n_sites)[:, None]
    return (site % 2 == np.arange(n_samples) % 2) | (site % 9 == 0)


@pytest.mark.parametrize(
    ("panel", "truth", "shown"),
    [
        ("sim", TRUTH.array(2), mixed_density(600, 40, 15)),
        ("self", simulate(120, 120, seed=7), mixed_density(120, 120, 15)),
        ("self", simulate(120, 120, seed=7), two_arrays(120, 120)),
    ],
    ids=["mixed density", "mixed density and no panel", "two arrays and no panel"],
)
def test_measured_accuracy_is_that_of_the_filled_calls(lab, panel, truth, shown):
    result = lab.run(showing(truth, shown), panel=panel)
    typed = [bool(record.INFO.get("TYPED")) for record in result.records]
    correct = (result.alleles[typed].sum(axis=2) == truth.alt_counts)[~shown].mean()
    accuracy = result.quality.accuracy
    assert accuracy.covers == "filled_calls" and -0.04 < accuracy.concordance - correct < 0.02
    assert result.quality.typed_accuracy.concordance > correct + 0.02


def test_samples_are_thinned_only_where_the_gaps_have_a_pattern():
    assert hiding.thinnings(ARRAY.with_gaps(0.4).calls, ARRAY.samples, 3, False).masks == []
    shown = mixed_density(300, 40, 8)
    masks, share = hiding.thinnings(showing(ARRAY, shown).calls, ARRAY.samples, 3, False)
    thinned = np.concatenate([np.flatnonzero(mask.any(axis=0)) for mask in masks])
    assert share == 1 and len(set(thinned)) == len(thinned) == 6 and not (thinned % 2).any()
    assert all((mask[:, mask.any(axis=0)] == ~shown[:, 1:2]).all() for mask in masks)


def test_weights_give_the_hidden_calls_each_margin_of_the_filled_ones():
    hidden, filled = np.random.default_rng(0).integers(1, 100, (2, *strata.STRATA)).astype(float)
    weighed = hidden * strata.weights(hidden, hidden, filled)
    for others in [(0, 1), (0, 2), (1, 2)]:
        assert weighed.sum(axis=others) == pytest.approx(filled.sum(axis=others), rel=1e-4)


def test_with_no_panel_each_site_is_copied_from_the_samples_that_have_it():
    assert len(donor_tiers(np.random.default_rng(0).random((40, 300)) < 0.5)) == 1
    shown = two_arrays(90, 40)
    for tier in donor_tiers(shown.T):
        assert np.array_equal(shown[tier.sites].all(axis=0), np.isin(np.arange(40), tier.donors))
        assert np.array_equal(tier.guessed, ~shown[:, tier.donors].any(axis=1))


def test_each_weak_stretch_has_its_own_borders_and_figures(lab, small_chunks):
    result = lab.run(GAPPED)
    weak, sites = [region for region in result.quality.regions if region.flags], result.table("sites.tsv.gz")
    assert [[one.start, one.end] for one in weak] == [sites["position"][[gap[0], gap[-1]]].to_list() for gap in GAPS]
    for stretch, gap in zip(weak, GAPS, strict=True):
        common = sites[gap.start : gap.stop].filter(pl.col("panel_af").is_between(0.05, 0.95, closed="none"))
        assert (stretch.imputed_sites, stretch.mean_r2_common) == (
            len(gap),
            pytest.approx(common["r2"].mean(), abs=1e-4),
        )
    named = [point.split()[0] for point in result.quality.verdict.look_at if "is weak" in point]
    assert named == [f"1:{one.start}-{one.end}" for one in weak[::-1]]


def test_a_stretch_is_weak_by_its_r2_alone_where_most_samples_lack_its_typed_sites(lab):
    result = lab.run(showing(ARRAY, ~np.isin(np.arange(300), range(100, 220))[:, None] | (np.arange(40) < 16)))
    [weak] = [region for region in result.quality.regions if region.flags]
    positions = TRUTH.variants["position"]
    assert weak.flags == ["low R2"] and positions[340] < weak.start < positions[640] < weak.end < positions[940]


def test_one_sample_loses_the_sites_in_its_gaps_to_the_filter(lab):
    sites = lab.run(GAPPED.take(samples=[3]), min_r2=0.8).table("sites.tsv.gz")
    is_kept, in_gaps = (sites["status"] == "imputed").to_numpy(), np.isin(ROWS, [*GAPS[0], *GAPS[1]])
    assert (sites["held_out_r2"].filter(in_gaps) >= 0.8).mean() > 0.3
    assert not is_kept[in_gaps].any() and is_kept[:100].mean() > 0.3


def test_a_mostly_imputed_site_is_filtered_and_every_count_matches_the_file(lab):
    shown = mixed_density(300, 40, 10)
    result = lab.run(showing(ARRAY, shown), min_r2=0.85)
    summary, typed = result.quality.summary, [record for record in result.records if record.INFO.get("TYPED")]
    assert min(record.INFO["R2"] for record in result.records) >= 0.8499
    assert 30 <= summary.written_typed_sites == len(typed) < 300
    assert summary.written_imputed_sites == summary.sites_r2_08 == len(result.records) - len(typed)
    assert summary.filtered_sites == (result.table("sites.tsv.gz")["status"] == "filtered").sum()
    assert summary.filled_genotypes == 20 * (len(typed) - 30)
    assert f"The file has {summary.written_imputed_sites} new sites" in result.quality.verdict.explanation
    assert f"Imputed sites</dt><dd>{summary.written_imputed_sites}<" in (result.folder / "report.html").read_text()


def test_unused_sites_and_unfilled_calls_are_named(lab):
    beyond = simulate(200, 700, seed=8, start=9_000_000).split(40)[1].with_gaps(0.1)
    quality = lab.run(ARRAY, beyond).quality
    assert quality.summary.unfilled_genotypes == (beyond.calls == NO_CALL).sum()
    assert quality.verdict.level == "check" and "300 of 1,000 uploaded sites" in quality.verdict.explanation
    assert any(f"{quality.summary.unfilled_genotypes:,} missing calls" in point for point in quality.verdict.look_at)


def test_r2_and_the_held_out_r2_are_compared_at_the_same_sites(plain):
    sites = plain.table("sites.tsv.gz").filter(status="imputed").drop_nulls(["r2", "held_out_r2"])
    maf = (0.5 - (sites["panel_af"] - 0.5).abs()).round(6)
    for one in plain.quality.maf_bins[1:]:
        own = sites.filter(maf.is_between(one.low, one.high, closed="right"))
        assert one.held_out_sites == len(own)
        assert [one.r2_at_held_out_sites, one.held_out_r2] == pytest.approx(
            [own["r2"].mean(), own["held_out_r2"].mean()], abs=1e-4
        )
