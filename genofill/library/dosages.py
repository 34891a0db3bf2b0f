"""A result's dosages as an array, from any of its formats."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cyvcf2
import numpy as np
import pgenlib
import polars as pl
from numpy.typing import NDArray

from genofill.quality import Quality
from genofill_core.errors import InputError
from genofill_core.genome.regions import Region, parse_region
from genofill_core.genome.species import Genome
from genofill_core.readers.htslib import open_records

_SITE_SCHEMA = pl.Schema({"chromosome": str, "position": int, "id": str, "ref": str, "alt": str, "r2": pl.Float32})
_NOT_CALLED, _NO_SUCH_COPY = -1, -2  # cyvcf2's allele numbers

_Line = tuple[Any, NDArray[np.float32]]  # a cyvcf2 record, and its dosages


@dataclass(frozen=True, eq=False)
class DosageMatrix:
    values: NDArray[np.float32]  # (sites, samples): ALT, from 0 to 2, so a haploid one counts twice; NaN if missing
    sites: pl.DataFrame  # chromosome, position, id, ref, alt and r2, with a line for each ALT
    samples: list[str]


def read_dosages(paths: Sequence[Path], quality: Quality, text: str | None) -> DosageMatrix:
    region = None if text is None else _region_in(quality, text)
    samples, sites, rows = [sample.name for sample in quality.samples], [], []
    for path in paths:
        for record, row in (_pgen_lines if path.suffix == ".pgen" else _vcf_lines)(path, region):
            sites.append(
                (record.CHROM, record.POS, record.ID, record.REF, (record.ALT or ["."])[0], record.INFO.get("R2"))
            )
            rows.append(row)
    values = np.array(rows, np.float32).reshape(-1, len(samples))
    return DosageMatrix(values, pl.DataFrame(sites, _SITE_SCHEMA, orient="row", strict=False).fill_nan(None), samples)


def _region_in(quality: Quality, text: str) -> Region:
    """With the chromosome as the result spells it."""
    region, names, panel = parse_region(text), quality.summary.chromosomes, quality.provenance.panel
    name = Genome.of(panel.species, panel.build, names, [region.chromosome]).find(region.chromosome, names)
    if name is None:
        raise InputError(f"The result has no chromosome {region.chromosome}. It has {', '.join(names[:30])}.")
    return region._replace(chromosome=name)


def _holds(region: Region | None, record: Any) -> bool:
    return region is None or (region.chromosome == record.CHROM and region.start <= record.POS <= region.end)


def _vcf_lines(path: Path, region: Region | None) -> Iterator[_Line]:
    with closing(cyvcf2.VCF(str(path))) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no intervals found")
        # The braces keep a colon in the chromosome's name from being read as that of the positions.
        for record in file(f"{{{region.chromosome}}}:{max(region.start, 1)}-{region.end}") if region else file:
            if _holds(region, record):  # the index also finds a deletion that begins before the region
                yield record, _dosage(record)


def _dosage(record: Any) -> NDArray[np.float32]:
    alleles = record.genotype.array()[:, :-1]
    if "DS" in record.FORMAT:
        copies = record.format("DS")[:, 0]
    elif "HDS" in record.FORMAT:
        copies = np.nansum(record.format("HDS"), axis=1)
    elif "GP" in record.FORMAT:
        chances = record.format("GP")
        copies = np.nansum(chances * np.arange(chances.shape[1]), axis=1)
    else:
        copies = (alleles > 0).sum(axis=1)
    ploidy = (alleles != _NO_SUCH_COPY).sum(axis=1)
    return np.where((alleles == _NOT_CALLED).any(axis=1), np.nan, 2 * copies / ploidy).astype(np.float32)


def _pgen_lines(path: Path, region: Region | None) -> Iterator[_Line]:
    with open_records(path.with_suffix(".pvar")) as sites, pgenlib.PgenReader(bytes(path)) as file:
        row = np.empty(file.get_raw_sample_ct(), np.float32)
        for index, record in enumerate(sites):
            if _holds(region, record):
                file.read_dosages(index, row)
                yield record, np.where(row < 0, np.float32(np.nan), row)
