"""Rows that hold an animal's calls as one word of digits: FImpute's, with their chips, and BLUPF90's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import ALT, MISSING, NO_CALL, REF, encode
from genofill_core.errors import InputError
from genofill_core.readers.grid import Grid
from genofill_core.readers.marker_map import MarkerMap
from genofill_core.readers.matrix import Matrix, Reading, Row, Spellings, layout_of, store
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.sources import COPY_AGAIN
from genofill_core.readers.table_coding import Codes

_WORD = re.compile(r"[0-9]{12,}")  # too long for a position or a phenotype
_NO_CALL = 5
# What FImpute's own results add: phased heterozygotes, and calls of which one allele is known.
_PHASED = {
    "3": (REF, ALT),
    "4": (ALT, REF),
    "6": (REF, MISSING),
    "7": (ALT, MISSING),
    "8": (MISSING, REF),
    "9": (MISSING, ALT),
}


@dataclass(frozen=True, eq=False)
class _Chips:
    n_markers: int
    places: dict[str, NDArray[np.int64]]  # by chip: the marker of each of its calls
    kept: NDArray[np.int64] | None = None  # the map's line for each marker
    whole: str | None = None  # a chip that has them all


def is_packed(grid: Grid) -> bool:
    words = [row[-1].strip() for row in grid.sampled or [grid.header]]
    is_named = grid.headings[1:2] == ["chip"] and all(map(str.isdecimal, words))
    are_codes = all(map(_WORD.fullmatch, words)) and 4 * sum(map("".join(words).count, "01259")) > 2 * len(
        "".join(words)
    )
    return len(grid.header) in (2, 3) and (is_named or are_codes)


def read_packed(grid: Grid, marker_map: MarkerMap | None, reading: Reading) -> tuple[Matrix, MarkerMap | None]:
    """Return also the map of the matrix's markers, in their order."""
    grid = replace(grid.headerless() if grid.header[-1].isdecimal() else grid, has_no_empty_cells=True)
    if not grid.sampled:
        raise InputError(f"{grid.name} has no genotypes: nothing follows its header. Export it again.")
    chips = _chips(grid, marker_map)
    spellings = Spellings(grid.name)
    spellings.of_line(grid.header_line[0], "0123456789")
    seen = np.zeros(10, bool)
    stored = store(_rows(grid, chips, marker_map, seen), chips.n_markers, True, grid.name, reading)
    if seen[[3, 4, 6, 7, 8]].any():
        others = {code: int(encode(*alleles)) for code, alleles in _PHASED.items()}
    else:
        others = {"9": NO_CALL}  # as AlphaImpute has it
    layout = layout_of(grid, stored, [grid.header] if grid.has_header else [], len(grid.header) - 1, True, False)
    if chips.whole:  # once filled, every animal has that chip's markers
        layout = replace(layout, labels=stored.labels.with_columns(pl.lit(chips.whole).alias(stored.labels.columns[1])))
    matrix = Matrix(
        name=grid.name,
        kind="FImpute",
        samples=stored.labels.to_series().to_list(),
        markers=pl.DataFrame({"line": [stored.lines[0]] * chips.n_markers}),
        cells=stored.cells,
        spellings=spellings,
        codes=Codes(("0", "1", "2"), others | {str(_NO_CALL): NO_CALL}, counts_b=True),
        layout=replace(layout, is_packed=True),
    )
    if marker_map and chips.kept is not None:
        marker_map = replace(marker_map, markers=marker_map.markers[chips.kept])
    return matrix, marker_map


def _chips(grid: Grid, marker_map: MarkerMap | None) -> _Chips:
    """The SNP information file has a column for each chip: a marker's number on it, or 0."""
    if not marker_map or not marker_map.chips.width or len(grid.header) < 3:
        return _Chips(len(grid.sampled[0][-1].strip()), {})
    ranks = marker_map.chips.cast(pl.Int64, strict=False).fill_null(-1).to_numpy().T
    for chip, own in enumerate(ranks, 1):
        if (
            len(own) != len(marker_map.markers)
            or (np.sort(own[own != 0]) != 1 + np.arange(np.count_nonzero(own))).any()
        ):
            raise InputError(
                f"In {marker_map.name}, the column of chip {chip} should number that chip's markers from 1, with 0 for "
                "the others. Send one SNP information file, as FImpute takes it."
            )
    whole = next((chip for chip, own in enumerate(ranks) if ((own > 0) == ranks.any(axis=0)).all()), None)
    kept = np.flatnonzero(ranks.any(axis=0))
    if not len(kept):
        raise InputError(f"{marker_map.name} puts no marker on any chip. Send FImpute's SNP information file.")
    if whole is not None:
        kept = kept[np.argsort(ranks[whole, kept])]
    places = {str(chip): np.argsort(own)[np.count_nonzero(own == 0) :] for chip, own in enumerate(ranks[:, kept], 1)}
    return _Chips(len(kept), places, kept, None if whole is None else str(whole + 1))


def _rows(grid: Grid, chips: _Chips, marker_map: MarkerMap | None, seen: NDArray[np.bool_]) -> Iterator[Row]:
    """A row of FImpute's results has every marker, whatever its chip."""
    first_chip = None
    for number, line in grid.lines():
        *labels, word = (cell.strip() for cell in grid.cells(number, line))
        digits = np.frombuffer(word.encode(), np.uint8) - ord("0")
        if digits.max(initial=0) > 9:
            stray = re.sub("[0-9]", "", word)[0]
            raise InputError(f"{grid.name}, line {number}: {shown(stray)} is among its calls, which should be digits.")
        seen[[digit for digit in range(10) if str(digit) in word]] = True
        chip = labels[1] if len(labels) > 1 else None
        first_chip = first_chip or chip
        places = chips.places.get(chip or "")
        if places is not None and len(digits) == len(places):
            row = np.full(chips.n_markers, _NO_CALL, np.uint8)
            row[places] = digits
            yield number, labels, row
        elif len(digits) == chips.n_markers:
            yield number, labels, digits
        elif places is None and (chips.places or chip != first_chip):
            lacks = f"{marker_map.name} has no column for it" if marker_map else "nothing says which markers that has"
            raise InputError(
                f"{grid.name}, line {number}: the animal is on chip {shown(chip)}, but {lacks}. Send FImpute's SNP "
                "information file too, with a column for each chip."
            )
        else:
            expected = chips.n_markers if places is None else len(places)
            cause = "has the wrong count of calls" if line.endswith("\n") else "is truncated"
            raise InputError(
                f"{grid.name} {cause}: line {number} has {len(digits):,} calls, not {expected:,}. {COPY_AGAIN}"
            )
