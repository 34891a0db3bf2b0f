"""Each sample's sex, and its ploidy along each chromosome."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.cohort import Ploidy
from genofill_core.data.genotypes import Chromosome, Sex
from genofill_core.genome.chromosomes import UNPAIRED_X, X_LENGTH
from genofill_core.harmonise.call_counts import CallCounts, count_calls

Mask = NDArray[np.bool_]
SEX_CHROMOSOMES = ("X", "Y", "MT")

_ERROR_HETS = 0.03  # a man's X may look this heterozygous from errors alone
_MALE_BELOW, _FEMALE_ABOVE = 0.1, 0.5  # heterozygosity on X, as a share of what a woman would have
_OUTBRED = 0.4
_ENOUGH_HETS = 25
LONGEST_RUN = 10_000_000  # anyone may be homozygous over a shorter stretch
_FEWEST_ROWS = 10  # fewer haploid rows in a diploid autosome are stray calls, not a region


@dataclass(frozen=True, eq=False)
class Counted:
    """An uploaded chromosome, before anything is repaired."""

    chromosome: Chromosome
    key: str
    by_row: CallCounts
    by_sample: CallCounts
    expected_het: float  # the share of its calls that would be heterozygous in an outbred diploid

    @property
    def positions(self) -> NDArray[np.int32]:
        return self.chromosome.variants["position"].to_numpy()

    def between(self, first: int, last: int) -> CallCounts:
        start, stop = np.searchsorted(self.positions, [first, last + 1])
        return self.by_sample if stop - start == len(self.positions) else count_calls(self.chromosome, start, stop)[1]

    def lone_alleles(self, counts: CallCounts) -> NDArray[np.int32]:
        """Some tools write a haploid 0 as 0/., but on an autosome that is far more often half of a call."""
        return counts["haploid"] + counts["half"] if self.key in (*SEX_CHROMOSOMES, "Z", "23") else counts["haploid"]


def infer_sex(chromosomes: list[Counted], n_samples: int, is_human: bool) -> list[Sex]:
    """Go by the calls on X alone, and say unknown wherever they leave room for doubt."""
    x = next((one for one in chromosomes if one.key == "X"), None)
    if x is None:
        return [Sex.UNKNOWN] * n_samples
    autosomes = [one for one in chromosomes if one.key not in SEX_CHROMOSOMES]
    elsewhere = sum((one.by_sample for one in autosomes), CallCounts.zeros(n_samples))
    core = (UNPAIRED_X[38][0], UNPAIRED_X[36][1]) if is_human else (0, int(x.positions[-1]))
    counts = x.between(*core)
    is_haploid = x.lone_alleles(counts) > counts["diploid"]
    male = is_haploid & (elsewhere["haploid"] <= elsewhere["diploid"])
    female = ~is_haploid & (counts["diploid"] > 0) & male.any()

    inside = x.positions[(x.positions >= core[0]) & (x.positions <= core[1])]
    if len(inside) and inside[-1] - inside[0] >= LONGEST_RUN and (autosomes or is_human):
        # An inbred line is homozygous on X whatever its sex, so X is judged against the sample's autosomes.
        expected_elsewhere = sum(
            (one.expected_het * one.by_sample["diploid"] for one in autosomes), np.zeros(n_samples)
        )
        is_measured = expected_elsewhere >= _ENOUGH_HETS
        outbred = np.where(is_measured, elsewhere["het"] / np.maximum(expected_elsewhere, 1), float(is_human))
        expected = x.expected_het * counts["diploid"] * np.minimum(outbred, 1)
        is_telling = ~is_haploid & (outbred > _OUTBRED) & (expected >= _ENOUGH_HETS)
        # A file that writes its men as haploid has said that the others are not.
        male |= is_telling & (not male.any()) & (counts["het"] < _MALE_BELOW * expected)
        female = (female | is_telling & (counts["het"] > _FEMALE_ABOVE * expected)) & ~male
    return [Sex.MALE if m else Sex.FEMALE if f else Sex.UNKNOWN for m, f in zip(male, female, strict=True)]


def usual_ploidy(chromosomes: list[Counted], n_samples: int) -> NDArray[np.uint8]:
    """Return each sample's ploidy on its autosomes, or its cohort's if it has no calls there."""
    autosomes = [one.by_sample for one in chromosomes if one.key not in SEX_CHROMOSOMES]
    counts = sum(autosomes, CallCounts.zeros(n_samples))
    votes = np.sign(counts["haploid"] - counts["diploid"] - counts["half"])
    return np.where(np.where(votes, votes, votes.sum()) > 0, 1, 2).astype(np.uint8)


def settle(
    one: Counted, usual: NDArray[np.uint8], male: Mask, female: Mask, is_human: bool, build: int | None
) -> Ploidy:
    whole = np.zeros(1, np.int64)
    if one.key == "MT":
        return Ploidy(whole, np.ones((1, len(usual)), np.uint8))
    if one.key == "Y":
        called = one.by_sample["complete"] + one.by_sample["half"]
        has_y = male | (called > np.where(female, len(one.positions) / 2, 0))
        return Ploidy(whole, has_y.astype(np.uint8)[None])

    men = male if one.key == "X" else np.zeros_like(male)
    if one.key == "X" and is_human and (build or one.positions[-1] <= X_LENGTH[38]):
        unpaired: tuple[int, int] | None = UNPAIRED_X[build or _build_by_calls(one, men)]
    else:
        unpaired = _unpaired_by_calls(one, men)
    end = np.iinfo(np.int32).max
    starts = [0] if unpaired is None else sorted({0, unpaired[0], min(unpaired[1] + 1, end)} - {end})
    copies = []
    for first, after in pairwise([*starts, end]):
        counts = one.between(first, after - 1)
        votes = one.lone_alleles(counts) - counts["diploid"]
        stretch = np.where(votes > 0, 1, np.where(counts["diploid"] > 0, 2, usual)).astype(np.uint8)
        if unpaired and first == unpaired[0]:
            stretch[men] = 1
        copies.append(stretch)
    differs = [index == 0 or (copies[index] != copies[index - 1]).any() for index in range(len(copies))]
    return Ploidy(np.array(starts)[differs], np.array(copies)[differs])


def _build_by_calls(x: Counted, men: Mask) -> int:
    """The two builds disagree about two short stretches, and how men are called there tells which this is."""
    left = CallCounts(x.between(UNPAIRED_X[37][0], UNPAIRED_X[38][0] - 1).counts[men])
    right = CallCounts(x.between(UNPAIRED_X[37][1] + 1, UNPAIRED_X[38][1]).counts[men])
    pairs_on_left = left["het"].sum() > _ERROR_HETS * left["known"].sum() / 2
    unpaired_on_right = x.lone_alleles(right).sum() > right["diploid"].sum()
    return 38 if pairs_on_left or unpaired_on_right or x.positions[-1] > X_LENGTH[37] else 37


def _unpaired_by_calls(one: Counted, men: Mask) -> tuple[int, int] | None:
    """Find the run of sites in which samples that pair elsewhere are haploid, or in which males are homozygous."""
    lone = one.lone_alleles(one.by_sample)
    in_doubt = (men | (lone > 0)) & (one.by_sample["diploid"] > 0)
    if not in_doubt.any():
        return (0, np.iinfo(np.int32).max) if men.any() else None
    spelled_out = in_doubt & (lone > 0)
    if spelled_out.any() and (not men.any() or (lone[men] > one.by_sample["diploid"][men]).any()):
        counts = count_calls(one.chromosome, only=spelled_out)[0]
        score = (one.lone_alleles(counts) - counts["diploid"]).astype(np.float64)
    else:
        counts = count_calls(one.chromosome, only=men)[0]
        score = _ERROR_HETS * counts["complete"] - counts["het"]
    total = np.concatenate([[0], np.cumsum(score)])
    stop = int((total - np.minimum.accumulate(total)).argmax())
    start = int(total[: stop + 1].argmin())
    if stop - start < (1 if one.key == "X" else _FEWEST_ROWS):
        return None
    first = 0 if start == 0 else int(one.positions[start])
    return first, np.iinfo(np.int32).max if stop == len(score) else int(one.positions[stop - 1])
