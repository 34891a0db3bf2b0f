"""Measure accuracy on the upload itself: hide some calls of a short stretch, and phase and impute it again."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.first_pass import ordered_by
from genofill.imputation.predictor import Predictor
from genofill.imputation.workspace import read_calls
from genofill_core.data.calls import ALT_COUNT, CERTAIN, IS_COMPLETE, NO_HAPLOTYPE, PLOIDY, hide
from genofill_core.writers.records import CALLED, SAME_AS_FIRST
from genofill_core.writers.settle import settle, squared_correlation

HIDDEN_SHARE = 0.1
_MARGIN = 0.15  # of the stretch at each end, where nothing is hidden because one side would lack its neighbours

# The columns of `Moments`. x is the true count of the minor allele and y its dosage, both in percent.
COUNT, X, Y, XX, YY, XY, RIGHT, MAJOR = range(8)
N_MOMENTS = 8
Moments = NDArray[np.float64]  # (..., N_MOMENTS): whole numbers, so that their sums are exact in any order


@dataclass(frozen=True, eq=False)
class Measured:
    rows: NDArray[np.int32]
    by_row: Moments
    by_sample: Moments


def r2_of(moments: Moments) -> NDArray[np.float64]:
    return squared_correlation(*np.moveaxis(moments[..., :RIGHT], -1, 0))


def measure(predictor: Predictor) -> Measured:
    work, stretch = predictor.work, range(*predictor.region.checked)
    margin = int(_MARGIN * len(stretch))
    rows = predictor.rows_of(stretch[margin : len(stretch) - margin])
    n_samples = len(work.cohort.samples)
    measured = Measured(rows, np.zeros((len(rows), N_MOMENTS)), np.zeros((n_samples, N_MOMENTS)))
    if len(rows):
        for samples in work.groups(len(stretch)):
            _measure_group(predictor, stretch, slice(margin, margin + len(rows)), samples, measured)
    return measured


def _measure_group(
    predictor: Predictor, stretch: range, inner: slice, samples: NDArray[np.intp], measured: Measured
) -> None:
    described = predictor.describe(measured.rows, stretch)
    calls = read_calls(predictor.chromosome, stretch, samples)
    truth = calls[inner].copy()
    hidden = _draw(described.position, [predictor.work.cohort.samples[sample] for sample in samples])
    calls[inner][hidden] = hide(truth[hidden])
    if predictor.work.panel:
        phasings = predictor.phase(stretch, calls)
        core = range(int(measured.rows[0]), int(measured.rows[-1]) + 1)
        dosages, calls = predictor.impute(core, stretch, phasings)[measured.rows - core.start], phasings[0]
    else:
        dosages = predictor.complete(stretch, calls, samples)
        dosages, calls = dosages[inner], ordered_by(dosages, calls)
    homozygous = predictor.homozygous(measured.rows, stretch, calls, samples)
    cells = settle(dosages, described, calls, predictor.ploidy(samples), homozygous).cells

    row, sample = np.nonzero(hidden)
    row, sample = (index[IS_COMPLETE[truth[hidden]]] for index in (row, sample))
    pairs, known = cells[row, sample].view(np.uint8).reshape(-1, 2), truth[row, sample]
    pairs = np.where(pairs == SAME_AS_FIRST, pairs[:, :1], pairs)
    dosage = np.where(pairs == NO_HAPLOTYPE, 0, pairs % CALLED).sum(axis=1, dtype=np.float64)
    x, whole = CERTAIN * ALT_COUNT[known].astype(np.float64), CERTAIN * PLOIDY[known].astype(np.float64)
    alt_is_major = predictor.reference.frequency[measured.rows][row] > 0.5
    x, y = np.where(alt_is_major, whole - x, x), np.where(alt_is_major, whole - dosage, dosage)
    right = (pairs >= CALLED).sum(axis=1) == ALT_COUNT[known]
    for column, values in enumerate([np.ones_like(x), x, y, x * x, y * y, x * y, right, x == 0]):
        measured.by_row[:, column] += np.bincount(row, values, len(measured.rows))
        measured.by_sample[samples, column] = np.bincount(sample, values, truth.shape[1])


def _draw(positions: NDArray[np.int32], names: list[str]) -> NDArray[np.bool_]:
    """Hash each position with each sample's name, so that the order of samples and rows changes nothing."""
    keys = np.array([zlib.crc32(name.encode()) for name in names], np.uint64) << np.uint64(32)
    mixed = positions.astype(np.uint64)[:, None] | keys
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(31)
        mixed *= np.uint64(multiplier)
    return np.asarray(mixed < np.uint64(HIDDEN_SHARE * 2**64))
