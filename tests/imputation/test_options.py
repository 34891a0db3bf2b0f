import csv
import io
import subprocess

import cyvcf2
import numpy as np
import pgenlib
import pytest

from genofill.imputation import steps
from genofill.quality import Quality
from genofill_core.data.calls import NO_CALL
from genofill_core.errors import InputError
from tests.imputation.jobs import ARRAY, TRUTH, X_ARRAY
from tests.simulate import simulate, write_vcf

SUMMARIES = {"sites.tsv.gz", "samples.tsv", "excluded.tsv", "quality.json", "report.html"}


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_min_r2_leaves_out_imputed_sites_only(lab, plain):
    result = lab.run(ARRAY, min_r2=0.9)
    kept = [record for record in plain.records if record.INFO.get("TYPED") or (record.INFO.get("R2") or 0) >= 0.8999999]
    assert list(map(str, result.records)) == list(map(str, kept))
    filtered = (result.table("sites.tsv.gz")["status"] == "filtered").sum()
    assert result.quality.summary.filtered_sites == filtered == 1200 - len(kept) > 0


def test_one_sample_has_no_r2_and_is_filtered_by_the_local_one(lab):
    result = lab.run(ARRAY.take(samples=[0]), min_r2=0.8)
    imputed = [record for record in result.records if not record.INFO.get("TYPED")]
    assert 0 < len(imputed) < 900
    assert all(";R2=.;" in str(record) and record.INFO["LOCAL_R2"] >= 0.7999 for record in imputed)
    assert result.quality.summary.mean_r2 is None


def test_a_region_is_imputed_with_its_flanks(lab, plain):
    start, end = TRUTH.variants["position"][[301, 398]]
    result = lab.run(ARRAY, X_ARRAY, region=f"chr1:{start:,}-{end}")
    assert [record.POS for record in result.records] == TRUTH.variants["position"][301:399].to_list()
    assert np.abs(result.dosages - plain.dosages[301:399]).mean() < 0.002


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": "1:5-6"}, "no site to impute in 1:5-6"),
        ({"region": "1:9-2"}, "not a region"),
        ({"region": "9"}, "9"),
        ({"architecture": "scda"}, "no scda model"),
        ({"output_format": "table"}, "layout of an uploaded table"),
        ({"panel": "other"}, "no panel named 'other'"),
        ({"models": "mosaic-0"}, "no model 'mosaic-0'"),
        ({"panel": "self", "models": "mosaic-0"}, "no stored models"),
    ],
)
def test_an_option_that_cannot_be_met_is_refused_with_no_genotypes_written(lab, options, message):
    job = lab.job(ARRAY, **options)
    with pytest.raises(InputError, match=message):
        steps.run(job)
    assert not list(job.out_dir.glob("imputed*"))


def test_pinned_models_repeat_a_result(lab, plain):
    result = lab.run(ARRAY, models=",".join(model.pin for model in plain.quality.models))
    assert result.checksums() == plain.checksums()
    assert "pinned" in result.quality.models[0].why


@pytest.mark.parametrize("name", ["imputed.vcf.gz", "imputed.bcf"])
def test_the_header_names_what_made_the_result(lab, plain, name):
    result = lab.run(ARRAY, output_format=name.split(".")[1])
    assert {
        f"##source=genofill {plain.quality.provenance.versions['genofill']}",
        "##genofill_panel=sim",
        "##genofill_build=GRCh37",
        f"##genofill_models={plain.quality.models[0].pin}",
    } <= set(cyvcf2.VCF(str(result.folder / name)).raw_header.splitlines())


def test_bcf_by_chromosome(lab, plain):
    result = lab.run(ARRAY, X_ARRAY, output_format="bcf", split_chromosomes=True)
    assert names_in(result.folder) - SUMMARIES == {f"imputed.{c}.bcf{end}" for c in "1X" for end in ("", ".csi")}
    first, x = (cyvcf2.VCF(str(result.folder / f"imputed.{name}.bcf")) for name in "1X")
    assert np.array_equal([record.format("DS")[:, 0] for record in first], plain.dosages)
    assert len(list(x("X:10000000-10049999"))) == 50


def test_pgen_keeps_the_families_and_phenotypes_of_a_plink_set(lab, tmp_path):
    people = [
        f"family{number // 2}\t{name}\t0\t0\t{1 + number % 2}\t{number + 0.5}"
        for number, name in enumerate(ARRAY.samples)
    ]
    vcf = write_vcf(tmp_path / "in.vcf", ARRAY)
    subprocess.run(["plink2", "--vcf", vcf, "--make-bed", "--out", tmp_path / "in"], check=True, capture_output=True)
    (tmp_path / "in.fam").write_text("\n".join(people) + "\n")
    result = lab.run(*(tmp_path / f"in.{end}" for end in ("bed", "bim", "fam")), output_format="pgen")
    assert (result.folder / "imputed.psam").read_text().splitlines() == ["#FID\tIID\tPAT\tMAT\tSEX\tPHENO1", *people]
    subprocess.run(
        ["plink2", "--pfile", result.folder / "imputed", "--glm", "allow-no-covars", "--out", tmp_path / "out"],
        check=True,
        capture_output=True,
    )
    assert len((tmp_path / "out.PHENO1.glm.linear").read_text().splitlines()) == 1 + 1200


def test_pgen(lab, plain):
    result = lab.run(ARRAY, output_format="pgen")
    assert names_in(result.folder) - SUMMARIES == {"imputed.pgen", "imputed.pvar", "imputed.psam"}
    dosages = np.empty(plain.dosages.shape, np.float32)
    pgenlib.PgenReader(bytes(result.folder / "imputed.pgen")).read_dosages_range(0, 1200, dosages)
    assert dosages == pytest.approx(plain.dosages, abs=1e-3)


@pytest.mark.parametrize(
    ("samples_in_rows", "separator", "codes", "gap"), [(True, "\t", "12", "0"), (False, ",", "012", "NA")]
)
def test_a_table_comes_back_in_its_own_layout_and_coding(lab, tmp_path, samples_in_rows, separator, codes, gap):
    truth = simulate(60, 150, seed=4)
    counts = truth.alleles[:, 0::2] if len(codes) == 2 else truth.alt_counts
    gaps = truth.with_gaps(0.1).calls == NO_CALL
    names = ["with, comma", *truth.samples[1:]]

    def text(counts, gaps):
        cells = np.where(gaps, gap, np.array(list(codes))[counts])
        table = np.array([["id", *names], *([f"m{row}", *line] for row, line in enumerate(cells))])
        out = io.StringIO()
        csv.writer(out, delimiter=separator, lineterminator="\n").writerows(table.T if samples_in_rows else table)
        return out.getvalue()

    (tmp_path / "table").write_text(text(counts, gaps))
    layout = {"table_coding": ",".join(codes), "table_samples": "rows" if samples_in_rows else "columns"}
    result = lab.run(tmp_path / "table", panel="self", table_missing=gap, **layout)
    called = np.array([(record.genotype.array()[:, :-1] == 1).sum(axis=1) for record in result.records])
    assert (result.folder / ("imputed.tsv" if samples_in_rows else "imputed.csv")).read_text() == text(called, False)
    assert np.array_equal(called[~gaps], counts[~gaps])


def test_qc_mode_stops_after_the_checks(lab):
    job = lab.job(ARRAY, mode="qc")
    assert steps.prepare(job) == []
    result = lab.run(ARRAY.with_gaps(0.1), mode="qc")
    assert names_in(result.folder) == SUMMARIES
    assert (result.quality.outcome, result.quality.summary.typed_sites, result.quality.models) == ("checked", 300, [])
    sites = result.table("sites.tsv.gz")
    assert sites["id"].to_list() == ARRAY.variants["id"].to_list()
    assert sites["call_rate"].mean() == pytest.approx(0.9, abs=0.01)


def test_a_job_that_fails_qc_leaves_its_findings(lab):
    job = lab.job(simulate(20, 400, seed=9, start=11_600, spacing=3000))
    with pytest.raises(InputError) as refusal:
        steps.prepare(job)
    assert names_in(job.out_dir) == SUMMARIES
    quality = Quality.model_validate_json((job.out_dir / "quality.json").read_bytes())
    assert (quality.outcome, quality.verdict.level) == ("refused", "poor")
    assert str(refusal.value) in [finding.message for finding in quality.findings]
