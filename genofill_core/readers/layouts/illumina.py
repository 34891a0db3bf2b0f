"""Illumina's reports with a line for each marker: the Full Data Table, and the Final Report as a matrix."""

import re
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl

from genofill_core.data.call_file import CallFile
from genofill_core.errors import InputError
from genofill_core.progress import Progress
from genofill_core.readers import limits
from genofill_core.readers.grid import Grid, numbers
from genofill_core.readers.headings import plain
from genofill_core.readers.marker_map import MarkerMap, marker_roles
from genofill_core.readers.matrix import Cells, Matrix, Reading, Spellings, Stored, layout_of
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.sources import COPY_AGAIN, new_path
from genofill_core.readers.table_coding import A_AND_B, GAPS, HAS_ALT, HAS_REF, normal
from genofill_core.readers.weak_calls import LEAST_GC_SCORE

# The nearer a strand is to the genome's, the fewer A/T and C/G markers are left to the evidence.
_WIDE_STRANDS = {"plusminusalleles": "Plus", "forwardalleles": "Forward", "topalleles": "Top", "gtype": "AB"}
AB_CODES = replace(A_AND_B, others={"A-": HAS_REF, "-A": HAS_REF, "B-": HAS_ALT, "-B": HAS_ALT})


def is_matrix_report(grid: Grid) -> bool:
    return not grid.header[0] and any(plain(line) == "data" for _, line in grid.above[-9:])


def is_full_data_table(grid: Grid) -> bool:
    return any(plain(heading.rpartition(".")[2]) in _WIDE_STRANDS for heading in grid.header if "." in heading)


def read_matrix_report(grid: Grid, reading: Reading) -> Matrix:
    """A cell is a call, perhaps with its score after a bar."""
    calls = dict(zip(range(1, len(grid.header)), grid.header[1:], strict=True))
    matrix = _read_wide(grid, "Final Report", [0], {"id": 0}, calls, {}, "--", reading)
    matrix.notes += check_counts(grid, len(matrix.markers), len(calls), True)
    return matrix


def read_full_data_table(grid: Grid, marker_map: MarkerMap | None, reading: Reading) -> Matrix:
    """Each sample has several columns, headed by its name, a dot and a field."""
    fields: dict[str, dict[int, str]] = {}
    for index, (sample, dot, field) in enumerate(heading.rpartition(".") for heading in grid.header):
        if dot:
            fields.setdefault(plain(field), {})[index] = sample
    calls = {name: fields[field] for field, name in _WIDE_STRANDS.items() if field in fields}
    samples = {sample for columns in calls.values() for sample in columns.values()}
    labels = [index for index, heading in enumerate(grid.header) if heading.rpartition(".")[0] not in samples]
    roles = marker_roles(grid, labels)
    strand = best_strand(grid, {name: list(columns) for name, columns in calls.items()}, roles, marker_map)
    scores = {sample: index for index, sample in fields.get("score", {}).items()}
    gap = "NC" if strand == "AB" else "--"
    matrix = _read_wide(grid, "Full Data Table", labels, roles, calls[strand], scores, gap, reading)
    matrix.codes = AB_CODES if strand == "AB" else None
    matrix.notes.append(f"Its {strand} alleles were used.")
    return matrix


def _read_wide(
    grid: Grid,
    kind: str,
    labels: list[int],
    roles: dict[str, int],
    calls: dict[int, str],
    scores: dict[str, int],
    gap: str,
    reading: Reading,
) -> Matrix:
    """`calls` has the sample of each column of calls, and `scores` the column of each sample's scores."""
    limits.SAMPLES.check(len(calls), grid.name)
    uses_scores = not reading.options.keep_weak_calls
    scored = [scores[sample] for sample in calls.values()] if uses_scores and scores.keys() >= {*calls.values()} else []
    spellings, cells = Spellings(grid.name), CallFile(new_path(reading.scratch), len(calls))
    kept, n_weak = [], 0
    for frame in grid.frames({str(index): index for index in (*labels, *calls, *scored)}):
        texts = pl.concat([frame[str(index)] for index in calls], rechunk=True)
        own_scores = pl.concat([frame[str(index)] for index in scored], rechunk=True) if scored else None
        if "|" in texts[0]:
            texts, own_scores = texts.str.split_exact("|", 1).struct.unnest()
        if not frame["ends"][-1] and len(texts[-1]) == 1 and len(texts[0]) == 2:
            raise InputError(f"{grid.name} is truncated: it stops within line {frame['line'][-1]}. {COPY_AGAIN}")
        block = spellings.of_series(frame["line"], texts)
        if uses_scores and own_scores is not None:
            n_weak += hide_weak(block, own_scores, frame["line"], spellings, gap, grid.name)
        cells.append(block.reshape(len(calls), -1).T)
        kept.append(frame.select("line", *map(str, labels)))
        limits.SITES.check(len(cells), grid.name)
        reading.report(Progress("read", len(cells), unit="lines"))
    if not kept:
        raise InputError(f"{grid.name} has no genotypes: nothing follows its header. Export it again.")
    read = pl.concat(kept)
    n_leading = sum(index < min(calls) for index in labels)
    header = [grid.header[index] for index in (*labels[:n_leading], *calls, *labels[n_leading:])]
    return Matrix(
        name=grid.name,
        kind=kind,
        samples=list(calls.values()),
        markers=read.select("line", **{role: str(index) for role, index in roles.items()}),
        cells=cells,
        spellings=spellings,
        layout=layout_of(grid, Stored([], read.drop("line"), cells), [header], n_leading, False),
        n_low_scores=n_weak,
    )


def best_strand(grid: Grid, offered: dict[str, list[int]], roles: dict[str, int], marker_map: MarkerMap | None) -> str:
    """A manifest that states each marker's strand makes plus alleles of A and B. A column may be there, yet empty."""
    order = list(offered)
    states_strand = (
        marker_map is not None and marker_map.markers.get_column("is_plus", default=pl.Series([False])).any()
    )
    if "AB" in order and (states_strand or {"design", "strand"} <= roles.keys()):
        order.insert(int(order[0] == "Plus"), "AB")
    if len(offered) == 1:
        return order[0]
    judged = {f"{name} {index}": index for name, columns in offered.items() for index in columns[:8]}
    with closing(frame for frame in grid.frames(judged)) as frames:
        first = next(frames, pl.DataFrame())
    called = {column.name.split()[0] for column in first.select(pl.col("^.* .*$")) if set(column.unique()) - GAPS}
    return next((name for name in order if name in called), order[0])


def hide_weak(cells: Cells, scores: pl.Series, lines: pl.Series, spellings: Spellings, gap: str, name: str) -> int:
    """Return how many calls were hidden."""
    values = numbers(scores)
    if values.has_nulls():
        faulty = (values.is_null() & ~scores.fill_null("").str.to_uppercase().is_in(list(GAPS))).arg_true()
        if len(faulty):
            raise InputError(
                f"{name}, line {lines[faulty[0] % len(lines)]}: the GenCall score {shown(scores[faulty[0]])} is not "
                "a number. Export the report again."
            )
    weak = np.flatnonzero((values < LEAST_GC_SCORE).fill_null(False).to_numpy())
    weak = weak[np.array([normal(text) not in GAPS for text in spellings])[cells[weak]]]
    if len(weak):
        cells[weak] = spellings[gap]
    return len(weak)


def check_counts(grid: Grid, n_markers: int, n_samples: int, is_matrix: bool) -> list[str]:
    """Labs cut other customers' samples out of a report, but where each line is a marker, fewer mean a cut file."""
    header = "".join(line for _, line in grid.above)
    stated = {key.lower(): int(count) for key, count in re.findall(r"(?i)Num (SNPs|Samples)\W+(\d{1,9})\b", header)}
    if n_markers < stated.get("snps", 0) and (is_matrix or n_samples == 1):
        raise InputError(
            f"{grid.name} is truncated: it has {n_markers:,} markers, but its header says {stated['snps']:,}. "
            f"{COPY_AGAIN} If you removed markers on purpose, correct its line Num SNPs."
        )
    found = {"snps": n_markers} | ({} if re.search(r"(?i)File\W+\d+ of", header) else {"samples": n_samples})
    return [
        f"It has {count:,} {'markers' if key == 'snps' else key}, but its header says {stated[key]:,}."
        for key, count in found.items()
        if count < stated.get(key, 0)
    ]
