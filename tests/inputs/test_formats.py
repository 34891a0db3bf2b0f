"""Every format and every way of saving it gives the clean file's result."""

import gzip
from codecs import BOM_UTF8
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.cohort import Cohort
from genofill_core.errors import InputError
from genofill_core.harmonise import harmonise
from genofill_core.readers import read_genotypes
from genofill_core.readers.sources import zstd
from tests.inputs import formats
from tests.simulate import vcf_text, write_vcf


@pytest.mark.parametrize("write", [formats.gzipped, formats.bgzipped, formats.bcf, formats.mac_zip, formats.plink2])
def test_formats_that_keep_phase(lab, array, clean, tmp_path, write):
    assert lab.run(*write(tmp_path, array)).records == clean.records


@pytest.fixture(scope="module")
def few(lab):
    """Few enough that many sites show only one allele."""
    return lab.truth["1"].array(2).take(samples=slice(3)).with_gaps(0.03).unphased()


@pytest.mark.parametrize(
    "write",
    [formats.plink1, formats.plink2, formats.twenty_three_and_me, formats.ancestry, formats.hapmap, formats.table],
)
def test_formats_without_phase(lab, few, tmp_path, write):
    result, expected = lab.run(*write(tmp_path, few), output_format="vcf"), lab.run(few)
    assert result.samples == few.samples
    assert result.records == expected.records


def without_lines(text, prefix):
    return b"".join(line for line in text.splitlines(keepends=True) if not line.startswith(prefix))


def with_more_fields(text):
    """With a FORMAT tag declared as a flag, which is more than htslib can take."""
    declared = text.replace(b"#CHROM", b'##FORMAT=<ID=DP,Number=0,Type=Flag,Description="">\n#CHROM')
    return declared.replace(b"\tGT\t", b"\tGT:DP\t").replace(b"|0\t", b"|0:12\t")


SAVED = {
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "BOM": lambda text: BOM_UTF8 + text,
    "gzipped BOM and CRLF": lambda text: gzip.compress(BOM_UTF8 + text.replace(b"\n", b"\r\n")),
    "gzipped twice": lambda text: gzip.compress(gzip.compress(text)),
    "no contig lines": lambda text: without_lines(text, b"##contig"),
    "only the #CHROM line": lambda text: without_lines(text, b"##"),
    "no last newline": lambda text: text[:-1],
    "blank lines": lambda text: text.replace(b"\n2\t", b"\n\n2\t") + b"\t\t\n",
    "a Latin-1 header": lambda text: text.replace(b'"End"', b'"Ende f\xfcr"'),
    "trailing spaces": lambda text: text.replace(b"\n", b" \n"),
    "small letters": lambda text: text.replace(b"\tA\t", b"\ta\t").replace(b"\tG\t", b"\tg\t"),
    "more fields": with_more_fields,
    **{f"4.{minor}": lambda text, minor=minor: text.replace(b"v4.2", b"v4.%d" % minor) for minor in (0, 1, 3)},
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_vcf_however_it_was_saved(lab, array, clean, tmp_path, save):
    (tmp_path / "upload.txt").write_bytes(save(vcf_text(array).encode()))
    assert lab.run(tmp_path / "upload.txt").records == clean.records


@pytest.mark.parametrize("name", ["calls.vcf.gz", "data:,x", "a##idx##b.bcf", "[*].zip", "no suffix"])
def test_any_file_name(lab, array, clean, tmp_path, name):
    assert lab.run(formats.bcf(tmp_path, array)[0].rename(tmp_path / name)).records == clean.records


def test_unsorted_rows_and_interleaved_chromosomes(lab, array):
    other = lab.truth["1"].array(3)
    pieces = [array.take(slice(None, 30, -1)), other.take(slice(1, None, 2)), array.take(slice(31)), other.array(2)]
    assert lab.run(*pieces).lines[-500:] == lab.run(other, array).lines[-500:]


@pytest.mark.parametrize("name", ["chr2", "Chr02", "NC_000002.11", "CM000664.1"])
def test_the_output_keeps_the_uploads_spelling(lab, array, clean, name):
    result = lab.run(replace(array, chromosome=name))
    assert {record["chromosome"] for record in result.records.values()} == {name}
    assert_array_equal(result.at(lab.truth["2"]), clean.at(lab.truth["2"]))


def test_samples_are_matched_across_files_by_name(lab, array, tmp_path):
    other = lab.truth["1"].array(3)
    files = write_vcf(tmp_path / "a.vcf", other), formats.bcf(tmp_path, array.take(samples=slice(None, None, -1)))[0]
    assert lab.run(*files).records == lab.run(other, array).records


def test_batches_of_samples_are_joined(lab, array, clean, tmp_path):
    second = replace(formats.swapped(array.take(samples=slice(10, None)), slice(5)), chromosome="chr2")
    result = lab.run(
        write_vcf(tmp_path / "a.vcf", array.take(samples=slice(10))), write_vcf(tmp_path / "b.vcf", second)
    )
    assert result.records == clean.records
    assert list(result.listed) == ["REF and ALT swapped"]


def test_a_zipped_plink_set_with_its_log_and_a_compressed_pvar(lab, array, clean, tmp_path):
    members = {path.name: path.read_bytes() for path in formats.plink2(tmp_path, array)}
    members |= {"set.pvar.zst": zstd.compress(members.pop("set.pvar")), "set.log": "PLINK v2"}
    assert lab.run(formats.zipped(tmp_path / "set.zip", members)).records == clean.records


def test_plink_samples_whose_iids_repeat_are_named_with_their_family(lab, array, tmp_path):
    files = formats.plink1(tmp_path, array.take(samples=slice(3)))
    files[2].write_text("a 1 0 0 0 -9\na 2 0 0 0 -9\nb 1 0 0 0 -9\n")
    assert lab.run(*files).samples == ["a_1", "a_2", "b_1"]


def test_two_peoples_files_of_one_name_stay_two_people(lab, few, tmp_path):
    files = zip(("mum", "dad"), formats.ancestry(tmp_path, few), strict=False)
    zips = [formats.zipped(tmp_path / f"{who}.zip", {"AncestryDNA.txt": path.read_bytes()}) for who, path in files]
    assert lab.run(*zips).samples == ["mum.zip/AncestryDNA", "dad.zip/AncestryDNA"]
    with pytest.raises(InputError, match="Two files are called"):
        lab.run(zips[0], zips[0])


def test_the_pedigree_reaches_the_cohort(array, tmp_path):
    files = [*formats.plink1(tmp_path, array.take(samples=[0, 1])), *formats.vcf(tmp_path, array.take(samples=[2]))]
    files[2].write_text("f S120 0 0 1 2\nf S121 S120 0 2 1.5\n")
    harmonise(read_genotypes([(path, path.name) for path in files], tmp_path), None, tmp_path / "cohort")
    cohort = Cohort.open(tmp_path / "cohort")
    assert cohort.pedigree.columns == ["FID", "IID", "PAT", "MAT", "PHENO1"]
    assert dict(zip(cohort.samples, cohort.pedigree.rows(), strict=True)) == {
        "S120": ("f", "S120", "0", "0", "2"),
        "S121": ("f", "S121", "S120", "0", "1.5"),
        "S122": (None,) * 5,
    }


NAMES = ["a_b_c", "two words", "Zoë Müller", "<b>x</b>", '"quoted"', "=1+1", "007", "NA"]


@pytest.mark.parametrize("write", [formats.vcf, formats.bcf])
def test_sample_names_are_kept_exactly_and_in_order(lab, array, tmp_path, write):
    result = lab.run(*write(tmp_path, replace(array.take(samples=slice(len(NAMES))), samples=NAMES)))
    assert result.samples == [sample.name for sample in result.quality.samples] == NAMES
    assert "<b>x</b>" not in (result.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("write", [formats.vcf, formats.plink1, formats.hapmap])
def test_duplicate_samples_are_refused_by_name(lab, array, tmp_path, write):
    with pytest.raises(InputError, match="'S121' more than once"):
        lab.run(*write(tmp_path, array.take(samples=np.array([0, 1, 2, 1]))))
