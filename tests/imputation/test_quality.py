import hashlib
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from genofill.imputation import steps
from genofill.imputation.accuracy import hiding, placing
from genofill.imputation.workspace import Workspace
from genofill.quality import Quality
from genofill_core.data.calls import encode
from tests.imputation.jobs import ARRAY, TRUTH


def noise(shape, seed=0):
    return encode(*np.random.default_rng(seed).integers(0, 2, (2, *shape)))


def test_quality_json_lists_every_file_with_its_checksum(plain):
    assert Quality.model_validate_json((plain.folder / "quality.json").read_bytes()) == plain.quality
    others = {path for path in plain.folder.iterdir() if path.name not in ("quality.json", "report.html")}
    assert plain.checksums() == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in others}
    assert str(plain.folder.parent) not in (plain.folder / "quality.json").read_text()


def test_the_summary_agrees_with_the_site_table(lab, small_chunks):
    result = lab.run(ARRAY)
    quality, sites = result.quality, result.table("sites.tsv.gz")
    imputed = sites.filter(status="imputed")
    assert (quality.summary.typed_sites, quality.summary.imputed_sites, quality.summary.written_sites) == (
        300,
        900,
        1200,
    )
    assert quality.summary.mean_r2 == pytest.approx(imputed["r2"].mean(), abs=1e-5)
    assert quality.summary.sites_r2_08 == (imputed["r2"] >= 0.8).sum()
    assert sum(quality.plots.r2_histogram) == imputed["r2"].count()
    assert sum(cell[2] for cell in quality.plots.frequency_cells) == 300
    for place in [*quality.regions, *quality.plots.genome]:
        own = imputed.filter(pl.col("position").is_between(place.start, place.end))
        assert (place.imputed_sites, place.mean_r2) == (len(own), pytest.approx(own["r2"].mean(), abs=1e-5))
    common = imputed.filter(pl.col("panel_af").is_between(0.05, 0.95, closed="none"))
    assert quality.maf_bins[-1].mean_r2 == pytest.approx(common["r2"].mean(), abs=1e-5)
    assert sum(sample.hidden_genotypes for sample in quality.samples) == quality.accuracy.genotypes
    assert [(model.architecture, model.missing_rate) for model in quality.models] == [("mosaic", 0.75)]


def test_measured_accuracy_tracks_the_truth(lab, monkeypatch):
    monkeypatch.setattr(placing, "CHECKED_SHARE", 1)
    result = lab.run(ARRAY)
    untyped = np.arange(1200) % 4 > 0
    right = (result.alleles.sum(axis=2) == TRUTH.alt_counts)[untyped].mean()
    assert result.quality.accuracy.concordance == pytest.approx(right, abs=0.04)
    assert result.quality.accuracy.concordance > result.quality.accuracy.baseline_concordance + 0.2
    assert result.table("sites.tsv.gz").filter(status="typed")["er2"].median() > 0.7


@pytest.mark.parametrize(("panel", "phased"), [("sim", True), ("sim", False), ("self", False)])
def test_noise_cannot_be_predicted_so_nothing_hidden_leaks(lab, panel, phased):
    upload = replace(ARRAY, calls=noise(ARRAY.calls.shape)).with_gaps(0.05)
    result = lab.run(upload if phased else upload.unphased(), panel=panel)
    assert result.quality.accuracy.genotypes > 200 and result.quality.accuracy.concordance < 0.6
    assert result.quality.verdict.level == "poor"


def test_the_check_is_a_small_share_and_has_no_effect_on_the_genotypes(lab, plain, monkeypatch, small_chunks):
    job = lab.job(TRUTH)
    steps.prepare(job)
    assert 100 <= sum(stop - start for start, stop in (one.checked for one in Workspace(job).plan.chunks)) <= 120
    before = lab.run(ARRAY)
    monkeypatch.setattr(hiding, "HIDDEN_SHARE", 0.5)
    after = lab.run(ARRAY)
    assert after.quality.accuracy.genotypes > 3 * before.quality.accuracy.genotypes
    assert after.checksums()["imputed.vcf.gz"] == before.checksums()["imputed.vcf.gz"]


def test_a_poor_sample_and_a_bare_region_are_named_and_kept(lab, small_chunks):
    calls = TRUTH.calls.copy()
    calls[:, 7] = noise((1200,))
    result = lab.run(replace(TRUTH, calls=calls).take(np.arange(1200) // 200 != 2))
    assert [one.name for one in result.quality.samples if "low concordance" in one.flags] == [TRUTH.samples[7]]
    assert [region.flags for region in result.quality.regions] == [[], ["no typed site"], []]
    assert result.dosages.shape == calls.shape
    left_out = result.table("samples.tsv")["left_out_concordance"]
    assert left_out[7] < 0.6 and left_out.median() > 0.95


def test_names_never_become_formulas_in_the_summary_tables(lab):
    names = ["=1+1", "+x", "-y", "@z", '"=quoted"', "é <b>", *ARRAY.samples[6:]]
    variants = ARRAY.variants.with_columns(id="=" + pl.col("id"), ref="alt", alt="ref")
    result = lab.run(replace(ARRAY, samples=names, variants=variants))
    assert result.table("samples.tsv")["sample"].to_list() == ["'" + name for name in names[:4]] + names[4:]
    assert result.table("sites.tsv.gz")["id"][0] == result.table("excluded.tsv")["id"][0] == "'=rs1x0"
    assert [sample.name for sample in result.quality.samples] == names
    assert result.records[0].ID == "=rs1x0"
