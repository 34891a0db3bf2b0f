"""The layouts of genotyping services and breeders' tools: each is read as it is meant, and comes back filled."""

import re
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.calls import ALT_COUNT, KNOWN_COUNT
from genofill_core.data.genotypes import Weakness
from genofill_core.errors import AmbiguousInput, InputError
from genofill_core.options import ReadOptions
from genofill_core.readers import grid, read_genotypes
from tests.inputs import formats, layouts
from tests.inputs.formats import write_lines, write_rows
from tests.simulate import simulate

COHORT = [simulate(12, 20, seed=n, chromosome=str(n)).with_gaps(0.1, n).unphased() for n in (1, 2)]
COHORT = [formats.edited(one, id=f"mk{one.chromosome}-" + one.variants["position"].cast(str)) for one in COHORT]
SMALL = COHORT[0]


def read(paths, **options):
    return read_genotypes([(path, path.name) for path in paths], paths[0].parent / "scratch", ReadOptions(**options))


def read_text(folder, *texts, names=("t.csv", "map.csv"), **options):
    for name, text in zip(names, texts, strict=False):
        (folder / name).write_text(text)
    return read([folder / name for name in names[: len(texts)]], **options)


def counts_of(calls):
    return np.where(KNOWN_COUNT[calls] == 2, ALT_COUNT[calls].astype(int), -1)


def counts_in(chromosome):
    return counts_of(chromosome.calls(0, len(chromosome.variants)))


def spelled(chromosome, row):
    ref, alt = chromosome.variants["ref", "alt"].row(row)
    return ["".join(sorted(ref * (2 - n) + alt * n)) if n >= 0 else "" for n in counts_in(chromosome)[row].tolist()]


@pytest.mark.parametrize("name", layouts.ALL)
def test_every_layout_gives_the_cohort_back(tmp_path, name):
    genotypes = read(layouts.ALL[name](tmp_path, *COHORT))
    assert genotypes.samples == SMALL.samples
    assert genotypes.has_positions == (name not in layouts.WITH_ORDER)
    for found, one in zip(genotypes.chromosomes, COHORT, strict=True):
        assert found.name == one.chromosome
        assert name in layouts.WITH_ORDER or found.variants["position"].equals(one.variants["position"])
        assert "DArT" in name or found.variants["id"].equals(one.variants["id"])
        if name in layouts.WITH_ALLELES:
            expected = [layouts.bases(site, pairs, "") for _, site, pairs in formats.each_site([one])]
            assert [spelled(found, row) for row in range(20)] == [["".join(sorted(c)) for c in row] for row in expected]
        else:
            assert_array_equal(counts_in(found), counts_of(one.calls))


GIVEN_BACK = [
    "Final Report as a matrix",
    "Full Data Table",
    "Axiom",
    "DArT",
    "DArT in two rows",
    "qtl2",
    "AlphaImpute",
    "R/qtl",
    "R/qtl's csvr",
]


@pytest.mark.parametrize("name", GIVEN_BACK)
def test_a_layout_comes_back_filled(lab, name):
    truth = lab.truth["2"].take(slice(80)).unphased()
    given, whole = (layouts.ALL[name](lab.new_folder(), one) for one in (truth.with_gaps(0.05), truth))
    (path,) = (one for one in lab.run(*given).folder.glob("imputed.*") if one.suffix in (".csv", ".tsv", ".txt"))
    filled, before, true = (np.array(re.split(r"([\s,])", one.read_text())) for one in (path, given[0], whole[0]))
    gaps = before != true
    assert_array_equal(filled[~gaps], before[~gaps])
    assert np.mean([sorted(one) == sorted(two) for one, two in zip(filled[gaps], true[gaps], strict=True)]) > 0.85


def test_fimputes_sparse_animals_come_back_on_the_dense_chip(lab, tmp_path):
    truth = lab.truth["2"].unphased()
    genotypes, info = layouts.fimpute(tmp_path, truth, every=3)
    filled = lab.run(genotypes, info).folder / "imputed.txt"
    assert {line.split()[1] for line in filled.read_text().splitlines()} == {"Chip", "1"}
    counts = counts_in(read([filled, info]).chromosomes[0])
    assert_array_equal(counts[::3], truth.alt_counts[::3])
    assert np.mean(counts[1::3, 1::2] == truth.alt_counts[1::3, 1::2]) > 0.85
    with pytest.raises(InputError, match="line 3: the animal is on chip '2', but nothing says which markers"):
        read([genotypes])


@pytest.mark.parametrize(
    "write",
    [
        partial(layouts.final_report, strands=("Top",)),
        partial(layouts.final_report, strands=("Design",), beside=layouts.snp_map),
        partial(layouts.final_report, strands=("AB",), beside=layouts.snp_map),
        partial(layouts.final_report, strands=("AB",)),
    ],
    ids=["TOP", "Design", "AB with a map", "AB"],
)
def test_illuminas_alleles_are_matched_to_the_panel_by_evidence(lab, tmp_path, write):
    truth = lab.truth["1"]  # it has A/T and C/G sites
    array = truth.take(slice(None, None, 2))
    result = lab.run(*write(tmp_path, formats.swapped(array, slice(0, None, 3)).unphased()))
    is_typed = np.array(["TYPED" in info for info in (one["info"] for one in result.records.values())])[::2]
    assert is_typed.mean() > 0.9
    assert_array_equal(result.at(array)[is_typed], array.alt_counts[is_typed])


@pytest.mark.parametrize("write", [layouts.final_report, layouts.final_report_matrix, layouts.full_data_table])
def test_a_call_with_a_low_gc_score_is_hidden_and_counted(tmp_path, write):
    paths = write(tmp_path, SMALL, score=lambda row, column: "0.1499" if row == column else "0.15")
    is_weak = np.eye(20, 12, dtype=bool)
    was_called = counts_of(SMALL.calls) >= 0
    genotypes = read(paths)
    assert_array_equal(counts_in(genotypes.chromosomes[0]) >= 0, was_called & ~is_weak)
    assert genotypes.weak_calls == {Weakness.LOW_GC_SCORE: (was_called & is_weak).sum()}
    assert_array_equal(counts_in(read(paths, keep_weak_calls=True).chromosomes[0]) >= 0, was_called)


def test_a_report_is_the_same_in_small_blocks_and_with_irregular_lines(tmp_path, monkeypatch):
    (path,) = layouts.final_report(tmp_path, SMALL)
    expected = counts_in(read([path]).chromosomes[0])
    lines = path.read_text().splitlines()
    write_lines(path, [*lines[:50], "", lines[50] + "\t", "\t" * 6, *lines[51:]])
    monkeypatch.setattr(grid, "_BLOCK_CHARACTERS", 500)
    assert_array_equal(counts_in(read([path]).chromosomes[0]), expected)


@pytest.mark.parametrize(
    ("by_marker", "change", "cause"),
    [
        (False, lambda rows: rows[:-3], "truncated: its last sample, .* 3 lines fewer"),
        (True, lambda rows: rows[:-3], "truncated: its last marker"),
        (False, lambda rows: rows[:10], "truncated: it has 9 markers, but its header says 20"),
        (False, lambda rows: rows + rows[1:21], "more than once"),
        (False, lambda rows: [*rows[:99], rows[99][:-1], *rows[100:]], "line 107 has 6 columns"),
        (False, lambda rows: [row[:1] + row[2:] for row in rows], "without Sample ID"),
        (False, lambda rows: [*rows[:9], [*rows[9][:4], "high", *rows[9][5:]], *rows[10:]], "line 17.*'high'"),
    ],
)
def test_a_broken_report_is_refused(tmp_path, by_marker, change, cause):
    above, rows = layouts.final_report_rows(SMALL, by_marker=by_marker)
    with pytest.raises(InputError, match=cause):
        read([write_rows(tmp_path / "report.txt", above + change(rows), "\t")])


def test_what_a_lab_delivers_beside_a_report_is_used_or_passed_over(tmp_path):
    sheet = [["Index", "Name", "ID", "Gender", "Plate"], ["1", "", SMALL.samples[0], "Male", "P1"]]
    others = [write_rows(tmp_path / "Sample_Map.txt", sheet, "\t"), write_lines(tmp_path / "x_DNAReport.csv", ["DNA"])]
    genotypes = read(layouts.final_report(tmp_path, SMALL, beside=layouts.snp_map) + others)
    assert genotypes.declared_sex == {SMALL.samples[0]: "male"}


def test_axioms_indels_and_other_codes(tmp_path):
    bases = "probeset_id,a,b,c,d\nAX-1,A/G,A/A,---,G/G\nAX-2,-/-,-/ACG,ACG/ACG,---\n"
    assert spelled(read_text(tmp_path, bases).chromosomes[0], 1) == ["DD", "DI", "II", ""]
    numbers = "#%call-code-9=B:5:1\nprobeset_id\ta\tb\tc\td\nAX-1\t0\t-2\t5\t1\n"
    calls = read_text(tmp_path, numbers).chromosomes[0].calls(0, 1)[0]
    assert (ALT_COUNT[calls].tolist(), KNOWN_COUNT[calls].tolist()) == ([0, 0, 1, 1], [2, 0, 1, 2])


def test_dart_is_known_by_its_first_heading_whatever_the_option_says(tmp_path):
    text = "AlleleID,a,b,c,d\n900|F|0-9:A>C-9:A>C,0,1,2,-\n"
    assert spelled(read_text(tmp_path, text, table_samples="columns").chromosomes[0], 0) == ["AA", "CC", "AC", ""]


def test_rqtls_partial_codes_keep_their_known_allele_and_its_sex_is_read(tmp_path):
    text = "id,sex,m1,m2,m3\n,,1,1,1\n,,0,5,5\na,0,A,C,B\nb,1,H,D,-\n"
    genotypes = read_text(tmp_path, text)
    (chromosome,) = genotypes.chromosomes
    calls = chromosome.calls(1, 2)[0]
    assert (ALT_COUNT[calls].tolist(), KNOWN_COUNT[calls].tolist()) == ([1, 0], [1, 1])
    assert chromosome.variants["position"].to_list() == [1, 51, 52]  # markers at one cM stay two sites
    assert genotypes.declared_sex == {"a": "female", "b": "male"}
    assert read_text(tmp_path, "id,sex,m1,m2\n,,X,X\n,,0,5\na,0,A,H\nb,1,H,H\n").declared_sex == {}


def test_qtl2s_control_file_gives_the_sexes_and_the_codes_of_inbred_lines(tmp_path):
    assert list(read(layouts.qtl2(tmp_path, SMALL)).declared_sex.values()) == ["female", "male"] * 6
    control = "crosstype: risib\ngeno: g.csv\ngenotypes:\n  N: 1\n  D: 2\n"
    genotypes = read_text(tmp_path, "id,m1\na,N\nb,D\nc,H\nd,-\n", control, names=("g.csv", "c.yaml"))
    assert counts_in(genotypes.chromosomes[0]).tolist() == [[0, 2, 1, -1]]


def test_fimputes_results_keep_their_phase_and_blupf90s_rows_are_read(tmp_path):
    calls = read_text(tmp_path, "ID\tChip\tCall\na\t1\t02345\n").chromosomes[0].calls(0, 5)
    assert calls.ravel().tolist() == [0, 5, 4, 1, 10]
    genotypes = read_text(tmp_path, "  7 0125012501259\n 12 1111222200005\n")
    assert (genotypes.samples, counts_in(genotypes.chromosomes[0])[-1].tolist()) == (["7", "12"], [-1, -1])


HAPMAP = "rs#\talleles\tchrom\tpos\ta\tb\tc\td\n"


@pytest.mark.parametrize(
    ("alleles", "cells", "expected"),
    [
        ("A/-", "AA -- A- NN", ["AA", "DD", "AD", ""]),
        ("-/T", "T - 0 N", ["TT", "DD", "DT", ""]),
        ("+/-", "+ - 0 N", ["II", "DD", "DI", ""]),
        ("+/-", "++ -- +- NN", ["II", "DD", "DI", ""]),
    ],
)
def test_a_dash_is_an_allele_only_where_the_alleles_name_it(tmp_path, alleles, cells, expected):
    rows = f"m1\t{alleles}\t1\t10\t{cells}\nm2\tA/G\t1\t20\tAA GG -- NN\n".replace(" ", "\t")
    (chromosome,) = read_text(tmp_path, HAPMAP + rows).chromosomes
    assert (spelled(chromosome, 0), spelled(chromosome, 1)) == (expected, ["AA", "GG", "", ""])


@pytest.mark.parametrize(("codes", "missing"), [(("++", "+-", "--"), "NN"), ("+0-", "N")])
def test_hapmap_comes_back_as_a_table_with_its_indels(lab, tmp_path, codes, missing):
    truth = simulate(60, 30, seed=10).unphased()

    def rows_of(population):
        rows = [["rs#", "alleles", "chrom", "pos", *truth.samples]]
        for row, (name, site, pairs) in enumerate(formats.each_site([population])):
            alleles, own = ("+/-", codes) if row % 2 else ("A/G", ("AA", "AG", "GG") if missing == "NN" else "ARG")
            rows.append([site["id"], alleles, name, str(site["position"]), *layouts.coded(pairs, own, missing)])
        return rows

    given, true = np.array(rows_of(truth.with_gaps(0.05))), np.array(rows_of(truth))
    result = lab.run(write_rows(tmp_path / "t.hmp.txt", given, "\t"), panel="self")
    filled = np.array([line.split("\t") for line in (result.folder / "imputed.tsv").read_text().splitlines()])
    assert_array_equal(filled[given != missing], given[given != missing])
    assert set(filled[2::2, 4:].ravel()) == set(codes)
    assert np.mean(filled[given == missing] == true[given == missing]) > 0.7


@pytest.mark.parametrize(
    "text",
    [
        "# famfinder\n#\n# name,chromosome,position,allele1,allele2\nrs1,1,10,A,C\nrs2,1,20,G,G\nrs3,1,30,-,-\n",
        "rs1\t1\t10\tAC\nrs2\t1\t20\tGG\nrs3\t1\t30\t--\n",
        "Raw data\n# of one person\n# rsid,chromosome,position,genotype\nrs1,1.0,10,AC\nrs2,1.0,20,GG\nrs3,1,30,--\n",
        "rs1 1 10 A C\nrs2 1 20 G G\nrs3 1 30 0 0\n",
        "#AncestryDNA\nrsid\tchromosome\tposition\tallele1\tallele2\n"
        "rs1\t\t1\t10\tA\tC\nrs2\t1\t20\tG\tG\nrs3\t1\t30\t0\t0\n",
        "rsid\t\tchromosome\t\tposition\t\tallele1\t\tallele2\n"
        "rs1\t\t1\t\t10\t\tA\t\tC\nrs2\t1 20\tG\tG\nrs3\t1\t30\t0\t0\n",
        'RSID,CHROMOSOME,POSITION,RESULT\n"rs1","1","10","AC"\nRSID,CHROMOSOME,POSITION,RESULT\n'
        "rs2,1,20,GG\nrs3,1,30,--\n",
    ],
)
def test_one_persons_raw_data(tmp_path, text):
    genotypes = read_text(tmp_path, text)
    assert genotypes.samples == ["t"]
    assert [spelled(genotypes.chromosomes[0], row) for row in range(3)] == [["AC"], ["GG"], [""]]


def test_a_first_row_of_calls_is_data(tmp_path):
    rows = layouts.matrix_rows([SMALL])[1:]
    with pytest.raises(AmbiguousInput, match="it has no header") as asked:
        read([write_rows(tmp_path / "t.csv", rows)])
    genotypes = read([tmp_path / "t.csv"], **asked.value.choices[0].options)
    assert genotypes.samples == SMALL.samples
    assert_array_equal(counts_in(genotypes.chromosomes[0]), counts_of(SMALL.calls))
    bare = read([write_rows(tmp_path / "t.csv", [row[1:] for row in rows])], table_samples="rows")
    assert_array_equal(counts_in(bare.chromosomes[0]), counts_of(SMALL.calls))
    placed = read([write_rows(tmp_path / "t.csv", [row[:3] + row[5:] for row in formats.table_rows(SMALL)[1:]])])
    assert placed.chromosomes[0].variants["position"].equals(SMALL.variants["position"])
    assert_array_equal(counts_in(placed.chromosomes[0]), counts_of(SMALL.calls))


def test_a_map_is_joined_by_name_and_tells_the_counted_allele_only_if_the_table_does(tmp_path):
    bim = "2\trs-2\t0\t70\tC\tT\n1\trs1\t0\t50\tA\tG\n"
    raw = "FID IID PAT MAT SEX PHENOTYPE rs1_G rs-2_C rs3_A\nf a 0 0 1 -9 0 1 2\nf b 0 0 2 -9 NA 1 2\n"
    found = read_text(tmp_path, raw, bim, names=("t.raw", "t.bim")).chromosomes
    assert [(one.name, *one.variants["position", "ref", "alt"].row(0)) for one in found[:2]] == [
        ("1", 50, "A", "G"),
        ("2", 70, "T", "C"),
    ]
    assert found[2].name == "0"
    from_r = read_text(tmp_path, "sample,rs1,rs.2\na,0,1\nb,NA,2\n", bim, names=("t.csv", "t.bim")).chromosomes
    assert [(one.name, one.variants["alt"][0]) for one in from_r] == [("1", "<B>"), ("2", "<B>")]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["sample,height,weight\na,1.72,60.5\nb,1.80,81\n"], "file of phenotypes"),
        (["sample,case,smoker\na,0,2\nb,1,NA\n"], "file of phenotypes"),
        (["sample,sex,age\na,M,31\nb,F,45\n"], "is a sample sheet"),
        (["sample,marker,genotype\newe1,m1,AA\newe1,m2,AG\newe2,m1,GG\newe2,m2,AA\n"], "long form"),
        (["SNP,ID,Chr,Pos,Call\nm1,s1,1,5,AA\nm2,s1,1,9,AG\nm1,s2,1,5,GG\nm2,s2,1,9,AA\n"], "long form"),
        (["SNP,Chromosome,Position\nm1,1,100\nm2,1,200\n"], "marker map with no genotypes"),
        (["SNP,Chr,Pos,Major,Minor,Note\nm1,1,100,A,G,\nm2,1,200,C,T,\n"], "marker map with no genotypes"),
        (["marker,chr,pos,a,b\nm1,1,100,0.02,1.97\nm2,1,200,1,0.5\n"], "dosages"),
        (["sample,rs1,rs2\na,0.02,1.97\nb,1,0.5\n"], "dosages"),
        (["date,amount,payee\n2024-01-05,12.50,Baker\n2024-01-06,3.20,Grocer\n"], "or any other format that we read"),
        (["FID IID PAT MAT SEX PHENOTYPE rs1_A rs1_HET\n0 a 0 0 1 -9 2 0\n"], "--export A`"),
        (["CloneID,CallRate,a,b\n1,0.9,0,1\n"], "SilicoDArT"),
        (["AlleleID,CloneID,a,b\nm|Ref,m,412,0\n"], "counts of reads"),
        (["AlleleID,SNP,a\n1|F|0--9:A>C,,1\n1|F|0-9:A>C-9:A>C,9:A>C,1\n2|F|0--9:A>C,,1\n"], "truncated"),
        (["ID Chip Call\na 1 0125\nb 1 012"], "truncated"),
        (["sample,m1,m2\na,0,2\n", "marker,chr,pos\nx1,1,5\n"], "lists none of the markers"),
        (["sample,m1,m2\na,0,2\n", "marker,chr,pos\nm1,1,5\nm1,2,5\n"], "two places for the marker 'm1'"),
        (["sample,m1,m2\na,0,2\n", "marker,chr,pos\nm1,1,5\nm2,1\nm3,1,9\n"], "map.csv .* line 3 has 2 columns"),
        (["sample,m1,m2\na,0,2\n", "sample,sex\na,M\nb,F,x\nc,F\n"], "map.csv .* line 3 has 3 columns"),
    ],
)
def test_what_is_no_table_of_genotypes_is_refused_with_the_cause(tmp_path, texts, cause):
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path, *texts)


@pytest.mark.parametrize(
    "text",
    [
        "marker,a,b,c\nm1,0,1,2\n",
        "marker,a,b,c\nm1,0,1,NA\n",
        "marker,a,b,c\nm1,-1,0,1\n",
        "marker,a,b,c\nm1,1,2,3\n",
        "id,a,b,c\nx,0,2,NA\ny,1,1,0\n",
        HAPMAP + "m1\tA/-\t1\t10\tAA\t--\tAA\tAA\nm2\tA/G\t1\t20\tAA\tGG\t--\tAG\n",
    ],
)
def test_each_choice_of_a_question_gives_another_reading(tmp_path, text):
    with pytest.raises(AmbiguousInput, match=r"option table_\w+.* \(--table-") as asked:
        read_text(tmp_path, text)
    found = [read_text(tmp_path, text, **choice.options).chromosomes[0] for choice in asked.value.choices]
    assert len({(one.calls(0, 1).tobytes()) for one in found}) == len(found) > 1


@pytest.mark.parametrize("strand", ["Top", "AB"])
@pytest.mark.parametrize("beside", [None, layouts.snp_map])
def test_a_report_for_each_sample_gives_one_cohort(tmp_path, strand, beside):
    paths = []
    for column, sample in enumerate(SMALL.samples):
        above, rows = layouts.final_report_rows(SMALL.take(samples=[column]), strands=(strand,), has_places=not beside)
        paths.append(write_rows(tmp_path / f"{sample}.txt", above + rows, "\t"))
    (found,) = read(paths + (beside(tmp_path, SMALL) if beside else [])).chromosomes
    (expected,) = read(layouts.final_report(tmp_path, SMALL, strands=(strand,), beside=beside)).chromosomes
    assert [spelled(found, row) for row in range(20)] == [spelled(expected, row) for row in range(20)]


def test_a_sample_without_the_suffix_of_the_others_is_no_annotation(tmp_path):
    text = "probeset_id,a.CEL,b,Tiled\nAX-1,0,2,1\nAX-2,1,-1,0\n"
    assert read_text(tmp_path, text).samples == ["a", "b"]
