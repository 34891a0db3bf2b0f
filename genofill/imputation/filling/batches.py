"""Impute one chunk, a batch of samples at a time, so that memory doesn't grow with the cohort."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.accuracy.hiding import IS_GAP
from genofill.imputation.accuracy.strata import N_CERTAINTIES, certainties
from genofill.imputation.filling.first_pass import read_layers
from genofill.imputation.filling.imputer import Imputer
from genofill_core.data.call_file import CallFile
from genofill_core.progress import Progress, Report
from genofill_core.writers.calling import FILLED, N_SUMS, Sums
from genofill_core.writers.records import Pairs

KEPT_PAIRS = 1 << 26


@dataclass(frozen=True, eq=False)
class Imputed:
    """A chunk's pairs: in memory if they are few enough, else in a file for each batch."""

    batches: list[Pairs | CallFile]
    sums: Sums
    filled: NDArray[np.int64]  # (typed rows, N_CERTAINTIES): the missing calls, by how sure the model is of them
    agreement: NDArray[np.int64]  # see `Called`; all 0 unless the models predict each call without it

    def pairs(self, start: int, stop: int) -> Pairs:
        """Rows count from the chunk's first."""
        parts = [
            batch.read(start, stop).view(np.uint16) if isinstance(batch, CallFile) else batch[start:stop]
            for batch in self.batches
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def impute_chunk(imputer: Imputer, scratch: Path, report: Report) -> Imputed:
    view, chunk, batches = imputer.view, imputer.view.chunk, imputer.view.work.batches(len(imputer.view.chunk.rows))
    window = imputer.window(with_keras=not chunk.has_first_pass)
    shapes = (len(chunk.rows), N_SUMS), (len(view.typed), N_CERTAINTIES), (batches[-1].stop, 2)
    imputed = Imputed([], *(np.zeros(shape, np.int64) for shape in shapes))
    rows, typed_rows = np.arange(chunk.start_row, chunk.stop_row), view.rows_of(view.typed) - chunk.start_row
    for done, samples in enumerate(batches):
        report(Progress("impute", done, len(batches)))
        layers = read_layers(imputer, window, samples)
        dosages = imputer.impute(chunk.rows, window, layers)
        pairs, sums, agreement = view.call(rows, dosages, window, layers[0], samples)
        imputed.sums[:] += sums
        if sums[:, FILLED].any():
            typed, sample = np.nonzero(IS_GAP.take(layers[0, view.typed.start - window.start :][: len(view.typed)]))
            places = typed * N_CERTAINTIES + certainties(pairs[typed_rows[typed], sample], chunk.phased)
            imputed.filled[:] += np.bincount(places, minlength=imputed.filled.size).reshape(imputed.filled.shape)
        imputed.agreement[samples] = agreement * imputer.leaves_one_out().all()
        if len(rows) * batches[-1].stop <= KEPT_PAIRS:
            imputed.batches.append(pairs)
        else:
            imputed.batches.append(file := CallFile(scratch / f"batch-{done}", dosages.shape[1]))
            file.append(pairs.view(np.uint8))
        del dosages, pairs
    return imputed
