"""Oxford gen and haps, and BGEN."""

import numpy as np
import pytest
from bgen import BgenWriter

from genofill_core.data.genotypes import Sex, Weakness
from genofill_core.errors import InputError
from tests.inputs import file_sets, formats
from tests.inputs.reading import read, refusal, saved, spelled, spelled_truth
from tests.simulate import simulate

FLOCK = simulate(5, 8).with_gaps(0.1)
TWO = "ID_1 ID_2 missing / 0 0 0 / f x 0 / f y 0"
NAN = np.nan


def write_bgen(folder, *variants, samples=("x", "y")):
    """Each variant is its alleles, its probabilities, and `add_variant`'s ploidy and phased."""
    with BgenWriter(folder / "set.bgen", 2, samples) as writer:
        for position, (alleles, chances, *more) in enumerate(variants, 1):
            writer.add_variant("", f"rs{position}", "1", position, alleles, np.array(chances, float), *more)
    return folder / "set.bgen"


@pytest.mark.parametrize("kind", ["gen", "bgen"])
def test_a_genotype_is_a_call_only_if_it_is_likely(tmp_path, kind):
    chances = [[[0.9, 0.1, 0], [0.02, 0.85, 0.13]], [[0.4, 0.2, 0.4], [0, 0.01, 0.99]]]
    lines = [f"1 rs{n} {n} A G " + " ".join(map(str, np.ravel(own))) for n, own in enumerate(chances, 1)]
    paths = saved(tmp_path, gen=" / ".join(lines), sample=TWO)
    paths = paths if kind == "gen" else [write_bgen(tmp_path, *((["A", "G"], own) for own in chances))]
    genotypes = read(*paths)
    assert spelled(genotypes) == {"1:1": "A/A ./.", "1:2": "./. G/G"}
    assert genotypes.weak_calls == {Weakness.LOW_PROBABILITY: 1}
    assert not genotypes.names_reference
    kept = read(*paths, keep_weak_calls=True)
    assert (spelled(kept), kept.weak_calls) == ({"1:1": "A/A A/G", "1:2": "./. G/G"}, {})


def test_bgen_with_more_alleles_haploid_calls_and_phase(tmp_path):
    mixed = np.array([1, 2], np.uint8)
    path = write_bgen(
        tmp_path,
        (["A", "C", "T"], [[0, 0, 0, 0, 1, 0], [0, 0, 0, 1, 0, 0]]),
        (["A", "C", "T"], [[0, 0, 1, NAN, NAN, NAN], [0, 0, 1, 0, 0, 0]], mixed),
        (["A", "C", "T"], [[0, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, 0]], 2, True),
        (["A", "C"], [[0, 1, NAN, NAN], [0, 1, 1, 0]], mixed, True),
        (["A", "C"], [[0, 1], [NAN, NAN]], 1),
        (["A", "C"], [[0.5, 0.5, 0.5, 0.5], [0.92, 0.08, 0.92, 0.08]], 2, True),
    )
    assert list(spelled(read(path)).values()) == ["C/T A/T", "T C/C", "T|C C|A", "C C|A", "C .", "A/C ./."]


def test_polyploid_bgen_is_refused_as_such(tmp_path):
    assert "unsupported ploidy" in refusal(write_bgen(tmp_path, (["A", "C"], [[0, 1, 0, 0], [1, 0, 0, 0]], 3)))


def test_where_a_bgens_samples_get_their_names(tmp_path):
    site = ["A", "C"], [[1, 0, 0], [0, 1, 0]]
    (sample_file,) = saved(tmp_path, sample=TWO)
    assert read(write_bgen(tmp_path, site, samples=["f_x", "f_y"])).samples == ["f_x", "f_y"]
    assert read(tmp_path / "set.bgen", sample_file).samples == ["x", "y"]
    assert "different orders" in refusal(write_bgen(tmp_path, site, samples=["f_y", "f_x"]), sample_file)
    assert "its sample file lists 3" in refusal(tmp_path / "set.bgen", *saved(tmp_path, sample=TWO + " / f z 0"))
    numbered = read(write_bgen(tmp_path, site, samples=None))
    assert numbered.samples == ["sample_1", "sample_2"] and "numbered" in numbered.notes[0]
    assert "set.sample did not come" in refusal(tmp_path / "set.bgen", *formats.vcf(tmp_path, FLOCK))


def test_a_bgen_with_names_takes_no_other_sets_sample_file(tmp_path):
    path = write_bgen(tmp_path, (["A", "C"], [[1, 0, 0], [0, 1, 0]]), samples=["p", "q"]).rename(tmp_path / "other")
    assert read(path, *saved(tmp_path, gen="1 rs1 1 A C 1 0 0 0 0 1", sample=TWO)).samples == ["p", "q", "x", "y"]


@pytest.mark.parametrize("options", [{}, {"layout": 1}, {"compression": "zstd"}, {"compression": None}])
def test_a_bgen_cut_anywhere_is_refused(tmp_path, options):
    (path,) = file_sets.bgen(tmp_path, FLOCK.take(slice(2)), **options)
    data = path.read_bytes()
    for size in range(20, len(data), 3):
        path.write_bytes(data[:size])
        assert "truncated" in refusal(path)


def test_an_index_beside_a_bgen_is_never_opened(tmp_path):
    (path,) = file_sets.bgen(tmp_path, FLOCK, phased=True)
    (tmp_path / "set.bgen.bgi").write_text("left from another file")
    assert spelled(read(path, tmp_path / "set.bgen.bgi")) == spelled_truth(FLOCK)


@pytest.mark.parametrize(
    ("starts", "name", "expected"),
    [
        (["20 a", "X b", "0X c"], "set.gen", ["20", "X", "X"]),
        (["LG4a a", "LG4a b", "LG5b c"], "set.gen", ["LG4a", "LG4a", "LG5b"]),
        (["--- a", "20 b", "--- c"], "set.gen", ["20"] * 3),
        (["--- 20:1:A:G", "SNP_A-1 b", "--- rs3:3:A:G"], "set.gen", ["20"] * 3),
        (["tigA:1_A_G a", "tigB:2_A_G b", "tigC:3_A_G c"], "set.gen", ["tigA", "tigB", "tigC"]),
        (["7 SNP1 a", "8 SNP2 b", "9 SNP3 c"], "set.gen", ["7", "8", "9"]),
        (["SNP1 a", "SNP2 b", "SNP3 c"], "study_chr20.phased.gen", ["20"] * 3),
        (["SNP1 a", "SNP2 b", "SNP3 c"], "chr1-22.gen", None),
        (["--- rs1:1:A:G", "--- rs2:2:A:G", "--- c"], "set.gen", None),
    ],
)
def test_where_the_chromosome_is_found(tmp_path, starts, name, expected):
    text = " / ".join(f"{start} {position} A G 1 0 0 0 1 0" for position, start in enumerate(starts, 1))
    path, sample_file = saved(tmp_path, gen=text, sample=TWO)
    paths = path.rename(tmp_path / name), sample_file
    if expected:
        assert list(spelled(read(*paths))) == [f"{one}:{position}" for position, one in enumerate(expected, 1)]
    else:
        assert "doesn't say which chromosome" in refusal(*paths)


def test_a_sample_file_gives_sex_and_parents(tmp_path):
    listed = "ID_1 ID_2 missing father mother sex plink_pheno / 0 0 0 D D D B / f x 0 0 NA 1 -9 / f y 0 x 0 2 -9"
    genotypes = read(*saved(tmp_path, haps="1 a 5 A G 0 1 1 0", sample=listed))
    assert genotypes.declared_sex == {"x": Sex.MALE, "y": Sex.FEMALE}
    assert genotypes.pedigree.rows() == [("f", "x", "0", "0"), ("f", "y", "x", "0")]


@pytest.mark.parametrize(
    "listed", ["x / y", "ID / 0 / x / y", "ID_1 ID_2 / 0 0 / x NA / y NA", "sample sex / x 1 / y 2"]
)
def test_other_lists_of_samples(tmp_path, listed):
    assert read(*saved(tmp_path, haps="1 a 5 A G 0 1 1 0", sample=listed)).samples == ["x", "y"]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"gen": "1 a 5 A G 1 0 0 0 1 0 0 0 1"}, "line 1: the line has 14 columns, .* 2 samples"),
        ({"gen": "1 a 5 A G 1 0 0 0"}, "line 1: the line has 9 columns"),  # as many as haps would have
        ({"gen": "1 a 5 A G 1 0 0 0 1 0 / 1 b 6 A G 1 0 0 0 1"}, "line 2: the line has 10 columns"),
        ({"gen": "1 a 5 A G 1 0 0 0 1 0 / 1 b"}, "line 2: the line has 2 columns"),
        ({"gen": "1 a 5 A G 1 0 0 0 1 1"}, "line 1: .* whose sum is at most 1"),
        ({"gen": "1 a 5 A G 1 0 0 0 1 0 / 1 b 6 A G 1 0 0 0 x 0"}, "line 2: .* three probabilities"),
        ({"gen": "1 a 5 A G,T 1 0 0 0 1 0"}, "the alleles 'A' and 'G,T' at position '5'"),
        ({"haps": "1 a 5 A G 0 1 1 0 / 1 b 6 A G 0 2 1 0"}, "line 2: '2' is not a haplotype's allele"),
        ({"hap": "0 1 1 0"}, "set.legend did not come with it"),
        ({"hap": "0 1 1 0", "legend": "id position a0 a1 / 1:5 5 A G / 1:6 6 A G"}, "set.hap has fewer sites"),
        ({"legend": "id position a0 a1 / 1:5 5 A G"}, "its .hap did not come with it"),
    ],
)
def test_refusals(tmp_path, texts, cause):
    with pytest.raises(InputError, match=cause):
        read(*saved(tmp_path, **texts, sample=TWO))
