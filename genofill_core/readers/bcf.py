"""BCF, through cyvcf2."""

import re
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.calls import Calls
from genofill_core.data.genotypes import NO_ALT
from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report
from genofill_core.readers import limits
from genofill_core.readers.htslib import open_records
from genofill_core.readers.parsed_file import BLOCK_CALLS, RECORD_SCHEMA, ParsedFile
from genofill_core.readers.sources import COPY_AGAIN, Source
from genofill_core.readers.vcf_records import VcfRecords
from genofill_core.readers.vcf_samples import NO_SUCH_COPY, call_of

MAGIC = b"BCF\x02"
_MOST_RECORDS = 1 << 14
_SIZES = struct.Struct("<II")
_INTEGER_FIELD = re.compile(rb"(?s)(\x11.|\x12..|\x13....)[\x11-\x13\x21-\x23]")  # a key, then 1 or 2 integers each


def read_bcf(source: Source, scratch: Path, report: Report, keep_weak_calls: bool = False) -> ParsedFile:
    into = VcfRecords(source.name, "BCF", _header(source), scratch, keep_weak_calls)
    records = zip(_records(source), _start_with_integers(source), strict=False)
    while block := list(islice(records, min(_MOST_RECORDS, BLOCK_CALLS // len(into.parsed.samples) + 1))):
        try:
            _add_block(into, block)
        except UnicodeDecodeError as error:
            place = f"{source.name}, record {into.parsed.n_records + 1} or a later one"
            raise InputError(f"{place} is damaged: its text is not UTF-8. {COPY_AGAIN}") from error
        report(Progress("read", into.parsed.n_records, unit="sites"))
    return into.finish()


def _add_block(into: VcfRecords, block: list[tuple[Any, bool]]) -> None:
    """Records of plain GTs are decoded from their arrays. The others, and any with a fault, are read as VCF text."""
    records = [record for record, _ in block]
    sites = pl.DataFrame(
        dict(zip(RECORD_SCHEMA, zip(*map(_site, records), strict=True), strict=True)), RECORD_SCHEMA, strict=False
    )
    rows = [_plain_calls(record, into.roles) if has_integers else None for record, has_integers in block]
    others = [index for index, calls in enumerate(rows) if calls is None]
    into.count_plain(len(into.parsed.samples) * (len(block) - len(others)))
    if others:
        name, first = into.parsed.name, into.parsed.n_records + 1
        texts = [
            _sample_columns(records[index], len(into.parsed.samples), f"{name}, record {first + index}")
            for index in others
        ]
        ends = np.cumsum([len(text) for text in texts])
        spans = np.stack([np.append(0, ends[:-1]), ends - 1], axis=1)
        calls, n_rows = into.calls_in(
            b"".join(texts), spans, sites["alt"].gather(others), lambda index: f"{name}, record {first + others[index]}"
        )
        for index, own in zip(others, np.split(calls, np.cumsum(n_rows)[:-1]), strict=True):
            rows[index] = own
    into.add(sites, np.concatenate([calls for calls in rows if calls is not None]))


def _site(record: Any) -> tuple[Any, ...]:
    info, alts = record.INFO, ",".join(record.ALT) or NO_ALT
    svlen = info.get("SVLEN")
    lengths = None if svlen is None else ",".join(map(str, svlen if isinstance(svlen, tuple) else [svlen]))
    details = info.get("END"), info.get("SVTYPE"), lengths, record.FILTER
    return record.CHROM, record.POS, record.ID, record.REF, alts, *details


def _plain_calls(record: Any, roles: dict[str, int]) -> Calls | None:
    alts, tags = record.ALT, record.FORMAT
    if tags[:1] != ["GT"] or not roles.keys().isdisjoint(tags[1:]) or not alts or alts[-1][:1] in "<0":
        return None
    alleles = record.genotype.array()
    calls = np.empty((len(alts), len(alleles)), np.uint8)
    return calls if _split_alleles(alleles, calls) else None


def _sample_columns(record: Any, n_samples: int, place: str) -> bytes:
    """Return the text from FORMAT to the newline."""
    try:
        text = str(record).encode().split(b"\t", 8)[-1]
    except Exception:  # cyvcf2 raises nothing narrower
        text = b""
    if text.count(b"\t") != n_samples:
        raise InputError(f"{place} is damaged. {COPY_AGAIN}")
    return text


@kernel
def _split_alleles(alleles: NDArray[np.int16], calls: Calls) -> bool:
    """Fill `calls` from (samples, alleles and then a phase flag), unless a call is polyploid or has no such allele."""
    ploidy = alleles.shape[1] - 1
    if not 0 < ploidy <= 2:
        return False
    for sample in range(len(alleles)):
        one, two = alleles[sample, 0], alleles[sample, 1] if ploidy == 2 else NO_SUCH_COPY
        if max(one, two) > len(calls) or min(one, two) < NO_SUCH_COPY:  # cyvcf2 wraps a huge number round
            return False
        for row in range(len(calls)):
            calls[row, sample] = call_of(one, two, alleles[sample, ploidy] != 0, row + 1, len(calls))
    return True


def _header(source: Source) -> str:
    """Read it ourselves, because htslib gives no reason when it turns one down."""
    with source.open() as stream:
        (size,) = struct.unpack("<5xI", stream.read(9).ljust(9, b"\xff"))
        header = stream.read(min(size, limits.LINE.most))
        if len(header) < size or b"\n#CHROM" not in header:
            raise InputError(f"{source.name} is truncated or damaged within its header. {COPY_AGAIN}")
        split = header.index(b"\n#CHROM")
        return header[:split].decode(errors="replace") + header[split:].rstrip(b"\0").decode()


def _start_with_integers(source: Source) -> Iterator[bool]:
    """Say of each record that htslib has read whether its first FORMAT field holds integers.

    Asked for the genotypes of a GT that doesn't, htslib ends the process, and cyvcf2 has no way to ask first.
    """
    with source.open() as stream:
        stream.read(int.from_bytes(stream.read(9)[5:], "little"))
        while len(sizes := stream.read(_SIZES.size)) == _SIZES.size:
            site_size, samples_size = _SIZES.unpack(sizes)
            yield _INTEGER_FIELD.match(stream.read(site_size + samples_size), site_size) is not None


def _records(source: Source) -> Iterator[Any]:
    count = 0
    try:
        with open_records(source.path) as records:
            for record in records:
                count += 1
                yield record
    except Exception as error:  # cyvcf2 raises nothing narrower
        raise InputError(f"{source.name} is truncated or damaged at record {count + 1}. {COPY_AGAIN}") from error
