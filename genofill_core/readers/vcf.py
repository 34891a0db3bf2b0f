"""VCF text.

htslib passes over cut and surplus columns, and can end the process on a bad header, so it never sees the file itself.
One scan counts each line's columns. Lines that hold nothing but biallelic diploid GTs, such as 0|1, are decoded in that
same pass, at many times htslib's speed. All other lines go to cyvcf2, under a header of our own.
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
from genofill_core.readers.htslib import open_records, record_calls, tidy_alts
from genofill_core.readers.parsed_file import ParsedFile, info_columns, shown, with_positions
from genofill_core.readers.sources import COPY_AGAIN, Source, new_path
from genofill_core.readers.vcf_scan import COLUMNS, END, FORMAT, IS_DECODED, NUMBER, START, scan

_BLOCK_BYTES = 1 << 23
_HEADINGS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
_FIXED = dict.fromkeys(["chromosome", "position", "id", "ref", "alt", "qual", "filter", "info"], pl.String)
_GT = re.compile(r"(\d{1,4}|\.)([/|](\d{1,4}|\.))*")


def read_vcf(source: Source, scratch: Path, report: Report, keep_weak_calls: bool = False) -> ParsedFile:
    with source.open() as stream:
        samples, n_lines = _read_header(stream, source.name)
        parsed = ParsedFile(source.name, "VCF", samples, scratch)
        for text in _blocks(stream, source.name):
            lines, fixed, calls, n_read = scan(text, len(samples))
            lines[:, NUMBER] += n_lines
            n_lines += n_read
            limits.FILLER.check(n_lines - parsed.n_records - len(lines), source.name)
            if len(lines):
                _add_block(parsed, text, lines, fixed, calls)
                report(Progress("read", parsed.n_records, unit="sites"))
    return parsed


def samples_of(line: str, name: str) -> list[str]:
    headings = line.rstrip("\r\n\t").split("\t")
    if [heading.upper() for heading in headings[:9]] not in (_HEADINGS, _HEADINGS[:8]):
        raise InputError(
            f"{name}: the header line {shown(line)} should hold {', '.join(_HEADINGS)} and the samples, with tabs "
            "between them. Export the file again, without passing it through an editor or a spreadsheet."
        )
    return headings[9:]


def _read_header(stream: BinaryIO, name: str) -> tuple[list[str], int]:
    size = 0
    for number, raw in enumerate(iter(lambda: stream.readline(limits.LINE.most + 1), b""), 1):
        size += len(raw)
        limits.LINE.check(len(raw), name)
        limits.UNPACKED.check(size, name)
        limits.FILLER.check(number, name)
        line = raw.removeprefix(BOM_UTF8)
        if line[:6].upper() == b"#CHROM":
            return samples_of(line.decode(), name), number
        if line.strip() and not line.startswith(b"#"):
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


def _add_block(parsed: ParsedFile, text: bytes, lines: NDArray[np.int64], fixed: bytes, calls: Calls) -> None:
    _require_columns(parsed, text, lines[-1])
    records = pl.read_csv(
        fixed, has_header=False, separator="\t", quote_char=None, schema=_FIXED, encoding="utf8-lossy"
    ).with_columns(line=lines[:, NUMBER], **info_columns(pl.col("info")))
    if any(records[column].has_nulls() for column in ("chromosome", "ref", "alt")):
        line = records.filter(pl.any_horizontal(pl.col("chromosome", "ref", "alt").is_null()))["line"][0]
        raise InputError(f"{parsed.name}, line {line}: CHROM, REF or ALT is empty. Correct or remove the record.")
    records = with_positions(records, parsed.name)
    others = np.flatnonzero(lines[:, IS_DECODED] == 0)
    if len(others):
        rows = list(calls[:, None])
        by_htslib = _parse(parsed, text, lines[others], records["alt"].gather(others).to_list())
        for index, record_rows in zip(others, by_htslib, strict=True):
            rows[index] = record_rows
        calls = np.concatenate(rows)
    parsed.add(tidy_alts(records, parsed.name), calls)


def _require_columns(parsed: ParsedFile, text: bytes, line: NDArray[np.int64]) -> None:
    place, expected = f"{parsed.name}, line {line[NUMBER]}", len(_HEADINGS) + len(parsed.samples)
    if text.startswith(b"#", line[START]):
        raise InputError(f"{place}: a second header starts here. Send the files one by one, or use `bcftools concat`.")
    if line[COLUMNS] != expected:
        raise InputError(
            f"{place}: the record has {line[COLUMNS]} columns, but the header has {expected}. It may be truncated or "
            "badly edited. Export the file again, or correct the record."
        )


def _parse(parsed: ParsedFile, text: bytes, lines: NDArray[np.int64], alts: list[str]) -> Iterator[Calls]:
    """Have htslib parse the FORMAT and sample columns. Tags other than GT are undeclared, so it takes them as text."""
    path = new_path(parsed.scratch)
    with path.open("wb") as file:
        names = "\t".join([*_HEADINGS, *map(str, range(len(parsed.samples)))])
        file.write(b'##fileformat=VCFv4.3\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n')
        file.write(f"{names}\n".encode())
        file.writelines(
            b"1\t1\t.\tN\t.\t.\t.\t.\t%s\n" % text[start:end] for start, end in lines[:, [FORMAT, END]].tolist()
        )
    with open_records(path) as records:
        path.unlink()
        for line, alt in zip(lines.tolist(), alts, strict=True):
            place = f"{parsed.name}, line {line[NUMBER]}"
            try:
                record = next(records)
                record.FORMAT  # noqa: B018 (it fails on tags that are not text)
            except Exception as error:  # cyvcf2 raises nothing narrower
                fault = _fault(text[line[FORMAT] : line[END]].decode(errors="replace"), parsed.samples)
                raise InputError(f"{place}: {fault}. Correct or remove the record.") from error
            yield record_calls(record, alt.split(","), parsed, place)


def _fault(columns: str, samples: list[str]) -> str:
    layout, *cells = columns.split("\t")
    tags = layout.split(":")
    for sample, cell in zip(samples, cells, strict=True):
        values = cell.split(":")
        if len(values) > len(tags):
            return f"sample {shown(sample)} has {len(values)} fields, but FORMAT {shown(layout)} names {len(tags)}"
        if not _GT.fullmatch(dict(zip(tags, values, strict=False)).get("GT", ".")):
            return f"the GT of sample {shown(sample)} is malformed: it should look like 0/1, 0|1, 1 or ./."
    return f"FORMAT {shown(layout)} is malformed" + ("" if "GT" in tags else ", and has no GT")
