"""Write populations as PLINK text, as Oxford text and as BGEN. Every writer returns a list of paths."""

import numpy as np
from bgen import BgenWriter

from genofill_core.data.calls import MISSING, UNPHASED
from tests.inputs.formats import each_site, letters, write_lines


def _markers(populations, has_cm=True):
    return [[name, site["id"], *["0"] * has_cm, str(site["position"])] for name, site, _ in each_site(populations)]


def _people(populations):
    return [["herd", sample, "0", "0", "0", "-9"] for sample in populations[0].samples]


def ped(folder, *populations, within=" ", between=" ", columns=range(6), missing="0", has_cm=True):
    calls = [[within.join(letters(site, pair, missing)) for pair in pairs] for _, site, pairs in each_site(populations)]
    rows = [
        [*(person[one] for one in columns), *own] for person, *own in zip(_people(populations), *calls, strict=True)
    ]
    return [
        write_lines(folder / "set.ped", map(between.join, rows)),
        write_lines(folder / "set.map", map(between.join, _markers(populations, has_cm))),
    ]


def tped(folder, *populations):
    calls = [[one for pair in pairs for one in letters(site, pair, "0")] for _, site, pairs in each_site(populations)]
    return [
        write_lines(folder / "set.tped", (" ".join(a + b) for a, b in zip(_markers(populations), calls, strict=True))),
        write_lines(folder / "set.tfam", map(" ".join, _people(populations))),
    ]


def _sample_file(folder, populations):
    rows = [f"herd {sample} 0" for sample in populations[0].samples]
    return write_lines(folder / "set.sample", ["ID_1 ID_2 missing", "0 0 0", *rows])


def _oxford(path, populations, leading, cells):
    lines = (
        " ".join([*(one.format(chromosome=name, **site) for one in leading), *own])
        for (name, site, _), own in zip(each_site(populations), cells, strict=True)
    )
    return write_lines(path, lines)


_FIVE = ("{chromosome}", "{id}", "{position}", "{ref}", "{alt}")
SIX = ("{chromosome}", "probe_{id}", *_FIVE[1:])


def gen(folder, *populations, leading=_FIVE, codes=("1 0 0", "0 1 0", "0 0 1"), missing="0 0 0"):
    cells = [[missing if MISSING in pair else codes[sum(pair)] for pair in own] for *_, own in each_site(populations)]
    return [_oxford(folder / "set.gen", populations, leading, cells), _sample_file(folder, populations)]


def _haplotypes(populations):
    def cell(call):
        return " ".join("01?-"[allele] + "*" * (call >= UNPHASED) for allele in (call & 3, call >> 2 & 3))

    return [list(map(cell, row)) for one in populations for row in one.calls.tolist()]


def haps(folder, *populations):
    return [
        _oxford(folder / "set.haps", populations, _FIVE, _haplotypes(populations)),
        _sample_file(folder, populations),
    ]


def hap_and_legend(folder, *populations):
    sites = [
        f"{name}:{s['position']}:{s['ref']}:{s['alt']} {s['position']} {s['ref']} {s['alt']}"
        for name, s, _ in each_site(populations)
    ]
    return [
        _oxford(folder / "set.hap", populations, (), _haplotypes(populations)),
        write_lines(folder / "set.legend", ["id position a0 a1", *sites]),
        write_lines(
            folder / "set.samples", ["ID POP GROUP SEX", *(f"{one} CEU EUR NA" for one in populations[0].samples)]
        ),
    ]


def bgen(folder, *populations, layout=2, compression="zlib", phased=False, bit_depth=8, has_names=True):
    samples, path = populations[0].samples, folder / "set.bgen"
    with BgenWriter(path, len(samples), samples if has_names else None, compression, layout) as writer:
        for name, site, pairs in each_site(populations):
            known = np.minimum(pairs, 1)
            chances = np.eye(2)[known].reshape(-1, 4) if phased else np.eye(3)[known.sum(axis=1)]
            chances[(pairs == MISSING).any(axis=1)] = np.nan
            alleles = [site["ref"], site["alt"]]
            writer.add_variant("", site["id"], name, site["position"], alleles, chances, 2, phased, bit_depth)
    return [path] if has_names else [path, _sample_file(folder, populations)]
