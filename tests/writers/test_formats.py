import gzip
import hashlib
import subprocess
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pgenlib
import polars as pl
import pysam
import pytest

from genofill_core.data.calls import NO_DOSAGE, NO_HAPLOTYPE
from genofill_core.data.genotypes import Sex
from genofill_core.errors import InputError
from genofill_core.writers import index
from genofill_core.writers.bcf import Bcf
from genofill_core.writers.format import ChunkFile
from genofill_core.writers.indexed import Header
from genofill_core.writers.pgen import Pgen
from genofill_core.writers.records import ALT_IN_PHASE, CALLED, SAME_AS_FIRST, Records
from genofill_core.writers.vcf import Vcf

ALL_FIELDS = ("GT", "DS", "GP", "HDS")
FILTERS = ["LowQual", "DS", "AF", *(f"q{number}" for number in range(150))]  # two share their names with tags


def make_records(n_rows, n_samples, chromosome="1", start=1, spacing=700, seed=0):
    rng = np.random.default_rng(seed)
    phased = rng.random(n_rows) < 0.7
    pairs = rng.choice([0, 0, 0, 100, *rng.integers(1, 100, 20)], (n_rows, n_samples, 2)).astype(np.uint8)
    pairs[~phased] = np.sort(pairs[~phased])[..., ::-1]
    pairs[pairs > 50] |= CALLED
    odd = rng.random((n_rows, n_samples))
    pairs[odd < 0.1, 1] = NO_HAPLOTYPE
    pairs[odd < 0.02] = NO_HAPLOTYPE
    pairs[(odd > 0.5) & (odd < 0.6), 1] = SAME_AS_FIRST
    pairs[odd > 0.95] = 0, ALT_IN_PHASE | CALLED
    pairs[odd > 0.98] = NO_DOSAGE
    position = start + np.cumsum(rng.integers(0, 2 * spacing, n_rows))
    is_long = rng.random(n_rows) < 0.03
    share = pl.Series(rng.random(n_rows).round(4))
    variants = pl.DataFrame(
        {
            "position": position.astype(np.int32),
            "id": [f"variant-number-{row}" if row % 3 else None for row in range(n_rows)],
            "ref": rng.choice(["A", "ACGT" * 5], n_rows),
            "alt": np.where(is_long, "<DEL>", "C"),
            "TYPED": rng.random(n_rows) < 0.5,
            "IMPUTED": True,
            "TYPED_ONLY": False,
            "AF": share,
            "MAF": share / 2,
            "R2": share.set(share < 0.3, None),
            "ER2": share.set(share < 0.6, None),
            "HELD_OUT_R2": pl.Series([None] * n_rows, dtype=pl.Float64),
            "END": pl.Series(position + rng.integers(1, 300 * spacing, n_rows)).set(pl.Series(~is_long), None),
            "SVTYPE": ["DEL" if long else None for long in is_long],
            "SVLEN": pl.Series(-rng.integers(1, 300, n_rows)).set(pl.Series(~is_long), None),
            "filter": [";".join(FILTERS[row % 150 :][: row % 20]) or None for row in range(n_rows)],
            "phased": phased,
        }
    )
    return Records(chromosome=chromosome, variants=variants, pairs=pairs.reshape(n_rows, -1).view(np.uint16))


def header_for(batches, fields=ALL_FIELDS):
    samples = [f"S{sample}" for sample in range(batches[0].pairs.shape[1])]
    contigs = ["empty", *dict.fromkeys(one.chromosome for one in batches)]
    return Header(samples=samples, contigs=contigs, fields=fields, filters=FILTERS)


def write(format_, batches, folder):
    parts = []
    for number, records in enumerate(batches):
        piece = format_.encode(records)
        (folder / f"part{number}").write_bytes(piece.data)
        parts.append(ChunkFile(records.chromosome, folder / f"part{number}", piece.runs, len(records.pairs)))
    written = format_.join(parts, folder, "out")
    for file in written:
        content = (folder / file.name).read_bytes()
        assert (file.size, file.sha256) == (len(content), hashlib.sha256(content).hexdigest())
    return [folder / file.name for file in written]


def slow_genotype(pair, phased, fields):
    """The text of one genotype, with no table."""
    phased = phased or ALT_IN_PHASE | CALLED in pair
    present = [pair[0] if byte == SAME_AS_FIRST else byte for byte in pair if byte != NO_HAPLOTYPE]
    alleles = ["." if byte == NO_DOSAGE else "01"[byte >= CALLED] for byte in present]
    values = {"GT": ("|".join(alleles) if phased else "/".join(sorted(alleles))) or "."}
    if present and NO_DOSAGE not in present:
        shares = [min(byte % CALLED, 100) / 100 for byte in present]
        p, q = shares[0], shares[-1]
        chances = [(1 - p) * (1 - q), p * (1 - q) + q * (1 - p), p * q] if phased else [1 - p, p - q, q]
        chances = [1 - p, 0, p] if SAME_AS_FIRST in pair else chances
        numbers = {
            "DS": [sum(shares)],
            "GP": chances if len(shares) == 2 else [1 - p, p],
            "HDS": shares if phased else [np.mean(shares)] * len(shares),
        }
        values |= {name: ",".join(f"{round(value, 4):g}" for value in each) for name, each in numbers.items()}
    return ":".join(values.get(name, ".") for name in fields)


@pytest.mark.parametrize("fields", [("GT",), ("GT", "DS"), ALL_FIELDS, ("GT", "HDS", "DS")])
def test_vcf_text_matches_its_slow_twin(fields, tmp_path):
    records = make_records(60, 50)
    path, _ = write(Vcf(header_for([records], fields)), [records], tmp_path)
    lines = [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines() if line[0] != "#"]
    pairs = records.pairs.view(np.uint8).reshape(60, 50, 2).tolist()
    for line, site, row in zip(lines, records.variants.to_dicts(), pairs, strict=True):
        assert line[:5] == ["1", str(site["position"]), site["id"] or ".", site["ref"], site["alt"]]
        assert line[6] == (site["filter"] or "PASS")
        info = dict(item.partition("=")[::2] for item in line[7].split(";"))
        assert set(info) == {
            "R2",
            *(tag for tag, value in site.items() if tag.isupper() and value not in (None, False)),
        }
        assert info["R2"] == str(site["R2"] or ".")
        assert line[8:] == [":".join(fields), *(slow_genotype(pair, site["phased"], fields) for pair in row)]


def test_bcf_holds_what_vcf_does(tmp_path):
    batches = [make_records(140, 30), make_records(20, 30, "X", seed=1)]
    texts = []
    for kind in (Vcf, Bcf):
        path, _ = write(kind(header_for(batches)), batches, tmp_path)
        with pysam.VariantFile(path) as file:
            texts.append([str(record) for record in file])
    assert len(texts[0]) == 160 and texts[0] == texts[1]


@pytest.mark.parametrize(
    ("kind", "start", "n_samples", "suffix"),
    [(Vcf, 1, 30, ".tbi"), (Vcf, 1, 4000, ".tbi"), (Vcf, 2**29 - 200_000, 30, ".csi"), (Bcf, 1, 30, ".csi")],
)
def test_the_index_finds_exactly_the_overlapping_records(kind, start, n_samples, suffix, tmp_path):
    n_rows = 40 if n_samples > 1000 else 1500
    first = make_records(n_rows, n_samples, start=start)
    second = make_records(n_rows, n_samples, start=first.variants["position"][-1] + 100_000 * (n_rows > 40), seed=1)
    batches = [first, second, make_records(n_rows, n_samples, "2", seed=2)]
    path, index_path = write(kind(header_for(batches)), batches, tmp_path)
    assert index_path.suffix == suffix

    rng = np.random.default_rng(0)
    with pysam.VariantFile(path, drop_samples=True) as file:
        spans = [(record.chrom, record.start, record.stop) for record in file]
        assert len(spans) == 3 * n_rows
        for pick in rng.integers(len(spans), size=80):
            chromosome, low = spans[pick][0], max(0, spans[pick][1] + rng.integers(-50_000, 50_000))
            high = low + rng.choice([1, 1000, 100_000])
            found = [(record.chrom, record.start, record.stop) for record in file.fetch(chromosome, low, high)]
            assert found == [span for span in spans if span[0] == chromosome and span[1] < high and span[2] > low]
    counted = subprocess.run(["bcftools", "index", "-n", path], capture_output=True, text=True, check=True)
    assert int(counted.stdout) == 3 * n_rows


@pytest.mark.parametrize("kind", [Vcf, Bcf])
def test_a_note_in_the_header_stays_one_line_of_text(kind, tmp_path):
    text = '<ID=x,"é">\n#CHROM\t\0'
    records = make_records(3, 2)
    path, _ = write(kind(replace(header_for([records]), notes=[("build", text)])), [records], tmp_path)
    with pysam.VariantFile(path) as file:
        assert [unquote(line.value) for line in file.header.records if line.key == "build"] == [text]
        assert len(list(file)) == 3


def test_an_index_of_nothing_is_valid(tmp_path):
    path, _ = write(Vcf(header_for([make_records(1, 2)])), [], tmp_path)
    with pysam.VariantFile(path) as file:
        assert list(file) == []
    assert index.build({}, is_text=True)[0] == ".tbi"


def test_pgen_holds_dosages_with_haploids_doubled(tmp_path):
    records = make_records(50, 40)
    pgen, pvar, psam = write(Pgen(header_for([records]), [Sex.MALE] * 40), [records], tmp_path)
    pairs = records.pairs.view(np.uint8).reshape(50, 40, 2) % CALLED
    pairs = np.where(np.isin(pairs, (NO_HAPLOTYPE, SAME_AS_FIRST)), pairs[..., :1], pairs)
    expected = np.where(np.isin(pairs[..., 0], (NO_DOSAGE, NO_HAPLOTYPE)), -9, np.minimum(pairs, 100).sum(axis=2) / 100)
    found = np.empty((50, 40), np.float32)
    pgenlib.PgenReader(bytes(pgen)).read_dosages_range(0, 50, found)
    assert found == pytest.approx(expected, abs=1e-3)
    assert pgenlib.PvarReader(bytes(pvar)).get_variant_ct() == 50
    assert psam.read_text().splitlines()[:2] == ["#IID\tSEX", "S0\t1"]


def test_pgen_of_gt_alone_keeps_the_phase(tmp_path):
    records = make_records(50, 40)
    pgen, *_ = write(Pgen(header_for([records], ("GT",)), [Sex.UNKNOWN] * 40), [records], tmp_path)
    reader, alleles, has_phase = pgenlib.PgenReader(bytes(pgen)), np.empty(80, np.int32), np.empty(40, np.uint8)
    for row, phased in enumerate(records.variants["phased"]):
        reader.read_alleles_and_phasepresent(row, alleles, has_phase)
        for sample, pair in enumerate(records.pairs[row].view(np.uint8).reshape(-1, 2).tolist()):
            text = slow_genotype(pair, phased, ["GT"])
            assert alleles[2 * sample : 2 * sample + 2].tolist() == [
                -9 if a == "." else int(a) for a in (text[0], text[-1])
            ]
            if text[0] != text[-1]:
                assert has_phase[sample] == ("|" in text)


def test_pgen_refuses_a_name_that_plink_would_split():
    with pytest.raises(InputError, match="'two words'"):
        Pgen(Header(samples=["two words"], contigs=["1"], fields=("GT",)), [Sex.UNKNOWN])
