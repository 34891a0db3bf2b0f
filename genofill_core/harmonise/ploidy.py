"""Each sample's ploidy along each chromosome. Nothing that is only declared or usual outweighs clear calls."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.cohort import Ploidy
from genofill_core.genome.species import Genome
from genofill_core.harmonise.call_counts import CallCounts, count_calls
from genofill_core.harmonise.counted import END, SEX_CHROMOSOMES, WHOLE, Counted, Mask
from genofill_core.harmonise.sex import has_two_copies, has_two_copies_throughout

Stretch = tuple[int, int]  # its first and last positions

_FEWEST_ROWS = 10  # fewer haploid rows in a diploid autosome are stray calls, not a region
# Heterozygous calls on a single copy, as a share of those on two: a first guess, and the least that is believed.
_FIRST_ERROR_SHARE, _LEAST_ERROR_SHARE = 0.03, 0.003
_EVIDENT, _CLEAR = 9, 25  # log odds: to find a stretch, and to move a border that is known
_FEWEST_SITES = 3  # one site of heterozygous males is a faulty assay


def usual_ploidy(chromosomes: list[Counted], n_samples: int) -> NDArray[np.uint8]:
    """Return each sample's ploidy on its autosomes, or its cohort's if it has no calls there."""
    autosomes = [one.by_sample for one in chromosomes if one.key not in SEX_CHROMOSOMES]
    counts = sum(autosomes, CallCounts.zeros(n_samples))
    votes = np.sign(counts["haploid"] - counts["diploid"] - counts["half"])
    return np.where(np.where(votes, votes, votes.sum()) > 0, 1, 2).astype(np.uint8)


def unpaired_x(x: Counted, male: Mask, genome: Genome) -> tuple[Stretch | None, Mask]:
    """Return the stretch in which males have one copy, and those of `male` whose calls allow that."""
    if male.any():
        male = male & ~has_two_copies_throughout(x, genome)
    stretch = _within_known(x, male, genome.unpaired_x) if genome.unpaired_x else _by_calls(x, male)
    if stretch is None:
        return None, male
    stretch = max(stretch[0], x.span[0]), min(stretch[1], x.span[1])
    return (
        (stretch, male & ~has_two_copies(x, *stretch) if male.any() else male)
        if stretch[0] <= stretch[1]
        else (None, male)
    )


def infer_ploidy(one: Counted, usual: NDArray[np.uint8], male: Mask, female: Mask, on_x: Stretch | None) -> Ploidy:
    """`on_x` is from `unpaired_x`."""
    present = np.ones_like(male)
    if one.key == "Y":
        called = one.by_sample["complete"] + one.by_sample["half"]
        present = male | (called > np.where(female, len(one.positions) / 2, 0))
    if one.key == "X":
        single, unpaired = male, on_x
    elif one.key in SEX_CHROMOSOMES:
        single, unpaired = present, _within_known(one, present, WHOLE)
    else:
        single, unpaired = ~present, _by_calls(one, ~present)

    starts = [0] if unpaired is None else sorted({0, unpaired[0], min(unpaired[1] + 1, END)} - {END})
    copies = []
    for first, after in pairwise([*starts, END]):
        counts = one.between(first, after - 1)
        votes = one.lone_alleles(counts) - counts["diploid"]
        stretch = np.where(votes > 0, 1, np.where(counts["diploid"] > 0, 2, usual)).astype(np.uint8)
        if unpaired and first == unpaired[0]:
            stretch[single] = 1
        copies.append(stretch * present)
    differs = [index == 0 or (copies[index] != copies[index - 1]).any() for index in range(len(copies))]
    return Ploidy(np.array(starts)[differs], np.array(copies)[differs])


def _within_known(one: Counted, single: Mask, known: Stretch) -> Stretch | None:
    """Return the known stretch, less an end in which the `single` samples clearly have two copies."""
    rows = one.rows_between(*known)
    if one.by_sample["het"][single].sum() < _FEWEST_SITES or rows.start == rows.stop:
        return known
    odds, hets = _odds_of_one_copy(one, single, rows)
    start, stop = _best_run(odds)
    left, right, whole = (
        odds[end].sum() < -_CLEAR and np.count_nonzero(hets[end]) >= _FEWEST_SITES
        for end in (slice(start), slice(stop, None), slice(None))
    )
    if whole and odds[start:stop].sum() < _CLEAR:
        return None
    positions = one.positions[rows]
    return int(positions[start]) if left else known[0], int(positions[stop - 1]) if right else known[1]


def _by_calls(one: Counted, male: Mask) -> Stretch | None:
    """Find the run of sites in which samples that pair elsewhere are haploid, or in which males are homozygous."""
    lone, diploid = one.lone_alleles(one.by_sample), one.by_sample["diploid"]
    spelled_out = (lone > 0) & (diploid > 0)
    if spelled_out.any() and (not male.any() or (lone[male] > diploid[male]).any()):
        counts = count_calls(one.chromosome, only=spelled_out)[0]
        start, stop = _best_run((one.lone_alleles(counts) - counts["diploid"]).astype(np.float64))
    elif one.by_sample["het"][male].any():
        odds, _ = _odds_of_one_copy(one, male, slice(0, len(one.positions)))
        start, stop = _best_run(odds)
        stop = stop if odds[start:stop].sum() > _EVIDENT else start
    else:
        return WHOLE if male.any() else None
    if stop - start < (1 if one.key == "X" else _FEWEST_ROWS):
        return None
    return int(one.positions[start]) if start else 0, END if stop == len(one.positions) else int(
        one.positions[stop - 1]
    )


def _odds_of_one_copy(one: Counted, single: Mask, rows: slice) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """Return each row's log odds, and its heterozygous calls. The error rate is learned from the likeliest run."""
    counts = count_calls(one.chromosome, rows.start, rows.stop, only=single)[0]
    hets, others = counts["het"], counts["complete"] - counts["het"]
    usual = max(one.mean_expected_het, 0.01)

    def odds_at(error_rate: float) -> NDArray[np.float64]:
        paired = np.maximum(one.expected_het[rows], 2 * error_rate)
        return np.asarray(hets * np.log(error_rate / paired) + others * np.log((1 - error_rate) / (1 - paired)))

    run = slice(*_best_run(odds_at(_FIRST_ERROR_SHARE * usual)))
    error_rate = hets[run].sum() / max(1, counts["complete"][run].sum())
    return odds_at(max(error_rate, _LEAST_ERROR_SHARE * usual)), hets


def _best_run(scores: NDArray[np.float64]) -> tuple[int, int]:
    """Return the start and stop of the longest run that has the highest sum."""
    total = np.concatenate([[0], np.cumsum(scores)])
    gains = total - np.minimum.accumulate(total)
    stop = int(np.flatnonzero(gains == gains.max())[-1]) if gains.any() else 0
    return int(total[: stop + 1].argmin()), stop
