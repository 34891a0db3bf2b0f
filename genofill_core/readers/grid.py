"""The shape of a delimited file: its separator, its header and its lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from genofill_core.errors import InputError
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.sources import COPY_AGAIN, Source

_SEPARATORS = "\t;,| "
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 60, 1 << 21
_MOST_SPELLINGS = 200  # the rest of a byte is kept for spellings that only the result needs
_UNSEEN = 255


def plain(heading: str) -> str:
    """Reduce a heading to the form in which we look it up."""
    return re.sub(r"[^a-z0-9]", "", heading.lower())


def split(line: str, separator: str) -> list[str]:
    line = line.rstrip("\n")
    if separator == " ":
        line = line.strip()
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split() if separator == " " else line.split(separator)


@dataclass(frozen=True, eq=False)
class Grid:
    name: str
    separator: str
    header: list[str]
    margin: int  # empty columns to the left of the table
    sampled: list[list[str]]  # the first rows
    lines: Iterator[tuple[int, str]]  # all that are below the header and not blank
    order: list[int] | None = None  # the file's column for each of ours, if they differ

    def with_first(self, columns: list[int]) -> "Grid":
        if columns == list(range(len(columns))):
            return self
        order = columns + [index for index in range(len(self.header)) if index not in columns]
        sampled = [[row[index] for index in order] for row in self.sampled if len(row) >= len(order)]
        return replace(self, header=[self.header[index] for index in order], sampled=sampled, order=order)

    def cells(self, number: int, line: str) -> list[str]:
        cells = _split(line, self.separator, self.name, number)[self.margin :]
        width = len(self.header)
        if len(cells) < width or any(map(str.strip, cells[width:])):
            cause = "is truncated" if len(cells) < width and not line.endswith("\n") else "has the wrong column count"
            raise InputError(
                f"{self.name} {cause}: line {number} has {len(cells)} columns, but the header has {width}. "
                f"Correct or remove that line, or export the file again."
            )
        return [cells[index] for index in self.order] if self.order else cells[:width]


def open_grid(source: Source) -> Grid:
    """Find the header below any title. It is the first line that is about as full as the table is wide."""
    lines = source.lines()
    first, size = [], 0
    for number, line in lines:
        first.append((number, line))
        size += len(line)
        if len(first) >= _SAMPLED_LINES or (size > _SAMPLED_CHARACTERS and len(first) > 5):
            break
    if not first:
        raise InputError(f"{source.name} is empty. {COPY_AGAIN}")
    body = [line for _, line in first[-max(2, len(first) // 2) :]]
    # Bars and spaces can be part of a call or a name, so they count only if no other separator is there.
    separator = max(_SEPARATORS[:3], key=lambda one: min(line.count(one) for line in body))
    if not all(separator in line for line in body):
        separator = max(_SEPARATORS, key=lambda one: sum(one in line for line in body))
    rows = [_split(line, separator, source.name, number) for number, line in first]
    width = Counter(len(row) for row in rows[len(rows) // 2 :]).most_common(1)[0][0]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    fullest = max((count for count, row in zip(filled, rows, strict=True) if len(row) <= width), default=0)
    top = next(
        index
        for index, row in enumerate(rows)
        if filled[index] >= max(min(2, fullest), fullest - 1) or (filled[index] > 2 and filled[index] > fullest / 2)
    )
    header, below = [cell.strip() for cell in rows[top]], rows[top + 1 :]
    if len(header) == width - 1 and header[0] and any(row[-1].strip() for row in below):
        header.insert(0, "")  # R leaves out the corner
    while len(header) > 1 and not header[-1]:
        header.pop()
    margin = 0
    while not header[margin] and not any(row[margin].strip() for row in below if len(row) > margin):
        margin += 1
    sampled = [row[margin:] for row in below]
    return Grid(source.name, separator, header[margin:], margin, sampled, chain(first[top + 1 :], lines))


def _split(line: str, separator: str, name: str, number: int) -> list[str]:
    try:
        return split(line, separator)
    except csv.Error as error:
        raise InputError(f"{name}, line {number}: a quotation mark is not closed. Correct that line.") from error


class Spellings(dict[str, int]):
    """Numbers each spelling of a cell, so that a table takes a byte a cell before its coding is known."""

    def __init__(self, grid: Grid, n_labels: int) -> None:
        self._grid, self._n_labels, self._line = grid, n_labels, 0
        self._by_bytes = np.full(1 << 16, _UNSEEN, np.uint8)
        self.first_place: list[str] = []

    def __missing__(self, text: str) -> int:
        if len(self) == _MOST_SPELLINGS:
            raise InputError(
                f"{self._grid.name}, line {self._line}: {shown(text)} is one of over {_MOST_SPELLINGS} different "
                "values, so these are not genotype calls. Remove columns of other data, and round any dosages."
            )
        self[text] = len(self)
        if 0 < len(raw := text.encode()) <= 2 and text.strip() == text:
            self._by_bytes[int.from_bytes(raw, "little")] = self[text]
        return self[text]

    def row(self, number: int, line: str) -> tuple[list[str], NDArray[np.uint8]]:
        """Return a line's labels and its cells."""
        self._line = number
        grid = self._grid
        if not grid.margin and not grid.order and '"' not in line:
            *labels, rest = line.split(grid.separator, self._n_labels)
            if (grid.separator != " " or all(labels)) and (cells := self._of_equal_width(rest)) is not None:
                return labels, cells
        texts = grid.cells(number, line)
        if not line.endswith("\n") and texts[-1] not in self and any(text.startswith(texts[-1]) for text in self):
            raise InputError(f"{grid.name} is truncated: it stops within the last call of line {number}. {COPY_AGAIN}")
        cells = np.frombuffer(bytes(map(self.__getitem__, texts[self._n_labels :])), np.uint8)
        for index in range(len(self.first_place), len(self)):
            heading = grid.header[self._n_labels + int((cells == index).argmax())]
            self.first_place.append(f"line {number}, column {shown(heading)}")
        return texts[: self._n_labels], cells

    def _of_equal_width(self, text: str) -> NDArray[np.uint8] | None:
        """Most tables have cells of one or two known characters, which NumPy can look up without splitting them."""
        raw = np.frombuffer(text.encode(), np.uint8)
        step, surplus = divmod(len(raw), len(self._grid.header) - self._n_labels)
        if surplus or step not in (2, 3) or raw[-1] != ord("\n"):
            return None
        if (raw[step - 1 : -1 : step] != ord(self._grid.separator)).any():
            return None
        cells = self._by_bytes.take(raw[::2] if step == 2 else raw[::3] | raw[1::3].astype(np.uint16) << 8)
        return None if cells.max() == _UNSEEN else cells
