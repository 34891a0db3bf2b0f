"""The few sums of a region from which quality.json is made, so that `finish` never reads a site again."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill.imputation.hidden_check import N_MOMENTS, Measured, Moments
from genofill.imputation.lines import Lines
from genofill.imputation.predictor import Predictor
from genofill.quality import R2_HISTOGRAM_BARS
from genofill_core.models.bins import MAF_EDGES
from genofill_core.writers.settle import FILLED

N_MAF_BINS = len(MAF_EDGES) - 1
# What is summed over sites. The figures from WITH_R2 to HELD_OUT are of the sites that are not typed.
TYPED, IMPUTED, WITH_R2, R2, R2_03, R2_08, WITH_HELD_OUT, HELD_OUT, WITH_ER2, ER2 = range(10)
N_FIGURES = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class Tally:
    passed: int
    filtered: int
    written: int
    filled: int
    blanked: int
    sites: NDArray[np.float64]  # (points along the genome, MAF bins, N_FIGURES)
    histogram: NDArray[np.int64]
    measured_by_maf: Moments
    measured_by_sample: Moments  # this and the next have one line of zeros if there is nothing to add
    agreement: NDArray[np.int64]


def tally_region(predictor: Predictor, lines: Lines, measured: Measured | None) -> Tally:
    frame, region, width = lines.frame, predictor.region, predictor.work.plan.point_bases
    modelled = frame if frame["IMPUTED"].all() else frame.filter("IMPUTED")
    typed, r2, er2, held_out = (modelled[name].to_numpy() for name in ("TYPED", "R2", "ER2", "HELD_OUT_R2"))
    r2, held_out = np.where(typed, np.nan, r2), np.where(typed, np.nan, held_out)
    maf_bin = _maf_bins(modelled["panel_af"])
    n_points = region.end // width - region.start // width + 1 if measured else 0
    cell = (modelled["position"].to_numpy() // width - region.start // width) * N_MAF_BINS + maf_bin
    figures = [typed, ~typed, r2 >= 0, r2, r2 >= 0.3, r2 >= 0.8, held_out >= 0, held_out, er2 >= 0, er2]
    sums = [np.bincount(cell, np.fmax(values, 0), n_points * N_MAF_BINS) for values in figures]
    bars = np.minimum((r2[r2 >= 0] * R2_HISTOGRAM_BARS).astype(int), R2_HISTOGRAM_BARS - 1)

    by_maf = np.zeros((N_MAF_BINS, N_MOMENTS))
    if measured:
        np.add.at(by_maf, maf_bin[measured.rows - region.start_row], measured.by_row)
    written = int(frame["written"].sum())
    return Tally(
        passed=len(frame) - len(modelled),
        filtered=len(frame) - written,
        written=written,
        filled=int(lines.imputed.sums[:, FILLED].sum()) if lines.imputed else 0,
        blanked=lines.blanked,
        sites=np.stack(sums, axis=1, dtype=np.float64).reshape(n_points, N_MAF_BINS, N_FIGURES),
        histogram=np.bincount(bars, minlength=R2_HISTOGRAM_BARS),
        measured_by_maf=by_maf,
        agreement=lines.imputed.agreement if lines.imputed else np.zeros((1, 2), np.int64),
        measured_by_sample=measured.by_sample if measured and len(measured.rows) else np.zeros((1, N_MOMENTS)),
    )


def _maf_bins(frequency: pl.Series) -> NDArray[np.intp]:
    share = frequency.to_numpy()
    return np.asarray(np.searchsorted(MAF_EDGES[1:-1], np.round(np.minimum(share, 1 - share), 6)))
