"""QC: what is refused, what is flagged, and that nothing is dropped for it."""

from dataclasses import replace
from fractions import Fraction
from itertools import product
from math import comb

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from genofill_core.data.calls import encode
from genofill_core.errors import InputError
from genofill_core.qc import tables
from genofill_core.qc.hardy_weinberg import exact_p
from tests.inputs.formats import edited
from tests.inputs.lab import Result, positions_of, sites_of
from tests.simulate import simulate, vcf_text


def lifted(population):
    return edited(population, position=pl.col("position") + 1234)


def test_another_build_is_refused_with_figures_and_the_panel_that_fits(lab, array):
    out = lab.new_folder()
    with pytest.raises(
        InputError, match=r"another genome build than the panel 'people' \(GRCh37\).*67 sites.*overlap of"
    ):
        lab.run(lifted(array), out=out)
    assert Result(out).quality.outcome == "refused"
    assert sum(map(len, Result(out).listed.values())) == 67
    lab.train("people38", lifted(lab.reference["2"]), build="GRCh38")
    with pytest.raises(InputError, match=r"'people38' \(GRCh38\) fits, with 67 sites"):
        lab.run(lifted(array))


def test_chance_matches_against_a_dense_panel_do_not_pass_for_the_same_build(lab):
    lab.train("dense", simulate(30, 600, seed=11, spacing=1))
    with pytest.raises(InputError, match="another genome build"):
        lab.run(simulate(5, 200, seed=12, spacing=3), panel="dense")


def test_one_chromosome_on_another_build_is_named(lab):
    with pytest.raises(InputError, match="chromosome 2 seems to be on another genome build"):
        lab.run(lab.truth["1"], lifted(lab.truth["2"]))


def test_another_array_of_the_same_build_is_taken_with_a_warning(lab):
    truth = lab.truth["2"]
    result = lab.run(truth.array(8), edited(truth, position=pl.col("position") + 501), mode="qc")
    assert "Only 25 of the upload's 225 sites" in result.findings["low_overlap"]


def test_a_chromosome_that_the_panel_lacks_is_named(lab, array):
    with pytest.raises(InputError, match=r"no overlap.*it has 9, and the panel 1, 2, 3"):
        lab.run(replace(array, chromosome="9"))


def test_a_file_with_no_calls_is_refused(lab, array):
    with pytest.raises(InputError, match=r"Every genotype .* is missing"):
        lab.run(array.with_gaps(1))


def test_one_poor_sample_is_named_and_changes_nobody_else(lab, array, clean):
    upload = array.take()
    upload.calls[:, 4] = array.with_gaps(0.7).calls[:, 4]
    result, others = lab.run(upload), lab.truth["2"].take(samples=np.arange(30) != 4)
    assert result.flagged(tables.LOW_CALL_RATE) == ["S124"]
    assert "S124" in result.findings["low_call_rate"]
    assert_array_equal(result.at(others), clean.at(others))


def test_a_region_with_few_typed_sites_is_flagged_and_kept(lab, array):
    result = lab.run(lab.truth["1"].take([0, 150, 299]), array)
    assert list(result.records) == sites_of(lab.truth["1"]) + sites_of(lab.truth["2"])
    assert [region.chromosome for region in result.quality.regions if region.flags] == ["1"]


def test_one_sample_gets_the_same_dosages_and_no_nan(lab, array, clean):
    one = lab.truth["2"].take(samples=[7])
    result = lab.run(array.take(samples=[7]))
    assert_array_equal(result.at(one), clean.at(one))
    infos = [record["info"] for record in result.records.values()]
    assert any(info["R2"] == "." and info.get("HELD_OUT_R2", ".") != "." for info in infos)
    assert "nan" not in "".join(result.lines).lower()


def test_samples_of_the_panel_are_flagged_under_any_name(lab):
    members, strangers = lab.reference["X"].take(samples=[4, 7]), lab.truth["X"]
    upload = replace(strangers, calls=np.hstack([members.calls, strangers.calls[:, 2:]])).unphased()
    result = lab.run(upload, mode="qc")
    assert result.flagged(tables.IN_PANEL) == ["S120", "S121"]
    assert "flattering" in result.findings["samples_in_panel"]


@pytest.mark.parametrize("sites", [slice(None), slice(10)], ids=["a short region", "a few sites"])
def test_a_name_shows_nothing_of_who_is_in_the_panel(lab, sites):
    upload = replace(lab.reference["1"].take(sites, samples=[3, 8, 9]), samples=["S3", "stranger", "S10"])
    assert lab.run(upload, mode="qc").flagged(tables.IN_PANEL) == []


def test_a_site_with_many_alts_counts_once_in_the_overlap(lab, array):
    alts = ",".join("A" + "".join(tail) for tail in product("ACGT", repeat=4))
    record = "\t".join(["2", "50001", ".", "A", alts, ".", ".", ".", "GT", *["0|1"] * len(array.samples)])
    result = lab.run_text(vcf_text(array) + record + "\n", mode="qc")
    assert result.quality.summary.overlap == len(array.calls) / (len(array.calls) + 1)


def test_alleles_1_to_4_are_bases(lab, array, clean):
    digits = {column: pl.col(column).replace(list("ACGT"), list("1234")) for column in ("ref", "alt")}
    assert lab.run(edited(array, **digits)).records == clean.records


def test_alleles_that_fit_nothing_are_blamed_and_not_the_build(lab, array):
    with pytest.raises(InputError, match=r"positions fit .* its alleles don't, such as X/Y at 2:"):
        lab.run(edited(array, ref=pl.lit("X"), alt=pl.lit("Y")))


def test_a_job_that_names_another_build_than_its_panel_is_told(lab, array):
    assert "GRCh38" in lab.run(array, mode="qc", build="GRCh38").findings["declared_genome"]
    assert "declared_genome" not in lab.run(array, mode="qc", species="Homo sapiens", build="hg19").findings


def test_odd_sites_are_flagged_and_still_used(lab):
    upload = lab.truth["2"].take()
    rare = int(upload.alt_counts.sum(axis=1).argmin())
    upload.calls[rare], upload.calls[100] = encode(1, 1), encode(0, 1)
    upload.calls[101] = upload.with_gaps(0.9).calls[101]
    result = lab.run(upload)
    sites = pl.read_csv(result.folder / "sites.tsv.gz", separator="\t", null_values="NA").drop_nulls("flag")
    assert (
        dict(sites.select("position", "flag").rows()).items()
        >= {
            positions_of(upload, [rare])[0]: tables.ODD_FREQUENCY,
            positions_of(upload, [101])[0]: tables.LOW_CALL_RATE,
        }.items()
    )
    assert sites.filter(position=positions_of(upload, [100])[0])["hwe_p"][0] < 1e-6
    assert len(sites) == 3
    assert (result.at(upload)[rare] == 2).all()


def test_a_contaminated_sample_is_flagged(lab):
    cohort = simulate(40, 1500, seed=13, spacing=20_000)
    cohort.calls[::2, 5] = encode(0, 1)
    assert lab.run(cohort, panel="self", mode="qc").flagged(tables.HIGH_HETEROZYGOSITY) == ["S5"]


def slow_exact_p(n, het, hom_alt):
    alt = het + 2 * hom_alt
    ways = {h: comb(n, h) * comb(n - h, (alt - h) // 2) * 2**h for h in range(alt % 2, min(alt, 2 * n - alt) + 1, 2)}
    return float(Fraction(sum(count for count in ways.values() if count <= ways[het]), sum(ways.values())))


def test_the_exact_test_matches_counting_every_arrangement():
    cases = [(n, het, hom) for n in (1, 2, 7, 30) for het in range(n + 1) for hom in range(n - het + 1)] + [
        (900, 300, 90)
    ]
    assert_allclose(exact_p(*np.array(cases).T), [slow_exact_p(*case) for case in cases], rtol=1e-9)
