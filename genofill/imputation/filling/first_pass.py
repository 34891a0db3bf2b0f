"""Phase a chunk, or with no panel complete it, and later exchange haplotypes to match the chunks before it."""

from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.filling.imputer import FLANK_SITES, Imputer, Layers
from genofill.imputation.filling.view import ChunkView
from genofill.imputation.plan import Chunk
from genofill.imputation.stage import ChunkStage
from genofill.imputation.workspace import GROUP_CALLS, Workspace
from genofill.spec import Step
from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import ABSENT, UNPHASED, Calls, first_allele, second_allele
from genofill_core.phasing import switches
from genofill_core.progress import Progress, Report
from genofill_core.writers.columns import read_columns
from models_store.files import draft_folder

_EDGE_SITES = FLANK_SITES // 2  # on each side of a border; the rest of a flank is phased less well


@dataclass
class FirstPass(ChunkStage):
    imputer: type[Imputer]
    name = "phase"

    def plan(self, work: Workspace, report: Report) -> list[Step]:
        views = (ChunkView(work, chunk) for chunk in work.plan.chunks if chunk.has_first_pass)
        return self.tasks(work, ((view.chunk, 1 + 100 * len(view.typed)) for view in views), needs_keras=False)

    def run_chunk(self, work: Workspace, chunk: Chunk, report: Report) -> None:
        imputer = self.imputer(view := ChunkView(work, chunk))
        window = imputer.window(with_keras=False)
        groups = work.groups(len(window))
        edges, saved = [], []
        with draft_folder(work.job.work_dir) as scratch:
            for done, samples in enumerate(groups):
                report(Progress(self.name, done, len(groups)))
                layers = imputer.first_pass(window, calls := view.calls(window, samples), samples)
                saved.append(CallFile(scratch / str(done), len(samples)))
                saved[-1].append(layers.reshape(-1, len(samples)))
                borders = (_edge(layers[0], window, border) for border in (view.typed.start, view.typed.stop))
                edges.append((*borders, _has_own_phase(calls)))
            order = np.argsort(np.concatenate(groups))
            work.publish(_join_groups(saved, order, len(window), scratch / "all"), chunk, "first")
        left, right, anchored = (np.hstack(own)[..., order] for own in zip(*edges, strict=True))
        with work.publishing(chunk, "edges") as file:
            np.savez(file, left=left, right=right, anchored=anchored)


def read_layers(imputer: Imputer, window: range, samples: slice) -> Layers:
    """In the phase of the whole chromosome."""
    work, chunk = imputer.view.work, imputer.view.chunk
    if not chunk.has_first_pass:
        return imputer.view.calls(window, samples)[None]
    own, saved = _exchanged(work, chunk)[samples], CallFile(work.path(chunk, "first"), len(work.cohort.samples))
    layers = read_columns(saved, 0, len(saved), samples).reshape(len(saved) // len(window), len(window), len(own))
    if own.any():
        layers[:, :, own] = imputer.exchange(layers[:, :, own])
    return layers


def _join_groups(groups: list[CallFile], order: NDArray[np.intp], n_sites: int, path: Path) -> Path:
    if len(groups) == 1:
        return groups[0].path
    joined, step = CallFile(path, len(order)), max(1, GROUP_CALLS // len(order))
    for layer in range(0, max(map(len, groups)), n_sites):
        for start in range(0, n_sites, step):
            # A group that came phased has one layer, which stands for all.
            firsts = [start + layer % len(group) for group in groups]
            size = min(step, n_sites - start)
            blocks = [group.read(first, first + size) for group, first in zip(groups, firsts, strict=True)]
            joined.append(np.hstack(blocks).take(order, axis=1))
    return path


def _edge(calls: Calls, window: range, border: int) -> Calls:
    return calls[max(0, border - _EDGE_SITES - window.start) : border + _EDGE_SITES - window.start].copy()


def _has_own_phase(calls: Calls) -> NDArray[np.bool_]:
    first, second = first_allele(calls), second_allele(calls)
    return np.asarray(((calls < UNPHASED) & (first != second) & (second != ABSENT)).any(axis=0))


def _exchanged(work: Workspace, chunk: Chunk) -> NDArray[np.bool_]:
    """Whose haplotypes to exchange. A sample that came with a phase keeps it."""
    before = reversed(work.plan.chunks[: chunk.index + 1])
    chain = list(takewhile(lambda other: other.chromosome == chunk.chromosome and other.has_first_pass, before))
    exchanged = np.zeros(len(work.cohort.samples), bool)
    for previous, following in pairwise(reversed(chain)):
        if following.index not in work.exchanged:
            with np.load(work.path(previous, "edges")) as left, np.load(work.path(following, "edges")) as right:
                work.exchanged[following.index] = (exchanged ^ switches(left["right"], right["left"])) & ~right[
                    "anchored"
                ]
        exchanged = work.exchanged[following.index]
    return exchanged
