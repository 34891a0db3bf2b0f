"""The few sums of a chunk from which quality.json is made, so that `finish` never reads a site again."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.accuracy.measuring import CORRECT, HIDDEN, N_SCORES, Measured, Scores
from genofill.imputation.accuracy.strata import N_CERTAINTIES, N_MAF_BINS, STRATA, maf_bins, site_strata
from genofill.imputation.filling.view import ChunkView
from genofill.imputation.writing.site_records import SiteRecords
from genofill.quality import R2_HISTOGRAM_BARS

BLOCK_ROWS = 64


class BinSums(NamedTuple):
    """Over the sites of a MAF bin. All but `typed` and ER2 are of the sites that are not typed."""

    typed: Any
    imputed: Any
    with_r2: Any
    r2: Any
    r2_08: Any
    written_r2_03: Any
    written_r2_08: Any
    with_held_out: Any
    held_out: Any
    with_both: Any  # R2 and HELD_OUT_R2
    r2_of_both: Any
    held_out_of_both: Any
    with_er2: Any
    er2: Any


class BlockSums(NamedTuple):
    """Over a block of neighbouring sites."""

    typed: Any
    imputed: Any
    filtered_typed: Any
    filtered_imputed: Any
    with_r2: Any
    r2: Any
    common: Any  # the sites with a MAF above 5% that are mostly imputed
    common_r2: Any  # with few samples, the local figure
    hidden: Any
    correct: Any


@dataclass(frozen=True, kw_only=True, eq=False)
class ChunkSums:
    passed: int
    written: int
    unfilled: int
    blanked: int
    bins: NDArray[np.float64]  # (MAF bins, BinSums)
    blocks: NDArray[np.float32]  # (blocks, BlockSums)
    block_places: NDArray[np.int32]  # (blocks, 3): the first row, and the first and last positions
    histogram: NDArray[np.int64]
    filled: NDArray[np.float64]  # by stratum
    at_random: Scores  # this and the next are by stratum
    like_gaps: Scores
    by_sample: Scores  # this and the next have one line of zeros if there is nothing to add
    agreement: NDArray[np.int64]


def sum_up(view: ChunkView, lines: SiteRecords, measured: Measured | None) -> ChunkSums:
    frame, chunk = lines.frame, view.chunk
    modelled = frame if frame["IMPUTED"].all() else frame.filter("IMPUTED")
    typed, written, position, frequency = (
        modelled[name].to_numpy() for name in ("TYPED", "written", "position", "panel_af")
    )
    r2, er2, held_out, judged = (modelled[name].to_numpy() for name in ("R2", "ER2", "HELD_OUT_R2", "judged_r2"))
    r2, held_out, maf_bin = np.where(typed, np.nan, r2), np.where(typed, np.nan, held_out), maf_bins(frequency)
    both, common = (r2 >= 0) & (held_out >= 0), (judged >= 0) & (maf_bin == N_MAF_BINS - 1)
    hidden, filled = np.zeros((2, len(modelled))), np.zeros(math.prod(STRATA))
    if measured and lines.imputed:
        hidden[:, measured.rows - chunk.start_row] = measured.by_row[:, [HIDDEN, CORRECT]].T
        strata = site_strata(frequency[typed], view.work.call_rates(chunk.chromosome)[view.typed])
        np.add.at(filled, strata[:, None] + np.arange(N_CERTAINTIES), lines.imputed.filled * written[typed, None])

    in_bins = BinSums(
        *(typed, ~typed, r2 >= 0, r2, r2 >= 0.8, written & (r2 >= 0.3), written & (r2 >= 0.8)),
        *(held_out >= 0, held_out, both, r2 * both, held_out * both, er2 >= 0, er2),
    )
    in_blocks = BlockSums(
        typed, ~typed, typed & ~written, ~typed & ~written, r2 >= 0, r2, common, judged * common, *hidden
    )
    starts = _block_starts(view, position)
    bars = np.minimum((r2[r2 >= 0] * R2_HISTOGRAM_BARS).astype(int), R2_HISTOGRAM_BARS - 1)
    nothing = np.zeros((math.prod(STRATA), N_SCORES))
    return ChunkSums(
        passed=len(frame) - len(modelled),
        written=int(frame["written"].sum()),
        unfilled=lines.unfilled,
        blanked=lines.blanked,
        bins=np.stack([np.bincount(maf_bin, np.fmax(values, 0), N_MAF_BINS) for values in in_bins], axis=1),
        blocks=np.array([np.add.reduceat(np.fmax(values, 0.0), starts) for values in in_blocks], np.float32).T,
        block_places=np.array(
            [chunk.start_row + starts, position[starts], position[np.roll(starts, -1) - 1]], np.int32
        ).T,
        histogram=np.bincount(bars, minlength=R2_HISTOGRAM_BARS),
        filled=filled,
        at_random=measured.by_stratum if measured else nothing,
        like_gaps=measured.like_gaps if measured else nothing,
        by_sample=measured.by_sample if measured and len(measured.rows) else np.zeros((1, N_SCORES)),
        agreement=lines.imputed.agreement if lines.imputed else np.zeros((1, 2), np.int64),
    )


def _block_starts(view: ChunkView, position: NDArray[np.int32]) -> NDArray[np.intp]:
    """No block crosses the border of a stretch that the plan found weak."""
    chunk = view.chunk
    weak = [one for one in view.work.plan.weak_stretches if one.chromosome == chunk.chromosome]
    borders = np.array([row for one in weak for row in (one.start_row, one.stop_row)], np.intp) - chunk.start_row
    return np.union1d(
        np.searchsorted(position, position[::BLOCK_ROWS]), borders[(borders > 0) & (borders < len(position))]
    )
