"""One simulated cohort, saved in every format that genofill reads, at two sizes."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from benchmarks.simulate import Size, simulate_case
from benchmarks.tools import measure
from benchmarks.vcf_text import Line, read_header, read_lines, write_lines

_CONSUMER_SITES_PER_SAMPLE = 300  # a consumer's file has one sample, so it grows in sites: 600,000 is a real one's


@dataclass(frozen=True)
class Inputs:
    folder: Path

    def files(self, pattern: str) -> list[Path]:
        return sorted(self.folder.glob(pattern))


def write_inputs(folder: Path, size: Size) -> tuple[Inputs, Inputs]:
    """Return a tenth of the samples, and all of them. The files are kept for later runs."""
    case = folder / "case"
    if not (case / "truth.vcf.gz").exists():
        simulate_case(case, size)
    for name, share in {"small": 10, "large": 1}.items():
        if not (folder / name / "plink.zip").exists():
            (folder / name).mkdir(exist_ok=True)
            _write(case, folder / name, size.reference // share, size.targets // share)
    return Inputs(folder / "small"), Inputs(folder / "large")


def _write(case: Path, folder: Path, n_reference: int, n_targets: int) -> None:
    for name, count in {"reference": n_reference, "truth": n_targets, "array": n_targets}.items():
        header, samples = read_header(case / f"{name}.vcf.gz")
        samples = samples[:count]
        lines = [line._replace(alleles=line.alleles[:count]) for line in read_lines(case / f"{name}.vcf.gz")]
        write_lines(folder / f"{name}.vcf.gz", header, samples, lines)
    array, rng = folder / "array.vcf.gz", np.random.default_rng(0)
    write_lines(folder / "unphased.vcf.gz", header, samples, lines, phased=False)
    gaps = (line._replace(alleles=np.where(rng.random((n_targets, 1)) < 0.1, -1, line.alleles)) for line in lines)
    write_lines(folder / "gaps.vcf.gz", header, samples, gaps, phased=False)
    (folder / "array.vcf").write_bytes(gzip.decompress(array.read_bytes()))
    measure(["bcftools", "view", "-Ob", "-o", folder / "array.bcf", array])
    for version, action in {"plink1": "--make-bed", "plink2": "--make-pgen"}.items():
        measure(["plink2", "--vcf", array, action, "--out", folder / version])
        (folder / f"{version}.log").unlink()
    _write_tables(folder, samples, lines)
    _write_consumer_files(folder, lines, _CONSUMER_SITES_PER_SAMPLE * n_targets)
    with ZipFile(folder / "plink.zip", "w", ZIP_DEFLATED) as archive:  # last, because it marks the folder as whole
        for path in folder.glob("plink1.*"):
            archive.write(path, path.name)


def _letters(line: Line) -> list[str]:
    return np.array(["AA", "AG", "GG"])[line.alleles.sum(axis=1)].tolist()


def _write_tables(folder: Path, samples: list[str], lines: list[Line]) -> None:
    fixed = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode"
    hapmap = [[*fixed.split(), *samples]]
    hapmap += [
        [f"rs{line.position}", "A/G", "20", str(line.position), "+", *["NA"] * 6, *_letters(line)] for line in lines
    ]
    counts = np.array([line.alleles.sum(axis=1) for line in lines]).T.astype(str)
    table = [["sample", *(f"20:{line.position}:A:G" for line in lines)]]
    table += [[sample, *row] for sample, row in zip(samples, counts.tolist(), strict=True)]
    for name, rows in {"array.hmp.txt": hapmap, "table.tsv": table}.items():
        (folder / name).write_text("".join("\t".join(row) + "\n" for row in rows))


def _write_consumer_files(folder: Path, lines: list[Line], n_other_sites: int) -> None:
    calls = [("1", 1000 + 300 * index, ("AA", "AG", "GG")[index % 3]) for index in range(n_other_sites)]
    calls += [("20", line.position, _letters(line)[0]) for line in lines]
    layouts = {
        "23andme.txt": ("# 23andMe\n# rsid\tchromosome\tposition\tgenotype\n", ""),
        "ancestry.txt": ("#AncestryDNA\nrsid\tchromosome\tposition\tallele1\tallele2\n", "\t"),
    }
    for name, (header, between) in layouts.items():
        rows = (
            f"rs{i}\t{chrom}\t{position}\t{between.join(pair)}\n" for i, (chrom, position, pair) in enumerate(calls)
        )
        (folder / name).write_text(header + "".join(rows))
