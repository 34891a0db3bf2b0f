"""Read genetic maps, and give each site its position in cM."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill.spec import InputFile
from genofill_core.errors import InputError
from genofill_core.genome import chromosomes
from genofill_core.genome.species import Genome
from genofill_core.readers.grid import Grid, chromosome_names, numbers, open_grid, whole_numbers
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.sources import Source

_FORMATS = (
    "A map has the columns position, chromosome and cM, or PLINK's chromosome, id, cM and position, "
    "or a header that names them."
)
_UNNAMED = {3: {"position": 0, "chromosome": 1, "cm": 2}, 4: {"chromosome": 0, "cm": 2, "position": 3}}
_CHROMOSOME_IN_NAME = re.compile(r"(?i)chr(?:om(?:osome)?)?[._-]?(\d+|[XYZW])(?![a-z\d])")
_PART_OF_X = re.compile(r"XY?|X[._-]?(NON[._-]?)?PAR[12]?")
_END_OF_HUMAN_PAR1 = 3e6
_DEFAULT_CM_PER_BASE = 1e-6
_HUMAN_CM_PER_MB = (0.1, 20)  # what the mean over 10 Mb or more can be
_ROUNDING_CM = 1e-3  # a map may fall by this much from rounding alone


@dataclass(frozen=True, eq=False)
class GeneticMap:
    """One chromosome's."""

    source: str
    chromosome: str
    positions: NDArray[np.float64]  # ascending
    cm: NDArray[np.float64]

    def at(self, positions: NDArray[np.integer], human: bool) -> NDArray[np.float64]:
        """Interpolate, and go on at the map's mean rate beyond its ends."""
        place = f"The map {f'of chromosome {self.chromosome} ' if self.chromosome else ''}in {self.source}"
        first, last = self.positions[[0, -1]]
        if self.cm[-1] - self.cm[0] <= 0 or first == last:
            raise InputError(f"{place} has the same cM at every position. Give a real map, or none for 1 cM per Mb.")
        if positions[-1] < first or positions[0] > last:
            raise InputError(
                f"{place} runs from {first:,.0f} to {last:,.0f}, but the reference's sites from {positions[0]:,} to "
                f"{positions[-1]:,}. Give a map of the same genome build, in base pairs."
            )
        rate = (self.cm[-1] - self.cm[0]) / (last - first)
        if human and last - first >= 1e7 and not _HUMAN_CM_PER_MB[0] <= rate * 1e6 <= _HUMAN_CM_PER_MB[1]:
            raise InputError(f"{place} averages {rate * 1e6:.3g} cM per Mb, where humans have about 1. Give it in cM.")
        if human and chromosomes.key(self.chromosome) == "X" and last < _END_OF_HUMAN_PAR1 < positions[-1]:
            rate = _DEFAULT_CM_PER_BASE  # the PAR recombines many times faster than the rest
        inside = np.clip(positions, first, last)
        cm = np.interp(inside, self.positions, self.cm) + rate * (positions - inside)
        return np.asarray(np.maximum.accumulate(cm))


def read_maps(files: Sequence[InputFile]) -> dict[str, GeneticMap]:
    """Return each chromosome's map, by the name that its file gives it. A map that names none is under ""."""
    parts: dict[str, list[pl.DataFrame]] = {}
    for index, file in enumerate(files):
        points = _read_points(Source(file.path, file.name)).with_columns(file=index, source=pl.lit(file.name))
        for (name,), own in points.partition_by("chromosome", as_dict=True).items():
            parts.setdefault("X" if _PART_OF_X.fullmatch(chromosomes.key(name)) else chromosomes.key(name), []).append(
                own
            )
    maps = [_ordered_map(own, key == "X") for key, own in parts.items()]
    return {one.chromosome: one for one in maps}


def maps_of(maps: dict[str, GeneticMap], names: list[str], genome: Genome) -> list[GeneticMap | None]:
    """Return the map of each of a reference's chromosomes."""
    if "" in maps and (len(names) > 1 or len(maps) > 1):
        raise InputError(
            f"{maps[''].source} doesn't say which chromosome it maps, and could be of {', '.join([*names, *maps][:2])} "
            "or another. Put that in the file's name, as in genetic_map_chr20.txt, or add a column 'chr'."
        )
    found = ["" if "" in maps else genome.find(name, maps) for name in names]
    if maps and all(name is None for name in found):
        raise InputError(
            f"The map has the chromosomes {', '.join(list(maps)[:3])}, but the reference has {', '.join(names[:3])}. "
            "Give the map of this reference. If it has no header, its columns must be position, chromosome and cM, "
            "or PLINK's."
        )
    return [None if name is None else maps[name] for name in found]


def _read_points(source: Source) -> pl.DataFrame:
    grid = open_grid(source)
    if (columns := _named_columns(grid)) is None:
        if grid.separator == "\t" and len(grid.header) not in _UNNAMED:  # some of its separators may be spaces
            grid = open_grid(source, " ")
        if (columns := _named_columns(grid)) is None:
            grid = grid.headerless()
            columns = _unnamed_columns(grid)
    read = replace(grid, has_no_empty_cells=grid.separator == "\t" and len(grid.header) < 5).frame(columns)
    if "chromosome" not in columns:
        in_name = _CHROMOSOME_IN_NAME.search(source.plain_name.name)
        read = read.with_columns(chromosome=pl.lit(in_name[1] if in_name else ""))
    if grid.has_header and re.search(r"mbp?$", grid.headings[columns["position"]]):
        positions = (numbers(read["position"]) * 1e6).round()
    else:  # 100.000 may be either
        positions = numbers(whole_numbers(read["position"]).str.replace(r"^\d{1,3}[.,]000$", ""))
    points = read.select("line", chromosome_names(read["chromosome"]), position=positions, cm=numbers(read["cm"]))
    is_sound = (pl.col("position") % 1 == 0) & pl.col("cm").is_not_null()
    is_sound &= (pl.col("chromosome") != "") | ("chromosome" not in columns)
    if len(unsound := read.filter(~points.select(is_sound.fill_null(False)).to_series())):
        raise InputError(
            f"Line {unsound['line'][0]} of {source.name} lacks a chromosome, a whole position or a cM: it has the "
            f"position {shown(unsound['position'][0])} and the cM {shown(unsound['cm'][0])}. {_FORMATS}"
        )
    return points


def _named_columns(grid: Grid) -> dict[str, int] | None:
    """Covers the headers of SHAPEIT, IMPUTE2, Eagle, HapMap and Minimac4. Their rate columns mention cM too."""
    found: dict[str, int] = {}
    for index, heading in enumerate(grid.headings):
        if "rate" in heading or "cmmb" in heading or "cmper" in heading:
            continue
        if "cm" in heading or heading.startswith(("gpos", "genetic")):
            found.setdefault("cm", index)
        elif "pos" in heading or heading in ("bp", "mb", "mbp"):
            found.setdefault("position", index)
        elif heading.startswith("chr"):
            found.setdefault("chromosome", index)
    return found if {"position", "cm"} <= found.keys() else None


def _unnamed_columns(grid: Grid) -> dict[str, int]:
    if (columns := _UNNAMED.get(len(grid.header))) is None:
        raise InputError(f"{grid.name} has {len(grid.header)} columns, and no header that names them. {_FORMATS}")
    if len(grid.header) == 3 and any(re.fullmatch(r"\d+[.,]\d+(e-\d+)?", cell) for cell in grid.column(1)):
        return {"position": 0, "cm": 2}  # IMPUTE2's, with a rate between them
    return columns


def _ordered_map(parts: list[pl.DataFrame], is_x: bool) -> GeneticMap:
    """A chromosome may come in parts that don't overlap. Those of X, its PARs and the rest, each start at 0 cM."""
    points = pl.concat(parts).sort("position", "cm")
    longest = max(parts, key=len)
    source, name = longest["source"][0], longest["chromosome"][0]
    name = "X" if is_x and chromosomes.key(name) != "X" else name
    starts = points.select(pl.struct("file", "chromosome").rle_id().diff().fill_null(0) > 0).to_series()
    if starts.sum() > max(len(parts) - 1, 2 * is_x):
        other = next(part for part in parts if part is not longest)["source"][0]
        raise InputError(f"Both {source} and {other} map chromosome {name}. Give one of them.")
    step = points["cm"].diff().fill_null(0)
    falls = step < -_ROUNDING_CM
    if is_x and (restarts := falls & (points["cm"] < 1)).sum() <= 2:
        starts |= restarts
    across = points["position"].diff().fill_null(0) * _DEFAULT_CM_PER_BASE
    shifts = (across - step) * (starts & (falls | (points["cm"] == 0)))
    points = points.with_columns(cm=points["cm"] + shifts.cum_sum())
    if len(falling := points.filter(pl.col("cm").cum_max() - pl.col("cm") > _ROUNDING_CM)):
        raise InputError(
            f"The cM on line {falling['line'][0]} of {falling['source'][0]} is lower than at an earlier position"
            f"{f' of chromosome {name}' if name else ''}. A map gives the distance from the chromosome's start, not a "
            f"rate. {_FORMATS}"
        )
    return GeneticMap(source, name, points["position"].to_numpy(), points["cm"].cum_max().to_numpy())
