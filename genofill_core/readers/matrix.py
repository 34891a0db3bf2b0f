"""What every layout of genotypes is read into, before the meaning of its cells is known."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.genotypes import Sex, TableLayout
from genofill_core.errors import InputError
from genofill_core.options import ReadOptions
from genofill_core.progress import Progress, Report
from genofill_core.readers import limits
from genofill_core.readers.grid import Grid, Line
from genofill_core.readers.parsed_file import BLOCK_CALLS, shown
from genofill_core.readers.sources import COPY_AGAIN, new_path
from genofill_core.readers.table_coding import Codes

Cells = NDArray[np.uint8]  # indexes of spellings
Row = tuple[int, Sequence[str], Cells]  # a line's number, labels and cells

_MOST_SPELLINGS = 200  # the rest of a byte is kept for spellings that only the result needs
_UNSEEN = 255
_TRANSPOSED_CELLS = 1 << 25


@dataclass(frozen=True)
class Reading:
    """What the readers of one upload share."""

    scratch: Path
    options: ReadOptions
    report: Report


class Spellings(dict[str, int]):
    """Numbers each spelling of a cell, so that a table takes a byte a cell before its coding is known."""

    def __init__(self, name: str) -> None:
        self._name, self._line = name, 0
        self._by_bytes = np.full(1 << 16, _UNSEEN, np.uint8)
        self.first_place: dict[int, str] = {}

    def __missing__(self, text: str) -> int:
        if len(self) == _MOST_SPELLINGS:
            raise InputError(
                f"{self._name}, line {self._line}: {shown(text)} is one of over {_MOST_SPELLINGS} different "
                "values, so these are not genotype calls. Remove columns of other data, and round any dosages."
            )
        self.first_place[len(self)] = f"line {self._line}"
        self[text] = len(self)
        if 0 < len(raw := text.encode()) <= 2 and text.strip() == text and '"' not in text:
            self._by_bytes[int.from_bytes(raw, "little")] = self[text]
        return self[text]

    def of_line(self, number: int, texts: Sequence[str], headings: Sequence[str] = ()) -> Cells:
        self._line, known = number, len(self)
        cells = np.frombuffer(bytes(map(self.__getitem__, texts)), np.uint8)
        for index in range(known, len(self)) if headings else ():
            self.first_place[index] += f", column {shown(headings[int((cells == index).argmax())])}"
        return cells

    def of_series(self, lines: pl.Series, texts: pl.Series) -> Cells:
        """`texts` holds one column or several, one after the other, with a cell for each of `lines`."""
        cells = texts.cast(pl.Enum(list(self)), strict=False).to_physical()
        if cells.has_nulls():
            new = cells.is_null().arg_true()
            for index in new.gather(texts.gather(new).arg_unique()):
                self.of_line(lines[index % len(lines)], [texts[index]])
            cells = texts.cast(pl.Enum(list(self))).to_physical()
        return cells.cast(pl.UInt8).to_numpy(writable=True)

    def of_equal_width(self, text: str, separator: str, n_cells: int) -> Cells | None:
        """Most tables have cells of one or two known characters, which NumPy can look up without splitting them."""
        raw = text.encode()
        step, surplus = divmod(len(raw), n_cells)
        if surplus or step not in (2, 3) or raw[step - 1 :: step] != (separator * (n_cells - 1) + "\n").encode():
            return None
        if step == 2:
            cells = raw[::2].translate(self._by_bytes[:256].data)
        else:
            cells = self._by_bytes.take(np.ndarray(n_cells, "<u2", raw, strides=(3,))).tobytes()
        return None if _UNSEEN in cells else np.frombuffer(cells, np.uint8)


@dataclass(kw_only=True, eq=False)
class Matrix:
    name: str
    kind: str
    samples: list[str]
    markers: pl.DataFrame  # each one's "line", and as text whatever the file says of it, under its heading's role
    cells: CallFile  # (markers, samples)
    spellings: Spellings
    codes: Codes | None = None  # if the layout fixes them
    layout: TableLayout | None = None  # if it can be given back; its texts, gaps and markers are still empty
    declared_sex: dict[str, Sex] = field(default_factory=dict)
    n_low_scores: int = 0  # calls that were hidden for their GenCall score
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Columns:
    """Tells a grid's columns of calls from its labels."""

    grid: Grid
    labels: list[int]  # ascending
    spellings: Spellings

    @cached_property
    def calls(self) -> list[int]:
        calls = sorted(set(range(len(self.grid.header))) - set(self.labels))
        if not calls:
            raise InputError(
                f"{self.grid.name} has no samples or no markers: its header holds only labels. Check the export."
            )
        return calls

    @cached_property
    def label_names(self) -> list[str]:
        return [self.grid.header[index] for index in self.labels]

    @cached_property
    def headings(self) -> list[str]:
        """Those of the calls, or their columns' numbers."""
        return [self.grid.header[index] if self.grid.has_header else str(index + 1) for index in self.calls]

    def in_order(self, cells: Sequence[str]) -> list[str]:
        """Return a row as it is given back: any labels that stood among the calls follow them."""
        order = [*self.labels[: self.calls[0]], *self.calls, *self.labels[self.calls[0] :]]
        return [cells[index] for index in order]

    def rows(self, lines: Iterable[Line] | None = None) -> Iterator[Row]:
        grid, spellings, n_labels, n_calls = self.grid, self.spellings, len(self.labels), len(self.calls)
        are_leading = self.calls[0] == n_labels
        pick = itemgetter(slice(n_labels, None)) if are_leading else itemgetter(*self.calls, 0)
        for number, line in grid.lines() if lines is None else lines:
            if are_leading and not grid.margin and '"' not in line:
                *labels, rest = line.split(grid.separator, n_labels)
                is_sound = len(labels) == n_labels and (grid.separator != " " or all(labels))
                if is_sound and (cells := spellings.of_equal_width(rest, grid.separator, n_calls)) is not None:
                    yield number, labels, cells
                    continue
            texts = grid.cells(number, line)
            calls, last = pick(texts)[:n_calls], texts[self.calls[-1]]
            if not line.endswith("\n") and last not in spellings and any(one.startswith(last) for one in spellings):
                raise InputError(
                    f"{grid.name} is truncated: it stops within the last call of line {number}. {COPY_AGAIN}"
                )
            yield number, [texts[index] for index in self.labels], spellings.of_line(number, calls, self.headings)

    def layout(self, stored: "Stored", samples_in_rows: bool, keeps_above: bool = True) -> TableLayout:
        grid = self.grid
        return layout_of(
            grid,
            stored,
            [self.in_order(grid.header)] if grid.has_header else [],
            self.calls[0],
            samples_in_rows,
            keeps_above and not grid.margin,
        )


@dataclass(frozen=True, eq=False)
class Stored:
    lines: list[int]
    labels: pl.DataFrame
    cells: CallFile  # (markers, samples)


def store(rows: Iterable[Row], width: int, samples_in_rows: bool, name: str, reading: Reading) -> Stored:
    across, down = (limits.SITES, limits.SAMPLES) if samples_in_rows else (limits.SAMPLES, limits.SITES)
    across.check(width, name)
    cells = CallFile(new_path(reading.scratch), width)
    lines: list[int] = []
    labels = []
    block: list[Cells] = []

    def flush() -> None:
        cells.append(np.stack(block))
        block.clear()
        down.check(len(lines), name)
        reading.report(Progress("read", len(lines), unit="lines"))

    for number, own_labels, row in rows:
        if len(block) * width >= BLOCK_CALLS:
            flush()
        lines.append(number)
        labels.append(own_labels)
        block.append(row)
    if not block:
        raise InputError(f"{name} has no genotypes: nothing follows its header. Export it again.")
    flush()
    frame = pl.DataFrame(labels, orient="row") if labels[0] else pl.DataFrame()
    return Stored(lines, frame, transposed(cells, reading.scratch) if samples_in_rows else cells)


def layout_of(
    grid: Grid, stored: Stored, header: list[list[str]], n_leading: int, samples_in_rows: bool, keeps_above: bool = True
) -> TableLayout:
    return TableLayout(
        separator=grid.separator,
        samples_in_rows=samples_in_rows,
        above="".join(line for _, line in grid.above if keeps_above or line.startswith("#")),
        header=header,
        labels=stored.labels,
        n_leading=n_leading,
        texts=[],
        gaps=[],
        cells=stored.cells,
        markers=pl.DataFrame(),
    )


def transposed(by_sample: CallFile, scratch: Path) -> CallFile:
    n_samples, n_markers = len(by_sample), by_sample.n_samples
    by_marker = CallFile(new_path(scratch), n_samples)
    step = max(1, _TRANSPOSED_CELLS // n_samples)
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


def numbered(count: int) -> list[str]:
    """Name samples that their file doesn't name."""
    return [str(number) for number in range(1, count + 1)]
