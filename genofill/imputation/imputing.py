"""The stage that imputes each chunk, tests it and writes it at once, so that no dosage is stored twice."""

from dataclasses import dataclass

import numpy as np

from genofill.imputation.accuracy.measuring import measure
from genofill.imputation.filling.batches import impute_chunk
from genofill.imputation.filling.imputer import Imputer
from genofill.imputation.filling.view import ChunkView
from genofill.imputation.plan import Chunk
from genofill.imputation.stage import ChunkStage
from genofill.imputation.summary.chunk_sums import sum_up
from genofill.imputation.summary.figures import summarise
from genofill.imputation.workspace import Workspace
from genofill.imputation.writing.chunk_files import write_chunk
from genofill.imputation.writing.site_records import site_records
from genofill.quality import Quality
from genofill.spec import Step
from genofill_core.progress import Progress, Report
from models_store.files import draft_folder


@dataclass
class Imputing(ChunkStage):
    imputer: type[Imputer]
    name = "impute"

    def plan(self, work: Workspace, report: Report) -> list[Step]:
        return self.tasks(work, ((one, _weight(ChunkView(work, one))) for one in work.plan.chunks), needs_keras=True)

    def run_chunk(self, work: Workspace, chunk: Chunk, report: Report) -> None:
        imputer, imputed, measured = self.imputer(ChunkView(work, chunk)), None, None
        with draft_folder(work.job.work_dir) as scratch:
            if chunk.is_modelled:
                imputed = impute_chunk(imputer, scratch, report)
                measured = measure(imputer, imputed.filled)
            records = site_records(imputer, imputed, measured)
            runs = write_chunk(work, chunk, records)
        with work.publishing(chunk, "sums") as file:
            np.savez(file, runs=runs, **vars(sum_up(imputer.view, records, measured)))
        report(Progress(self.name, 1, 1))

    def merge(self, work: Workspace, quality: Quality) -> None:
        summarise(quality, work)


def _weight(view: ChunkView) -> float:
    """Roughly, in the time that it takes to write one row."""
    chunk = view.chunk
    modelled = chunk.is_modelled * len(chunk.rows) * (200 if chunk.needs_keras else 1)
    return 1 + modelled + 10 * len(view.typed) + chunk.passed[1] - chunk.passed[0]
