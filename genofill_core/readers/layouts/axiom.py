"""Calls from Thermo Fisher's Axiom arrays, as Analysis Suite and Array Power Tools export them."""

import re
from collections.abc import Iterator
from itertools import dropwhile, takewhile

import polars as pl

from genofill_core.data.calls import ABSENT, ALT, NO_CALL, REF, encode
from genofill_core.options import ReadOptions
from genofill_core.readers.grid import Grid, Line
from genofill_core.readers.headings import KNOWN
from genofill_core.readers.marker_map import is_manifest, marker_roles
from genofill_core.readers.matrix import Columns, Matrix, Reading, Spellings, store
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.table_coding import A_AND_B, GAPS, Codes, are_calls, normal

CEL = re.compile(r"(?i)(\.CEL)?_call_code$|\.CEL$")
_NO_CALLS = ["NOCALL", "NOCALL_1", "OTV", "OTV_1", "ZEROCN"]  # off-target variants and deleted sites among them
_OWN_CALL = re.compile("|".join([r"-?\d", "[ACGT-]+/[ACGT-]+", *_NO_CALLS]), re.IGNORECASE)
_OTHER_CALLS = {"A": int(encode(REF, ABSENT)), "B": int(encode(ALT, ABSENT)), **dict.fromkeys(_NO_CALLS, NO_CALL)}
_ANNOTATION = re.compile(
    r"affysnpid|dbsnprsid|start|stop|flank|cr|fld|hetso|hemizygous|n(aa|ab|bb|nc)|best.*|conversiontype"
)


def is_axiom(grid: Grid, options: ReadOptions) -> bool:
    if grid.headings[0] != "probesetid":
        return False
    return any(map(CEL.search, grid.header)) or (not is_manifest(grid) and bool(_sample_columns(grid, options)))


def read_axiom(grid: Grid, reading: Reading) -> Matrix:
    samples = _sample_columns(grid, reading.options)
    labels = sorted(set(range(len(grid.header))) - set(samples))
    columns = Columns(grid, labels, Spellings(grid.name))
    has_bases = any("/" in cell for index in samples[:20] for cell in grid.column(index))
    stored = store(
        columns.rows(_with_indel_codes(columns) if has_bases else None), len(samples), False, grid.name, reading
    )
    roles = marker_roles(grid, labels) | {"id": 0}
    if "position" not in roles and "start" in grid.headings:
        roles["position"] = grid.headings.index("start")
    described = {role: stored.labels.to_series(labels.index(index)).str.strip_chars() for role, index in roles.items()}
    return Matrix(
        name=grid.name,
        kind="Axiom",
        samples=[CEL.sub("", heading) for heading in columns.headings],
        markers=pl.DataFrame({"line": stored.lines, **described}).drop("ref", "alt", strict=False),
        cells=stored.cells,
        spellings=columns.spellings,
        codes=_codes(grid, {normal(text) for text in columns.spellings}),
        layout=columns.layout(stored, False),
        notes=[
            f"Its {len(labels) - 1} other columns, such as {shown(grid.header[labels[1]])}, were read as annotation."
        ]
        if len(labels) > 1
        else [],
    )


def _sample_columns(grid: Grid, options: ReadOptions) -> list[int]:
    """The samples are named after their CEL files, or are the one run of columns that hold calls."""

    def is_annotation(index: int) -> bool:
        heading = grid.headings[index]
        return (heading in KNOWN and heading not in ("a1", "a2")) or bool(_ANNOTATION.fullmatch(heading))

    def is_other(index: int) -> bool:
        cells = (cell for cell in grid.column(index) if not _OWN_CALL.fullmatch(cell))
        return is_annotation(index) or not are_calls(cells, options)

    run = list(takewhile(lambda index: not is_annotation(index), dropwhile(is_other, range(1, len(grid.header)))))
    run = list(dropwhile(is_other, reversed(run)))
    if named := {index for index, heading in enumerate(grid.header) if CEL.search(heading)}:
        run = [index for index in run if index not in named and not set(grid.column(index)) <= {"0", "1", *GAPS}]
    return sorted(named.union(run))


def _codes(grid: Grid, values: set[str]) -> Codes | None:
    if values & {"0", "1", "2"}:
        stated = re.findall(r"#%call-code-\d+=(\w+):(-?\d+)", "".join(line for _, line in grid.above))
        others = {number: _OTHER_CALLS[name.upper()] for name, number in stated if name.upper() in _OTHER_CALLS}
        return Codes(("0", "1", "2"), {"-1": NO_CALL, "-2": NO_CALL} | others, counts_b=True)
    if values - GAPS <= {*A_AND_B.calls(), *_OTHER_CALLS} or values & {"AB", "BB"}:
        return Codes(A_AND_B.by_count, _OTHER_CALLS, counts_b=True)
    return None


def _with_indel_codes(columns: Columns) -> Iterator[Line]:
    """In base calls, --- is missing and -/- a deletion, beside an insertion that is spelled out."""
    grid = columns.grid
    for number, line in grid.lines():
        if re.search(r"-/|/-|[ACGT]{2}/", line):
            cells = grid.cells(number, line)
            alleles = {allele for index in columns.calls if "/" in cells[index] for allele in cells[index].split("/")}
            if len(alleles - {"-"}) <= 1 and any(allele == "-" or len(allele) > 1 for allele in alleles):
                for index in columns.calls:
                    if "/" in cells[index]:
                        cells[index] = "/".join("D" if one == "-" else "I" for one in cells[index].split("/"))
                line = grid.separator.join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n"
        yield number, line
