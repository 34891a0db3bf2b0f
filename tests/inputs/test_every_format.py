"""One cohort, written in every format that we read and saved as people save files, gives its samples and calls back."""

import bz2
import gzip
import lzma
import re
import zlib
from codecs import BOM_UTF8
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest

from genofill_core.data.genotypes import UNNAMED_ALT, UNNAMED_REF
from genofill_core.readers.sources import zstd
from tests.inputs import file_sets, formats, layouts
from tests.inputs.reading import read, spelled, spelled_truth
from tests.simulate import PLAIN_PAIRS, simulate


def edited_vcf(folder, *populations, version, edit):
    (path,) = formats.vcf(folder, *populations)
    path.write_text(edit(path.read_text().replace("VCFv4.2", f"VCFv{version}")))
    return [path]


def with_evidence(text):
    return re.sub(r"(\t[01.][/|][01.])", r"\1:30:99", text).replace("\tGT\t", "\tGT:DP:GQ\t")


def with_leading_phase(text):
    return re.sub(r"\t([01.]([/|])[01.])", r"\t\2\1", text)


def table(folder, *populations, separator, **coding):
    return [formats.write_rows(folder / "calls.txt", formats.table_rows(*populations, **coding), separator)]


WITH_PHASE = {
    "VCF": formats.vcf,
    "VCF 4.0 with evidence": partial(edited_vcf, version="4.0", edit=with_evidence),
    "VCF 4.4": partial(edited_vcf, version="4.4", edit=with_leading_phase),
    "VCF 4.5": partial(edited_vcf, version="4.5", edit=lambda text: with_leading_phase(with_evidence(text))),
    "bgzipped VCF": formats.bgzipped,
    "BCF": formats.bcf,
    "pgen": formats.plink2,
    "haps": file_sets.haps,
    "hap and legend": file_sets.hap_and_legend,
    "phased BGEN": partial(file_sets.bgen, phased=True),
}
WITH_ALLELES = {
    "bed": formats.plink1,
    "ped": file_sets.ped,
    "ped with tabs": partial(file_sets.ped, between="\t", has_cm=False, missing="N"),
    "compound ped": partial(file_sets.ped, within=""),
    "ped with names alone": partial(file_sets.ped, columns=[1]),
    "tped": file_sets.tped,
    "gen": file_sets.gen,
    "gen with six columns": partial(
        file_sets.gen, leading=file_sets.SIX, codes=("0.97 0.03 0", "1e-3 0.999 0", "0 0 1"), missing="0.33 0.33 0.33"
    ),
    "BGEN 1.1": partial(file_sets.bgen, layout=1, has_names=False),
    "BGEN 1.2": partial(file_sets.bgen, bit_depth=16),
    "BGEN 1.3": partial(file_sets.bgen, compression="zstd"),
    "23andMe": formats.twenty_three_and_me,
    "AncestryDNA": formats.ancestry,
    "HapMap": formats.hapmap,
    "a table of counts": formats.table,
    "a table of letters": partial(table, separator=";", codes=None),
    "a table of GTs": partial(table, separator=" ", codes=("0/0", "0/1", "1/1"), missing="./."),
    **layouts.WITH_ALLELES,
}
WITHOUT_ALLELES = layouts.WITH_POSITIONS | layouts.WITH_ORDER
FORMATS = WITH_PHASE | WITH_ALLELES | WITHOUT_ALLELES

BINARY = (".bed", ".pgen", ".bgen", ".bcf", ".bgz")
QUOTED = (".ped", ".map", ".tped", ".gen", ".haps", ".sample", ".legend", ".csv")  # R and spreadsheets write these
COMPRESSIONS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": partial(lzma.compress, preset=0),
    ".zst": zstd.compress,
}


def saved_again(path, rng):
    data, name = path.read_bytes(), path.name
    if path.suffix in QUOTED and b'"' not in data and rng.random() < 0.4:
        if path.suffix == ".csv":
            data = re.sub(rb"[^,\n]+", rb'"\g<0>"', data).replace(b",", rng.choice([b",", b";", b"\t"]))
        else:
            data = re.sub(rb"[ \t]", rng.choice([b" ", b"  ", b"\t", b",", b";"]), re.sub(rb"\S+", rb'"\g<0>"', data))
    if path.suffix not in BINARY:
        data = [data, data + b"\n\n", data[:-1]][rng.integers(3)]
        data = BOM_UTF8 * (rng.random() < 0.4) + (data.replace(b"\n", b"\r\n") if rng.random() < 0.5 else data)
    if path.suffix != ".bgz" and rng.random() < 0.5:
        suffix = rng.choice(list(COMPRESSIONS))
        data, name = COMPRESSIONS[suffix](data), name + suffix
    return name, data


def sent(folder, files, rng):
    in_folder = {f"results/{name}": data for name, data in files.items()} | {"results/README.txt": b"Batch 7."}
    match rng.integers(4):
        case 0:
            return [formats.zipped(folder / "results.zip", in_folder)]
        case 1:
            suffix = rng.choice(list(COMPRESSIONS))
            files = {f"results.tar{suffix}": COMPRESSIONS[suffix](formats.tarred(in_folder))}
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return [folder / name for name in files]


def cohort(rng):
    n_samples = int(rng.integers(5, 14))
    samples = [f"{rng.choice(['Ewe', 'ram_', 'Zoë-'])}{number}" for number in rng.permutation(90)[:n_samples]]
    populations = []
    for name in ("2", "11"):
        seed = int(rng.integers(1 << 30))
        one = simulate(n_samples, int(rng.integers(8, 16)), seed, name, pairs=[*PLAIN_PAIRS, "AT", "CG"])
        one = formats.edited(one, id=f"mk{name}-" + one.variants["position"].cast(str))
        populations.append(replace(one.with_gaps(0.1, seed), samples=samples))
    return populations


@pytest.mark.parametrize("name", FORMATS)
def test_the_cohort_comes_back(tmp_path_factory, name):
    for seed in range(4):
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        truth = [one if name in WITH_PHASE else one.unphased() for one in cohort(rng)]
        paths = FORMATS[name](tmp_path_factory.mktemp("clean"), *truth)
        files = dict(saved_again(path, rng) for path in paths)
        genotypes = read(*sent(tmp_path_factory.mktemp("sent"), files, rng))

        if name in WITHOUT_ALLELES:
            truth = [formats.edited(one, ref=pl.lit(UNNAMED_REF), alt=pl.lit(UNNAMED_ALT)) for one in truth]
        found, expected = spelled(genotypes), spelled_truth(*truth)
        assert genotypes.samples == truth[0].samples, seed
        if name in layouts.WITH_ORDER:
            found, expected = (
                [(place.split(":")[0], calls) for place, calls in one.items()] for one in (found, expected)
            )
        assert found == expected, seed
