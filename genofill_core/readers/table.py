"""Genotype tables with samples in rows or in columns, and HapMap text, which is one of them."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.genotypes import UNNAMED_ALT, TableLayout
from genofill_core.errors import InputError
from genofill_core.options import ReadOptions
from genofill_core.progress import Progress, Report
from genofill_core.readers import letters, limits
from genofill_core.readers.grid import Grid, Spellings, plain
from genofill_core.readers.parsed_file import BLOCK_CALLS, ParsedFile
from genofill_core.readers.sample_sheet import sex_of
from genofill_core.readers.sources import new_path
from genofill_core.readers.table_coding import Coding, infer_coding, normal
from genofill_core.readers.table_markers import (
    SAMPLE_HEADINGS,
    describe_markers,
    marker_columns,
    orientation,
    with_labels_first,
)

_HAPMAP_HEADINGS = {"rs", "alleles", "chrom", "pos"}
_TURNED_CELLS = 1 << 25


def read_table(grid: Grid, scratch: Path, options: ReadOptions, report: Report) -> ParsedFile:
    grid = with_labels_first(grid)
    is_hapmap = {plain(heading) for heading in grid.header[:12]} >= _HAPMAP_HEADINGS
    in_rows, n_labels = orientation(grid, None if is_hapmap else options.table_samples)
    label_names, headings = grid.header[:n_labels], grid.header[n_labels:]
    (limits.SITES if in_rows else limits.SAMPLES).check(len(headings), grid.name)
    spellings = Spellings(grid, n_labels)
    labels, lines, cells, counts = _read_cells(grid, spellings, CallFile(new_path(scratch), len(headings)), report)
    texts = list(spellings)
    coding = infer_coding(texts, counts[: len(texts)], spellings.first_place, options, grid.name)

    parsed = ParsedFile(
        grid.name, "HapMap" if is_hapmap else "table", _samples(label_names, labels) if in_rows else headings, scratch
    )
    if in_rows:
        cells = _turned(cells, scratch)
        columns, lines = {"id": pl.Series(headings)}, [lines[0] - 1] * len(headings)
        for heading, column in zip(label_names, labels, strict=True):
            if plain(heading) in ("sex", "gender"):
                parsed.declared_sex = sex_of(zip(parsed.samples, column, strict=True), grid.name)
    else:
        columns = marker_columns(label_names, labels)
    records, parsed.has_positions = describe_markers(columns, lines, grid.name)
    parsed.names_reference = {"ref", "alt"} <= columns.keys()
    if not is_hapmap:
        parsed.notes.append(f"Its samples were read from its {'rows' if in_rows else 'columns'}. {coding.note}")
    if not parsed.has_positions:
        parsed.notes.append("It gives no positions, so its markers are taken to be in the order of the genome.")

    markers = (_add_letters if coding.is_letters else _add_codes)(parsed, records, cells, coding, texts)
    parsed.table = TableLayout(
        separator=grid.separator,
        samples_in_rows=in_rows,
        labels=labels,
        label_names=label_names,
        headings=headings,
        texts=texts,
        gaps=coding.gaps,
        cells=cells,
        markers=markers,
        is_letters=coding.is_letters,
        by_default=not is_hapmap,
    )
    return parsed


def _read_cells(
    grid: Grid, spellings: Spellings, cells: CallFile, report: Report
) -> tuple[pl.DataFrame, list[int], CallFile, NDArray[np.int64]]:
    """Return the leading columns, each row's line number, the cells as they lie, and each spelling's count."""
    labels = []
    lines: list[int] = []
    counts = np.zeros(256, np.int64)
    block: list[NDArray[np.uint8]] = []

    def flush() -> None:
        stacked = np.stack(block)
        cells.append(stacked)
        counts[: len(spellings)] += [np.count_nonzero(stacked == index) for index in range(len(spellings))]
        block.clear()
        limits.SITES.check(len(lines), grid.name)
        report(Progress("read", len(lines), unit="lines"))

    for number, line in grid.lines:
        if len(block) * cells.n_samples >= BLOCK_CALLS:
            flush()
        row_labels, row = spellings.row(number, line)
        labels.append(row_labels)
        lines.append(number)
        block.append(row)
    if not block:
        raise InputError(f"{grid.name} has no genotypes: nothing follows its header. Export it again.")
    flush()
    return pl.DataFrame(labels, orient="row"), lines, cells, counts


def _samples(label_names: list[str], labels: pl.DataFrame) -> list[str]:
    named = (index for index, heading in enumerate(label_names) if plain(heading) in (*SAMPLE_HEADINGS, "id", "name"))
    return labels.to_series(next(named, 0)).str.strip_chars().to_list()


def _turned(by_sample: CallFile, scratch: Path) -> CallFile:
    n_samples, n_markers = len(by_sample), by_sample.n_samples
    by_marker = CallFile(new_path(scratch), n_samples)
    step = max(1, _TURNED_CELLS // n_samples)
    with by_sample.path.open("rb", buffering=0) as file:
        for start in range(0, n_markers, step):
            block = np.empty((n_samples, min(step, n_markers - start)), np.uint8)
            for sample in range(n_samples):
                file.seek(sample * n_markers + start)
                file.readinto(block[sample].data)
            for first in range(0, block.shape[1], 256):  # a strip at a time stays in the cache
                by_marker.append(block[:, first : first + 256].copy().T)
    by_sample.path.unlink()
    return by_marker


def _in_blocks(cells: CallFile) -> list[tuple[int, int]]:
    step = BLOCK_CALLS // cells.n_samples + 1
    return [(start, min(start + step, len(cells))) for start in range(0, len(cells), step)]


def _add_codes(
    parsed: ParsedFile, records: pl.DataFrame, cells: CallFile, coding: Coding, texts: list[str]
) -> pl.DataFrame:
    meaning = coding.meaning.tobytes().ljust(256)
    for start, stop in _in_blocks(cells):
        calls = np.frombuffer(cells.read(start, stop).tobytes().translate(meaning), np.uint8)
        parsed.add(records[start:stop], calls.reshape(stop - start, -1))
    texts += [code for code in coding.codes if code not in map(normal, texts)]
    indexes = [[normal(text) for text in texts].index(code) for code in coding.codes]
    by_count = [*indexes, None][:3]
    return pl.select(
        pl.repeat(index, len(records), dtype=pl.UInt8).alias(f"text_{n}") for n, index in enumerate(by_count)
    )


def _add_letters(
    parsed: ParsedFile, records: pl.DataFrame, cells: CallFile, coding: Coding, texts: list[str]
) -> pl.DataFrame:
    if "alleles" in records.columns:
        given = records["alleles"].str.to_uppercase().str.split_exact("/", 1).struct.unnest()
    else:
        given = records.select(pl.when(pl.col("alt") != UNNAMED_ALT).then(pl.col("ref", "alt")))
    named = given.select(pl.all().replace_strict(list(letters.SYMBOLS), range(6), default=letters.UNKNOWN)).to_numpy()
    found = []
    for start, stop in _in_blocks(cells):
        pairs = coding.meaning[cells.read(start, stop)]
        alleles, calls = letters.letter_calls(pairs, named[start:stop].astype(np.uint8))
        parsed.add(records[start:stop].with_columns(alleles), calls)
        found.append(alleles)
    return letters.spell_genotypes(pl.concat(found), texts)
