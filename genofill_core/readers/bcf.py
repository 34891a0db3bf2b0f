"""BCF, through cyvcf2."""

import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from genofill_core.data.genotypes import NO_ALT
from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report
from genofill_core.readers import limits
from genofill_core.readers.htslib import open_records, record_calls, tidy_alts
from genofill_core.readers.parsed_file import BLOCK_CALLS, RECORD_SCHEMA, ParsedFile
from genofill_core.readers.sources import COPY_AGAIN, Source
from genofill_core.readers.vcf import samples_of

MAGIC = b"BCF\x02"
_MOST_RECORDS = 1 << 14
_SCHEMA = pl.Schema({**RECORD_SCHEMA, "filter": pl.String()})


def read_bcf(source: Source, scratch: Path, report: Report, keep_weak_calls: bool = False) -> ParsedFile:
    parsed = ParsedFile(source.name, "BCF", _samples(source), scratch)
    records = _records(source)
    while True:
        sites: list[tuple[Any, ...]] = []
        calls = []
        for record in islice(records, min(_MOST_RECORDS, BLOCK_CALLS // len(parsed.samples) + 1)):
            place = f"{source.name}, record {parsed.n_records + len(sites) + 1}"
            alts = record.ALT or [NO_ALT]
            try:
                info = record.INFO
                details = info.get("END"), info.get("SVTYPE"), record.FILTER
                sites.append((record.CHROM, record.POS, record.ID, record.REF, ",".join(alts), *details))
            except UnicodeDecodeError as error:
                raise InputError(f"{place} is damaged: its text is not UTF-8. {COPY_AGAIN}") from error
            calls.append(record_calls(record, alts, parsed, place))
        if not sites:
            return parsed
        frame = pl.DataFrame(dict(zip(_SCHEMA, zip(*sites, strict=True), strict=True)), _SCHEMA, strict=False)
        parsed.add(tidy_alts(frame, source.name), np.concatenate(calls))
        report(Progress("read", parsed.n_records, unit="sites"))


def _samples(source: Source) -> list[str]:
    """Read the names ourselves, because htslib gives no reason when it turns a header down."""
    with source.open() as stream:
        (size,) = struct.unpack("<5xI", stream.read(9).ljust(9, b"\xff"))
        header = stream.read(min(size, limits.LINE.most))
        if len(header) < size or b"\n#CHROM" not in header:
            raise InputError(f"{source.name} is truncated or damaged within its header. {COPY_AGAIN}")
        return samples_of(header[header.index(b"\n#CHROM") + 1 :].rstrip(b"\0").decode(), source.name)


def _records(source: Source) -> Iterator[Any]:
    count = 0
    try:
        with open_records(source.path) as records:
            for record in records:
                count += 1
                yield record
    except Exception as error:  # cyvcf2 raises nothing narrower
        raise InputError(f"{source.name} is truncated or damaged at record {count + 1}. {COPY_AGAIN}") from error
