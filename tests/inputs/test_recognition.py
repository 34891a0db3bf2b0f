"""A file is read only as what it is, and with the files that belong to it."""

import gzip
import re

import pytest

from genofill_core.readers.sources import zstd
from tests.inputs import file_sets, formats
from tests.inputs.reading import read, refusal, spelled, spelled_truth
from tests.simulate import simulate, vcf_text

FLOCK = simulate(6, 10).unphased()
MSAV_HEADER = b"##subfileformat=MVCFv3.0\n##fileformat=VCFv4.2\n"
FOREIGN = {
    "bref3": (b"z\x88t\xf4\0\x15bref3.22Jul22.46e.jar", "unbref3.jar"),
    "msav": (zstd.compress(b"SAV\x02\0\x10\x04\0\0" + MSAV_HEADER), "msav panel .*sav export"),
    "msav as text": (b"##fileformat=VCFv4.2\n" + MSAV_HEADER, "msav panel"),
    "m3vcf": (
        gzip.compress(b"##fileformat=M3VCF\n##version=1.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL"),
        "m3vcftools convert",
    ),
    "sav": (zstd.compress(b"SAV\x02\0\x10\x04\0\0##fileformat=VCFv4.2\n"), "SAV file .*sav export"),
    "xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0", "--convert-to csv"),
    "BAM": (gzip.compress(b"BAM\x01\0\0"), "bcftools mpileup"),
    "CRAM": (b"CRAM\x03\0", "bcftools mpileup"),
    "FASTQ": (b"@read 1\nACGTN\n+\nIIIII\n", "FASTQ"),
    "FASTA": (b">chr1\nACGT\nACGT\n", "FASTA"),
    "IDAT": (b"IDAT\x03\0\0\0", "Final Report"),
    "GTC": (b"gtc\x05\x1f\0", "gtc2vcf"),
    "CEL": (b";\x01\0\0\0\x01", "Axiom Analysis Suite"),
    "GDS": (b"COREARRAYx0A\0\x01", "seqGDS2VCF"),
    "RData": (gzip.compress(b"RDX3\nX\n\0\0\0\x03"), "write.csv"),
    "EIGENSTRAT": (b"0129\n2210\n0011\n", "convertf"),
    "packed EIGENSTRAT": (b"GENO       5       7 2a1f 9be0\0\0", "convertf"),
    "7z": (b"7z\xbc\xaf\x27\x1c\0\x04", "7z x"),
    "RAR": (b"Rar!\x1a\x07\x01\0", "unrar x"),
}


@pytest.mark.parametrize(("data", "words"), FOREIGN.values(), ids=FOREIGN)
def test_a_format_that_we_do_not_read_is_named_with_its_remedy(tmp_path, data, words):
    (tmp_path / "upload").write_bytes(data)
    assert re.match(f"upload is .*{words}", refusal(tmp_path / "upload"))


@pytest.mark.parametrize(
    "text", ["Dear Ann,\n\nhere are the sheep.\n", "a,b,c\n1.5,2.7,x\n3.1,4.4,y\n", "<html>\n<p>404"]
)
def test_unknown_text_is_refused(tmp_path, text):
    (tmp_path / "upload.txt").write_text(text)
    assert refusal(tmp_path / "upload.txt").startswith("upload.txt")


@pytest.mark.parametrize("write", [file_sets.ped, file_sets.gen, file_sets.haps, file_sets.bgen])
def test_a_set_under_any_names(tmp_path, write):
    paths = [path.rename(tmp_path / f"file {index}.txt") for index, path in enumerate(write(tmp_path, FLOCK))]
    assert spelled(read(*paths)) == spelled_truth(FLOCK)


def test_one_sample_file_serves_every_chromosome(tmp_path):
    other = simulate(6, 10, seed=1, chromosome="2").unphased()
    first = file_sets.gen(tmp_path, FLOCK)[0].rename(tmp_path / "chr1.gen")
    assert spelled(read(first, *file_sets.gen(tmp_path, other))) == spelled_truth(FLOCK, other)


def test_a_map_is_not_borrowed_from_another_set(tmp_path):
    first = file_sets.ped(tmp_path, FLOCK)[0].rename(tmp_path / "chr1.ped")
    assert "chr1.map did not come" in refusal(first, *file_sets.ped(tmp_path, simulate(6, 10, chromosome="2")))


@pytest.mark.parametrize("write", [formats.vcf, formats.plink1, file_sets.ped, file_sets.gen])
def test_sets_of_one_name_from_two_folders_are_never_mixed(tmp_path_factory, write):
    other = simulate(6, 10, seed=1, chromosome="2").unphased()
    first, second = (write(tmp_path_factory.mktemp("batch"), one) for one in (FLOCK, other))
    assert spelled(read(*first, *second)) == spelled_truth(FLOCK, other)
    if len(first) > 1:
        assert "Several files are called set" in refusal(first[0], second[0], *second[1:], *first[1:])


def test_what_plink_leaves_beside_a_set_is_passed_over(tmp_path):
    paths = [*formats.plink1(tmp_path, FLOCK), file_sets.ped(tmp_path, FLOCK)[1], tmp_path / "set.log"]
    paths[-1].write_text(vcf_text(FLOCK)[2:])
    assert spelled(read(*paths)) == spelled_truth(FLOCK)
