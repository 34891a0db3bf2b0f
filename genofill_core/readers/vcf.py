"""VCF text, versions 4.0 to 4.5.

htslib passes over cut and surplus columns, and can end the process on a bad header, so it isn't used here. One scan
counts each line's columns. Lines that hold nothing but biallelic diploid GTs, such as 0|1, are decoded in that same
pass, and the others by `vcf_samples`.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import Calls
from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report
from genofill_core.readers import limits
from genofill_core.readers.parsed_file import ParsedFile, info_columns, shown, with_positions
from genofill_core.readers.sources import COPY_AGAIN, Source
from genofill_core.readers.vcf_records import HEADINGS, VcfRecords
from genofill_core.readers.vcf_scan import COLUMNS, END, FORMAT, IS_DECODED, NUMBER, START, scan

_BLOCK_BYTES = 1 << 23
_LONGEST_FACT = 300
_FIXED = dict.fromkeys(["chromosome", "position", "id", "ref", "alt", "qual", "filter", "info"], pl.String)


def read_vcf(source: Source, scratch: Path, report: Report, keep_weak_calls: bool = False) -> ParsedFile:
    with source.open() as stream:
        header, n_lines = _read_header(stream, source.name)
        records = VcfRecords(source.name, "VCF", header, scratch, keep_weak_calls)
        parsed = records.parsed
        for text in _blocks(stream, source.name):
            lines, fixed, calls, n_read = scan(text, len(parsed.samples))
            lines[:, NUMBER] += n_lines
            n_lines += n_read
            limits.FILLER.check(n_lines - parsed.n_records - len(lines), source.name)
            if len(lines):
                _add_block(records, text, lines, fixed, calls)
                report(Progress("read", parsed.n_records, unit="sites"))
    return records.finish()


def _read_header(stream: BinaryIO, name: str) -> tuple[str, int]:
    """Return the lines that matter, and the number of all."""
    size, kept = 0, list[str]()
    for number, raw in enumerate(iter(lambda: stream.readline(limits.LINE.most + 1), b""), 1):
        if b"\r#" in raw:
            raise InputError(f"{name} ends its lines as old Macs did, with CR alone. Mend it with `tr '\\r' '\\n'`.")
        size += len(raw)
        limits.LINE.check(len(raw), name)
        limits.UNPACKED.check(size, name)
        limits.FILLER.check(number, name)
        line = raw.removeprefix(BOM_UTF8)
        if line[:6].upper() == b"#CHROM":
            return "".join(kept) + line.decode(), number
        if line.startswith((b"##FORMAT", b"##chrSet")):
            kept.append(line[:_LONGEST_FACT].decode(errors="replace").rstrip() + "\n")
        elif line.strip() and not line.startswith(b"#"):
            raise InputError(f"{name}, line {number}: a record comes before the #CHROM line. Restore the header.")
    raise InputError(f"{name} is truncated: it ends before its #CHROM line. {COPY_AGAIN}")


def _blocks(stream: BinaryIO, name: str) -> Iterator[bytes]:
    """Yield whole lines."""
    size, previous = 0, b""
    while text := stream.read(_BLOCK_BYTES):
        text += stream.readline(limits.LINE.most + 1)
        size += len(text)
        limits.LINE.check(len(text) - 1 - text.rfind(b"\n", 0, -1), name)
        limits.UNPACKED.check(size, name)
        if not text.endswith(b"\n"):
            _require_whole_last_call((previous + text).rsplit(b"\n", 2), name)
            text += b"\n"
        yield text
        previous = text


def _require_whole_last_call(lines: list[bytes], name: str) -> None:
    """An editor may drop the last newline, but so does a cut, and 0|1 cut short reads as a haploid 0."""
    before, last = (line.rstrip().split(b"\t") for line in ([b"", *lines])[-2:])
    if last == [b""]:
        return
    call = last[-1].split(b":")
    is_whole = len(last) > 9 and len(call) == last[8].count(b":") + 1 and call[-1] != b""
    was_haploid = len(before) == len(last) and re.fullmatch(rb"(\d+|\.)(:.*)?", before[-1])
    if not (is_whole and (re.fullmatch(rb".+[/|].+", call[0]) or (was_haploid and call[0][-1:] not in b"/|"))):
        where = b":".join(last[:2]).decode(errors="replace")
        raise InputError(f"{name} is truncated: it stops in the middle of the record at {shown(where)}. {COPY_AGAIN}")


def _add_block(into: VcfRecords, text: bytes, lines: NDArray[np.int64], fixed: bytes, calls: Calls) -> None:
    name = into.parsed.name
    _require_columns(into.parsed, text, lines[-1])
    records = pl.read_csv(
        fixed, has_header=False, separator="\t", quote_char=None, schema=_FIXED, encoding="utf8-lossy"
    ).with_columns(line=lines[:, NUMBER], **info_columns(pl.col("info")))
    if any(records[column].has_nulls() for column in ("chromosome", "ref", "alt")):
        line = records.filter(pl.any_horizontal(pl.col("chromosome", "ref", "alt").is_null()))["line"][0]
        raise InputError(f"{name}, line {line}: CHROM, REF or ALT is empty. Correct or remove the record.")
    records = with_positions(records, name)
    is_other = lines[:, IS_DECODED] == 0
    into.count_plain(calls.shape[1] * int((~is_other).sum()))
    if len(others := lines[is_other]):
        n_rows = np.ones(len(lines), np.int64)
        other_calls, n_rows[is_other] = into.calls_in(
            text,
            others[:, [FORMAT, END]],
            records["alt"].filter(is_other),
            lambda index: f"{name}, line {others[index, NUMBER]}",
        )
        calls = np.repeat(calls, n_rows, axis=0)
        calls[np.repeat(is_other, n_rows)] = other_calls
    into.add(records, calls)


def _require_columns(parsed: ParsedFile, text: bytes, line: NDArray[np.int64]) -> None:
    place, expected = f"{parsed.name}, line {line[NUMBER]}", len(HEADINGS) + len(parsed.samples)
    if text.startswith(b"#", line[START]):
        raise InputError(f"{place}: a second header starts here. Send the files one by one, or use `bcftools concat`.")
    if line[COLUMNS] != expected:
        raise InputError(
            f"{place}: the record has {line[COLUMNS]} columns, but the header has {expected}. It may be truncated or "
            "badly edited. Export the file again, or correct the record."
        )
