"""Write a chunk's share of every file; later, read back what `finish` needs of it."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, fields

import numpy as np

from genofill.imputation.plan import Chunk
from genofill.imputation.summary.chunk_sums import ChunkSums
from genofill.imputation.workspace import Workspace
from genofill.imputation.writing.formats import formats_of
from genofill.imputation.writing.site_records import SiteRecords
from genofill.imputation.writing.tsv_files import site_lines
from genofill_core.compiled.threads import thread_map
from genofill_core.writers import index
from genofill_core.writers.format import ChunkFile, Piece
from genofill_core.writers.records import Records

SITES = "sites"
SLAB_PAIRS, SLAB_ROWS = 1 << 22, 1 << 13  # what one thread encodes at a time


def write_chunk(work: Workspace, chunk: Chunk, lines: SiteRecords) -> index.Runs:
    """Return the index of the file that has one."""
    formats, site_checks = formats_of(work), work.site_checks
    chromosome, n_samples = work.cohort.chromosomes[chunk.chromosome], len(work.cohort.samples)

    def encode(task: tuple[str, int, int]) -> Piece:
        kind, start, length = task
        slab = lines.frame.slice(start, length)
        if kind == SITES:
            return Piece(site_lines(chromosome, slab, site_checks))
        kept = slab if slab["written"].all() else slab.filter("written")
        if kept.is_empty():
            return Piece(b"")
        variants = chromosome.pack.unpacked(kept) if chromosome.pack else kept
        return formats[kind].encode(
            Records(chromosome=chromosome.name, variants=variants, pairs=lines.pairs(kept, n_samples))
        )

    rows = dict.fromkeys(formats, int(np.clip(SLAB_PAIRS // n_samples, 1, SLAB_ROWS)))
    tasks = [
        (kind, start, length)
        for kind, length in {SITES: 4 * SLAB_ROWS, **rows}.items()
        for start in range(0, len(lines.frame), length)
    ]
    runs = [np.empty(0, index.RUN)]
    with ExitStack() as stack:
        files = {kind: stack.enter_context(work.publishing(chunk, kind)) for kind in (SITES, *formats)}
        for (kind, _, _), piece in zip(tasks, thread_map(encode, tasks), strict=True):
            runs.append(index.shifted(piece.runs, files[kind].tell()))
            files[kind].write(piece.data)
    return np.concatenate(runs)


@dataclass(frozen=True, eq=False)
class Done:
    """A chunk whose files are written."""

    work: Workspace
    chunk: Chunk
    sums: ChunkSums

    @property
    def chromosome(self) -> str:
        return self.work.cohort.chromosomes[self.chunk.chromosome].name


def read_done(work: Workspace, chunk: Chunk) -> Done:
    with np.load(work.path(chunk, "sums")) as saved:
        return Done(work, chunk, ChunkSums(**{field.name: saved[field.name][()] for field in fields(ChunkSums)}))


def chunk_files(work: Workspace, kind: str) -> Iterator[ChunkFile]:
    for chunk in work.plan.chunks:
        with np.load(work.path(chunk, "sums")) as saved:
            name = work.cohort.chromosomes[chunk.chromosome].name
            yield ChunkFile(name, work.path(chunk, kind), saved["runs"], int(saved["written"]))
