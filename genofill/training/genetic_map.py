"""Read genetic maps, and give each site its position in cM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill.spec import InputFile
from genofill_core.errors import InputError

_FORMATS = (
    "A map has the columns position, chromosome and cM, or PLINK's chromosome, id, cM and position, "
    "or a header that names them."
)
_UNNAMED = {3: (1, 0, 2), 4: (0, 3, 2)}  # by the number of columns: where the chromosome, position and cM are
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
        place = f"The map of chromosome {self.chromosome} in {self.source}"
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
        inside = np.clip(positions, first, last)
        cm = np.interp(inside, self.positions, self.cm) + rate * (positions - inside)
        return np.asarray(np.maximum.accumulate(cm))


def read_maps(files: Sequence[InputFile]) -> dict[str, GeneticMap]:
    """Return each chromosome's map, by the name that its file gives it."""
    maps: dict[str, GeneticMap] = {}
    for file in files:
        for (name,), points in _read_points(file).partition_by("chromosome", as_dict=True).items():
            if name in maps:
                raise InputError(f"Both {maps[name].source} and {file.name} map chromosome {name}. Give one of them.")
            maps[name] = _ordered_map(file.name, name, points)
    return maps


def _read_points(file: InputFile) -> pl.DataFrame:
    try:
        with file.path.open("rb") as stream:
            lines = pl.read_csv(stream, has_header=False, separator="\0", quote_char=None, infer_schema=False)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"{file.name} can't be read as a genetic map ({error}). {_FORMATS}") from None
    cells = lines.select(cells=pl.first().str.extract_all(r"[^\s,]+")).with_row_index("line", 1)
    cells = cells.filter(pl.col("cells").list.len() > 0)
    first = [cell.lower() for cell in cells["cells"][0]] if len(cells) else []
    named = _named_columns(first)
    if (columns := named or _UNNAMED.get(len(first))) is None:
        raise InputError(f"{file.name} has {len(first)} columns, and no header that names them. {_FORMATS}")

    chromosome, position, cm = (pl.col("cells").list.get(index, null_on_oob=True) for index in columns)
    points = cells[1 if named else 0 :].select(
        "line",
        chromosome=chromosome,
        position=position.cast(pl.Float64, strict=False),
        cm=cm.cast(pl.Float64, strict=False),
    )
    is_sound = (pl.col("position") % 1 == 0) & pl.col("cm").is_finite() & pl.col("chromosome").is_not_null()
    if len(unsound := points.filter(~is_sound.fill_null(False))):
        raise InputError(f"Line {unsound['line'][0]} of {file.name} lacks a whole position or a cM. {_FORMATS}")
    if points.is_empty():
        raise InputError(f"{file.name} has a header and nothing else. {_FORMATS}")
    return points


def _named_columns(header: list[str]) -> tuple[int, int, int] | None:
    """Covers the headers of SHAPEIT, Eagle, HapMap and Minimac4. Their rate columns mention cM too."""
    found = (
        [index for index, name in enumerate(header) if name.lstrip("#").startswith("chr")],
        [index for index, name in enumerate(header) if "pos" in name or name == "bp"],
        [index for index, name in enumerate(header) if "cm" in name and "rate" not in name and "/" not in name],
    )
    return (found[0][0], found[1][0], found[2][0]) if all(found) else None


def _ordered_map(source: str, chromosome: str, points: pl.DataFrame) -> GeneticMap:
    points = points.sort("position", "cm")
    if len(falling := points.filter(pl.col("cm").cum_max() - pl.col("cm") > _ROUNDING_CM)):
        raise InputError(
            f"The cM on line {falling['line'][0]} of {source} is lower than at an earlier position of chromosome "
            f"{chromosome}. A map gives the distance from the chromosome's start, not a rate. {_FORMATS}"
        )
    return GeneticMap(source, chromosome, points["position"].to_numpy(), points["cm"].cum_max().to_numpy())
