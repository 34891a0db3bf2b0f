"""Read and write the plain GT-only VCFs of a case, a line at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from isal import igzip
from numpy.typing import NDArray

Alleles = NDArray[np.int8]  # (samples, 2): allele numbers, and -1 where missing


class Line(NamedTuple):
    chromosome: str
    position: int
    description: str  # ID to INFO, with tabs
    alleles: Alleles


def read_header(path: Path) -> tuple[list[str], list[str]]:
    """Return the ## lines and the samples."""
    lines = []
    with igzip.open(path, "rt") as file:
        while (line := file.readline().rstrip("\n")).startswith("##"):
            lines.append(line)
    return lines, line.split("\t")[9:]


def read_lines(path: Path) -> Iterator[Line]:
    """Every call must be diploid, with allele numbers below 10."""
    with igzip.open(path, "rb") as file:
        for line in file:
            if not line.startswith(b"#"):
                *fixed, calls = line.split(b"\t", 9)
                digits = np.frombuffer(calls, np.int8).reshape(-1, 4)[:, 0::2]
                alleles = np.maximum(digits - np.int8(ord("0")), np.int8(-1))
                yield Line(fixed[0].decode(), int(fixed[1]), b"\t".join(fixed[2:8]).decode(), alleles)


def write_lines(
    path: Path, header: Sequence[str], samples: Sequence[str], lines: Iterable[Line], phased: bool = True
) -> None:
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
    text = np.tile(np.frombuffer(b"0|0\t" if phased else b"0/0\t", np.uint8), (len(samples), 1))
    text[-1, -1] = ord("\n")
    symbols = np.frombuffer(b"0123456789.", np.uint8)
    draft = path.with_suffix(".draft")
    with pysam.BGZFile(str(draft), "wb") as file:
        file.write("\n".join([*header, "\t".join(columns), ""]).encode())
        for line in lines:
            text[:, 0::2] = symbols[line.alleles if phased else np.sort(line.alleles)]
            file.write(f"{line.chromosome}\t{line.position}\t{line.description}\tGT\t".encode() + text.tobytes())
    draft.replace(path)


def is_phased(path: Path) -> bool:
    """Judged by the heterozygous calls of the first lines."""
    with igzip.open(path, "rb") as file:
        records = islice((line for line in file if not line.startswith(b"#")), 500)
        return not any(b"\t0/1" in line or b"\t1/0" in line for line in records)
