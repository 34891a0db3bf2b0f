import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose

import genofill
from genofill.example import EXAMPLE_UPLOAD, install_example
from tests.simulate import simulate, write_vcf

DIPLOID = simulate(12, 40, seed=1).with_gaps(0.2)
HAPLOID = simulate(12, 30, seed=2, chromosome="MT").haploid().with_gaps(0.2)
# A deletion that spans the next site, a site with two ALTs, and one with none.
ODD = [(5, "ACGT", "A", "0|1"), (7, "G", "A,C", "1|2"), (9, "T", ".", "0|0")]


@pytest.fixture(scope="module")
def upload(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upload")
    main = write_vcf(folder / "main.vcf", DIPLOID, HAPLOID)
    header = [line for line in main.read_text().splitlines() if line.startswith(("##fileformat", "##FORMAT", "#CHROM"))]
    records = [
        "\t".join(["un:1", str(position), ".", ref, alt, ".", ".", ".", "GT", ".|.", *[call] * 5, *["0|0"] * 6])
        for position, ref, alt, call in ODD
    ]
    (folder / "odd.vcf").write_text("\n".join([*header, *records, ""]))
    return [str(main), folder / "odd.vcf"]


@pytest.fixture(scope="module")
def plain(upload, tmp_path_factory):
    return genofill.impute(upload, panel="self", out=tmp_path_factory.mktemp("plain"))


def test_dosages_are_those_of_the_text_with_a_haploid_one_counted_twice(plain):
    lines = [line.split() for line in gzip.decompress(plain.genotypes[0].read_bytes()).decode().splitlines()]
    records = [line for line in lines if not line[0].startswith("#")]
    expected = [[(1 + (line[0] == "MT")) * float(field.split(":")[1]) for field in line[9:]] for line in records]
    dosages = plain.dosages()
    assert_allclose(dosages.values, expected, atol=1e-6)
    assert (dosages.values % 1 > 0).any()
    assert dosages.samples == DIPLOID.samples
    assert dosages.sites.select("chromosome", "position", "alt").rows() == [(r[0], int(r[1]), r[4]) for r in records]


@pytest.mark.parametrize(
    "options",
    [
        {"output_format": "bcf", "fields": "GT,GP"},
        {"output_format": "pgen"},
        {"output_format": "pgen", "split_chromosomes": True},
        {"fields": "GT,HDS", "split_chromosomes": True},
    ],
    ids=str,
)
def test_every_format_gives_the_same_dosages(upload, plain, options, tmp_path):
    result, whole = genofill.impute(upload, panel="self", out=tmp_path, **options), plain.dosages()
    start, end = DIPLOID.variants["position"][[3, 20]]
    chromosome, position = whole.sites["chromosome"], whole.sites["position"]
    for region, wanted in {
        None: position > 0,
        f"chr1:{start}-{end}": (chromosome == "1") & position.is_between(start, end),
        "M": chromosome == "MT",
        "un:1:6-7": (chromosome == "un:1") & (position == 7),
        "1:1-2": position < 0,
    }.items():
        for one in (plain, result):
            found = one.dosages(region)
            assert_allclose(found.values, whole.values[wanted.to_numpy()], atol=2e-4)
            assert found.sites.equals(whole.sites.filter(wanted))


@pytest.mark.parametrize("output_format", ["vcf", "pgen"])
def test_a_gap_at_a_site_that_the_panel_lacks_is_nan(output_format, tmp_path):
    install_example(tmp_path / "panels")
    extra = "\t".join(["20", "2000000", ".", "A", "C", ".", ".", ".", "GT", ".|.", *["0|1"] * 201])
    (tmp_path / "in.vcf").write_text(f"{gzip.decompress(EXAMPLE_UPLOAD.read_bytes()).decode()}{extra}\n")
    options = {"panel": "example", "architecture": "mosaic", "output_format": output_format, "data_dir": tmp_path}
    dosages = genofill.impute(tmp_path / "in.vcf", out=tmp_path / "out", **options).dosages("20:2000000-")
    assert_allclose(dosages.values, [[np.nan, *[1] * 201]])
    assert dosages.sites["r2"].to_list() == [None]


def test_a_result_without_dosages_gives_its_genotypes(upload, plain, tmp_path):
    values = genofill.impute(upload, panel="self", out=tmp_path, fields="GT").dosages("1").values
    sure = plain.dosages("1").values % 1 == 0
    assert set(values.ravel()) == {0, 1, 2}
    assert_allclose(values[sure], plain.dosages("1").values[sure])


def test_a_result_is_opened_again_but_never_mistaken_for_another(upload, plain, tmp_path):
    assert genofill.ImputeResult.open(str(plain.folder)) == plain
    assert sorted(plain.files) == sorted(plain.folder.iterdir())
    with pytest.raises(genofill.InputError, match="no chromosome 7"):
        plain.dosages("7")
    with pytest.raises(genofill.InputError, match="holds no result"):
        genofill.ImputeResult.open(tmp_path)
    with pytest.raises(genofill.InputError, match="no genotypes"):
        genofill.impute(upload, panel="self", out=tmp_path, mode="qc").dosages()
    first = genofill.impute(upload[0], panel="self", out=tmp_path, region="1")
    genofill.impute(upload[0], panel="self", out=tmp_path, region="MT")
    with pytest.raises(genofill.InputError, match="replaced"):
        first.dosages()
