"""Swaps, strands, multi-allelic sites, duplicates and missing alleles, from the upload to the result."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.calls import ALT_COUNT, NO_CALL, encode
from genofill_core.errors import InputError
from genofill_core.harmonise.reasons import Reason
from tests.inputs import formats
from tests.inputs.formats import COMPLEMENT, edited, flipped, swapped
from tests.inputs.lab import ODD_SITES, positions_of, sites_of
from tests.simulate import simulate, vcf_text


def is_palindromic(population):
    return (population.variants["ref"].replace(COMPLEMENT) == population.variants["alt"]).to_numpy()


def test_a_clean_file_is_imputed_well_and_nothing_is_listed(lab, array, clean):
    assert_array_equal(clean.at(array), array.alt_counts)
    assert clean.error(lab.truth["2"]) < 0.05
    assert clean.listed == {}
    assert list(clean.records) == sites_of(lab.truth["2"])


def test_swaps_and_flips_are_repaired_counted_and_listed(lab, array, clean):
    result = lab.run(flipped(swapped(array, slice(0, 20)), slice(12, 27)))
    assert result.records == clean.records
    assert result.listed == {
        Reason.SWAPPED.words: positions_of(array, slice(0, 12)),
        Reason.FLIPPED_AND_SWAPPED.words: positions_of(array, slice(12, 20)),
        Reason.FLIPPED.words: positions_of(array, slice(20, 27)),
    }
    assert result.quality.summary.repaired_sites == 27
    assert sorted(action.count for action in result.quality.site_actions) == [7, 8, 12]


@pytest.mark.parametrize("reverse", [slice(0), slice(None)], ids=["forward", "reverse"])
def test_a_file_on_one_strand_is_trusted_at_palindromic_sites(lab, reverse):
    array = lab.truth["1"].array(2)
    # Its frequency now speaks for the other strand, but the file knows better.
    site = np.flatnonzero(is_palindromic(array) & (array.alt_counts.mean(axis=1) < 0.3))[0]
    array.calls[site] = encode(1, 1)
    result = lab.run(flipped(swapped(array, slice(None, None, 3)), reverse))
    assert_array_equal(result.at(array), array.alt_counts)
    assert result.quality.summary.excluded_sites == 0


def test_on_mixed_strands_frequency_and_then_linkage_decide(lab):
    array = lab.truth["1"]
    result = lab.run(flipped(array, slice(None, None, 2)))
    decided = [result.listed[reason.words] for reason in (Reason.BY_FREQUENCY, Reason.BY_LINKAGE)]
    assert sorted(decided[0] + decided[1]) == positions_of(array, is_palindromic(array))
    assert_array_equal(result.at(array), array.alt_counts)
    assert "mixed_strands" in result.findings


def test_a_palindromic_site_that_nothing_resolves_is_set_aside_and_imputed(lab):
    array = lab.truth["1"].take()
    site = np.flatnonzero(is_palindromic(array))[
        np.abs(array.alt_counts.mean(axis=1) - 1)[is_palindromic(array)].argmin()
    ]
    array.calls[site] = encode(np.arange(30) % 2, 1 - np.arange(30) % 2)  # all heterozygous, so linkage is silent
    result = lab.run(flipped(array, slice(None, None, 2)))
    assert result.listed[Reason.AMBIGUOUS.words] == positions_of(array, [site])
    assert "TYPED" not in result.records[sites_of(array)[site]]["info"]
    assert "1 site" in result.findings["ambiguous_sites"]


def joined_text(population):
    """Join the rows that share a position and an END, padding their alleles as `bcftools norm -m+` does."""
    header = [line for line in vcf_text(population).splitlines() if line.startswith("#")]
    lines = []
    for _, rows in population.variants.with_row_index().group_by("position", "end", maintain_order=True):
        site, ref = rows.row(0, named=True), max(rows["ref"], key=len)
        alts = [alt + ref[len(own) :] for own, alt in rows.select("ref", "alt").rows()]
        numbers = (population.alleles[rows["index"]].T @ np.arange(1, len(rows) + 1)).reshape(-1, 2)
        info = f"END={site['end']};SVTYPE={site['svtype']}" if site["end"] else "."
        fixed = [population.chromosome, str(site["position"]), ".", ref, ",".join(alts), ".", ".", info, "GT"]
        lines.append("\t".join(fixed + [f"{one}|{two}" for one, two in numbers]))
    return "\n".join(header + lines) + "\n"


@pytest.fixture(scope="module")
def odd(lab):
    return lab.truth["3"].take(sorted({*range(0, 80, 3), *ODD_SITES}))


def test_joined_and_split_sites_give_the_same_records(lab, odd):
    split, joined = lab.run(odd), lab.run_text(joined_text(odd))
    assert split.records == joined.records
    assert_array_equal(split.at(odd), odd.alt_counts)
    assert split.listed == joined.listed == {}
    deletions = [record["info"] for site, record in split.records.items() if site[3] == "<DEL>"]
    assert [(info["END"], info["SVTYPE"]) for info in deletions] == [("90000", "DEL"), ("95000", "DEL")]


def test_a_split_upload_matches_a_joined_reference(lab, odd, tmp_path):
    (tmp_path / "joined.vcf").write_text(joined_text(lab.reference["3"]))
    lab.train("joined", tmp_path / "joined.vcf")
    result = lab.run(odd, panel="joined")
    assert result.quality.summary.typed_sites == len(odd.calls)
    assert [site[3] for site in result.records if site[1] == odd.variants.filter(ref="AT")["position"][0]] == [
        "A",
        "ATT",
    ]


def test_the_alt_dosages_of_an_untyped_site_sum_to_at_most_the_ploidy(lab):
    truth = lab.truth["3"]
    dosages = lab.run(truth.take([row for row in range(80) if row not in ODD_SITES])).at(truth)
    for row in (10, 20, 40, 50):
        assert 0.3 < (dosages[row] + dosages[row + 1]).max() <= 2 + 1e-9


def test_a_joined_record_whose_ref_is_one_of_the_panels_alts_is_rebased(lab, odd):
    def rebase(line):
        fields = line.split("\t")
        if fields[3:5] != ["A", "C,G"]:
            return line
        calls = [call.translate(str.maketrans("01", "10")) for call in fields[9:]]
        return "\t".join([*fields[:3], "C", "A,G", *fields[5:9], *calls])

    text = "\n".join(map(rebase, joined_text(odd).split("\n")))
    assert "\tC\tA,G\t" in text
    assert_array_equal(lab.run_text(text).at(odd), odd.alt_counts)


def test_a_deletion_with_another_end_is_another_variant(lab, odd):
    result = lab.run(edited(odd, end=pl.col("end").replace(95_000, 99_000)))
    kinds = {site[4]: set(record["info"]) for site, record in result.records.items() if site[3] == "<DEL>"}
    assert "TYPED" in kinds[90_000] and "TYPED" not in kinds[95_000] and "TYPED_ONLY" in kinds[99_000]


def test_a_swapped_indel_is_repaired_where_the_file_swaps_other_sites(lab):
    array = lab.truth["3"].take([row for row in range(80) if row == 30 or row not in ODD_SITES])
    assert_array_equal(lab.run(swapped(array, slice(20, 40))).at(array), array.alt_counts)


def test_a_deletion_is_not_taken_for_the_panels_insertion(lab):
    array = lab.truth["3"].take([row for row in range(80) if row == 30 or row not in ODD_SITES])
    site = array.variants["alt"].to_list().index("GCC")
    deletion = swapped(array, [site])
    deletion.calls[site] = encode(np.arange(30) == 0, 0)
    result = lab.run(deletion)
    assert "TYPED_ONLY" in result.records[sites_of(deletion)[site]]["info"]
    assert "TYPED" not in result.records[sites_of(array)[site]]["info"]


def test_duplicates_that_agree_are_merged(lab, array, clean):
    first, second = array.take(), swapped(array.take(slice(5)), slice(2))
    first.calls[:5, :10] = second.calls[:, 20:] = NO_CALL
    result = lab.run(first, second)
    assert result.records == clean.records
    assert result.listed[Reason.DUPLICATE.words] == positions_of(array, slice(5))


def test_duplicates_that_conflict_are_imputed_and_counted(lab, array):
    copy, gapped = array.take([7]), array.take()
    copy.calls[0, :3] = encode(ALT_COUNT[copy.calls[0, :3]] == 0, 0)
    gapped.calls[7, :3] = NO_CALL
    result = lab.run(array, copy)
    assert result.records == lab.run(gapped).records
    assert result.listed == {Reason.CONFLICT.words: positions_of(array, [7])}
    assert result.findings["conflicting_duplicates"].startswith("3 calls")


def test_ids_are_kept_and_sites_outside_the_panel_pass_through_once(lab, array):
    named = edited(array, id=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("mine")))
    novel = edited(array.take([3]).with_gaps(0.3), position=pl.col("position") + 1)
    elsewhere = simulate(150, 3, chromosome="17").split(30)[1]
    result = lab.run(named, novel, novel, elsewhere)
    assert [record["id"] for record in result.records.values()][:4] == ["mine", "rs2x1", "rs2x2", "rs2x3"]
    assert "TYPED_ONLY" in result.records[sites_of(novel)[0]]["info"]
    assert_array_equal(result.at(novel), np.where(novel.calls == NO_CALL, np.nan, novel.alt_counts))
    assert_array_equal(result.at(elsewhere), elsewhere.alt_counts)
    assert result.listed[Reason.OTHER_CHROMOSOME.words] == positions_of(elsewhere)


@pytest.mark.parametrize("no_alt", [".", "0", "<NON_REF>", "<*>"])
def test_a_site_without_alt_is_matched_on_the_allele_seen(lab, array, no_alt):
    whole = array.take()
    whole.calls[4], whole.calls[9] = encode(0, 0), encode(1, 1)
    lone = swapped(whole, [9])
    result = lab.run(edited(lone, alt=lone.variants["alt"].clone().scatter([4, 9], no_alt)))
    assert_array_equal(result.at(whole), whole.alt_counts)
    assert result.listed == {Reason.ONE_ALLELE.words: positions_of(array, [4, 9])}


def test_plinks_zero_allele_may_stand_in_either_column(lab, array, tmp_path):
    whole = array.take()
    whole.calls[4], whole.calls[9] = encode(0, 0), encode(1, 1)
    columns = {
        "alt": whole.variants["alt"].clone().scatter(4, "0"),
        "ref": whole.variants["ref"].clone().scatter(9, "0"),
    }
    assert_array_equal(lab.run(*formats.plink1(tmp_path, edited(whole, **columns))).at(whole), whole.alt_counts)


def test_a_lone_allele_that_the_panel_lacks_is_not_taken_for_a_flip(lab, array):
    lone = flipped(array.take(), [4])
    lone.calls[4] = encode(0, 0)
    result = lab.run(edited(lone, alt=lone.variants["alt"].clone().scatter(4, ".")))
    assert result.listed == {Reason.AMBIGUOUS.words: positions_of(array, [4])}


def test_indel_codes_match_a_single_indel_and_are_listed_otherwise(lab, tmp_path):
    array = lab.truth["3"].take([row for row in range(80) if row in (20, 30) or row not in ODD_SITES])
    insertion, deletion = (array.variants["alt"].to_list().index("GCC"), array.variants["ref"].to_list().index("AT"))
    columns = {
        column: array.variants[column].clone().scatter([deletion, insertion], codes)
        for column, codes in (("ref", ["I", "D"]), ("alt", ["D", "I"]))
    }
    result = lab.run(*formats.plink1(tmp_path, edited(array, **columns)))
    assert_array_equal(result.at(array)[insertion], array.alt_counts[insertion])
    assert result.listed == {
        Reason.INDEL_CODES.words: positions_of(array, [insertion]),
        Reason.UNRESOLVED_INDEL.words: positions_of(array, [deletion]),
    }


def test_a_gvcf_is_refused_with_the_command_that_expands_it(lab, array):
    block = edited(array.take([0]), alt=pl.lit("<NON_REF>"), end=pl.col("position") + 50)
    block.calls[:] = encode(0, 0)
    with pytest.raises(InputError, match=r"upload.vcf is a gVCF.*bcftools convert --gvcf2vcf"):
        lab.run(block, array.take(slice(1, None)))


def test_a_trailing_non_ref_allele_is_ignored(lab, array, clean):
    assert lab.run(edited(array, alt=pl.col("alt") + ",<NON_REF>")).records == clean.records


def test_a_variants_only_file_is_warned_of(lab, clean):
    one = lab.truth["2"].take(samples=[0])
    assert "variants-only" in lab.run(one.take(one.alt_counts[:, 0] > 0)).findings["variants_only"]
    assert "variants_only" not in clean.findings
