"""Damaged files and files past a limit: the message names the file, the place, the cause and a remedy."""

import gzip
import re
import struct
import zipfile

import numpy as np
import pytest

from genofill_core.errors import InputError
from genofill_core.readers import limits
from tests.inputs import file_sets, formats
from tests.inputs.reading import read, refusal
from tests.simulate import simulate, vcf_text

SMALL = simulate(4, 6)
TEXT = re.sub("##INFO=<ID=(?!END|SVTYPE).*\n", "", vcf_text(SMALL))  # the messages count its lines
HEADER = TEXT[: TEXT.index("\n1\t") + 1]  # six lines


def record(calls, alt="C", layout="GT", position="5"):
    return HEADER + "\t".join(["1", position, ".", "A", alt, ".", ".", ".", layout, *calls.split(" ")]) + "\n"


BAD = {
    "empty": ("", "is empty"),
    "blank": ("\n\n", "is empty"),
    "other white space": ("\x1c\n\u2003\x0c\n\x1a", "is empty"),
    "no records": (HEADER, "has no sites"),
    "no samples": ("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n", "has no samples"),
    "cut in the header": (HEADER[:60], "truncated"),
    "cut in a line": (TEXT[:-9], "truncated"),
    "cut in the last call": (TEXT[:-3], "truncated"),
    "cut after its bar": (TEXT[:-2], "truncated"),
    "too few columns": (record("0|0 0|1 1|1"), "line 7: the record has 12 columns, but the header has 13"),
    "too many columns": (record("0|0 0|1 1|1 0|0 0|0"), "line 7: the record has 14 columns"),
    "no such allele": (record("0|0 0|2 1|1 0|0"), "line 7: sample 'S1' has an allele number that doesn't exist"),
    "no ALT to call": (record("0|0 0|0 1|1 0|0", alt="."), "line 7: sample 'S2' has an allele number"),
    "a huge allele": (record("0|0 0|99999 1|1 0|0"), "line 7: .*sample 'S1'"),
    "no GT": (record("1 2 3 4", layout="DP"), "line 7: there is no GT"),
    "a malformed GT": (record("0|0 0|x 1|1 0|0"), "line 7: the GT of sample 'S1' is malformed"),
    "an empty call": (record("0|0  1|1 0|0"), "line 7: the GT of sample 'S1' is malformed"),
    "surplus fields": (record("0|0 0|1 1|1:9 0|0"), "line 7: sample 'S2' has 2 fields"),
    "a malformed FORMAT": (record("0|0 0|1 1|1 0|0", layout="GT:."), "line 7: FORMAT 'GT:.' is malformed"),
    "no FORMAT": (record(". . . .", layout="."), "line 7: .*no GT"),
    "triploid": (record("0|0 0/1/1 1|1 0|0"), "line 7: unsupported ploidy. Sample 'S1' has 3 alleles"),
    "a bad position": (record("0|0 0|1 1|1 0|0", position="1.2E+07"), "line 7: the position '1.2E"),
    "no REF": (record("0|0 0|1 1|1 0|0").replace("\tA\t", "\t\t"), "line 7: CHROM, REF or ALT is empty"),
    "two files in one": (TEXT + TEXT, "line 13: a second header"),
    "spaces for tabs": (TEXT.replace("\t", " "), "with tabs between them"),
    "old Mac line ends": (TEXT.replace("\n", "\r"), "with CR alone"),
    "an htsget ticket": ('{"htsget": {"format": "VCF", "urls": []}}', "is not VCF"),
    "binary": ("\x89PNG\0\0", "not in a format that we read"),
}


@pytest.mark.parametrize(("text", "cause"), BAD.values(), ids=BAD)
def test_a_bad_vcf_leaves_no_result_and_no_noise(lab, tmp_path, capfd, text, cause):
    (tmp_path / "bad.vcf").write_text(text)
    out = lab.new_folder()
    with pytest.raises(InputError, match=rf"^bad\.vcf.*{cause}.*\.$"):
        lab.run(tmp_path / "bad.vcf", out=out)
    assert not list(out.glob("imputed*"))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("write", [formats.bgzipped, formats.bcf])
def test_a_cut_at_a_block_boundary_is_noticed(tmp_path, write):
    (path,) = write(tmp_path, simulate(100, 500))
    data = path.read_bytes()
    first_block = struct.unpack_from("<H", data, 16)[0] + 1
    for size in (first_block, len(data) - 28):
        path.write_bytes(data[:size])
        assert "is truncated" in refusal(path)


def plain_bcf(folder, population):
    (path,) = formats.bcf(folder, population)
    path.write_bytes(gzip.decompress(path.read_bytes()))
    return [path]


@pytest.mark.parametrize(
    "write",
    [formats.gzipped, formats.bgzipped, formats.bcf, plain_bcf, formats.mac_zip, formats.plink1, formats.plink2],
)
def test_a_cut_anywhere_is_noticed(tmp_path, write):
    path, *others = write(tmp_path, simulate(20, 40))
    data = path.read_bytes()
    for size in (12, len(data) // 3, len(data) // 2, len(data) - 3):
        path.write_bytes(data[:size])
        assert "truncated" in refusal(path, *others)


@pytest.mark.parametrize(
    "write",
    [
        *(formats.vcf, plain_bcf, formats.plink2, formats.hapmap, formats.table, formats.ancestry),
        *(file_sets.ped, file_sets.gen, file_sets.haps, file_sets.bgen),
    ],
)
def test_damaged_bytes_never_give_a_traceback(tmp_path, write):
    path, *others = write(tmp_path, simulate(2, 8).with_gaps(0.1))
    data, rng, refused = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(40):
        damaged = data.copy()
        damaged[rng.integers(len(data), size=2)] = rng.choice(list(b'\t\n\0\xff,.:"9 '), 2)
        path.write_bytes(damaged.tobytes())
        try:
            read(path, *others)
        except InputError:
            refused += 1
    assert refused >= 10


@pytest.mark.parametrize("kind", [b"\x20", b"\x27"], ids=["two of no type", "two characters"])
def test_a_bcf_whose_gt_holds_no_integers_does_not_end_the_process(tmp_path, kind):
    (path,) = plain_bcf(tmp_path, SMALL)
    data, size = path.read_bytes(), 2 * len(SMALL.samples)
    path.write_bytes(data[: -size - 1] + kind + data[-size:])
    assert "record 6" in refusal(path)


def test_a_plink_set_must_be_whole(tmp_path):
    bed, bim, fam = formats.plink1(tmp_path, SMALL)
    assert "set.fam did not come with it" in refusal(bed, bim)
    assert ".bed or .pgen did not come with it" in refusal(bim, fam)
    assert "one part of a PLINK set" in refusal(bim)
    bim.write_text(bim.read_text()[:-3])
    assert "set.bim, line 6" in refusal(bed, bim, fam)


def test_a_cut_consumer_file_is_refused(tmp_path):
    path = formats.twenty_three_and_me(tmp_path, SMALL)[0]
    for cut in (2, 3):
        path.write_text(path.read_text()[:-cut])
        assert "truncated" in refusal(path)


def test_zips_that_hold_no_genotypes(tmp_path):
    assert "empty zip" in refusal(formats.zipped(tmp_path / "a.zip", {}))
    assert "Save it as CSV" in refusal(formats.zipped(tmp_path / "a.xlsx", {"[Content_Types].xml": ""}))


def test_archives_nest_three_deep_and_no_more(tmp_path):
    data = gzip.compress(TEXT.encode())
    for depth in (2, 3):
        data = formats.zipped(tmp_path / f"{depth}.zip", {"inner": data}).read_bytes()
    assert read(tmp_path / "3.zip").samples == SMALL.samples
    assert "limit of 3 layers" in refusal(formats.zipped(tmp_path / "4.zip", {"inner": data}))


@pytest.mark.parametrize(("size", "limit"), [(limits.SIZE.most + 1, "200 GiB"), (1 << 30, "900-fold")])
def test_a_zip_that_declares_too_much_is_not_unpacked(tmp_path, size, limit):
    with zipfile.ZipFile(tmp_path / "big.zip", "w") as archive:
        archive.writestr("a.vcf", TEXT)
        archive.getinfo("a.vcf").file_size = size
    assert f"limit of {limit}" in refusal(tmp_path / "big.zip")
    assert not list(tmp_path.glob("*/*"))


@pytest.mark.parametrize(
    "start", [b"##fileformat=VCFv4.2\n", HEADER.encode(), b"sample,"], ids=["header", "record", "table"]
)
def test_an_endless_line_is_refused(tmp_path, start):
    (tmp_path / "long.gz").write_bytes(gzip.compress(start) + gzip.compress(b"#" * (1 << 20), 1) * 200)
    assert "limit of 64 MiB in one line" in refusal(tmp_path / "long.gz")


@pytest.mark.parametrize("write", [formats.gzipped, formats.table, file_sets.ped, file_sets.gen])
@pytest.mark.parametrize(
    ("name", "most"), [("SAMPLES", 3), ("SITES", 5), ("UNPACKED", 100), ("SIZE", 100), ("FILES", 0)]
)
def test_each_limit_is_named(tmp_path, monkeypatch, write, name, most):
    limit = getattr(limits, name)
    monkeypatch.setattr(limits, name, limit._replace(most=most))
    assert f"past the limit of {limit.phrase}" in refusal(*write(tmp_path, SMALL))


@pytest.mark.parametrize("start", ["##fileformat=VCFv4.2", TEXT, "marker,a,b"], ids=["header", "records", "table"])
def test_endless_blank_lines_are_refused(tmp_path, monkeypatch, start):
    monkeypatch.setattr(limits, "FILLER", limits.FILLER._replace(most=100))
    (tmp_path / "blank").write_text(start + "\n" * 200)
    assert "header or blank lines" in refusal(tmp_path / "blank")
