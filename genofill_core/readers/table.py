"""Plain genotype tables, with samples in rows or in columns, and HapMap text, which is one of them."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import polars as pl

from genofill_core.errors import AmbiguousInput, Answer, InputError
from genofill_core.options import ReadOptions
from genofill_core.readers.grid import Grid
from genofill_core.readers.headings import (
    EITHER_HEADINGS,
    KNOWN,
    PLACES,
    ROLE,
    SAMPLE_DETAILS,
    SAMPLE_HEADINGS,
    SEX_HEADINGS,
    first_of,
    look_like_markers,
)
from genofill_core.readers.marker_map import MarkerMap, marker_roles
from genofill_core.readers.matrix import Columns, Matrix, Reading, Spellings, numbered, store
from genofill_core.readers.not_genotypes import FRACTION, refusal, require_wide_form
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.sample_sheet import sex_of
from genofill_core.readers.table_coding import Codes, are_calls, share_of_calls

Where = Literal["rows", "columns"]

_HAPMAP_HEADINGS = {"rs", "alleles", "chrom", "pos"}
_ALPHAIMPUTE_CODES = {"0", "1", "2", "9"}
_JUDGED_COLUMNS = 200
_FEWEST_UNNAMED = 10  # fewer columns of small numbers could as well be traits


@dataclass(frozen=True, eq=False)
class _Shape:
    grid: Grid
    samples_in_rows: bool
    labels: list[int]
    roles: dict[str, int]  # of the labels, if they are the markers'


def read_table(
    grid: Grid, marker_map: MarkerMap | None, reading: Reading, where: Where | None = None, codes: Codes | None = None
) -> Matrix:
    """A control file may say `where` the samples are, and give the `codes`."""
    options = reading.options
    is_hapmap = set(grid.headings[:12]) >= _HAPMAP_HEADINGS
    if where:
        shape = _Shape(grid, where == "rows", [0], {"id": 0})
    elif _starts_with_calls(grid, options):
        shape = _headerless(grid.headerless(), marker_map, options)
    else:
        shape = _with_header(grid, marker_map, None if is_hapmap else options.table_samples, options)
    grid, in_rows = shape.grid, shape.samples_in_rows
    columns = Columns(grid, shape.labels, Spellings(grid.name))
    stored = store(columns.rows(), len(columns.calls), in_rows, grid.name, reading)
    labels = dict(zip(shape.labels, (column.str.strip_chars() for column in stored.labels), strict=True))
    notes = [] if is_hapmap else [f"Its samples were read from its {'rows' if in_rows else 'columns'}."]
    declared_sex = {}
    if in_rows:
        headings = [grid.headings[index] if grid.has_header else "" for index in shape.labels]
        named = first_of((*SAMPLE_HEADINGS, *EITHER_HEADINGS), headings) or 0
        samples = labels[shape.labels[named]].to_list() if labels else numbered(len(stored.lines))
        names = {"id": columns.headings} if grid.has_header else {}
        markers = pl.DataFrame({"line": [grid.header_line[0]] * len(columns.calls), **names})
        if (sex := first_of(SEX_HEADINGS, headings)) is not None:
            declared_sex = sex_of(zip(samples, labels[shape.labels[sex]], strict=True), grid.name)
    else:
        samples = columns.headings if grid.has_header else numbered(len(columns.calls))
        markers = pl.DataFrame({"line": stored.lines, **{role: labels[index] for role, index in shape.roles.items()}})
    if not grid.has_header:
        notes.append("It has no header" + ("." if in_rows and labels else ", so they are named by number."))
    return Matrix(
        name=grid.name,
        kind="HapMap" if is_hapmap else "qtl2" if where else "table",
        samples=samples,
        markers=markers,
        cells=stored.cells,
        spellings=columns.spellings,
        codes=codes,
        layout=columns.layout(stored, in_rows, keeps_above=False),
        declared_sex=declared_sex,
        notes=notes,
    )


def holds_calls(grid: Grid, options: ReadOptions) -> bool:
    """Whether most of the columns whose headings we don't know could be calls."""
    unknown = [index for index, heading in enumerate(grid.headings) if index and heading not in KNOWN]
    judged = unknown[:: len(unknown) // _JUDGED_COLUMNS + 1]
    return share_of_calls(map(grid.column, judged), options) > 0.5


def _has_few_values(grid: Grid) -> bool:
    """Such a table may have codes of its own, or a stray column. Reading it then names the very cell."""
    unknown = [index for index, heading in enumerate(grid.headings) if index and heading not in KNOWN]
    cells = [cell for index in unknown[:_JUDGED_COLUMNS] for cell in grid.column(index)]
    return 0 < len(set(cells)) <= 6 and not any(map(FRACTION.fullmatch, cells))


def _starts_with_calls(grid: Grid, options: ReadOptions) -> bool:
    """Names don't repeat, and aren't the very values that stand below them."""
    cells = grid.header[len(grid.header) // 2 :][-_JUDGED_COLUMNS:]
    if not grid.headings[0] or grid.headings[0] in KNOWN or not are_calls(cells, options):
        return False
    return len(set(cells)) < len(cells) or set(cells) <= {cell.strip() for row in grid.sampled for cell in row[1:]}


def _headerless(grid: Grid, marker_map: MarkerMap | None, options: ReadOptions) -> _Shape:
    first, width = grid.column(0), len(grid.header)
    is_label = [not are_calls(grid.column(index), options) for index in range(min(width, 8))]
    is_label[0] |= len(set(first)) == len(first) > 2
    if width > 3 and is_label[2] and not any(is_label[3:]) and all(map(str.isdecimal, grid.column(2))):
        name = int(len(set(grid.column(1))) > len(set(first)))
        return _Shape(grid, False, [0, 1, 2], {"id": name, "chromosome": 1 - name, "position": 2})
    if any(is_label[1:]) or width < 2:
        raise refusal(grid)
    labels = [0] if is_label[0] else []
    n_across = width - len(labels)
    where = options.table_samples
    if not where and labels and (look_like_markers(first) or _share_in_map(first, marker_map) > 0.5):
        where = "columns"
    elif (
        not where and marker_map and (n_across == len(marker_map.markers)) != _has_lines(grid, len(marker_map.markers))
    ):
        where = "rows" if n_across == len(marker_map.markers) else "columns"
    elif not where and labels and _is_alphaimpute(grid):
        where = "rows"
    if not where:
        raise _which_way(grid, "it has no header", "or add a header that starts with 'sample' or 'marker'")
    return _Shape(grid, where == "rows", labels, {"id": 0} if labels else {})


def _has_lines(grid: Grid, count: int) -> bool:
    return sum(1 for _ in islice(grid.lines(), count + 1)) == count


def _is_alphaimpute(grid: Grid) -> bool:
    """Its rows are animals. A table of markers in the same codes would be longer than it is wide."""
    codes = {cell for row in grid.sampled for cell in row[1:]}
    is_long = next(islice(grid.lines(), len(grid.header), None), None) is not None
    return grid.separator in " \t" and "9" in codes and codes <= _ALPHAIMPUTE_CODES and not is_long


def _with_header(grid: Grid, marker_map: MarkerMap | None, where: Where | None, options: ReadOptions) -> _Shape:
    require_wide_form(grid)
    if grid.headings[0] == "fid" and grid.header[-1].endswith("_HET"):
        raise InputError(
            f"{grid.name} has a second column for each marker, such as {shown(grid.header[-1])}, which holds no calls. "
            "Export it with PLINK's `--export A`, and not AD."
        )
    headings = list(grid.headings)
    if "a3" in headings or "b1" in headings:  # A1 and A2 are then wells of a plate, and not alleles
        headings = ["well" if heading in ("a1", "a2") else heading for heading in headings]
    of_markers = [index for index, heading in enumerate(headings) if heading in ROLE]
    roles = {ROLE[headings[index]] for index in of_markers}
    if "chromosome" in roles and roles & PLACES and where != "rows":
        where = "columns"
        starts_with_name = headings[0] in ("", *EITHER_HEADINGS) or "id" not in roles or of_markers[0] == 1
        is_call = of_markers[0] > 1 and are_calls(grid.column(0), options)
        labels = {*of_markers, *([0] if starts_with_name and not is_call else [])}
    else:
        others = (*SAMPLE_HEADINGS, "id") if headings[0] and are_calls(grid.column(0), options) else ()
        key = first_of(("sample", "sampleid", "marker", *others), headings)
        labels = {0 if key is None or headings[0] in ("fid", *SAMPLE_HEADINGS, *ROLE) else key}
    if not holds_calls(grid, options) and grid.sampled and not _has_few_values(grid):
        raise refusal(grid)
    where = where or _orientation(grid, min(labels), marker_map, options)
    known = {*EITHER_HEADINGS, *((*SAMPLE_HEADINGS, *SAMPLE_DETAILS) if where == "rows" else ROLE)}
    for index, heading in enumerate(headings):
        if heading not in known and index not in labels:
            break
        labels.add(index)
    ordered = sorted(labels)
    found = marker_roles(grid, ordered)
    if "id" not in found and ordered[0] not in found.values() and headings[ordered[0]] not in ROLE:
        found["id"] = ordered[0]
    return _Shape(grid, where == "rows", ordered, found)


def _orientation(grid: Grid, label: int, marker_map: MarkerMap | None, options: ReadOptions) -> Where:
    across = [heading for index, heading in enumerate(grid.header) if index != label][-50:]
    down, corner = grid.column(label), grid.headings[label]
    for in_header, in_column in (
        (_share_in_map(across, marker_map), _share_in_map(down, marker_map)),
        (look_like_markers(across), look_like_markers(down)),
    ):
        if in_header != in_column:
            return "rows" if in_header > in_column else "columns"
    if corner in ROLE:
        return "columns"
    if corner in (*SAMPLE_HEADINGS, "fid"):
        _require_markers(grid)
        return "rows"
    if not holds_calls(grid, options):
        raise refusal(grid)
    raise _which_way(
        grid, f"its header starts with {shown(grid.header[0])}", "or name that column 'sample' or 'marker'"
    )


def _require_markers(grid: Grid) -> None:
    """Traits that are scored 0, 1 or 2 look like calls, but their names are words."""
    unknown = [index for index, heading in enumerate(grid.headings) if heading not in KNOWN]
    names = [grid.header[index] for index in unknown]
    are_words = 2 * sum(bool(re.fullmatch(r"\D{2,}", name)) for name in names) > len(names)
    if are_words and len(names) < _FEWEST_UNNAMED and any(map(str.isdecimal, grid.column(unknown[0]))):
        raise AmbiguousInput(
            f"{grid.name} looks like a file of phenotypes: its columns, such as {shown(names[0])}, aren't named as "
            "markers are. Leave it out, or, if they are markers, give the option table_samples (--table-samples rows).",
            f"Does {grid.name} hold genotypes?",
            [Answer("Yes, each of its columns is a marker", {"table_samples": "rows"})],
        )


def _share_in_map(names: list[str], marker_map: MarkerMap | None) -> float:
    return marker_map.share_of(names) if marker_map else 0


def _which_way(grid: Grid, cause: str, remedy: str) -> AmbiguousInput:
    return AmbiguousInput(
        f"{grid.name} looks like a genotype table, but it is ambiguous whether its samples are in rows or in columns, "
        f"as {cause}. Give the option table_samples (--table-samples rows or columns), {remedy}.",
        f"Where does {grid.name} have its samples?",
        [
            Answer("Each row is a sample", {"table_samples": "rows"}),
            Answer("Each column is a sample", {"table_samples": "columns"}),
        ],
    )
