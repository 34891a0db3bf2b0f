"""Phase a region, or with no panel complete it, and later turn its samples to match the regions before it."""

from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.plan import Region
from genofill.imputation.predictor import FLANK_SITES, Predictor
from genofill.imputation.workspace import GROUP_CALLS, Workspace, read_calls
from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import ABSENT, UNPHASED, Calls, Dosages, first_allele, second_allele
from genofill_core.phasing import switches
from genofill_core.phasing.ordering import HAPLOTYPES_EXCHANGED
from genofill_core.progress import Progress, Report
from genofill_core.writers.columns import read_columns
from models_store.files import draft_folder

_EDGE_SITES = FLANK_SITES // 2  # on each side of a border; the rest of a flank is phased less well


def run_first_pass(work: Workspace, region: Region, report: Report) -> None:
    """Save layers of (window, samples): one for each phasing, or with no panel the two haplotypes' dosages."""
    predictor = Predictor(work, region)
    window = predictor.window(with_keras=False)
    groups = work.groups(len(window))
    lefts, rights, anchored, saved = [], [], [], []
    with draft_folder(work.job.work_dir) as scratch:
        for done, samples in enumerate(groups):
            report(Progress("phase", done, len(groups)))
            calls = read_calls(predictor.chromosome, window, samples)
            if region.method == "self":
                dosages = predictor.complete(window, calls, samples)
                layers, best = np.stack([dosages[:, 0::2], dosages[:, 1::2]]), ordered_by(dosages, calls)
            else:
                layers = predictor.phase(window, calls)
                best = layers[0]
            saved.append(CallFile(scratch / str(done), len(samples)))
            saved[-1].append(layers.reshape(-1, len(samples)))
            lefts.append(_edge(best, window, predictor.typed.start))
            rights.append(_edge(best, window, predictor.typed.stop))
            anchored.append(_has_own_phase(calls))
        order = np.argsort(np.concatenate(groups))
        _join_groups(saved, order, len(window), scratch / "all").replace(work.path(region, "first"))
    with work.publishing(region, "edges") as file:
        left, right, has_phase = np.hstack(lefts), np.hstack(rights), np.hstack(anchored)
        np.savez(file, left=left[:, order], right=right[:, order], anchored=has_phase[order])


def read_first_pass(work: Workspace, region: Region, window: range) -> Iterator[NDArray[np.uint8]]:
    """Yield each batch's layers, in the phase of the whole chromosome."""
    turned, saved = _turned(work, region), CallFile(work.path(region, "first"), len(work.cohort.samples))
    for samples in work.batches():
        layers, own = read_columns(saved, 0, len(saved), samples), turned[samples]
        layers = layers.reshape(len(saved) // len(window), len(window), len(own))
        if own.any():
            layers[:, :, own] = (
                layers[::-1, :, own] if region.method == "self" else HAPLOTYPES_EXCHANGED[layers[:, :, own]]
            )
        yield layers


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


def ordered_by(dosages: Dosages, calls: Calls) -> Calls:
    """Put the alleles of unphased calls in the order that the dosages favour."""
    first, second = first_allele(calls), second_allele(calls)
    # Exchanging the two bits of an allele ranks REF below MISSING below ALT.
    rank_first, rank_second = first >> 1 | (first & 1) << 1, second >> 1 | (second & 1) << 1
    wrong = (calls >= UNPHASED) & ((rank_first > rank_second) != (dosages[:, 0::2] > dosages[:, 1::2]))
    return np.where(wrong, second | first << 2, first | second << 2)


def _edge(calls: Calls, window: range, border: int) -> Calls:
    return calls[max(0, border - _EDGE_SITES - window.start) : border + _EDGE_SITES - window.start].copy()


def _has_own_phase(calls: Calls) -> NDArray[np.bool_]:
    first, second = first_allele(calls), second_allele(calls)
    return np.asarray(((calls < UNPHASED) & (first != second) & (second != ABSENT)).any(axis=0))


def _turned(work: Workspace, region: Region) -> NDArray[np.bool_]:
    """Whose haplotypes to exchange. A sample that came with a phase keeps it."""
    before = reversed(work.plan.regions[: region.index + 1])
    chain = list(takewhile(lambda other: other.chromosome == region.chromosome and other.has_first_pass, before))
    turned = np.zeros(len(work.cohort.samples), bool)
    for previous, following in pairwise(reversed(chain)):
        if following.index not in work.turned:
            with np.load(work.path(previous, "edges")) as left, np.load(work.path(following, "edges")) as right:
                work.turned[following.index] = (turned ^ switches(left["right"], right["left"])) & ~right["anchored"]
        turned = work.turned[following.index]
    return turned
