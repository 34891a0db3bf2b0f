"""R/qtl's csv format, whose header gives each marker's chromosome and cM, and its transpose, csvr."""

from dataclasses import replace
from itertools import chain, groupby, islice, takewhile

import numpy as np
import polars as pl

from genofill_core.data.call_file import CallFile
from genofill_core.data.genotypes import Sex
from genofill_core.readers.grid import Grid
from genofill_core.readers.headings import SAMPLE_HEADINGS, SEX_HEADINGS, first_of, plain
from genofill_core.readers.matrix import Columns, Matrix, Reading, Spellings, layout_of, numbered, store
from genofill_core.readers.parsed_file import ParsedFile
from genofill_core.readers.sample_sheet import sex_of
from genofill_core.readers.table_coding import HET, HOM_ALT

_SEXES = {"0": Sex.FEMALE, "1": Sex.MALE}


def is_csv(grid: Grid) -> bool:
    """The phenotypes come first, and have nothing in the rows of chromosomes and positions."""
    rows = [[cell.strip() for cell in row[: len(grid.header)]] for row in grid.sampled[:2]]
    if len(rows) < 2 or not grid.header[0] or not 0 < (n_phenotypes := _n_blank(rows[0])) < len(rows[0]):
        return False
    chromosomes = rows[0][n_phenotypes:]
    are_grouped = len(list(groupby(chromosomes))) == len(set(chromosomes))
    return all(chromosomes) and (are_grouped or _n_blank(rows[1]) == n_phenotypes)


def is_csvr(grid: Grid) -> bool:
    """The header is a phenotype's row, with nothing in the columns of chromosomes and positions."""
    return len(grid.header) > 3 and bool(grid.header[0]) and not grid.header[1] and any(grid.column(1))


def read_csv(grid: Grid, reading: Reading) -> Matrix:
    n_phenotypes = _n_blank(grid.sampled[0])
    lines = grid.lines()
    first = list(islice(lines, 2))
    rows = [[cell.strip() for cell in grid.cells(*line)] for line in first]
    n_rows = 2 if _n_blank(rows[-1]) == n_phenotypes else 1
    columns = Columns(grid, list(range(n_phenotypes)), Spellings(grid.name))
    stored = store(columns.rows(chain(first[n_rows:], lines)), len(columns.calls), True, grid.name, reading)
    places = {role: row[n_phenotypes:] for role, row in zip(("chromosome", "cm"), rows[:n_rows], strict=False)}
    markers = pl.DataFrame({"id": columns.headings, **places}).with_columns(line=first[n_rows - 1][0])
    phenotypes = {name: column.to_list() for name, column in zip(columns.label_names, stored.labels, strict=True)}
    layout = layout_of(grid, stored, [grid.header, *rows[:n_rows]], n_phenotypes, True, keeps_above=False)
    return replace(_matrix(grid, markers, phenotypes, columns.spellings, stored.cells), layout=layout)


def read_csvr(grid: Grid, reading: Reading) -> Matrix:
    grid = grid.headerless()
    n_labels = 1 + min(2, _n_blank(grid.header[1:]))
    rows = list(takewhile(lambda row: not row[1].strip(), (grid.cells(*line) for line in grid.lines())))
    columns = Columns(grid, list(range(n_labels)), Spellings(grid.name))
    stored = store(columns.rows(islice(grid.lines(), len(rows), None)), len(columns.calls), False, grid.name, reading)
    described = {
        role: one.str.strip_chars() for role, one in zip(("id", "chromosome", "cm"), stored.labels, strict=False)
    }
    markers = pl.DataFrame({"line": stored.lines, **described})
    phenotypes = {row[0]: row[n_labels:] for row in rows}
    layout = layout_of(grid, stored, rows, n_labels, False, keeps_above=False)
    return replace(_matrix(grid, markers, phenotypes, columns.spellings, stored.cells), layout=layout)


def males_are_coded_as_diploid(parsed: ParsedFile, sex: dict[str, Sex]) -> bool:
    """A cross may write a male's X as A or H, as it does a female's. Read as haploid, he would lose each H."""
    males = [column for column, sample in enumerate(parsed.samples) if sex.get(sample) is Sex.MALE]
    on_x = (parsed.variants()["chromosome"].str.to_uppercase() == "X").arg_true().to_numpy()
    calls = parsed.stored.take(on_x)[:, males]
    return bool(np.count_nonzero(calls == HET) > np.count_nonzero(calls == HOM_ALT))


def _n_blank(cells: list[str]) -> int:
    return next((index for index, cell in enumerate(cells) if cell.strip()), len(cells))


def _matrix(
    grid: Grid, markers: pl.DataFrame, phenotypes: dict[str, list[str]], spellings: Spellings, cells: CallFile
) -> Matrix:
    headings, values = [plain(name) for name in phenotypes], list(phenotypes.values())
    name, sex = first_of(("id", *SAMPLE_HEADINGS), headings), first_of(SEX_HEADINGS, headings)
    samples = numbered(cells.n_samples) if name is None else [sample.strip() for sample in values[name]]
    declared_sex = {}
    if sex is not None:
        is_plinks = "2" in map(str.strip, values[sex])
        declared_sex = sex_of(zip(samples, values[sex], strict=True), grid.name, None if is_plinks else _SEXES)
    return Matrix(
        name=grid.name,
        kind="R/qtl",
        samples=samples,
        markers=markers,
        cells=cells,
        spellings=spellings,
        declared_sex=declared_sex,
        notes=["It has no phenotype 'id', so its samples are named by number."] if name is None else [],
    )
