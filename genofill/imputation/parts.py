"""Impute one region and write its part of every file; later, read back what `finish` needs of it."""

from contextlib import ExitStack
from dataclasses import dataclass, fields

import numpy as np

from genofill.imputation.hidden_check import measure
from genofill.imputation.impute import impute_region
from genofill.imputation.lines import Lines, make_lines
from genofill.imputation.outputs import formats_of
from genofill.imputation.plan import Region
from genofill.imputation.predictor import Predictor
from genofill.imputation.tables import site_lines
from genofill.imputation.tally import Tally, tally_region
from genofill.imputation.workspace import Workspace
from genofill_core.compiled.threads import thread_map
from genofill_core.progress import Progress, Report
from genofill_core.writers import index
from genofill_core.writers.format import Part, Piece
from genofill_core.writers.records import Records
from models_store.files import draft_folder

SITES = "sites"
SLAB_CELLS, SLAB_ROWS = 1 << 22, 1 << 13  # what one thread encodes at a time


def make_parts(work: Workspace, region: Region, report: Report) -> None:
    predictor = Predictor(work, region)
    with draft_folder(work.job.work_dir) as scratch:
        imputed = measured = None
        if region.method != "none":
            imputed = impute_region(predictor, scratch, report)
            measured = measure(predictor, imputed.filled)
        lines = make_lines(predictor, imputed, measured)
        runs = _write(work, region, lines)
    with work.publishing(region, "sums") as file:
        np.savez(file, runs=runs, **vars(tally_region(predictor, lines, measured)))
    report(Progress("impute", 1, 1))


def _write(work: Workspace, region: Region, lines: Lines) -> index.Runs:
    """Return the index of the part that has one."""
    formats, site_checks = formats_of(work), work.site_checks
    name, n_samples = work.cohort.chromosomes[region.chromosome].name, len(work.cohort.samples)

    def encode(task: tuple[str, int, int]) -> Piece:
        kind, start, length = task
        slab = lines.frame.slice(start, length)
        if kind == SITES:
            return Piece(site_lines(name, slab, site_checks))
        kept = slab if slab["written"].all() else slab.filter("written")
        if kept.is_empty():
            return Piece(b"")
        return formats[kind].encode(Records(chromosome=name, variants=kept, cells=lines.cells(kept, n_samples)))

    rows = dict.fromkeys(formats, int(np.clip(SLAB_CELLS // n_samples, 1, SLAB_ROWS)))
    tasks = [
        (kind, start, length)
        for kind, length in {SITES: 4 * SLAB_ROWS, **rows}.items()
        for start in range(0, len(lines.frame), length)
    ]
    runs = [np.empty(0, index.RUN)]
    with ExitStack() as stack:
        files = {kind: stack.enter_context(work.publishing(region, kind)) for kind in (SITES, *formats)}
        for (kind, _, _), piece in zip(tasks, thread_map(encode, tasks), strict=True):
            runs.append(index.shifted(piece.runs, files[kind].tell()))
            files[kind].write(piece.data)
    return np.concatenate(runs)


@dataclass(frozen=True, eq=False)
class Done:
    """A region whose parts are written."""

    work: Workspace
    region: Region
    runs: index.Runs
    tally: Tally

    @property
    def chromosome(self) -> str:
        return self.work.cohort.chromosomes[self.region.chromosome].name

    def part(self, kind: str) -> Part:
        return Part(self.chromosome, self.work.path(self.region, kind), self.runs, int(self.tally.written))


def read_done(work: Workspace, region: Region) -> Done:
    with np.load(work.path(region, "sums")) as saved:
        return Done(
            work, region, saved["runs"], Tally(**{field.name: saved[field.name][()] for field in fields(Tally)})
        )
