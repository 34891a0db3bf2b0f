"""The result along the genome, and the stretches where it is weaker than the rest. None of them is left out."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.plan import WeakStretch
from genofill.imputation.summary.chunk_sums import BlockSums
from genofill.imputation.writing.chunk_files import Done
from genofill.quality import MAX_GENOME_POINTS, GenomePoint, RegionQuality, mean_of
from genofill_core.data.cohort import CohortChromosome

# A stretch is weak if its common sites fall short of the lower of these limits, by this much R2 in all.
_GOOD_R2, _BELOW_THE_USUAL, _SHORTFALL = 0.8, 0.2, 8
_SMOOTHED_BLOCKS = 5
_SITES_PER_POINT = 200


class Blocks(NamedTuple):
    """The blocks of one chromosome."""

    chromosome: CohortChromosome
    sums: NDArray[np.float32]  # (blocks, BlockSums)
    first_row: NDArray[np.int32]
    start: NDArray[np.int32]
    end: NDArray[np.int32]
    weak: list[WeakStretch]

    def runs(self, labels: NDArray[np.integer]) -> Iterator[tuple[int, BlockSums, dict[str, Any]]]:
        """Yield each run of blocks with one label: the label, the sums, and the figures that every place has."""
        firsts = np.flatnonzero(np.diff(labels, prepend=labels[0] - 1))
        totals = np.add.reduceat(self.sums, firsts, dtype=np.float64).tolist()
        for first, last, total in zip(firsts, np.roll(firsts, -1) - 1, totals, strict=True):
            sums = BlockSums(*total)
            place = dict(
                zip(
                    ("chromosome", "start", "end"),
                    self.chromosome.place(self.start[first], self.end[last]),
                    strict=True,
                )
            )
            sites = {"typed_sites": sums.typed, "imputed_sites": sums.imputed}
            r2 = {"mean_r2": mean_of(sums.r2, sums.with_r2), "mean_r2_common": mean_of(sums.common_r2, sums.common)}
            yield int(labels[first]), sums, place | sites | r2


def blocks_of(modelled: Sequence[Done]) -> list[Blocks]:
    chromosomes = []
    for number, group in groupby(modelled, lambda one: one.chunk.chromosome):
        own = list(group)
        first_row, start, end = np.concatenate([one.sums.block_places for one in own]).T
        weak = [stretch for stretch in own[0].work.plan.weak_stretches if stretch.chromosome == number]
        sums = np.concatenate([one.sums.blocks for one in own])
        chromosomes.append(Blocks(own[0].work.cohort.chromosomes[number], sums, first_row, start, end, weak))
    return chromosomes


def genome_points(chromosomes: Sequence[Blocks]) -> Iterator[GenomePoint]:
    chromosomes = [
        blocks for blocks in chromosomes if not blocks.chromosome.pack
    ]  # a pack's contigs lie in no known order
    sites = sum(int(np.ptp(blocks.first_row)) for blocks in chromosomes)
    n_points = int(np.clip(sites // _SITES_PER_POINT, 1, MAX_GENOME_POINTS))
    width = sum(int(blocks.end[-1] - blocks.start[0]) for blocks in chromosomes) // n_points + 1
    for blocks in chromosomes:
        yield from (GenomePoint(**figures) for _, _, figures in blocks.runs((blocks.start - blocks.start[0]) // width))


def stretches(chromosomes: Sequence[Blocks]) -> Iterator[RegionQuality]:
    """Cut each chromosome into its weak stretches and what lies between them."""
    every = BlockSums(*np.concatenate([blocks.sums for blocks in chromosomes]).T)
    judged, limit = every.common > 0, 0.0
    if judged.any():
        usual = np.median(every.common_r2[judged] / every.common[judged])
        limit = min(_GOOD_R2, float(usual) - _BELOW_THE_USUAL)
    for blocks in chromosomes:
        flags = [[], ["low R2"], *([stretch.reason] for stretch in blocks.weak)]
        labels, sums = np.zeros(len(blocks.sums), np.intp), BlockSums(*blocks.sums.T)
        for label, stretch in enumerate(blocks.weak, 2):
            labels[slice(*np.searchsorted(blocks.first_row, [stretch.start_row, stretch.stop_row]))] = label
        labels[_falls_short(limit * sums.common - sums.common_r2, labels == 0)] = 1
        for label, own, figures in blocks.runs(labels):
            filtered = {"filtered_sites": own.filtered_imputed, "filtered_typed_sites": own.filtered_typed}
            yield RegionQuality(**figures, **filtered, concordance=mean_of(own.correct, own.hidden), flags=flags[label])


def _falls_short(shortfall: NDArray[np.floating], is_free: NDArray[np.bool_]) -> NDArray[np.bool_]:
    smooth = np.convolve(shortfall * is_free, np.ones(_SMOOTHED_BLOCKS))[_SMOOTHED_BLOCKS // 2 :][: len(shortfall)]
    is_low = is_free & (smooth > 0)
    run = np.cumsum(np.diff(is_low, prepend=False))
    return np.asarray(is_low & (np.bincount(run, shortfall)[run] >= _SHORTFALL))
