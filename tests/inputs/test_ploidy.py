"""Sex chromosomes, half calls and phase, from the upload to the result."""

import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.calls import ABSENT, ALT_COUNT, MISSING, PLOIDY, encode, first_allele
from genofill_core.errors import InputError
from genofill_core.harmonise.reasons import Reason
from genofill_core.qc.tables import SEX_MISMATCH
from tests.inputs import formats
from tests.inputs.formats import edited
from tests.inputs.lab import UNPAIRED, positions_of
from tests.simulate import simulate, vcf_text


@pytest.fixture(scope="module")
def x(lab):
    return lab.truth["X"].take(np.arange(700) % 5 != 1).unphased()


@pytest.fixture(scope="module")
def clean_x(lab, x):
    return lab.run(x)


def is_unpaired(population):
    return population.variants["position"].is_between(*UNPAIRED).to_numpy()


def doubled(population):
    """As arrays give a haploid allele: twice."""
    first = first_allele(population.calls)
    first = np.minimum(first, MISSING)
    return replace(population, calls=np.where(PLOIDY[population.calls] < 2, encode(first, first), population.calls))


def copies_in(result, population):
    return np.vectorize(lambda gt: len(re.split("[/|]", gt)))(result.at(population, "GT"))


def test_men_are_haploid_outside_the_par_and_diploid_inside(lab, clean_x):
    truth = lab.truth["X"]
    assert_array_equal(copies_in(clean_x, truth), PLOIDY[truth.calls])
    assert clean_x.at(truth)[PLOIDY[truth.calls] == 1].max() == 1
    assert clean_x.error(truth) < 0.02
    assert [sample.sex for sample in clean_x.quality.samples] == np.where(lab.is_male, "male", "female").tolist()


def test_men_written_as_half_calls_are_haploid(lab, x, clean_x):
    halves = np.where(PLOIDY[x.calls] == 1, encode(first_allele(x.calls), MISSING, False), x.calls)
    assert lab.run(replace(x, calls=halves)).records == clean_x.records


def test_men_written_as_homozygotes_are_recognised(lab, x, clean_x):
    assert lab.run(doubled(x)).records == clean_x.records


def test_a_nearly_homozygous_woman_keeps_her_heterozygous_calls(lab, x):
    woman, upload = int(np.flatnonzero(~lab.is_male)[0]), x.take()
    upload.calls[:, woman] = doubled(x.haploid()).calls[:, woman]
    upload.calls[200, woman] = encode(0, 1, False)
    assert_array_equal(lab.run(upload).at(upload), upload.alt_counts)


def test_a_lone_dot_says_nothing_about_ploidy(lab, x):
    gapped = x.with_gaps(0.1)
    gapped.calls[:40, 0] = encode(MISSING, ABSENT)  # all of one man's PAR
    dotted = replace(
        gapped, calls=np.where(first_allele(gapped.calls) == MISSING, encode(MISSING, ABSENT), gapped.calls)
    )
    assert_array_equal(copies_in(lab.run(dotted), x), PLOIDY[x.calls])


def test_plinks_numbers_and_the_sex_in_its_fam_file(lab, x, clean_x, tmp_path):
    y, mt = lab.truth["Y"].array(2), lab.truth["MT"].array(2)
    unplaced = edited(x.take([0]), position=pl.lit(0))
    pieces = {"23": x.take(is_unpaired(x)), "24": y, "25": x.take(~is_unpaired(x)), "26": mt, "0": unplaced}
    upload = [replace(doubled(piece), chromosome=name) for name, piece in pieces.items()]
    result = lab.run(*formats.plink1(tmp_path, *upload, sex=np.where(lab.is_male, 1, 2).tolist()))

    assert_array_equal(result.at(lab.truth["X"]), clean_x.at(lab.truth["X"]))
    assert {record["chromosome"] for record in result.records.values()} == {"23", "24", "26"}
    assert_array_equal(result.at(mt), mt.alt_counts)
    assert (copies_in(result, lab.truth["MT"]) == 1).all()
    assert_array_equal(result.at(y)[:, lab.is_male], y.alt_counts[:, lab.is_male])
    assert set(result.at(lab.truth["Y"], "GT")[:, lab.is_male].ravel()) == {"0", "1"}
    assert set(result.at(lab.truth["Y"], "GT")[:, ~lab.is_male].ravel()) == {"."}
    assert result.listed[Reason.UNPLACED.words] == [0]


def sheet(folder, samples, sexes):
    return formats.write_rows(folder / "sheet.csv", [["Sample", "Sex"], *zip(samples, sexes, strict=True)])


def test_heterozygous_calls_of_a_known_male_are_counted_and_imputed_afresh(lab, x, tmp_path):
    short = x.take(slice(100, 120))  # too short to show anyone's sex
    upload, gapped = doubled(short), short.take()
    upload.calls[[3, 8], 0], gapped.calls[[3, 8], 0] = encode(0, 1, False), encode(MISSING, ABSENT)
    result = lab.run(*formats.vcf(tmp_path, upload), sheet(tmp_path, x.samples, np.where(lab.is_male, "M", "female")))
    assert result.records == lab.run(gapped).records
    assert result.listed == {Reason.HAPLOID_HET.words: positions_of(short, [3, 8])}
    assert re.match(f"2 heterozygous calls.*{x.samples[0]}", result.findings["haploid_heterozygotes"])


def test_a_declared_sex_that_the_calls_contradict_is_flagged(lab, x, tmp_path):
    sexes = np.where(lab.is_male, "1", "2")
    sexes[0] = "2"
    result = lab.run(*formats.vcf(tmp_path, doubled(x)), sheet(tmp_path, x.samples, sexes), mode="qc")
    assert result.flagged(SEX_MISMATCH) == [x.samples[0]]


@pytest.mark.parametrize(
    ("samples", "sexes", "cause"),
    [(["S120", "S121"], "01", "ambiguous"), (["nobody"], "M", "'nobody'.*same names"), (["S120"], "Q", "the sex 'Q'")],
)
def test_a_sheet_that_cannot_be_used_is_refused(lab, array, tmp_path, samples, sexes, cause):
    with pytest.raises(InputError, match=f"sheet.csv.*{cause}"):
        lab.run(*formats.vcf(tmp_path, array), sheet(tmp_path, samples, sexes))


def test_other_species_keep_their_chromosome_23_and_their_own_par(lab):
    reference, truth = simulate(80, 60, seed=7, chromosome="23").split(10)
    x_reference, x_truth = simulate(80, 120, seed=8, chromosome="X").split(10)
    x_truth.calls[:90, :5] = x_truth.haploid().calls[:90, :5]
    lab.train("cattle", reference, x_reference, species="cattle")
    result = lab.run(truth.array(2), x_truth.take(np.arange(120) % 4 != 3), panel="cattle")
    assert_array_equal(copies_in(result, x_truth), PLOIDY[x_truth.calls])
    assert result.quality.summary.chromosomes == ["23", "X"]
    assert result.quality.summary.passed_through_sites == 0


def test_inbred_lines_are_not_taken_for_males(lab):
    lines = [doubled(lab.truth[name].haploid()) for name in ("1", "2", "X")]
    assert {sample.sex for sample in lab.run(*lines, mode="qc").quality.samples} == {"unknown"}


def test_unphased_calls_are_phased_and_stay_as_observed(lab, array):
    result = lab.run(array.unphased())
    assert_array_equal(result.at(array), array.alt_counts)
    assert all("|" in call for call in result.at(array, "GT").ravel())
    assert result.error(lab.truth["2"]) < 0.06


def test_partly_phased_calls_are_phased(lab, array):
    mixed = array.take()
    mixed.calls[::2] = array.unphased().calls[::2]
    result = lab.run(mixed)
    assert_array_equal(result.at(array), array.alt_counts)
    assert result.quality.summary.phased_by_us
    assert result.error(lab.truth["2"]) < 0.06


def test_phase_sets_are_not_taken_for_phase_along_the_chromosome(lab, array):
    """Every second set of four sites is turned round, which is no error between sets."""
    lines = vcf_text(array).splitlines()
    header, records = [line for line in lines if line[0] == "#"], [line.split("\t") for line in lines if line[0] != "#"]
    for index, fields in enumerate(records):
        fields[8:] = ["GT:PS", *(f"{call[:: -1 if index // 4 % 2 else 1]}:{index // 4}" for call in fields[9:])]
    result = lab.run_text("\n".join([*header, *map("\t".join, records), ""]))
    assert result.records == lab.run(array.unphased()).records


def test_the_known_allele_of_a_half_call_is_kept(lab, array):
    upload = array.take()
    site, sample = np.argwhere((ALT_COUNT[array.calls] == 0) & (array.alt_counts.mean(axis=1) < 0.3)[:, None])[0]
    upload.calls[site, sample] = encode(MISSING, 1, False)
    result = lab.run(upload)
    assert result.at(array, "GT")[site, sample] in ("0|1", "1|0")
    assert 1 <= result.at(array)[site, sample] < 1.5


def test_a_stray_haploid_call_keeps_its_allele_and_is_counted(lab, array):
    upload = array.take()
    upload.calls[5, 2] = encode(1, ABSENT)
    result = lab.run(upload)
    assert result.at(array)[5, 2] >= 1
    assert result.listed == {Reason.HALF_PLOIDY.words: positions_of(array, [5])}
