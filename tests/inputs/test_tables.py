"""Genotype tables: read as they are saved, filled, and given back in their own layout and coding."""

import csv
from codecs import BOM_UTF8

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.calls import ALT_COUNT, NO_CALL
from genofill_core.errors import InputError
from genofill_core.options import ReadOptions
from genofill_core.readers import read_genotypes
from tests.inputs import formats
from tests.inputs.formats import table_rows, write_rows
from tests.simulate import simulate

SMALL = simulate(12, 30).with_gaps(0.1).unphased()


def read(path, **options):
    return read_genotypes([(path, path.name)], path.parent / "scratch", ReadOptions(**options))


def given_back(result, separator=","):
    (path,) = result.folder.glob("imputed.?sv")
    with path.open(newline="", encoding="utf-8") as file:
        return np.array(list(csv.reader(file, delimiter=separator)))


def assert_filled(filled, given, truth, missing):
    given, truth = np.array(given), np.array(truth)
    gaps = given == missing
    assert_array_equal(filled[~gaps], given[~gaps])
    assert missing not in filled[gaps]
    assert np.mean([sorted(one) == sorted(two) for one, two in zip(filled[gaps], truth[gaps], strict=True)]) > 0.9


@pytest.mark.parametrize("samples_in_rows", [False, True])
@pytest.mark.parametrize(("codes", "missing"), [("012", "NA"), (("-1", "0", "1"), ""), ("AHB", "-"), (None, "NN")])
def test_a_table_comes_back_filled_in_its_own_layout(lab, tmp_path, samples_in_rows, codes, missing):
    truth = formats.flipped(formats.swapped(lab.truth["2"], slice(0, None, 3)), slice(0, None, 5)).unphased()
    layout = {"codes": codes, "missing": missing, "samples_in_rows": samples_in_rows}
    given = table_rows(truth.with_gaps(0.1), **layout)
    result = lab.run(write_rows(tmp_path / "t.csv", given))
    assert_filled(given_back(result), given, table_rows(truth, **layout), missing)


def test_one_persons_letters_are_filled_with_the_panels_other_allele(lab, tmp_path):
    truth = lab.truth["2"].take(samples=slice(2)).unphased()
    given, expected = (
        [row[:3] + row[5:] for row in table_rows(one, codes=None)] for one in (truth.with_gaps(0.1), truth)
    )
    both_missing = [row[3:] == ["NA", "NA"] for row in given]  # then the table shows no allele to match on
    given, expected = (
        [row for row, drop in zip(rows, both_missing, strict=True) if not drop] for rows in (given, expected)
    )
    assert_filled(given_back(lab.run(write_rows(tmp_path / "t.csv", given))), given, expected, "NA")


def test_a_haploid_table_against_a_panel_made_from_one(lab, tmp_path):
    reference, truth = simulate(120, 150, seed=9, chromosome="IV").haploid().split(20)
    layout = {"codes": "12", "missing": "0", "samples_in_rows": True}
    lab.train("yeast", write_rows(tmp_path / "reference.tsv", table_rows(reference, **layout), "\t"), species="yeast")
    given = table_rows(truth.with_gaps(0.1), **layout)
    path = write_rows(tmp_path / "t.tsv", given, "\t")
    with pytest.raises(InputError, match=r"is 0 missing\?.*--table-coding 1,2 --table-missing 0"):
        lab.run(path, panel="yeast")
    result = lab.run(path, panel="yeast", table_coding="1,2", table_missing="0")
    assert_filled(given_back(result, "\t"), given, table_rows(truth, **layout), "0")


def test_bare_marker_names_are_found_in_the_panel_and_the_counted_allele_is_worked_out(lab, tmp_path):
    truth = formats.swapped(lab.truth["2"], slice(0, None, 3)).take(slice(None, None, -1)).unphased()
    given, expected = ([row[:1] + row[5:] for row in table_rows(one)] for one in (truth.with_gaps(0.1), truth))
    assert_filled(given_back(lab.run(write_rows(tmp_path / "t.csv", given))), given, expected, "NA")


def test_a_table_is_filled_from_itself(lab, tmp_path):
    truth = simulate(100, 80, seed=10).unphased()
    given = table_rows(truth.with_gaps(0.05))
    assert_filled(
        given_back(lab.run(write_rows(tmp_path / "t.csv", given), panel="self")), given, table_rows(truth), "NA"
    )


def test_markers_with_one_allele_or_with_three_are_filled_too(lab, tmp_path):
    population = simulate(100, 60, seed=10)
    truth = [row[:3] + row[5:] for row in table_rows(population.unphased(), codes=None)]
    truth[5][3:] = ["GG"] * 100
    # Two neighbouring markers spell out a third, which they therefore predict.
    one, two = population.alleles[[23, 24]]
    bases = np.where(one == 1, "C", np.where(two == 1, "G", "A")).reshape(-1, 2)
    truth.insert(25, ["three", "1", str(int(truth[24][2]) + 1), *map("".join, bases)])
    assert {"AC", "AG", "CG"} <= {"".join(sorted(cell)) for cell in truth[25][3:]}
    given = [list(row) for row in truth]
    for marker in (5, 25):
        given[marker][3::4] = ["NN"] * 25
    result = lab.run(write_rows(tmp_path / "t.csv", given), panel="self")
    assert_filled(given_back(result), given, truth, "NN")
    assert [record["DS"] for site, record in result.records.items() if site[3] == "."] == [[0] * 100]


def text_of(rows, separator=",", newline="\n"):
    return "".join(separator.join(row) + newline for row in rows).encode()


def padded(title, rows):
    return [title, *[""] * (len(rows[0]) - 1)]


SAVED = {
    "tabs": lambda rows: text_of(rows, "\t"),
    "semicolons": lambda rows: text_of(rows, ";"),
    "spaces": lambda rows: text_of(rows, "  "),
    "a space after each comma": lambda rows: text_of(rows, ", "),
    "quotes": lambda rows: text_of([[f'"{cell}"' for cell in row] for row in rows]),
    "small letters": lambda rows: text_of(rows).lower(),
    "capitals": lambda rows: text_of(rows).upper(),
    "BOM": lambda rows: BOM_UTF8 + text_of(rows),
    "CRLF": lambda rows: text_of(rows, newline="\r\n"),
    "CR": lambda rows: text_of(rows, newline="\r"),
    "no last newline": lambda rows: text_of(rows)[:-1],
    "empty rows": lambda rows: text_of([[], rows[0], padded("", rows), *rows[1:3], [], *rows[3:], padded("", rows)]),
    "a title": lambda rows: text_of([["Genotypes; batch 2, spring 2024"], [], *rows]),
    "a padded title": lambda rows: text_of([padded("Genotypes", rows), *rows]),
    "a separator hint": lambda rows: b"sep=;\n" + text_of(rows, ";"),
    "empty columns": lambda rows: text_of([["", *row, "", ""] for row in rows]),
    "decimals": lambda rows: text_of(rows).replace(b",2,", b",2.0,").replace(b",1,", b",1.0,"),
    "labels last": lambda rows: text_of(
        [row[5:] + row[:5] if rows[0][1] == "chrom" else row[1:] + row[:1] for row in rows]
    ),
}


@pytest.mark.parametrize("layout", [{}, {"samples_in_rows": True}, {"codes": None}], ids=["columns", "rows", "letters"])
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_table_however_it_was_saved(tmp_path, save, layout):
    (tmp_path / "t.txt").write_bytes(save(table_rows(SMALL, **layout)))
    genotypes = read(tmp_path / "t.txt")
    (chromosome,) = genotypes.chromosomes
    assert [sample.upper() for sample in genotypes.samples] == SMALL.samples
    assert chromosome.variants["position", "ref", "alt"].equals(SMALL.variants["position", "ref", "alt"])
    assert_array_equal(chromosome.calls(0, 30), SMALL.calls)


def test_a_messy_table_gives_the_clean_ones_result(lab, tmp_path):
    rows = table_rows(lab.truth["2"].with_gaps(0.1))
    (tmp_path / "messy.csv").write_bytes(BOM_UTF8 + text_of([["Batch 2"], [], *rows, padded("", rows)], ";", "\r\n"))
    messy, clean = lab.run(tmp_path / "messy.csv"), lab.run(write_rows(tmp_path / "clean.csv", rows))
    assert_array_equal(given_back(messy, ";"), given_back(clean))


def test_a_header_without_its_corner_as_r_writes_it(tmp_path):
    rows = table_rows(SMALL, samples_in_rows=True)
    assert read(write_rows(tmp_path / "t.txt", [rows[0][1:], *rows[1:]], " ")).samples == SMALL.samples


def test_plinks_additive_table_counts_the_allele_that_its_heading_names(tmp_path):
    header = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", "1:100:A:G_A", "1:200:C:T_T"]
    rows = [header, ["f", "a", "0", "0", "1", "-9", "2", "1"], ["f", "b", "0", "0", "2", "-9", "0", "NA"]]
    genotypes = read(write_rows(tmp_path / "t.raw", rows, " "))
    assert genotypes.declared_sex == {"a": "male", "b": "female"}
    assert genotypes.chromosomes[0].variants["ref", "alt"].rows() == [("G", "A"), ("C", "T")]


def test_a_name_cannot_break_a_line_of_vcf(tmp_path):
    rows = [["marker", "chr", "pos", "a", "b"], ["my\tbest SNP", '"a,b>"', "5", "AA", "AG"]]
    (chromosome,) = read(write_rows(tmp_path / "t.csv", rows)).chromosomes
    assert (chromosome.name, chromosome.variants["id"][0]) == ("a_b_", "my_best_SNP")


def test_iupac_codes_are_heterozygotes(tmp_path):
    rows = [["marker", "chr", "pos", "a", "b", "c", "d"], ["m", "1", "5", "A", "R", "G", "N"]]
    assert read(write_rows(tmp_path / "t.csv", rows)).chromosomes[0].calls(0, 1).tolist() == [[0, 20, 5, NO_CALL]]


@pytest.mark.parametrize(
    ("text", "cause", "options"),
    [
        ("marker,a,b,c\nm1,0,1,2\n", r"is 0 missing\?", {"table_coding": "0,1,2"}),
        ("marker,a,b,c\nm1,0,1,2\n", r"is 0 missing\?", {"table_missing": "0"}),
        ("marker,a,b,c\nm1,0,1,NA\n", "coding is ambiguous", {"table_coding": "0,1"}),
        ("marker,a,b,c\nm1,-1,0,1\n", "coding is ambiguous", {"table_coding": "0,1", "table_missing": "-1"}),
        (
            "marker,a,b,c\nm1,AA,AG,GG\nm2,CC,XX,CT\n",
            "line 3, column 'b': 'XX' is not a pair of bases",
            {"table_missing": "xx"},
        ),
        ("id,a,b,c\nx,0,2,NA\ny,1,1,0\n", "samples are in rows or in columns", {"table_samples": "columns"}),
    ],
)
def test_what_is_ambiguous_is_asked_and_an_option_answers_it(tmp_path, text, cause, options):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=f"t.csv.*{cause}"):
        read(tmp_path / "t.csv")
    assert read(tmp_path / "t.csv", **options).samples == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (
            b"marker,a,b,notes\nm1,0,NA,\nm2,1,2,redo\nm3,0,0,\n",
            "line 3, column 'notes': 'redo' is not one of the codes",
        ),
        (b"marker,a,b\nm1,0,NA\nm2,1\nm3,2,2\n", "line 3 has 2 columns, but the header has 3"),
        (b"marker,a,b\nm1,0,NA\nm2,1,2\nm3,2", "is truncated"),
        (b"marker,a,b\nm1,AA,AG\nm2,GG,A", "is truncated"),
        ("marker,a,b\nm1,0,2\n".encode("utf-16"), "Save it as UTF-8"),
        (b"marker,chr,pos,a,b\nm1,1,1.23E+07,0,2\n", "line 2: the position '1.23E"),
    ],
)
def test_a_broken_table_is_refused_with_its_line(tmp_path, data, cause):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "t.csv")


def test_plinks_transposed_table_never_has_a_blank_or_symbolic_ref(tmp_path):
    rows = ["CHR SNP (C)M POS COUNTED ALT a b", "1 m1 0 10 A . 2 NA", "1 m2 0 20 C <DEL> 2 1", "1 m3 0 30 G T 0 0"]
    genotypes = read(formats.write_lines(tmp_path / "t.traw", rows))
    (chromosome,) = genotypes.chromosomes
    assert chromosome.variants["ref", "alt"].rows() == [("A", "."), ("C", "<DEL>"), ("T", "G")]
    assert ALT_COUNT[chromosome.calls(0, 3)].tolist() == [[0, 0], [0, 1], [0, 0]]
    assert [genotypes.table.texts[index] for index in genotypes.table.markers["text_0"]] == ["2", "2", "0"]
