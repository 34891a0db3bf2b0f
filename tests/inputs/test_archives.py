"""Compression and archives: whole, cut, damaged and too large."""

import bz2
import gzip
import io
import lzma
import tarfile

import pytest

from genofill_core.readers import limits
from genofill_core.readers.sources import zstd
from tests.inputs import formats
from tests.inputs.reading import read, refusal, spelled, spelled_truth
from tests.simulate import simulate, vcf_text

FIRST, SECOND = simulate(4, 30), simulate(4, 30, seed=1, chromosome="2")
TEXT = vcf_text(FIRST).encode()
BOTH = {"data/1.vcf": TEXT, "data/._1.vcf": b"\0\5\26\7", "data/2.vcf.gz": gzip.compress(vcf_text(SECOND).encode())}


def written(folder, data):
    (folder / "upload").write_bytes(data)
    return folder / "upload"


@pytest.mark.parametrize("module", [bz2, lzma, zstd])
def test_compression_in_several_streams_and_a_cut_in_it(tmp_path, module):
    data = module.compress(TEXT[:700]) + module.compress(TEXT[700:])  # as the parallel compressors write
    assert spelled(read(written(tmp_path, data))) == spelled_truth(FIRST)
    for size in (12, len(data) // 3, len(data) - 40, len(data) - 1):
        assert "truncated" in refusal(written(tmp_path, data[:size]))
    assert "damaged" in refusal(written(tmp_path, data[:20] + bytes(30) + data[50:]))


@pytest.mark.parametrize("style", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_a_tar_is_whole_only_with_its_end(tmp_path, style):
    data = formats.tarred(BOTH, style)
    assert spelled(read(written(tmp_path, data))) == spelled_truth(FIRST, SECOND)
    last = tarfile.TarFile(fileobj=io.BytesIO(data)).getmembers()[-1]
    for size in (300, 600, last.offset, last.offset + 100, last.offset_data + 10, last.offset_data + 1024):
        assert "truncated" in refusal(written(tmp_path, data[:size]))
    assert "damaged" in refusal(written(tmp_path, data[: last.offset] + b"?" + data[last.offset + 1 :]))
    assert "truncated" in refusal(written(tmp_path, gzip.compress(data)[:-5]))


def header(name, size=0, kind=tarfile.REGTYPE, target=""):
    member = tarfile.TarInfo(name)
    member.size, member.type, member.linkname = size, kind, target
    return member.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (header("a.vcf", kind=tarfile.SYMTYPE, target="../a.vcf"), "upload/a.vcf is a link"),
        (header("data", kind=tarfile.DIRTYPE), "is an empty tar archive"),
        (header("a.vcf", limits.SIZE.most + 1), "limit of 200 GiB"),
        (header("a.vcf", 1 << 30), "limit of 900-fold"),
        (header("data", kind=tarfile.DIRTYPE) + header(".a", -512), "damaged"),
        (header("name", 1 << 35, tarfile.GNUTYPE_LONGNAME), "damaged"),
    ],
    ids=["a link", "empty", "too large", "too well packed", "a negative size", "an endless name"],
)
def test_bad_tars_are_not_unpacked(tmp_path, data, cause):
    assert cause in refusal(written(tmp_path, data + bytes(1024)))


def test_a_hard_link_is_the_file_that_it_names(tmp_path):
    first, second = (
        {path.suffix: path.read_bytes() for path in formats.plink1(tmp_path, one)} for one in (FIRST, SECOND)
    )
    members = {f"1{suffix}": data for suffix, data in first.items()} | {
        "2.bed": second[".bed"],
        "2.bim": second[".bim"],
    }
    data = formats.tarred(members).rstrip(b"\0")
    data += bytes(-len(data) % 512) + header("2.fam", kind=tarfile.LNKTYPE, target="1.fam") + bytes(1024)
    assert spelled(read(written(tmp_path, data))) == spelled_truth(FIRST, SECOND, keep_phase=False)


def test_a_member_is_never_written_under_its_own_name(tmp_path):
    assert read(written(tmp_path, formats.tarred({"../escaped.vcf": TEXT}))).samples == FIRST.samples
    assert not list(tmp_path.rglob("escaped.vcf"))


def test_every_kind_of_layer_counts(tmp_path):
    assert "limit of 3 layers" in refusal(
        written(tmp_path, lzma.compress(bz2.compress(gzip.compress(zstd.compress(TEXT)))))
    )
