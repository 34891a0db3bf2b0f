"""Placing rows on themselves: for sites that pass through, and for an upload that has no panel."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.genotypes import VARIANT_SCHEMA
from genofill_core.harmonise.call_counts import CallCounts
from genofill_core.harmonise.matching import PLACEMENT, TAKE_REF, Placements, trimmed

_CM_PER_BASE = 1e-6
_CM_PER_MARKER = 0.1  # where a table gives only their order


def own_placements(variants: pl.DataFrame, chosen: NDArray[np.bool_]) -> tuple[Placements, pl.DataFrame]:
    """Return placements of the chosen rows, sorted by "row", and the variant of each row. Duplicates share a row."""
    placements = np.zeros(chosen.sum(), PLACEMENT)
    placements["variant"] = np.flatnonzero(chosen)
    own = variants[placements["variant"]]
    leader = np.arange(len(own))
    positions = own["position"].to_numpy()
    repeats = np.flatnonzero(np.diff(positions) == 0)
    if len(shared := np.union1d(repeats, repeats + 1)):
        first: dict[tuple[int, str, str, int | None], int] = {}
        for index, (ref, alt, end) in zip(shared.tolist(), trimmed(own[shared]).rows(), strict=True):
            position, end = int(positions[index]), end if alt.startswith("<") else None
            if len(ref + alt) == 2 and (position, alt, ref, end) in first:
                leader[index], placements["take"][index] = first[position, alt, ref, end], TAKE_REF
            else:
                leader[index] = first.setdefault((position, ref, alt, end), index)
    leaders, placements["row"] = np.unique(leader, return_inverse=True)
    kept = own[leaders]
    site = np.cumsum(np.diff(kept["site"].to_numpy(), prepend=-1) != 0, dtype=np.int32) - 1
    return placements[np.argsort(placements["row"], kind="stable")], kept.with_columns(site=site)


def own_panel(variants: pl.DataFrame, counts: CallCounts, has_positions: bool) -> pl.DataFrame:
    """Return the columns of a Reference's variants, and "row"."""
    return variants[VARIANT_SCHEMA.names()].with_columns(
        row=np.arange(len(variants), dtype=np.int32),
        cm=pl.col("position") * (_CM_PER_BASE if has_positions else _CM_PER_MARKER),
        frequency=np.nan_to_num(counts.share("alt", "known")).astype(np.float32),
    )
