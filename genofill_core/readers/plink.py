"""PLINK 1 (bed, bim, fam) and PLINK 2 (pgen, pvar, psam), through pgenlib."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pgenlib
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import ALT, MISSING, REF, Calls, encode
from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report
from genofill_core.readers.allele_order import with_valid_ref
from genofill_core.readers.parsed_file import BLOCK_CALLS, ParsedFile, chromosome_set_in, info_columns, with_positions
from genofill_core.readers.pedigree import FAM_COLUMNS, Samples, samples_from
from genofill_core.readers.sources import COPY_AGAIN, Source

MAGIC = b"\x6c\x1b"
VARIANT_SUFFIXES, SAMPLE_SUFFIXES = (".bim", ".pvar"), (".fam", ".psam")

_BED = MAGIC + b"\x01"
_BIM = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
_BY_ALT_COUNT = encode([REF, REF, ALT, MISSING], [REF, ALT, ALT, MISSING], False)  # pgenlib's -9 ends in the bits 11
_SAME_RUN = "Send the three files that one run of PLINK wrote."


class FileSet(NamedTuple):
    calls: Source
    variants: Source
    samples: Source


def read_samples(source: Source) -> Samples:
    return samples_from(_read_columns(source, FAM_COLUMNS, ["IID"]).drop("line"), source.name)


def read_plink(files: FileSet, scratch: Path, report: Report, keep_weak_calls: bool = False) -> ParsedFile:
    samples, declared_sex, pedigree = read_samples(files.samples)
    is_bed = files.calls.head().startswith(_BED)
    parsed = ParsedFile(
        files.calls.name, "PLINK 1" if is_bed else "PLINK 2", samples, scratch, declared_sex=declared_sex
    )
    parsed.names_reference, parsed.pedigree = not is_bed, pedigree
    records = _read_variants(files.variants)
    records = records.drop("filter") if keep_weak_calls else records
    header = takewhile(lambda line: line.startswith("##"), (line for _, line in files.variants.lines()))
    parsed.chromosome_set = next(filter(None, map(chromosome_set_in, header)), None)
    path = files.calls.unpacked_path(scratch)
    expected = len(_BED) + len(records) * -(-len(samples) // 4)
    if is_bed and path.stat().st_size != expected:
        raise InputError(
            f"{files.calls.name} is truncated, or belongs to another set: it has {path.stat().st_size:,} bytes, but "
            f"{len(records):,} variants and {len(samples):,} samples need {expected:,}. {_SAME_RUN}"
        )
    n_alts = records["alt"].str.count_matches(",", literal=True).to_numpy().astype(np.int64) + 1
    try:
        for start, stop, calls in _blocks(path, len(samples), n_alts):
            parsed.add(*with_valid_ref(records[start:stop], calls))
            report(Progress("read", stop, len(records), "sites"))
    except RuntimeError as error:
        raise InputError(
            f"{files.calls.name} is truncated, or doesn't fit {files.variants.name} and {files.samples.name}, at "
            f"variant {parsed.n_records + 1} or later ({str(error).strip().replace(str(path), 'it')}). {_SAME_RUN}"
        ) from error
    return parsed


def _read_columns(source: Source, default: list[str], needed: list[str]) -> pl.DataFrame:
    """Return the columns as text, with each row's "line"."""
    headings, numbers = default, []
    rows: list[list[str]] = []
    for number, line in source.lines():
        if line.startswith("##"):
            continue
        cells = line.split()
        if line.startswith("#") and not rows:
            headings = line[1:].split()
            continue
        if len(cells) != len(headings):
            cells = line.strip().split("\t")  # a name may hold spaces
        if len(cells) != len(headings):
            raise InputError(
                f"{source.name}, line {number}: the line should have {len(headings)} columns. The file may be "
                f"truncated. {COPY_AGAIN}"
            )
        rows.append(cells)
        numbers.append(number)
    if not rows:
        raise InputError(f"{source.name} is empty. {_SAME_RUN}")
    if lacking := [heading for heading in needed if heading not in headings]:
        raise InputError(f"{source.name} has no {lacking[0]} column. {_SAME_RUN}")
    columns = dict(zip(headings, zip(*rows, strict=True), strict=True))
    return pl.DataFrame({heading: list(cells) for heading, cells in columns.items()} | {"line": numbers})


def _read_variants(source: Source) -> pl.DataFrame:
    table = _read_columns(source, _BIM, ["CHROM", "POS", "ID", "REF", "ALT"])
    records = table.select(
        "line",
        chromosome="CHROM",
        position=pl.col("POS").str.replace(r"^-\d+$", "0"),  # PLINK's way to leave a variant out
        id="ID",
        ref="REF",
        alt="ALT",
        filter="FILTER" if "FILTER" in table.columns else pl.lit(None, pl.String),
        **info_columns(pl.col("INFO") if "INFO" in table.columns else pl.lit(None, pl.String)),
    )
    return with_positions(records, source.name)


def _blocks(path: Path, n_samples: int, n_alts: NDArray[np.int64]) -> Iterator[tuple[int, int, Calls]]:
    offsets = np.concatenate([[0], np.cumsum(n_alts + 1)]).astype(np.uintp) if n_alts.max() > 1 else None
    with pgenlib.PgenReader(bytes(path), n_samples, len(n_alts), allele_idx_offsets=offsets) as reader:
        step = BLOCK_CALLS // n_samples + 1
        for start in range(0, len(n_alts), step):
            stop = min(start + step, len(n_alts))
            if offsets is None and not reader.hardcall_phase_present():
                counts = np.empty((stop - start, n_samples), np.int8)
                reader.read_range(start, stop, counts)
                yield start, stop, _BY_ALT_COUNT[counts & 3]
            else:
                yield start, stop, _allele_calls(reader, start, n_alts[start:stop], n_samples)


def _allele_calls(reader: Any, start: int, n_alts: NDArray[np.int64], n_samples: int) -> Calls:
    alleles = np.empty((len(n_alts), 2 * n_samples), np.int32)
    phased = np.empty((len(n_alts), n_samples), np.uint8)
    reader.read_alleles_and_phasepresent_range(start, start + len(n_alts), alleles, phased)
    record = np.repeat(np.arange(len(n_alts)), n_alts)
    number = np.arange(len(record)) - np.searchsorted(record, record) + 1
    alleles = alleles[record]
    is_alt = np.where(alleles < 0, np.uint8(MISSING), alleles == number[:, None])
    return encode(is_alt[:, 0::2], is_alt[:, 1::2], phased[record])
