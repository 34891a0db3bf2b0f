"""DArTseq's SNP reports, with one row or two for each marker."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from genofill_core.data.calls import NO_CALL
from genofill_core.errors import InputError
from genofill_core.readers.grid import Grid, split, whole_numbers
from genofill_core.readers.headings import ROLE, first_of
from genofill_core.readers.matrix import Columns, Matrix, Reading, Row, Spellings, store
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.sources import COPY_AGAIN
from genofill_core.readers.table_coding import GAPS, Codes, normal

_ONE_ROW = Codes(("0", "2", "1"))
# Each row says whether its allele was seen. The reference allele's comes first.
_TWO_ROWS = Codes(("1\n0", "1\n1", "0\n1"), dict.fromkeys(["0\n0", "-\n-", "-\n0", "0\n-", "-\n1", "1\n-"], NO_CALL))
_LABEL = re.compile(
    r"alleleid|cloneid|clusteridx|clustertempindex|snp|snpposition|callrate|repavg|reproducibility|rdepth|n?maf|"
    r"(allele|trimmed|clusterconsensus)sequence.*|(chrom|aln|strand|oneratio|freq|avg|ratioavg|cluster).*|pic(ref|snp)?"
)
_IS_REFERENCE_ROW = re.compile(r"\|\d+--\d+:")  # 100|F|0--9:A>C, above 100|F|0-9:A>C-9:A>C


def is_dart(grid: Grid) -> bool:
    return not {"alleleid", "cloneid"}.isdisjoint(grid.headings[:3])


def read_dart(grid: Grid, reading: Reading) -> Matrix:
    labels = list(range(_n_labels(grid)))
    headings = grid.headings[: len(labels)]
    if "alleleid" not in headings and "snp" not in headings:
        raise InputError(
            f"{grid.name} is a SilicoDArT report: its 0 and 1 say whether a fragment is present, and are not "
            "genotypes. Send the SNP report of the same order."
        )
    name = first_of(["alleleid", "cloneid"], headings) or 0
    snp = first_of(["snp"], headings)
    columns = Columns(grid, labels, Spellings(grid.name))

    def is_reference_row(own: Sequence[str]) -> bool:
        return bool(_IS_REFERENCE_ROW.search(own[name])) or (snp is not None and not own[snp].strip())

    counts = (cell for row in grid.sampled for cell in row[len(labels) :][:200])
    if count := next((cell for cell in counts if cell.isdecimal() and int(cell[:9]) > 9), None):
        raise InputError(
            f"{grid.name} holds counts of reads, such as {shown(count)}, and not calls. Send DArT's SNP report, "
            "with one row or two for each marker."
        )
    first = [row for row in grid.sampled[:2] if len(row) > len(labels)]
    has_two_rows = len(first) == 2 and is_reference_row(first[0]) and not is_reference_row(first[1])
    if has_two_rows:
        spellings, both = Spellings(grid.name), list[list[str]]()
        rows = _paired(columns, spellings, both, name, is_reference_row)
    else:
        spellings, rows = columns.spellings, columns.rows()
    stored = store(rows, len(columns.calls), False, grid.name, reading)
    layout = columns.layout(stored, False)
    labelled = dict(
        zip(headings[::-1], (one.str.strip_chars() for one in reversed(stored.labels.get_columns())), strict=True)
    )
    return Matrix(
        name=grid.name,
        kind="DArT",
        samples=columns.headings,
        markers=_markers(labelled, headings, headings[name]).with_columns(line=pl.Series(stored.lines)),
        cells=stored.cells,
        spellings=spellings,
        codes=_TWO_ROWS if has_two_rows else _ONE_ROW,
        layout=replace(layout, labels=pl.DataFrame(both, orient="row")) if has_two_rows else layout,
        notes=[f"It has {'two rows' if has_two_rows else 'one row'} for each marker."],
    )


def _n_labels(grid: Grid) -> int:
    """The rows above the header have a star over each column that is not a sample's."""
    for number, line in grid.above[-1:]:
        cells = [cell.strip() for cell in split(line, grid.separator, grid.name, number)[grid.margin :]]
        if cells[:1] == ["*"]:
            return max(index for index, cell in enumerate(cells) if cell == "*") + 1
    is_label = [bool(_LABEL.fullmatch(heading)) or ROLE.get(heading, "other") != "other" for heading in grid.headings]
    return max(index for index, found in enumerate(is_label[:60]) if found) + 1


def _paired(
    columns: Columns,
    spellings: Spellings,
    labels: list[list[str]],
    name: int,
    is_reference_row: Callable[[Sequence[str]], bool],
) -> Iterator[Row]:
    """Yield a row for each two, with the second's labels. `labels` gains those of both."""
    rows, file_name = columns.rows(), columns.grid.name
    by_halves = np.full((256, 256), 255, np.uint8)
    for number, first_labels, first in rows:
        if (following := next(rows, None)) is None:
            raise InputError(f"{file_name} is truncated: line {number} lacks its marker's second row. {COPY_AGAIN}")
        _, own, second = following
        is_pair = is_reference_row(first_labels) and not is_reference_row(own)
        if not is_pair or first_labels[name].split("|")[0] != own[name].split("|")[0]:
            raise InputError(
                f"{file_name}, line {number}: this line and the next are not the reference row and the SNP row of one "
                "marker. Send the report in DArT's own order, unsorted."
            )
        if (cells := by_halves[first, second]).max() == 255:
            halves = ["-" if value in GAPS else value for value in map(normal, columns.spellings)]
            texts = [f"{halves[one]}\n{halves[other]}" for one, other in zip(first, second, strict=True)]
            by_halves[first, second] = cells = spellings.of_line(number, texts, columns.headings)
        labels += [list(first_labels), list(own)]
        yield number, own, cells


def _markers(labelled: dict[str, pl.Series], headings: list[str], name: str) -> pl.DataFrame:
    """The alleles are on the sequenced tag's strand. If it was aligned to several genomes, the first counts."""
    alleles = labelled.get("snp", labelled[name]).str.extract_groups(r"(?<ref>[ACGT])>(?<alt>[ACGT])$").struct.unnest()
    markers = alleles.with_columns(id=labelled[name])
    chromosome = next(
        (one for one in headings if re.fullmatch("chrom(?!pos).*", one) or ROLE.get(one) == "chromosome"), None
    )
    exact = next((one for one in headings if one.startswith("chrompossnp") or ROLE.get(one) == "position"), None)
    tag = next((one for one in headings if one.startswith("chrompos")), None)
    if chromosome and exact:
        return markers.with_columns(chromosome=labelled[chromosome], position=labelled[exact])
    if chromosome and tag:
        start = whole_numbers(labelled[tag]).cast(pl.Int64, strict=False)
        offset = labelled.get("snpposition", pl.Series(["0"])).cast(pl.Int64, strict=False).fill_null(0)
        position = (start + offset).cast(pl.String).zip_with((start > 0).fill_null(False), labelled[tag])
        return markers.with_columns(chromosome=labelled[chromosome], position=position)
    return markers
