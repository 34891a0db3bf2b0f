"""Impute one region, a batch of samples at a time, so that memory doesn't grow with the cohort."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.first_pass import ordered_by, read_first_pass
from genofill.imputation.hiding import IS_GAP
from genofill.imputation.predictor import Predictor
from genofill.imputation.strata import N_CERTAINTIES, certainties
from genofill.imputation.workspace import read_calls
from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import Calls, Dosages
from genofill_core.progress import Progress, Report
from genofill_core.writers.records import Cells
from genofill_core.writers.settle import FILLED, N_SUMS, Sums, settle


@dataclass(frozen=True, eq=False)
class Imputed:
    """A region's cells: in memory if the cohort is one batch, else in a file for each batch."""

    batches: list[Cells | CallFile]
    sums: Sums
    filled: NDArray[np.int64]  # (typed rows, N_CERTAINTIES): the missing calls, by how sure the model is of them
    agreement: NDArray[np.int64]  # see `Settled`; all 0 unless the models predict each call without it

    def cells(self, start: int, stop: int) -> Cells:
        """Rows count from the region's first."""
        parts = [
            batch.read(start, stop).view(np.uint16) if isinstance(batch, CallFile) else batch[start:stop]
            for batch in self.batches
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def impute_region(predictor: Predictor, scratch: Path, report: Report) -> Imputed:
    region, batches = predictor.region, predictor.work.batches()
    window = predictor.window(with_keras=not region.has_first_pass)
    rows = predictor.describe(np.arange(region.start_row, region.stop_row), window)
    shapes = (len(region.rows), N_SUMS), (len(predictor.typed), N_CERTAINTIES), (batches[-1].stop, 2)
    imputed = Imputed([], *(np.zeros(shape, np.int64) for shape in shapes))
    typed_rows = np.flatnonzero(rows.typed >= 0)
    predictions = _predictions(predictor, window)
    for done, samples in enumerate(batches):
        report(Progress("impute", done, len(batches)))
        dosages, calls = next(predictions)
        homozygous = predictor.homozygous(np.arange(region.start_row, region.stop_row), window, calls, samples)
        cells, sums, agreement = settle(dosages, rows, calls, predictor.ploidy(samples), homozygous)
        imputed.sums[:] += sums
        if sums[:, FILLED].any():
            typed, sample = np.nonzero(IS_GAP.take(calls[rows.typed[typed_rows]]))
            places = typed * N_CERTAINTIES + certainties(cells[typed_rows[typed], sample], region.phased)
            imputed.filled[:] += np.bincount(places, minlength=imputed.filled.size).reshape(imputed.filled.shape)
        imputed.agreement[samples] = agreement * predictor.leaves_one_out().all()
        if len(batches) == 1:
            imputed.batches.append(cells)
        else:
            imputed.batches.append(file := CallFile(scratch / f"batch-{done}", dosages.shape[1]))
            file.append(cells.view(np.uint8))
        del dosages, cells
    return imputed


def _predictions(predictor: Predictor, window: range) -> Iterator[tuple[Dosages, Calls]]:
    """Yield each batch's dosages for the core, and its calls for the window in the same phase."""
    work, region = predictor.work, predictor.region
    first_passes = read_first_pass(work, region, window)
    for samples in work.batches():
        if region.method == "self":
            dosages = np.stack(list(next(first_passes)), axis=2).reshape(len(window), -1)
            calls = ordered_by(dosages, read_calls(predictor.chromosome, window, samples))
            yield dosages[region.start_row - window.start : region.stop_row - window.start], calls
        else:
            phasings = (
                next(first_passes) if region.needs_phasing else read_calls(predictor.chromosome, window, samples)[None]
            )
            yield predictor.impute(region.rows, window, phasings), phasings[0]
