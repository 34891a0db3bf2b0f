"""PLINK text: ped with map, a line for each sample, and tped with tfam, a line for each marker."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from genofill_core.data.call_file import CallFile
from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report
from genofill_core.readers import limits
from genofill_core.readers.allele_order import with_valid_ref
from genofill_core.readers.parsed_file import BLOCK_CALLS, ParsedFile, with_positions
from genofill_core.readers.ped_alleles import Alleles, Symbols
from genofill_core.readers.ped_samples import leading_columns
from genofill_core.readers.pedigree import FAM_COLUMNS, Samples
from genofill_core.readers.sources import COPY_AGAIN, Source, new_path
from genofill_core.readers.words import Words, data_lines, in_blocks, wrong_columns

# PLINK writes no headers, but R and spreadsheets add them.
PED_HEADER = re.compile(r"(?i)(fid|fam|ped)\S*(\s+\S+){3,8}?\s+(sex|gender)\b")
_MAP_HEADER = re.compile(r"(?i)(chr|chrom|chromosome)\s+\D*$")
_MAP_WIDTHS = (3, 4)  # without and with centimorgans
_MARKER_SCHEMA = pl.Schema({"chromosome": pl.String, "id": pl.String, "position": pl.String, "line": pl.Int64})
_TABBED = re.compile(r"([^\t]+)\t" * 4 + r"([^\t ]+)\t" * 2)  # between tabs, a name may hold spaces
_TILE_BYTES = 1 << 26


def read_ped(source: Source, marker_map: Source, scratch: Path, report: Report) -> ParsedFile:
    markers, lines = _read_map(marker_map), _below(PED_HEADER, source)
    first = next(lines, (1, ""))
    n_leading, is_compound = _layout(*first, len(markers), source.name, marker_map.name)
    alleles, leading = Alleles(source.name), []
    tiles: list[CallFile] = []
    rows: list[Symbols] = []
    for number, line in chain([first], lines):
        columns, rest = _parted(line, n_leading)
        words = Words(rest)
        pairs = words.pairs() if is_compound else None
        if len(words) != len(markers) * (2 - is_compound) or (is_compound and pairs is None):
            expected = f"{n_leading} and then the {len(markers):,} genotypes of {marker_map.name}"
            raise wrong_columns(source.name, number, line, f"should have {expected}")
        if len(rows) * len(markers) * 2 >= _TILE_BYTES:
            tiles, rows = [*tiles, _tile(rows, scratch)], []
        rows.append(alleles.symbols(words, number) if pairs is None else alleles.compound_symbols(pairs, number))
        leading.append(columns)
        limits.SAMPLES.check(len(leading), source.name)
        report(Progress("read", len(leading), unit="samples"))
    tiles.append(_tile(rows, scratch))
    first_markers = [row.tobytes() for row in np.hstack([tile.read(0, min(2, len(markers))) for tile in tiles])]
    samples, note = leading_columns(leading, first_markers, alleles.is_numeric(), source.name, marker_map.name)
    parsed = _parsed(source, samples, markers, tiles, alleles, scratch)
    parsed.notes += note
    return parsed


def read_tped(source: Source, samples: Samples, scratch: Path, report: Report) -> ParsedFile:
    alleles, tile = Alleles(source.name), CallFile(new_path(scratch), 2 * len(samples.names))
    frames, n_sites = [], 0
    for block in in_blocks(data_lines(source), tile.n_samples):
        markers, rows = [], []
        for site, (number, line) in enumerate(block, n_sites):
            *columns, rest = line.split(None, 4)
            if len(columns) < 4 or len(words := Words(rest)) != tile.n_samples:
                reason = f"should have 4 and then two for each of {len(samples.names):,} samples"
                raise wrong_columns(source.name, number, line, reason)
            markers.append((columns[0], columns[1], columns[3], number))
            rows.append(alleles.symbols(words, number, site))
        tile.append(np.stack(rows))
        frames.append(_markers(markers, source.name))
        n_sites += len(block)
        limits.SITES.check(n_sites, source.name)
        report(Progress("read", n_sites, unit="sites"))
    return _parsed(source, samples, pl.concat(frames), [tile], alleles, scratch)


def _read_map(source: Source) -> pl.DataFrame:
    frames, width, line = [], 0, ""
    for block in in_blocks(_below(_MAP_HEADER, source), 1):
        markers = []
        for number, line in block:
            words = [word.strip() for word in line.strip().split("\t")]  # between tabs, a space parts nothing
            words = words if len(words) in _MAP_WIDTHS else line.split()
            width = width or len(words)
            if len(words) != width or width not in _MAP_WIDTHS:
                reason = "each should have a chromosome, a name, optionally centimorgans, and a position"
                raise wrong_columns(source.name, number, line, reason)
            markers.append((words[0], words[1], words[-1], number))
        frames.append(_markers(markers, source.name))
        limits.SITES.check(block[-1][0], source.name)
    if not frames:
        raise InputError(f"{source.name} is empty. {COPY_AGAIN}")
    table = pl.concat(frames)
    positions = table.filter(pl.col("chromosome") == table["chromosome"][-1])["position"]
    if not line.endswith("\n") and len(positions) > 2 and positions[:-1].is_sorted() and not positions.is_sorted():
        raise InputError(f"{source.name} is truncated: it stops within its last position. {COPY_AGAIN}")
    return table


def _below(header: re.Pattern[str], source: Source) -> Iterator[tuple[int, str]]:
    for index, (number, line) in enumerate(data_lines(source)):
        if index or not header.match(line):
            yield number, line


def _markers(rows: list[tuple[str, str, str, int]], name: str) -> pl.DataFrame:
    table = pl.DataFrame(dict(zip(_MARKER_SCHEMA, zip(*rows, strict=True), strict=True)), _MARKER_SCHEMA)
    left_out = pl.col("position").str.replace(r"^-\d+$", "0")  # PLINK's way to leave a marker out
    chromosome = pl.col("chromosome").str.replace(r"^(\d+)\.0$", "$1")  # pandas writes 1 as 1.0 beside a gap
    return with_positions(table.with_columns(left_out, chromosome), name)


def _layout(number: int, line: str, n_markers: int, name: str, map_name: str) -> tuple[int, bool]:
    """Return how many columns come before the genotypes, and whether a genotype is one word, such as AG."""
    words = [*tabbed.groups(), *line[tabbed.end() :].split()] if (tabbed := _TABBED.match(line)) else line.split()
    if 0 < len(words) - n_markers <= len(FAM_COLUMNS) and all(len(word) == 2 for word in words[-n_markers:]):
        return len(words) - n_markers, True
    if 0 < len(words) - 2 * n_markers <= len(FAM_COLUMNS):
        return len(words) - 2 * n_markers, False
    raise wrong_columns(name, number, line, f"the {n_markers:,} markers of {map_name} need {6 + 2 * n_markers:,}")


def _parted(line: str, n_leading: int) -> tuple[list[str], str]:
    if n_leading == len(FAM_COLUMNS) and (tabbed := _TABBED.match(line)):
        return [column.strip() for column in tabbed.groups()], line[tabbed.end() :]
    words = line.split(None, n_leading)
    return words[:n_leading], "".join(words[n_leading:])


def _tile(rows: list[Symbols], scratch: Path) -> CallFile:
    """Store some samples' alleles by marker, so that the file is transposed without being held."""
    tile = CallFile(new_path(scratch), 2 * len(rows))
    tile.append(np.ascontiguousarray(np.stack(rows).view(np.uint16).T).view(np.uint8))
    return tile


def _parsed(
    source: Source, samples: Samples, markers: pl.DataFrame, tiles: list[CallFile], alleles: Alleles, scratch: Path
) -> ParsedFile:
    parsed = ParsedFile(source.name, "PLINK text", samples.names, scratch, names_reference=False)
    parsed.declared_sex, parsed.pedigree = samples.declared_sex, samples.pedigree
    coding, step = alleles.coding(), min(BLOCK_CALLS // len(samples.names) + 1, 1 << 16)
    for start in range(0, len(markers), step):
        records = markers[start : start + step]
        named, calls = coding.calls(np.hstack([tile.read(start, start + len(records)) for tile in tiles]), start)
        parsed.add(*with_valid_ref(records.hstack(named), calls))
    for tile in tiles:
        tile.path.unlink()
    return parsed
