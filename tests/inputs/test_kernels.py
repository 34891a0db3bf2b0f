"""Each fast path against a slow, obvious twin."""

import re

import cyvcf2
import numpy as np
import pgenlib
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.calls import ABSENT, ALT, MISSING, N_CODES, REF, encode
from genofill_core.harmonise import call_counts, harmonise
from genofill_core.mosaic.words import typed_words
from genofill_core.qc.panel_members import _count_twins, _panel_prints
from genofill_core.readers import read_genotypes, vcf
from tests.inputs import formats
from tests.simulate import simulate, vcf_text, write_vcf


def read(*paths):
    return read_genotypes([(path, path.name) for path in paths], paths[0].parent / "scratch")


def all_calls(chromosome):
    return chromosome.calls(0, len(chromosome.variants))


def slow_call(text, alt_number):
    alleles = [MISSING if one == "." else ALT if int(one) == alt_number else REF for one in re.split("[/|]", text)]
    return int(encode(*[*alleles, ABSENT][:2], "/" not in text))


def random_vcf(n_samples, rng):
    """Return its text and its calls. Some lines are plain, and others have more ALTs, fields or ploidies."""
    text, expected = vcf_text(simulate(n_samples, 1)).rsplit("\n", 2)[0] + "\n", []
    for position in range(1, 61):
        n_alts, haploid, extra = rng.choice([1, 1, 1, 2, 11]), rng.choice([0, 0, 0.3]), rng.choice(["", "", ":7"])
        alleles = rng.choice([*map(str, range(n_alts + 1)), "."], (n_samples, 2))
        calls = [one if rng.random() < haploid else one + rng.choice(["/", "|"]) + two for one, two in alleles]
        alts = ",".join("C" * length for length in range(1, n_alts + 1))
        fixed = f"1\t{position}\t.\tA\t{alts}\t.\t.\t.\tGT{':DP' if extra else ''}\t"
        text += fixed + "\t".join(call + extra for call in calls) + "\n"
        expected += [[slow_call(call, number) for call in calls] for number in range(1, n_alts + 1)]
    return text.replace("#CHROM", '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">\n#CHROM'), expected


@pytest.mark.parametrize("n_samples", [1, 2, 70])
@pytest.mark.parametrize("block_bytes", [100, 1 << 20])
def test_vcf_and_bcf_match_splitting_the_text(tmp_path, monkeypatch, n_samples, block_bytes):
    monkeypatch.setattr(vcf, "_BLOCK_BYTES", block_bytes)
    text, expected = random_vcf(n_samples, np.random.default_rng(n_samples))
    (tmp_path / "a.vcf").write_text(text)
    for path in (tmp_path / "a.vcf", formats.to_bcf(tmp_path / "a.vcf")):
        assert_array_equal(all_calls(read(path).chromosomes[0]), expected)


def test_the_plain_lines_match_cyvcf2(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", simulate(40, 30).with_gaps(0.1), simulate(40, 30, start=10**6).unphased())
    arrays = np.array([record.genotype.array() for record in cyvcf2.VCF(str(path))])
    alleles = np.where(arrays[..., :2] < 0, MISSING, arrays[..., :2])
    assert_array_equal(all_calls(read(path).chromosomes[0]), encode(alleles[..., 0], alleles[..., 1], arrays[..., 2]))


def test_a_multi_allelic_pgen(tmp_path):
    with pgenlib.PgenWriter(bytes(tmp_path / "a.pgen"), 3, 1, allele_ct_limit=3, hardcall_phase_present=True) as writer:
        writer.append_alleles(np.array([2, 1, 0, 2, -9, -9], np.int32), True, 3)
    (tmp_path / "a.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n1\t5\t.\tA\tC,G\n")
    (tmp_path / "a.psam").write_text("#IID\na\nb\nc\n")
    (chromosome,) = read(*sorted(tmp_path.iterdir())).chromosomes
    assert all_calls(chromosome).tolist() == [[slow_call(call, n) for call in ("2|1", "0|2", ".|.")] for n in (1, 2)]


def test_split_rows_share_a_site_unless_a_haplotype_carries_both(tmp_path):
    rows = ["5 A C 1|0 0|0", "5 A AT 1|0 0|0", "5 A G 0|1 0|0", "9 AT A 1|0 0|0", "9 A AT 0|1 1|1"]
    lines = ["1\t{}\t.\t{}\t{}\t.\t.\t.\tGT\t{}\t{}\n".format(*row.split()) for row in rows]
    (tmp_path / "a.vcf").write_text(vcf_text(simulate(2, 1)).rsplit("\n", 2)[0] + "\n" + "".join(lines))
    variants = read(tmp_path / "a.vcf").chromosomes[0].variants
    assert variants["alt", "site"].rows() == [("C", 0), ("G", 0), ("AT", 1), ("A", 2), ("AT", 2)]


def test_tallies_match_counting_alleles():
    calls = np.random.default_rng(0).integers(N_CODES, size=(9, 141), dtype=np.uint8)
    calls[::2, 3:] *= calls[::2, 3:] > 28
    counter = call_counts.Counter(141)
    counter.add(calls[:4])
    counter.add(calls[4:])
    first, second = calls & 3, calls >> 2 & 3
    for counts, axis in zip(counter.totals(), (1, 0), strict=True):
        assert_array_equal(counts["alt"], (first == ALT).sum(axis) + (second == ALT).sum(axis))
        assert_array_equal(counts["known"], (first < MISSING).sum(axis) + (second < MISSING).sum(axis))
        assert_array_equal(counts["het"], (first + second == 1).sum(axis))


def test_harmonising_does_not_depend_on_the_size_of_its_blocks(tmp_path, monkeypatch):
    population = simulate(6, 40).with_gaps(0.1)
    monkeypatch.setattr(call_counts, "BLOCK_CALLS", 20)
    genotypes = read(write_vcf(tmp_path / "a.vcf", population, population.array(3)))
    (chromosome,) = harmonise(genotypes, None, tmp_path / "cohort").cohort.chromosomes
    assert_array_equal(chromosome.calls(0, 40), population.calls)


def test_twins_match_comparing_genotypes():
    population = simulate(30, 700)
    population.calls[:, 1] = population.unphased().calls[:, 0] & 15
    population.calls[3::200, 2], population.calls[:, 3] = encode(1, 1), population.calls[:, 2]
    rows = np.arange(0, 700, 7)
    words = typed_words(population.reference().haplotypes.alt, np.arange(60, dtype=np.int32), rows)
    prints = _panel_prints(words[:, :60], len(rows))
    counts = population.alt_counts[rows]
    expected = ((counts[:, :, None] != counts[:, None, :]).sum(axis=0) <= 1).sum(axis=1)
    assert_array_equal(_count_twins(prints, prints), expected)
    assert expected[:4].tolist() == [2, 2, 2, 2]
