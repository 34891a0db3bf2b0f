"""PLINK text: ped with map, and tped with tfam."""

import pytest

from genofill_core.data.genotypes import Sex
from genofill_core.readers import ped
from tests.inputs import file_sets, formats
from tests.inputs.reading import read, refusal, saved, spelled, spelled_truth
from tests.simulate import simulate

FLOCK = simulate(7, 12).with_gaps(0.1).unphased()
MAP = "1 a 0 10 / 1 b 0 20"


def ped_of(*calls):
    return " / ".join(f"f s{index} 0 0 0 -9 {own}" for index, own in enumerate(calls))


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (["a g T T", "0 0 t c"], ["A/G ./.", "T/T C/T"]),
        (["A G N N", "- - T C"], ["A/G ./.", "./. C/T"]),
        (["A G NA NA", "-9 -9 T C"], ["A/G ./.", "./. C/T"]),
        (["A 0 T T", "G G T C"], ["./A G/G", "T/T C/T"]),
        (["A G AT A", "C G AT ATT"], ["A/G C/G", "A/AT AT/ATT"]),
        (["A A C C", "- - 0 0"], ["A/A -/-", "C/C ./."]),
        (["A G C C", "- - 0 0"], ["A/G ./.", "C/C ./."]),
        (["A A 0 0", "A A 0 0"], ["A/A A/A", "./. ./."]),
    ],
    ids=["small letters", "N and -", "NA", "a half call", "more alleles", "a deletion", "two gap codes", "one allele"],
)
def test_alleles_and_gaps(tmp_path, calls, expected):
    assert list(spelled(read(*saved(tmp_path, ped=ped_of(*calls), map=MAP))).values()) == expected


def test_the_commoner_allele_is_ref_unless_it_is_symbolic(tmp_path):
    genotypes = read(*saved(tmp_path, ped=ped_of("A T <DEL> <DEL>", "T T C <DEL>"), map=MAP))
    assert genotypes.chromosomes[0].variants["ref", "alt"].rows() == [("T", "A"), ("C", "<DEL>")]
    assert not genotypes.names_reference


@pytest.mark.parametrize("codes", [("1", "2", "0"), ("2", "1", "0"), ("0", "1", "9"), ("A", "B", "0")])
def test_coded_alleles_are_matched_to_the_panel(lab, array, tmp_path, codes):
    upload = array.with_gaps(0.02).unphased()
    coded = formats.edited(upload, ref=upload.variants["ref"].str.replace(".", codes[0]))
    coded = formats.edited(coded, alt=upload.variants["alt"].str.replace(".", codes[1]))
    result = lab.run(*file_sets.ped(tmp_path, coded, missing=codes[2]), output_format="vcf")
    assert result.error(array) < 0.01


def test_1234_are_bases(tmp_path):
    genotypes = read(*saved(tmp_path, ped=ped_of("1 3 2 4", "1 1 4 4"), map=MAP))
    assert list(spelled(genotypes).values()) == ["A/G A/A", "C/T T/T"]


def test_0_beside_1_and_2_is_not_guessed_at(tmp_path):
    assert "0 may be an allele" in refusal(*saved(tmp_path, ped=ped_of("0 1 1 1", "2 2 0 0"), map=MAP))


def test_sex_and_parents_come_as_from_a_fam(tmp_path):
    text = "# exported / f\tram 1\t0\t0\t1\t-9\tA G\tC C / f\tlamb\tram 1\t0\t2\t3.5\tA A\tC T"
    genotypes = read(*saved(tmp_path, ped=text, map="chr snp cm bp / 1 a 0 10 / 1 b 0 -20"))
    assert genotypes.declared_sex == {"ram 1": Sex.MALE, "lamb": Sex.FEMALE}
    assert genotypes.pedigree.rows() == [("f", "ram 1", "0", "0", "-9"), ("f", "lamb", "ram 1", "0", "3.5")]
    assert list(spelled(genotypes)) == ["1:0", "1:10"]


@pytest.mark.parametrize(
    ("leading", "sex", "columns"),
    [
        (("x 0 0 1 -9", "y x 0 2 -9"), {"x": Sex.MALE, "y": Sex.FEMALE}, ["IID", "PAT", "MAT", "PHENO1"]),
        (("1 x 0 0 1", "2 y x 0 2"), {}, ["FID", "IID", "PAT", "MAT"]),  # is the last the sex, or case and control?
        (("f x 1 -9", "f y 2 -9"), {}, ["FID", "IID"]),
        (("x 1", "y 2"), {}, ["IID"]),
        (("x", "y"), {}, ["IID"]),
    ],
)
def test_columns_that_were_left_out(tmp_path, leading, sex, columns):
    genotypes = read(*saved(tmp_path, ped=" / ".join(f"{one} A G C T" for one in leading), map=MAP))
    assert (genotypes.samples, genotypes.declared_sex, genotypes.pedigree.columns) == (["x", "y"], sex, columns)
    assert list(spelled(genotypes).values()) == ["A/G A/G", "C/T C/T"]


@pytest.mark.parametrize("leading", ["f {} 0 0 1 2", "f {} 0 0 0 -9", "f {} 8 7 0 0", "{} 0 0 2 1", "{}"])
@pytest.mark.parametrize("calls", ["A G C T G G A A", "1 2 1 1 2 2 1 2", "AG CT GG AA"])
@pytest.mark.parametrize("n_markers", [2, 3, 5, 6])
def test_a_map_of_another_length_never_shifts_the_genotypes(tmp_path, leading, calls, n_markers):
    if n_markers == 2 and (calls[:2] == "AG" or (calls[0], leading) == ("1", "{}")):
        n_markers = 7  # with 2 it is a valid file: of alleles with two bases, or with numbers for parents
    markers = " / ".join(f"1 m{index} 0 {index + 1}" for index in range(n_markers))
    text = " / ".join(f"{leading.format(name)} {calls}" for name in "xy")
    assert "set.map" in refusal(*saved(tmp_path, ped=text, map=markers))


def test_a_header_on_a_ped(tmp_path):
    text = "FID IID PAT MAT SEX PHENO a.1 a.2 b.1 b.2 / " + ped_of("A G C T")
    assert spelled(read(*saved(tmp_path, ped=text, map=MAP))) == {"1:10": "A/G", "1:20": "C/T"}


def test_a_map_from_a_spreadsheet(tmp_path):
    paths = saved(tmp_path, ped=ped_of("A G C T"), map='1.0;"a";0;12\xa0345 / 1.0;"b";0;1e+05')
    assert list(spelled(read(*paths))) == ["1:12345", "1:100000"]


def test_a_large_ped_is_transposed_in_tiles(tmp_path, monkeypatch):
    monkeypatch.setattr(ped, "_TILE_BYTES", 50)
    monkeypatch.setattr(ped, "BLOCK_CALLS", 30)
    indels = formats.edited(FLOCK, alt=FLOCK.variants["alt"] + FLOCK.variants["ref"])
    assert spelled(read(*file_sets.ped(tmp_path, indels))) == spelled_truth(indels)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"ped": ped_of("A G C T")}, "set.map did not come with it"),
        ({"tped": "1 a 0 10 A G"}, "set.tfam did not come with it"),
        ({"ped": ped_of("A G C T", "A G C"), "map": MAP}, "set.ped, line 2: the line has 9 columns"),
        ({"ped": ped_of("AG CT", "AG C"), "map": MAP}, "set.ped, line 2"),
        ({"ped": ped_of("A G C T", "A G C %"), "map": MAP}, "line 2: '%' is not an allele"),
        ({"ped": ped_of("A/G A/G C T"), "map": MAP}, "line 1: 'A/G' is not an allele"),
        ({"ped": ped_of("A G C T"), "map": "1 a 0 10 / 1 b 20"}, "set.map, line 2"),
        ({"ped": ped_of("A G C T"), "map": "1 a 0.5 / 1 b 1.5"}, "the position '0.5'"),
        ({"ped": ped_of("A G"), "map": "1\ta\t12 345"}, "the position '12 345'"),
        ({"tped": "1 a 0 10 A G C", "tfam": "f s 0 0 0 0"}, "set.tped, line 1: the line has 7 columns"),
    ],
)
def test_refusals(tmp_path, texts, cause):
    assert cause in refusal(*saved(tmp_path, **texts))


@pytest.mark.parametrize(("write", "index"), [(file_sets.ped, 0), (file_sets.ped, 1), (file_sets.tped, 0)])
def test_a_cut_is_noticed(tmp_path, write, index):
    paths = write(tmp_path, FLOCK)
    paths[index].write_bytes(paths[index].read_bytes()[:-3])
    assert "truncated" in refusal(*paths)


def test_a_ped_without_genotypes_is_a_pedigree(tmp_path):
    genotypes = read(*formats.vcf(tmp_path, FLOCK), *saved(tmp_path, ped="f S0 0 0 1 0 / f S1 0 0 2 0"))
    assert genotypes.declared_sex == {"S0": Sex.MALE, "S1": Sex.FEMALE}
