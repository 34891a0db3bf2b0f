"""Write a simulated population in each format that users bring. Every writer returns a list of paths."""

import io
import tarfile
import zipfile
from dataclasses import replace

import cyvcf2
import numpy as np
import pgenlib
import polars as pl
import pysam

from genofill_core.data.calls import ABSENT, MISSING, UNPHASED, encode
from tests.simulate import vcf_text, write_vcf

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


def edited(population, **columns):
    return replace(population, variants=population.variants.with_columns(**columns))


def _mask(population, sites):
    mask = np.zeros(len(population.calls), bool)
    mask[sites] = True
    return mask


def swapped(population, sites):
    mask, alleles = _mask(population, sites), population.alleles
    alleles = np.where(mask[:, None] & (alleles < MISSING), 1 - alleles, alleles)
    calls = encode(alleles[:, 0::2], alleles[:, 1::2], population.calls < UNPHASED)
    ref, alt = (
        pl.when(pl.Series(mask)).then("alt").otherwise("ref"),
        pl.when(pl.Series(mask)).then("ref").otherwise("alt"),
    )
    return replace(edited(population, ref=ref, alt=alt), calls=calls)


def flipped(population, sites):
    mask = _mask(population, sites)
    return edited(
        population,
        **{c: pl.when(pl.Series(mask)).then(pl.col(c).replace(COMPLEMENT)).otherwise(c) for c in ("ref", "alt")},
    )


def each_site(populations):
    for one in populations:
        for site, alleles in zip(one.variants.iter_rows(named=True), one.alleles, strict=True):
            yield one.chromosome, site, alleles.reshape(-1, 2)


def letters(site, pair, missing):
    return [(site["ref"], site["alt"], missing)[allele] for allele in pair if allele != ABSENT]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def vcf(folder, *populations):
    return [write_vcf(folder / "upload.vcf", *populations)]


def gzipped(folder, *populations):
    return [write_vcf(folder / "upload.vcf.gz", *populations)]


def bgzipped(folder, *populations):
    pysam.tabix_compress(str(vcf(folder, *populations)[0]), str(folder / "upload.vcf.bgz"), force=True)
    return [folder / "upload.vcf.bgz"]


def to_bcf(path, mode="wb"):
    records = cyvcf2.VCF(str(path))
    writer = cyvcf2.Writer(str(path.with_suffix(".bcf")), records, mode=mode)
    for record in records:
        writer.write_record(record)
    writer.close()
    return path.with_suffix(".bcf")


def bcf(folder, *populations):
    return [to_bcf(vcf(folder, *populations)[0])]


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def tarred(members, style=tarfile.GNU_FORMAT):
    data = io.BytesIO()
    with tarfile.TarFile(fileobj=data, mode="w", format=style) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def mac_zip(folder, *populations):
    members = {f"data/{index}.vcf": vcf_text(one) for index, one in enumerate(populations)}
    extras = {"__MACOSX/data/._0.vcf": b"\0\5\26\7", "data/.DS_Store": b"\0", "data/README.txt": "Batch one."}
    return [zipped(folder / "upload.zip", members | extras)]


def plink1(folder, *populations, sex=None):
    samples = populations[0].samples
    bed = bytearray(b"\x6c\x1b\x01")
    for _, _, pairs in each_site(populations):
        first, second = pairs[:, 0], np.where(pairs[:, 1] == ABSENT, pairs[:, 0], pairs[:, 1])
        codes = np.where(np.maximum(first, second) >= MISSING, 1, np.array([3, 2, 0])[np.minimum(first + second, 2)])
        bed += (np.pad(codes, (0, -len(codes) % 4)).reshape(-1, 4) @ [1, 4, 16, 64]).astype(np.uint8).tobytes()
    (folder / "set.bed").write_bytes(bed)
    bim = [f"{name}\t{s['id']}\t0\t{s['position']}\t{s['alt']}\t{s['ref']}" for name, s, _ in each_site(populations)]
    fam = [f"family {sample} 0 0 {code} -9" for sample, code in zip(samples, sex or [0] * len(samples), strict=True)]
    return [folder / "set.bed", write_lines(folder / "set.bim", bim), write_lines(folder / "set.fam", fam)]


def plink2(folder, *populations):
    samples, calls = populations[0].samples, np.concatenate([one.calls for one in populations])
    alleles = np.concatenate([one.alleles for one in populations]).astype(np.int32)
    with pgenlib.PgenWriter(
        bytes(folder / "set.pgen"), len(samples), len(calls), hardcall_phase_present=True
    ) as writer:
        phased = (calls < UNPHASED).astype(np.uint8)
        writer.append_partially_phased_batch(
            np.ascontiguousarray(np.where(alleles < MISSING, alleles, -9)), np.ascontiguousarray(phased)
        )
    pvar = [f"{name}\t{s['position']}\t{s['id']}\t{s['ref']}\t{s['alt']}" for name, s, _ in each_site(populations)]
    write_lines(folder / "set.pvar", ["##fileformat=VCFv4.2", "#CHROM\tPOS\tID\tREF\tALT", *pvar])
    write_lines(folder / "set.psam", ["#IID\tSEX", *(f"{sample}\tNA" for sample in samples)])
    return [folder / f"set.{suffix}" for suffix in ("pgen", "pvar", "psam")]


def _consumer(folder, populations, header, missing, between):
    return [
        write_lines(
            folder / f"{sample}.txt",
            header
            + [
                f"{site['id']}\t{name}\t{site['position']}\t{between.join(letters(site, pairs[index], missing))}"
                for name, site, pairs in each_site(populations)
            ],
        )
        for index, sample in enumerate(populations[0].samples)
    ]


def twenty_three_and_me(folder, *populations):
    return _consumer(folder, populations, ["# From 23andMe", "# rsid\tchromosome\tposition\tgenotype"], "-", "")


def ancestry(folder, *populations):
    return _consumer(folder, populations, ["#AncestryDNA", "rsid\tchromosome\tposition\tallele1\tallele2"], "0", "\t")


def hapmap(folder, *populations):
    header = [
        "rs#",
        "alleles",
        "chrom",
        "pos",
        "strand",
        "assembly#",
        "center",
        "protLSID",
        "assayLSID",
        "panel",
        "QCcode",
    ]
    rows = [
        [site["id"], f"{site['ref']}/{site['alt']}", name, str(site["position"]), "+", *["NA"] * 6]
        + ["".join(letters(site, pair, "N")) for pair in pairs]
        for name, site, pairs in each_site(populations)
    ]
    return [write_lines(folder / "upload.hmp.txt", map("\t".join, [header + populations[0].samples, *rows]))]


def table_rows(*populations, codes=("0", "1", "2"), missing="NA", samples_in_rows=False):
    """Without `codes`, the cells are letters."""

    def cell(site, pair):
        if MISSING in pair:
            return missing
        return codes[(pair == 1).sum()] if codes else "".join(letters(site, pair, ""))

    samples, sites = populations[0].samples, list(each_site(populations))
    cells = [[cell(site, pair) for pair in pairs] for _, site, pairs in sites]
    if samples_in_rows:
        names = [f"chr{name}_{site['position']}_{site['ref']}_{site['alt']}" for name, site, _ in sites]
        return [["sample", *names], *map(list, zip(samples, *cells, strict=True))]
    labels = [[site["id"], name, str(site["position"]), site["ref"], site["alt"]] for name, site, _ in sites]
    return [["marker", "chrom", "pos", "ref", "alt", *samples], *(a + b for a, b in zip(labels, cells, strict=True))]


def write_rows(path, rows, separator=","):
    return write_lines(path, map(separator.join, rows))


def table(folder, *populations):
    return [write_rows(folder / "upload.csv", table_rows(*populations))]
