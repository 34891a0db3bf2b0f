"""Score a model on a panel's scoring samples.

The masks depend only on the panel's seed, the bin and the site. So any two models of a panel can be compared on any
rows that they share, however their cores were cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.calls import ALT_COUNT, CERTAIN, IS_COMPLETE, PLOIDY, Calls, Dosages, hide
from genofill_core.data.reference import Reference
from genofill_core.evaluation.moments import Moments
from genofill_core.models.bins import DEFAULT_BINS, MAF_EDGES, MissingRateBin
from genofill_core.models.contract import Model, Window
from genofill_core.models.masks import draw_mask
from models_store.manifests import BinScore, Score
from models_store.row_scores import RowScores

BLOCK_SITES = 4096  # masks are drawn, and the truth is read, for one block of sites at a time
N_ARRAYS = 5  # the scoring samples are spread over this many arrays, and every site is absent from one at least
_MARGIN_BLOCKS = 16  # no model reads further than this beyond the rows that it answers for

# What is summed over a row's hidden genotypes, after the `Moments` of the minor allele.
_ERROR, _BASELINE_ERROR, _ROUNDS_WRONG, _N_SUMS = range(len(Moments._fields), len(Moments._fields) + 4)
_SCORED_PLOIDY = PLOIDY * IS_COMPLETE
_whole = cast(type[int], np.int64)  # in a kernel, int() would leave a byte unsigned

Totals = NDArray[np.float64]  # (MAF bins, sums). They add up over regions


@dataclass(frozen=True, eq=False)
class Scored:
    totals: Totals
    rows: RowScores

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.sum([part.totals for part in parts], axis=0), RowScores.joined([part.rows for part in parts]))


class Scorer:
    def __init__(self, reference: Reference, samples: NDArray[np.int32], seed: int) -> None:
        """`reference` is the panel's learning reference, and `samples` are those that it leaves out."""
        self._reference, self._samples, self._seed = reference, samples, seed
        site = reference.site
        first_sites = np.arange(0, int(site[-1]) + 1, BLOCK_SITES, dtype=np.int32)
        self._edges: list[int] = [*np.searchsorted(site, first_sites).tolist(), len(site)]
        self._arrays: dict[tuple[MissingRateBin, int, int], NDArray[np.int32]] = {}
        self._truths: dict[int, Calls] = {}

    def score(self, model: Model, regions: Sequence[range], bin_: MissingRateBin) -> list[Scored]:
        """Each region is a window of its own, as in a job: mosaic is calibrated for windows of that length."""
        scored = []
        for region in regions:
            sums = np.zeros((len(region), _N_SUMS))
            if len(self._samples):
                self._try(model, region, bin_, sums)
            scored.append(self._scored(region, sums))
        return scored

    def unscored(self, region: range) -> Scored:
        return self._scored(region, np.zeros((len(region), _N_SUMS)))

    def _scored(self, region: range, sums: NDArray[np.float64]) -> Scored:
        maf_bin = np.searchsorted(
            np.array(MAF_EDGES[1:-1], np.float32), self._reference.maf[region.start : region.stop]
        )
        totals = np.array([np.bincount(maf_bin, column, len(MAF_EDGES) - 1) for column in sums.T], np.float64).T
        moments = Moments.from_columns(sums)
        rows = RowScores(
            hidden=moments.n.astype(np.uint16),
            error=sums[:, _ERROR].astype(np.float32),
            baseline_error=sums[:, _BASELINE_ERROR].astype(np.float32),
            # A correlation would flatter rare sites: one carrier with a dosage of 0.05, among zeros, is perfect.
            r2=moments.explained(sums[:, _ERROR]).astype(np.float16),
        )
        return Scored(totals, rows)

    def _try(self, model: Model, core: range, bin_: MissingRateBin, sums: NDArray[np.float64]) -> None:
        own = self._blocks(core)
        near = range(max(0, own.start - _MARGIN_BLOCKS), min(len(self._edges) - 1, own.stop + _MARGIN_BLOCKS))
        self._truths = {block: calls for block, calls in self._truths.items() if block in near}
        truth, frequency = self._truth(np.arange(core.start, core.stop)), self._reference.frequency[core.start :]
        count = 1 if bin_.is_scattered else min(N_ARRAYS, len(self._samples))
        for index in range(count):
            if bin_.is_scattered:
                typed = np.arange(self._edges[near.start], self._edges[near.stop], dtype=np.int32)
            else:
                typed = np.concatenate([self._array(bin_, block, index, count) for block in near])
            reach = model.reach(core, typed)
            typed = _within(typed, range(min(reach.start, core.start), max(reach.stop, core.stop)))
            shown = np.ascontiguousarray(self._truth(typed)[:, index::count])
            if bin_.is_scattered:
                gaps = self._gaps(bin_, typed)
                shown, hidden = np.where(gaps, hide(shown), shown), gaps[core.start - typed[0] :][: len(core)]
            else:
                hidden = np.ones((len(core), 1), bool)
                hidden[_within(typed, core) - core.start] = False
            dosages = np.ascontiguousarray(model.impute(Window(core=core, rows=typed, calls=shown)))
            if dosages.shape != (len(core), 2 * shown.shape[1]):
                raise ValueError(f"the model gave {dosages.shape} dosages for {len(core)} rows of {shown.shape[1]}")
            _add_sums(dosages, truth, index, count, hidden, frequency[: len(core)].copy(), sums)

    def _blocks(self, rows: range) -> range:
        site = self._reference.site
        return range(site[rows.start] // BLOCK_SITES, site[rows.stop - 1] // BLOCK_SITES + 1)

    def _truth(self, rows: NDArray[np.integer]) -> Calls:
        """Return (rows, scoring samples). All bins and arrays share what has been read."""
        haplotypes, cuts = self._reference.haplotypes, np.searchsorted(rows, self._edges)
        assert haplotypes is not None
        parts = [np.empty((0, len(self._samples)), np.uint8)]
        for block in np.flatnonzero(np.diff(cuts)).tolist():
            start, stop = self._edges[block : block + 2]
            if block not in self._truths:
                self._truths[block] = haplotypes.calls(range(start, stop), self._samples)
            parts.append(self._truths[block][rows[cuts[block] : cuts[block + 1]] - start])
        return np.concatenate(parts)

    def _rng(self, bin_: MissingRateBin, *place: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, DEFAULT_BINS.index(bin_), *place])

    def _array(self, bin_: MissingRateBin, block: int, index: int, count: int) -> NDArray[np.int32]:
        """Return the rows of a block that one array has. The arrays' rates are spread evenly over the bin."""
        if (bin_, block, index) not in self._arrays:
            rate = bin_.low + (bin_.high - bin_.low) * (index + 0.5) / count
            start, stop = self._edges[block : block + 2]
            site = self._reference.site[start:stop]
            # Arrays prefer common sites, so one array must lack each, or some would never be hidden.
            must_lack = (site % N_ARRAYS) == index
            maf = np.where(must_lack, np.float32(0), self._reference.maf[start:stop])
            hidden = draw_mask(MissingRateBin(rate, rate), maf, site, 1, self._rng(bin_, block, index))[:, 0]
            self._arrays[bin_, block, index] = (start + np.flatnonzero(~hidden & ~must_lack)).astype(np.int32)
        return self._arrays[bin_, block, index]

    def _gaps(self, bin_: MissingRateBin, rows: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Return (rows, scoring samples), True where hidden. The samples' rates are spread evenly over the bin."""
        count, blocks = len(self._samples), self._blocks(range(rows[0], rows[-1] + 1))
        rates = bin_.low + (bin_.high - bin_.low) * (np.arange(count) + 0.5) / count
        n_sites = self._reference.site[rows[-1]] + 1  # a block's first draws don't depend on how many follow
        shapes = {block: (min(BLOCK_SITES, n_sites - block * BLOCK_SITES), count) for block in blocks}
        by_site = np.vstack([self._rng(bin_, block).random(shapes[block], np.float32) < rates for block in blocks])
        return np.asarray(by_site[self._reference.site[rows] - blocks.start * BLOCK_SITES])


def _within(typed_rows: NDArray[np.int32], rows: range) -> NDArray[np.int32]:
    start, stop = np.searchsorted(typed_rows, np.array([rows.start, rows.stop], np.int32))
    return typed_rows[start:stop]


@kernel
def _add_sums(
    dosages: Dosages,
    truth: Calls,
    first: int,
    stride: int,
    hidden: NDArray[np.bool_],
    frequency: NDArray[np.float32],
    sums: NDArray[np.float64],
) -> None:
    """The dosages are those of truth[:, first::stride]. `hidden` has a column for each of them, or one for all."""
    spread = int(hidden.shape[1] > 1)
    for row in range(len(truth)):
        share = np.float64(frequency[row])
        if not 0 < share < 1 or not (spread or hidden[row, 0]):
            continue
        n = sum_x = sum_y = xx = yy = xy = wrong = pp = px = 0  # of the minor allele; y is in percent, p is ploidy
        for sample in range(dosages.shape[1] // 2):
            call = truth[row, first + stride * sample]
            ploidy = _whole(_SCORED_PLOIDY[call])
            if not (ploidy and hidden[row, spread * sample]):
                continue
            n, pp = n + 1, pp + ploidy * ploidy
            x = _whole(ALT_COUNT[call])
            y = _whole(dosages[row, 2 * sample]) + _whole(dosages[row, 2 * sample + 1]) * (ploidy - 1)
            if x or y or share > 0.5:
                wrong += int(2 * y > CERTAIN) + int(2 * y >= 3 * CERTAIN) != x  # a half rounds to the even count
                if share > 0.5:
                    x, y = ploidy - x, CERTAIN * ploidy - y
                sum_x, sum_y, xx, yy, xy, px = sum_x + x, sum_y + y, xx + x * x, yy + y * y, xy + x * y, px + ploidy * x
        maf = min(share, 1 - share)
        error, baseline = (CERTAIN**2 * xx - 2 * CERTAIN * xy + yy) / CERTAIN**2, maf * (maf * pp - 2 * px) + xx
        moments = float(n), float(sum_x), sum_y / CERTAIN, float(xx), yy / CERTAIN**2, xy / CERTAIN
        for column, value in enumerate((*moments, error, max(baseline, 0.0), float(wrong))):
            sums[row, column] += value


def summarise(totals: Totals) -> BinScore:
    names = [f"{low:g}-{high:g}" for low, high in pairwise(MAF_EDGES)]
    return BinScore(
        **_score(totals.sum(axis=0)).model_dump(), by_maf=dict(zip(names, map(_score, totals), strict=True))
    )


def _score(total: NDArray[np.float64]) -> Score:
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
