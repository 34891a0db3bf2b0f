"""A call is an observation only if its file stands behind it."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.calls import KNOWN_COUNT
from genofill_core.errors import InputError
from genofill_core.harmonise.reasons import Reason
from genofill_core.options import ReadOptions
from genofill_core.readers import read_genotypes
from tests.inputs import formats
from tests.inputs.lab import positions_of
from tests.simulate import vcf_text

TAGS = {"GT": "String", "FT": "String", "GL": "Float", "IGC": "Float"}
TAGS |= dict.fromkeys(["DP", "AD", "GQ", "RGQ", "PL", "LAA", "LAD", "LPL"], "Integer")
HEADER = "##fileformat=VCFv4.2\n##contig=<ID=1>\n" + "".join(
    f'##FORMAT=<ID={tag},Number=.,Type={kind},Description="">\n' for tag, kind in TAGS.items()
)


def read_cells(folder, records, header=HEADER, as_bcf=False, **options):
    """`records` are (ALT, FORMAT, cells). Plain records follow them, so that the file isn't taken for low coverage."""
    n_samples = len(records[0][2])
    records = [*records, *[("C", "GT", ["0/1"] * n_samples)] * len(records)]
    lines = [["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *map(str, range(n_samples))]]
    lines += [
        ["1", str(1 + at), ".", "A", alt, ".", ".", ".", tags, *cells] for at, (alt, tags, cells) in enumerate(records)
    ]
    path = folder / "a.vcf"
    path.write_text(header + "".join("\t".join(line) + "\n" for line in lines))
    path = formats.to_bcf(path) if as_bcf else path
    genotypes = read_genotypes([(path, path.name)], folder / "scratch", ReadOptions(**options))
    return genotypes.chromosomes[0].calls(0, len(genotypes.chromosomes[0].variants)), genotypes.weak_calls


@pytest.mark.parametrize("as_bcf", [False, True], ids=["VCF", "BCF"])
@pytest.mark.parametrize(
    ("tags", "weak", "trusted"),
    [
        ("GT:DP:GQ", ["0/0:0:0", "0/0:0:99", "0/1:30:19"], ["0/0:3:20", "0/0:.:.", "1/1"]),
        ("GT:DP", ["0/0:0", "1/1:6", "1:0"], ["1/1:7", "0/1:2", "1:1"]),
        ("GT:AD", ["0/0:0,0", "0/0:2,0"], ["0/0:9,0", "0/0:.", "0/0:9,."]),
        ("GT:AD:DP", ["0/0:0,0:12"], ["0/0:0:30"]),
        ("GT:FT", ["0/1:LowGQ", "0/1:lowq"], ["0/1:PASS", "0/1:."]),
        ("GT:PL", ["0/0:0,19,200", "0/0:200,0,200", "1:9,0"], ["0/1:20,0,200", "0/1:.", "1:40,0", "1:90,40,0"]),
        ("GT:GQ:PL", ["0/0:66:0,3,36"], ["0/0:99:0,27,255"]),
        ("GT:GL", ["0/0:-0.01,-1.9,-9", "0/0:0,-1e-2,-9"], ["1/1:-50,-2.1,-1e-05"]),
        ("GT:LAA:LAD:LPL", ["0/1:1:0,0:0,0,0", "0/1:1:5,5:90,0,9"], ["0/1:1:5,5:90,0,90"]),
        ("GT:GQ:IGC", ["0/1:1:0.14"], ["0/1:8:0.85"]),
    ],
)
def test_each_kind_of_evidence(tmp_path, tags, weak, trusted, as_bcf):
    records = [("C", tags, weak + trusted)]
    calls, counts = read_cells(tmp_path, records, as_bcf=as_bcf)
    assert (KNOWN_COUNT[calls[0]] > 0).tolist() == [False] * len(weak) + [True] * len(trusted)
    assert counts.total() == len(weak)
    calls, counts = read_cells(tmp_path, records, as_bcf=as_bcf, keep_weak_calls=True)
    assert KNOWN_COUNT[calls].all() and not counts


def test_illuminas_gq_is_a_gencall_score(tmp_path):
    header = '##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="GenCall score. Encoded as a phred quality integer.">\n'
    calls, _ = read_cells(tmp_path, [("C", "GT:GQ", ["0/1:0", "0/1:4", "0/0:11"])], header)
    assert KNOWN_COUNT[calls[0]].tolist() == [0, 2, 2]


def is_weak(tags, cell, n_alts):
    given = {tag: text for tag, text in zip(tags, cell.split(":"), strict=False) if text != "."}
    alleles = sorted(map(int, re.split("[/|]", given["GT"])))
    depths = [sum(map(int, given[tag].split(","))) for tag in ("DP", "AD") if tag in given]
    qualities = [int(given["GQ"])] if "GQ" in given else []
    if "PL" in given:
        genotypes = [[a, b] for b in range(n_alts + 1) for a in range(b + 1)]
        costs = list(map(int, given["PL"].split(",")))
        own = costs.pop(genotypes.index(alleles))
        qualities.append(min(costs) - own)
    too_few_reads = not qualities and alleles[0] == alleles[1] and min(depths, default=7) < 7
    return 0 in depths or min(qualities, default=20) < 20 or too_few_reads


def test_the_kernel_matches_splitting_the_text(tmp_path):
    rng, records, expected = np.random.default_rng(0), [], []
    for _ in range(80):
        n_alts, tags = rng.choice([1, 1, 3]), ["GT", *rng.permutation(["DP", "AD", "GQ", "PL"])[: rng.integers(5)]]
        sizes = {"DP": (1, 12), "AD": (n_alts + 1, 5), "GQ": (1, 99), "PL": ((n_alts + 1) * (n_alts + 2) // 2, 255)}
        cells = []
        for _ in range(9):
            values = [rng.choice(["/", "|"]).join(map(str, rng.integers(n_alts + 1, size=2)))]
            for size, most in map(sizes.get, tags[1 : rng.integers(1, 9)]):
                values.append("." if rng.random() < 0.1 else ",".join(map(str, rng.integers(most, size=size))))
            cells.append(":".join(values))
        records.append((",".join("CGT"[:n_alts]), ":".join(tags), cells))
        expected += [[is_weak(tags, cell, n_alts) for cell in cells]] * n_alts
    for as_bcf in (False, True):
        calls, _ = read_cells(tmp_path, records, as_bcf=as_bcf)
        assert_array_equal(KNOWN_COUNT[calls[: len(expected)]] == 0, expected)
    assert 0.2 < np.mean(expected) < 0.8


def test_a_leading_phase_mark_changes_no_call(tmp_path):
    plain = ["0|1", "1/0", "./.", "1", "1|."]
    marked = ["|0|1", "/1/0", "/./.", "|1", "|1|."]
    calls, _ = read_cells(tmp_path, [("C", "GT", plain), ("C", "GT", marked)])
    assert_array_equal(calls[0], calls[1])


def test_a_reference_block_of_vcf_4_5_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"gVCF: line \d+ is a reference block"):
        read_cells(tmp_path, [("<*>", "GT:LEN", ["0/0:14"])])


def with_fields(population, tags, cell):
    lines = [line.split("\t") for line in vcf_text(population).splitlines()]
    for row, fields in enumerate(line for line in lines if line[0][0] != "#"):
        fields[8:] = [tags, *(cell(row, sample, call) for sample, call in enumerate(fields[9:]))]
    return "".join("\t".join(line) + "\n" for line in lines)


def test_calls_with_no_reads_are_imputed_and_counted(lab, array):
    gapped = array.with_gaps(0.15)
    is_gap = KNOWN_COUNT[gapped.calls] == 0
    text = with_fields(array, "GT:DP", lambda row, sample, call: "0|0:0" if is_gap[row, sample] else f"{call}:20")
    result = lab.run_text(text)
    assert result.records == lab.run(gapped).records
    assert result.quality.summary.weak_calls == is_gap.sum()
    assert f"{is_gap.sum()} with no reads" in result.findings["weak_calls"]
    assert not lab.run_text(text, keep_weak_calls=True).at(array)[is_gap].any()


def test_low_coverage_sequence_is_refused_with_that_reason(lab, array, clean):
    text = with_fields(array, "GT:DP:GQ", lambda row, sample, call: f"{call}:9:27" if row % 5 == 0 else f"{call}:1:3")
    with pytest.raises(InputError, match=r"low-coverage sequence: 79% of its calls.*keep_weak_calls"):
        lab.run_text(text)
    assert lab.run_text(text, keep_weak_calls=True).records == clean.records


def failing(text, rows):
    lines = [line.split("\t") for line in text.splitlines()]
    header = next(index for index, cells in enumerate(lines) if cells[0] == "#CHROM")
    for row, cells in enumerate(lines[header + 1 :]):
        cells[lines[header].index("FILTER")] = "q10" if row in rows else ["PASS", "."][row % 2]
    lines.insert(header, ['##FILTER=<ID=q10,Description="">'])
    return "".join("\t".join(cells) + "\n" for cells in lines)


def filters_in(result):
    records = (line.split("\t") for line in result.lines if line[0] != "#")
    return {int(fields[1]): fields[6] for fields in records if fields[6] != "PASS"}


@pytest.mark.parametrize("kind", ["vcf", "bcf", "pgen"])
def test_a_record_that_failed_its_filter_is_imputed_afresh(lab, array, tmp_path, kind):
    upload = array.take()
    upload.calls[[3, 9]] = upload.calls[[3, 9], ::-1]
    paths = (formats.plink2 if kind == "pgen" else formats.vcf)(tmp_path, upload)
    if kind == "pgen":
        (pvar,) = (path for path in paths if path.suffix == ".pvar")
        head, *records = (line for line in pvar.read_text().splitlines() if not line.startswith("##"))
        pvar.write_text(failing("\n".join([f"{head}\tFILTER", *(f"{record}\t." for record in records)]), [3, 9]))
    else:
        paths[0].write_text(failing(paths[0].read_text(), [3, 9]))
    paths = [formats.to_bcf(paths[0])] if kind == "bcf" else paths
    result = lab.run(*paths)
    assert result.records == lab.run(array.take(np.delete(np.arange(len(array.calls)), [3, 9]))).records
    assert result.listed == {Reason.FAILED_FILTER.words: positions_of(array, [3, 9])}
    assert result.quality.summary.weak_calls == 2 * len(array.samples)
    assert_array_equal(lab.run(*paths, keep_weak_calls=True).at(upload), upload.alt_counts)


def test_where_nothing_can_impute_a_failed_record_it_keeps_its_filter_and_its_gaps(lab, array):
    upload = array.with_gaps(0.1)
    result = lab.run_text(failing(vcf_text(upload), [3, 9]), panel="self")
    assert filters_in(result) == dict.fromkeys(positions_of(array, [3, 9]), "q10")
    expected = np.where(KNOWN_COUNT[upload.calls] == 0, np.nan, upload.alt_counts)[[3, 9]]
    assert_array_equal(result.at(upload.take([3, 9])), expected)
    assert "2 sites" in result.findings["failed_filter"]


@pytest.mark.parametrize("panel", ["people", "self"])
def test_a_record_that_failed_in_one_batch_is_imputed_for_that_batch(lab, array, tmp_path, panel):
    first, second = array.take(samples=slice(10)), array.take(samples=slice(10, None))
    first.calls[3] ^= 5
    (tmp_path / "a.vcf").write_text(failing(vcf_text(first), [3]))
    (tmp_path / "b.vcf").write_text(vcf_text(second))
    result = lab.run(tmp_path / "a.vcf", tmp_path / "b.vcf", panel=panel)
    assert not filters_in(result)
    assert_array_equal(result.at(second), second.alt_counts)
    assert np.abs(result.at(array) - array.alt_counts)[3, :10].mean() < 0.3


def test_a_file_in_which_every_record_failed_is_refused_with_the_way_to_keep_them(lab, array):
    with pytest.raises(InputError, match=r"failed its FILTER.*keep_weak_calls"):
        lab.run_text(failing(vcf_text(array), range(len(array.calls))))
