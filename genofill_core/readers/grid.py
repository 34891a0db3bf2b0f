"""The one way in which delimited text is split into cells: its separator, its header and its column count."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from genofill_core.errors import InputError
from genofill_core.readers import limits
from genofill_core.readers.headings import KNOWN, ROLE, plain
from genofill_core.readers.sources import COPY_AGAIN, Source

_SEPARATORS = "\t;,| "
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 60, 1 << 21
_BLOCK_CHARACTERS = 1 << 23
_BLANK = ' \t,;|"\n\xa0'
_COMMENT = ("#", '"#')
# Illumina's files have sections, of which one is the table.
_TABLE_STARTS, _TABLE_ENDS = ("[data]", "[assay]"), "[Controls]"
_GROUPED = r"\d{1,3}(?:[,.'\u2019 \xa0\u202f]\d{3})+"
_NUMBER_WITH_COMMA = re.compile(r"-?\d+,\d+([eE][-+]?\d+)?|\d{1,3}(,\d{3})+(\.\d+)?")

Line = tuple[int, str]  # its number and its text


@dataclass(frozen=True, eq=False)
class Grid:
    source: Source
    separator: str
    above: list[Line]  # titles and comments
    header_line: Line
    header: list[str]
    margin: int  # empty columns to the left of the table
    sampled: list[list[str]]  # the first rows, whatever their column count
    has_header: bool = True  # if not, `header` is the first row, and `lines` starts with it
    has_no_empty_cells: bool = False  # then doubled tabs, or spaces among tabs, can do no harm

    @property
    def name(self) -> str:
        return self.source.name

    @cached_property
    def headings(self) -> list[str]:
        return [plain(heading) for heading in self.header]

    def column(self, index: int) -> list[str]:
        """Return its first cells."""
        return [row[index].strip() for row in self.sampled if len(row) > index]

    def headerless(self) -> "Grid":
        if passed := [number for number, line in self.above if _is_row(line, self.separator)]:
            raise InputError(f"{self.name} has no header, and line {passed[0]} is not a whole row. Add a header.")
        filled = (index + 1 for row in self.sampled for index, cell in enumerate(row) if cell.strip())
        width = max(len(self.header), min(max(filled, default=0), min(map(len, self.sampled), default=0)))
        first = self.header + [""] * (width - len(self.header))  # its last cells may be empty
        return replace(self, has_header=False, header=first, sampled=[first, *self.sampled])

    def lines(self) -> Iterator[Line]:
        """Yield the table's lines, without blank ones, comments, or the headers of files that were joined."""
        first, suspect = self._first_number, (*_COMMENT, _TABLE_ENDS, self.header_line[1])
        for line in self.source.lines():
            if line[0] >= first and (not line[1].startswith(suspect) or self._is_data(line)):
                if line[1].startswith(_TABLE_ENDS):
                    return
                yield line

    def cells(self, number: int, line: str) -> list[str]:
        cells = split(line, self.separator, self.name, number)[self.margin :]
        width = len(self.header)
        if self.has_no_empty_cells and (len(cells) != width or "" in cells):
            cells = line.replace(self.separator, " ").replace('"', "").split()
        if len(cells) < width or any(map(str.strip, cells[width:])):
            cause = "is truncated" if len(cells) < width and not line.endswith("\n") else "has the wrong column count"
            raise InputError(
                f"{self.name} {cause}: line {number} has {len(cells)} columns, but the "
                f"{'header' if self.has_header else 'first'} has {width}. Correct or remove that line, or export the "
                "file again."
            )
        return cells[:width]

    def frames(self, columns: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """Yield blocks of these columns, as stripped text, with each row's "line" and whether a newline "ends" it."""
        schema = {"line": pl.Int64, **dict.fromkeys(columns, pl.String)}
        for first, text in self._blocks():
            frame = self._read_regular(first, text, columns)
            if frame is None:
                lines = (line for line in enumerate(io.StringIO(text), first) if line[1].strip(_BLANK))
                rows = ((line[0], self.cells(*line)) for line in lines if self._is_data(line))
                picked = [[number, *(cells[index].strip() for index in columns.values())] for number, cells in rows]
                frame = pl.DataFrame(picked, schema, orient="row")
            unended = -1 if text.endswith("\n") else first + text.count("\n")
            if len(frame):
                yield frame.with_columns(ends=pl.col("line") != unended)

    def frame(self, columns: Mapping[str, int]) -> pl.DataFrame:
        frames = list(self.frames(columns))
        if not frames:
            raise InputError(f"{self.name} has a header and nothing else. Export it again.")
        return pl.concat(frames)

    @property
    def _first_number(self) -> int:
        return self.header_line[0] + self.has_header

    def _is_data(self, line: Line) -> bool:
        if line[1].startswith(_COMMENT) and not _is_row(line[1], self.separator, len(self.header)):
            return False
        return not (self.has_header and line[1] == self.header_line[1])

    def _blocks(self) -> Iterator[Line]:
        """Yield many whole lines at a time, with the number of the first."""
        with self.source.open() as stream:
            text = io.TextIOWrapper(stream, "utf-8-sig")
            number, size = self._first_number, 0
            for _ in range(number - 1):
                text.readline()
            while block := text.read(_BLOCK_CHARACTERS):
                rest = text.readline(limits.LINE.most + 1)
                size += len(block) + len(rest)
                limits.LINE.check(len(rest), self.name)
                limits.UNPACKED.check(size, self.name)
                block, end, _ = (block + rest).partition(_TABLE_ENDS)
                yield number, block
                number += block.count("\n")
                if end:
                    return

    def _read_regular(self, first: int, text: str, columns: Mapping[str, int]) -> pl.DataFrame | None:
        """Where every line has the same count of separators, polars gives what `cells` would, many times faster."""
        data, separator = text.encode(), self.separator.encode()
        shape = data.translate(None, bytes(set(range(256)) - {separator[0], ord("\n")}))
        one_line, width = shape[: shape.find(b"\n") + 1], self.margin + len(self.header)
        n_lines = len(shape) // max(1, len(one_line))
        is_regular = len(one_line) >= width and shape == one_line * n_lines and text.endswith("\n")
        if not is_regular or (self.has_header and self.header_line[1] in text):
            return None
        surplus = range(width, len(one_line))
        wanted = sorted({*(self.margin + index for index in columns.values()), *surplus})
        try:
            read = pl.read_csv(data, has_header=False, separator=self.separator, columns=wanted, infer_schema=False)
        except pl.exceptions.PolarsError:
            return None
        by_index = dict(zip(wanted, read, strict=True))
        if len(read) != n_lines or any(by_index[index].count() for index in surplus):
            return None
        frame = pl.DataFrame({name: by_index[self.margin + index] for name, index in columns.items()})
        if any(frame.null_count().row(0)):
            if self.has_no_empty_cells or frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
                return None
            frame = frame.fill_null("")
        if " " in text or not text.isascii():
            if '"' in text and f'{self.separator} "' in text:
                return None
            frame = frame.select(pl.all().str.strip_chars())
        return frame.insert_column(0, pl.int_range(first, first + n_lines, eager=True).alias("line"))


def open_grid(source: Source, separator: str | None = None) -> Grid:
    """Find the separator, and the header below any title or comments."""
    above, first = _first_lines(source)
    if not first:
        raise InputError(f"{source.name} {'holds only comments' if above else 'is empty'}. {COPY_AGAIN}")
    separator = separator or _separator([line for _, line in first[-max(2, len(first) // 2) :]])
    rows = [split(line, separator, source.name, number) for number, line in first]
    widths = Counter(len(row) for row in rows[len(rows) // 2 :])
    width = max(widths, key=lambda one: (widths[one], one == len(rows[0])))
    if above and (commented := _commented_header(above[-1], separator, width, source.name)):
        top, first, rows = 0, [above.pop(), *first], [commented, *rows]
    else:
        top = 0 if above and above[-1][1].startswith("[") and not rows[0][0] else _top(rows, width)
    header, below = [cell.strip() for cell in rows[top]], rows[top + 1 :]
    if len(header) == width - 1 and header[0] and any(row[-1].strip() for row in below):
        header.insert(0, "")  # R leaves out the corner
    while len(header) > 1 and not header[-1]:
        header.pop()
    margin = 0
    while margin < len(header) - 1 and not any(row[margin].strip() for row in [header, *below] if len(row) > margin):
        margin += 1
    sampled = [row[margin:] for row in below]
    return Grid(source, separator, above + first[:top], first[top], header[margin:], margin, sampled)


def split(line: str, separator: str, name: str, number: int) -> list[str]:
    line = line.rstrip("\n")
    if separator == " ":
        line = line.replace("\t", " ").strip()
    if '"' not in line:
        return line.split() if separator == " " else line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{name}, line {number}: a quotation mark is not closed. Correct that line.") from error


def numbers(texts: pl.Series) -> pl.Series:
    """Read a column with decimal points or decimal commas. What is no finite number becomes null."""
    values = texts.cast(pl.Float64, strict=False)
    if values.has_nulls():
        has_points = texts.str.contains(".", literal=True).any()
        plainly = texts.str.replace_all(r",(\d{3}\.)", "$1") if has_points else texts.str.replace(",", ".")
        values = plainly.str.replace("\u2212", "-").cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(False), None)


def whole_numbers(texts: pl.Series) -> pl.Series:
    """Drop the separators of thousands. 1,234 may be a fraction, unless the column also has one like 1,234,567."""
    if texts.cast(pl.Int64, strict=False).null_count() == texts.null_count():
        return texts
    is_grouped = texts.str.contains(f"^{_GROUPED}$").fill_null(False)
    if not (is_grouped & ~texts.str.contains(r"^\d+[.,]\d+$")).any():
        return texts
    return texts.str.replace_all(r"\D", "").zip_with(is_grouped, texts)


def chromosome_names(texts: pl.Series) -> pl.Series:
    """pandas writes chromosome 1 as 1.0, and a spreadsheet may as 1E+00."""
    numeric = [name for name in texts.unique().drop_nulls() if re.fullmatch(r"\d+[.,]0+|\d(\.\d+)?[eE]\+0\d", name)]
    return texts.replace({name: f"{float(name.replace(',', '.')):.0f}" for name in numeric}) if numeric else texts


def _first_lines(source: Source) -> tuple[list[Line], list[Line]]:
    """Return the comments and sections that the file starts with, and some of the lines that follow them."""
    above: list[Line] = []
    first: list[Line] = []
    size = 0
    with closing(line for line in source.lines()) as lines:
        for line in lines:
            if line[1].startswith(_TABLE_ENDS):
                break
            is_comment = line[1].startswith(_COMMENT) and (not first or (len(first) == 1 and _is_title(first[0][1])))
            if is_comment or line[1].strip(_BLANK).lower() in _TABLE_STARTS:
                above += [*first, line]
                first = []
                limits.FILLER.check(len(above), source.name)
                continue
            first.append(line)
            size += len(line[1])
            if len(first) >= _SAMPLED_LINES or (size > _SAMPLED_CHARACTERS and len(first) > 9):
                break
    return above, first


def _is_title(line: str) -> bool:
    words = line.strip(_BLANK)
    return not re.search("[\t,;]", words) and KNOWN.isdisjoint(map(plain, words.split()[:3])) and len(words) < 100


def _separator(body: list[str]) -> str:
    body = [re.sub(r'"[^"]*"', '""', line[:4000]).strip(" \n") for line in body]
    if all("\t" in line.strip() and not re.search("[,;]\t", line) for line in body):
        return "\t"
    for other, fewest in ((";", 2), (" ", 3)):
        rows = [line.split(other) for line in body]
        with_commas = [cell.strip() for row in rows for cell in row[: -1 if len(row) > 500 else None] if "," in cell]
        if with_commas and min(map(len, rows)) >= fewest and all(map(_NUMBER_WITH_COMMA.fullmatch, with_commas)):
            return other
    # Bars and spaces can be part of a call or a name, so they count only if no other separator is there.
    separator = max(_SEPARATORS[:3], key=lambda one: min(line.count(one) for line in body))
    if all(separator in line for line in body):
        return separator
    return max(_SEPARATORS, key=lambda one: sum(one in line for line in body))


def _is_row(line: str, separator: str, width: int = 2) -> bool:
    return not line.startswith("# ") and line.strip(_BLANK).count(separator) >= width - 1 and separator != " "


def _commented_header(line: Line, separator: str, width: int, name: str) -> list[str] | None:
    """The last comment is the header if it fits the table, as "#CHROM" and "# rsid" do."""
    number, text = line
    if not text.startswith(_COMMENT) or text.startswith(("##", "#%")):
        return None
    is_spaced = text.startswith("# ")
    cells = split(text[2:] if is_spaced else text, separator, name, number)
    filled = [plain(cell) for cell in cells if cell.strip()]
    known = sum(heading in KNOWN for heading in filled)
    if is_spaced or separator == " ":
        return cells if filled and filled[0] in KNOWN and (known > 2 or len(filled) == width) else None
    return cells if known > 2 or (len(cells) == width and 2 * len(filled) > width) else None


def _top(rows: list[list[str]], width: int) -> int:
    """The header is the first row that is about as full as the table is wide, unless a later one plainly is."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    if len(rows[0]) == width == 2 and not rows[0][0] and all(count == 2 for count in filled[1:3]):
        return 0  # an empty corner and one name
    fullest = max((count for count, row in zip(filled, rows, strict=True) if len(row) <= width), default=0)
    top = next(
        index
        for index, count in enumerate(filled)
        if count >= max(min(2, fullest), fullest - 1) or (count > 2 and count > fullest / 2)
    )
    for index, row in enumerate(rows[top:], top):
        headings = [plain(cell) for cell in row[:30]]
        is_named = len({ROLE[one] for one in headings if one in ROLE}) > 1 and len(row) <= width + 1
        if is_named or {"alleleid", "cloneid"} & set(headings):
            return index
        with_digits = [cell for cell in row[:100] if re.search(r"\d", cell)]
        if headings[0] and 2 * len(with_digits) > len(row[:100]) and len(row) <= width:
            break  # a row of data
    return top
