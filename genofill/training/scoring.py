"""Score a model on a panel's scoring samples.

The masks depend only on the panel's seed, the bin and the site. So any two models of a panel can be compared on any
rows that they share, however their cores were cut.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import ALT_COUNT, CERTAIN, IS_COMPLETE, PLOIDY, Calls, hide
from genofill_core.data.reference import Reference
from genofill_core.evaluation.moments import Moments
from genofill_core.models.bins import DEFAULT_BINS, MAF_EDGES, MissingRateBin
from genofill_core.models.contract import Model, Window
from genofill_core.models.masks import draw_mask
from models_store.bundles import RowScores
from models_store.manifests import BinScore, Score

BLOCK_SITES = 4096  # masks are drawn for one block of sites at a time
PIECE_ROWS = 1 << 15  # scored at a time
N_ARRAYS = 5  # the scoring samples are spread over this many arrays, and every site is absent from one at least

# What is summed over a row's hidden genotypes, after the `Moments` of the minor allele.
_ERROR, _BASELINE_ERROR, _ROUNDS_WRONG, _N_SUMS = range(len(Moments._fields), len(Moments._fields) + 4)


@dataclass(frozen=True, eq=False)
class _Group:
    samples: NDArray[np.int32]
    typed_rows: NDArray[np.int32]  # along the whole chromosome


class Scorer:
    def __init__(self, reference: Reference, samples: NDArray[np.int32], seed: int) -> None:
        """`reference` is the panel's learning reference, and `samples` are those that it leaves out."""
        assert reference.haplotypes is not None
        self._reference, self._haplotypes = reference, reference.haplotypes
        self._samples, self._seed = samples, seed
        site = reference.site
        self._block_edges = [*np.searchsorted(site, np.arange(0, site[-1] + 1, BLOCK_SITES)).tolist(), len(site)]
        self._groups: dict[MissingRateBin, list[_Group]] = {}

    def score(self, model: Model, core: range, bin_: MissingRateBin) -> tuple[BinScore, RowScores]:
        sums = np.zeros((len(core), _N_SUMS))
        for group in self._groups_for(bin_):
            for piece in self._pieces(core):
                sums[piece.start - core.start : piece.stop - core.start] += self._try(model, piece, bin_, group)
        maf = self._reference.maf[core.start : core.stop]
        by_maf = {
            f"{low:g}-{high:g}": _summarise(sums[(maf > low) & (maf <= high)]) for low, high in pairwise(MAF_EDGES)
        }
        moments = Moments.from_columns(sums)
        rows = RowScores(
            hidden=moments.n.astype(np.uint16),
            error=sums[:, _ERROR].astype(np.float32),
            baseline_error=sums[:, _BASELINE_ERROR].astype(np.float32),
            # A correlation would flatter rare sites: one carrier with a dosage of 0.05, among zeros, is perfect.
            r2=moments.explained(sums[:, _ERROR]).astype(np.float16),
        )
        return BinScore(**_summarise(sums).model_dump(), by_maf=by_maf), rows

    def _pieces(self, core: range) -> Iterator[range]:
        site = self._reference.site
        cuts = np.searchsorted(site, site[core.start : core.stop : PIECE_ROWS]).tolist()[1:]
        return (range(start, stop) for start, stop in pairwise([core.start, *cuts, core.stop]))

    def _groups_for(self, bin_: MissingRateBin) -> list[_Group]:
        if not len(self._samples):
            return []
        if bin_.is_scattered:
            return [_Group(self._samples, np.arange(len(self._reference.site), dtype=np.int32))]
        if bin_ not in self._groups:
            count = min(N_ARRAYS, len(self._samples))
            self._groups[bin_] = [_Group(self._samples[i::count], self._array(bin_, i, count)) for i in range(count)]
        return self._groups[bin_]

    def _rng(self, bin_: MissingRateBin, *place: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, DEFAULT_BINS.index(bin_), *place])

    def _array(self, bin_: MissingRateBin, index: int, count: int) -> NDArray[np.int32]:
        """Return the rows that one array has. The arrays' rates are spread evenly over the bin."""
        rate = bin_.low + (bin_.high - bin_.low) * (index + 0.5) / count
        typed = []
        for block, (start, stop) in enumerate(pairwise(self._block_edges)):
            site = self._reference.site[start:stop]
            # Arrays prefer common sites, so one array must lack each, or some would never be hidden.
            must_lack = (site % N_ARRAYS) == index
            maf = np.where(must_lack, np.float32(0), self._reference.maf[start:stop])
            hidden = draw_mask(MissingRateBin(rate, rate), maf, site, 1, self._rng(bin_, block, index))[:, 0]
            typed.append(start + np.flatnonzero(~hidden & ~must_lack))
        return np.concatenate(typed).astype(np.int32)

    def _hidden(self, bin_: MissingRateBin, group: _Group, rows: range) -> NDArray[np.bool_]:
        """Return (rows, the group's samples)."""
        if not bin_.is_scattered:
            lacking = np.ones(len(rows), bool)
            lacking[_within(group.typed_rows, rows) - rows.start] = False
            return np.broadcast_to(lacking[:, None], (len(rows), len(group.samples)))
        count = len(group.samples)
        rates = bin_.low + (bin_.high - bin_.low) * (np.arange(count) + 0.5) / count
        site = self._reference.site[rows.start : rows.stop]
        blocks = range(site[0] // BLOCK_SITES, site[-1] // BLOCK_SITES + 1)
        by_site = np.vstack(
            [self._rng(bin_, block).random((BLOCK_SITES, count), np.float32) < rates for block in blocks]
        )
        return np.asarray(by_site[site - blocks.start * BLOCK_SITES])

    def _try(self, model: Model, piece: range, bin_: MissingRateBin, group: _Group) -> NDArray[np.float64]:
        reach = model.reach(piece, group.typed_rows)
        reach = range(min(reach.start, piece.start), max(reach.stop, piece.stop))
        truth, hidden = self._haplotypes.calls(reach, group.samples), self._hidden(bin_, group, reach)
        typed = _within(group.typed_rows, reach)
        shown = truth[typed - reach.start]
        dosages = model.impute(
            Window(core=piece, rows=typed, calls=np.where(hidden[typed - reach.start], hide(shown), shown))
        )
        inner = slice(piece.start - reach.start, piece.stop - reach.start)
        return _sums(dosages, truth[inner], hidden[inner], self._reference.frequency[piece.start : piece.stop])


def _within(typed_rows: NDArray[np.int32], rows: range) -> NDArray[np.int32]:
    start, stop = np.searchsorted(typed_rows, np.array([rows.start, rows.stop], np.int32))
    return typed_rows[start:stop]


def _sums(
    dosages: NDArray[np.uint8], truth: Calls, hidden: NDArray[np.bool_], frequency: NDArray[np.float32]
) -> NDArray[np.float64]:
    scored = hidden & IS_COMPLETE[truth] & ((frequency > 0) & (frequency < 1))[:, None]
    ploidy = (PLOIDY[truth] * scored).astype(np.float32)
    x = (ALT_COUNT[truth] * scored).astype(np.float32)
    y = (dosages[:, 0::2] * (ploidy > 0) + dosages[:, 1::2] * (ploidy > 1)) / np.float32(CERTAIN)
    errors = (x - y) ** 2, (ploidy * frequency[:, None] - x) ** 2, np.rint(y) != x
    alt_is_major = frequency > 0.5
    for counts in (x, y):
        counts[alt_is_major] = ploidy[alt_is_major] - counts[alt_is_major]
    return np.stack([part.sum(axis=1, dtype=np.float64) for part in (*Moments.terms(x, y, scored), *errors)], axis=1)


def _summarise(sums: NDArray[np.float64]) -> Score:
    total = sums.sum(axis=0)
    moments = Moments.from_columns(total)
    if not (hidden := int(moments.n)):
        return Score(hidden=0, mse=None, baseline_mse=None, error_rate=None, r2=None)
    return Score(
        hidden=hidden,
        mse=total[_ERROR] / hidden,
        baseline_mse=total[_BASELINE_ERROR] / hidden,
        error_rate=total[_ROUNDS_WRONG] / hidden,
        r2=float(moments.r2()) if moments.truth_varies else None,
    )
