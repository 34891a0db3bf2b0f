"""Lines whose columns are parted by any white space, as PLINK and the Oxford programs write them."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from genofill_core.errors import InputError
from genofill_core.readers import limits
from genofill_core.readers.parsed_file import BLOCK_CALLS
from genofill_core.readers.sources import COPY_AGAIN, Source

Item = TypeVar("Item")

_SPACE = ord(" ")
_MOST_LINES = 1 << 14


def _spaced(line: str) -> str:
    """Undo what R and spreadsheets do to such a line: quotation marks, and commas or semicolons between columns."""
    if '"' in line:
        line = line.replace('"', "")
    if not line.isascii():  # a no-break space groups the digits of a number, or pads a cell
        line = re.sub(r"(?<=\d)[\xa0\u202f](?=\d{3}\b)", "", line).replace("\xa0", " ")
    start = line[:200]
    separator = max(",;", key=start.count)
    if start.count(separator) >= min(len(start.split()), 3) and start.count(separator) > start.count("\t"):
        return line.replace(separator, " ")
    return line


def data_lines(source: Source) -> Iterator[tuple[int, str]]:
    count = 0
    for number, raw in source.lines():
        line = _spaced(raw).lstrip()
        if line and not line.startswith("#"):
            count += 1
            yield number, line
        else:
            limits.FILLER.check(number - count, source.name)


class Words:
    """The words of a long line, found without making a string of each."""

    def __init__(self, text: str) -> None:
        self._text = text.rstrip().encode() + b" "
        raw = np.frombuffer(self._text, np.uint8)
        if len(raw) % 2 == 0 and raw[1::2].max() <= _SPACE < raw[::2].min():  # the usual line: one character a word
            self.initials, self._starts = raw[::2].copy(), np.empty(0, np.intp)
            self._stops = self._starts
        else:
            edges = np.flatnonzero(np.diff(raw > _SPACE, prepend=False))
            self._starts, self._stops = edges[::2], edges[1::2]
            self.initials = raw[self._starts]

    def __len__(self) -> int:
        return len(self.initials)

    def longer(self) -> Iterator[tuple[int, str]]:
        """Yield the index and text of each word that is more than its initial."""
        indexes = np.flatnonzero(self._stops - self._starts > 1)
        spans = zip(self._starts[indexes].tolist(), self._stops[indexes].tolist(), strict=True)
        return zip(indexes.tolist(), (self._text[start:stop].decode() for start, stop in spans), strict=True)

    def pairs(self) -> NDArray[np.uint8] | None:
        """Return both characters of each word, if all have two."""
        if len(self._starts) != len(self) or (self._stops - self._starts != 2).any():
            return None
        raw = np.frombuffer(self._text, np.uint8)
        return raw[raw > _SPACE]


def wrong_columns(name: str, number: int, line: str, reason: str) -> InputError:
    """`reason` completes "but"."""
    remedy = "Check that the files belong together, and correct that line."
    return InputError(
        f"{name}, line {number}: the line has {len(line.split()):,} columns, but {reason}. "
        + (remedy if line.endswith("\n") else f"The file may be truncated. {COPY_AGAIN}")
    )


def in_blocks(rows: Iterable[Item], width: int) -> Iterator[list[Item]]:
    """Group rows of `width` values, so that a block is worth a call to NumPy and still small."""
    size, block = min(BLOCK_CALLS // width + 1, _MOST_LINES), []
    for row in rows:
        block.append(row)
        if len(block) == size:
            yield block
            block = []
    if block:
        yield block
