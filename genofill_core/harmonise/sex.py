"""Each sample's sex: what was declared, weighed against its calls on X."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.genotypes import Sex
from genofill_core.genome.species import UNPAIRED_X, Genome
from genofill_core.harmonise.call_counts import CallCounts
from genofill_core.harmonise.counted import SEX_CHROMOSOMES, Counted, Mask

LONGEST_RUN = 10_000_000  # anyone may be homozygous over a shorter stretch

_MALE_BELOW, _FEMALE_ABOVE = 0.1, 0.5  # heterozygosity on X, as a share of what a woman would have
_OUTBRED = 0.4
_ENOUGH_HETS = 25
_LONGEST_PAR = 0.1  # as a share of X, in any species
_LEAST_ERROR_RATE = 0.002
_FEWEST_MALES = 3  # one may be homozygous along a whole autosome


def infer_sex(chromosomes: list[Counted], n_samples: int, genome: Genome) -> list[Sex]:
    """Go by the calls on X alone, and say unknown wherever they leave room for doubt."""
    x = next((one for one in chromosomes if one.key == "X"), None)
    if x is None:
        return [Sex.UNKNOWN] * n_samples
    autosomes = [one for one in chromosomes if one.key not in SEX_CHROMOSOMES]
    elsewhere = sum((one.by_sample for one in autosomes), CallCounts.zeros(n_samples))
    core = _core(x, genome)
    counts = x.between(*core)
    spelled = counts if genome.is_human else x.by_sample
    is_haploid = x.lone_alleles(spelled) > spelled["diploid"]
    male = is_haploid & (elsewhere["haploid"] <= elsewhere["diploid"])
    female = ~is_haploid & (spelled["diploid"] > 0) & male.any()

    inside = x.positions[x.rows_between(*core)]
    if len(inside) and inside[-1] - inside[0] >= LONGEST_RUN:
        # An inbred line is homozygous on X whatever its sex, so X is judged against the sample's autosomes.
        outbred = _outbred(autosomes, n_samples, otherwise=float(genome.is_human))
        expected = x.mean_expected_het * counts["diploid"]
        scaled = expected * np.minimum(outbred, 1)
        is_telling = ~is_haploid & (outbred > _OUTBRED) & (scaled >= _ENOUGH_HETS)
        # A file that writes its men as haploid has said that the others are not.
        male |= is_telling & (not male.any()) & (counts["het"] < _MALE_BELOW * scaled)
        female = (female | is_telling & (counts["het"] > _FEMALE_ABOVE * scaled)) & ~male
    return [Sex.MALE if m else Sex.FEMALE if f else Sex.UNKNOWN for m, f in zip(male, female, strict=True)]


def has_two_copies(x: Counted, first: int, last: int) -> Mask:
    """Return who has clearly more heterozygous calls between two positions than errors would give one X."""
    counts, rows = x.between(first, last), x.expected_het[x.rows_between(first, last)]
    errors = max(_MALE_BELOW * float(rows.mean()) if len(rows) else 0, _LEAST_ERROR_RATE) * counts["complete"]
    return np.asarray(counts["het"] > errors + 4 * np.sqrt(errors) + 2)


def has_two_copies_throughout(x: Counted, genome: Genome) -> Mask:
    """A male is heterozygous in his PARs, which may be a large part of a file, but not in each third of it."""
    inside = x.positions[x.rows_between(*(genome.unpaired_x or x.span))]
    if len(inside) < 3:
        return np.zeros(x.chromosome.stored.n_samples, bool)
    return np.asarray(np.all([has_two_copies(x, third[0], third[-1]) for third in np.array_split(inside, 3)], axis=0))


def with_numbered_x(chromosomes: list[Counted], male: Mask, female: Mask) -> list[Counted]:
    """Whatever the species, a last chromosome on which only the declared males are homozygous is their X."""
    for one in _x_candidates(chromosomes) if male.sum() >= _FEWEST_MALES else []:
        counts = one.between(*_core(one, Genome()))
        outbred = _outbred([other for other in chromosomes if other is not one], len(male), otherwise=0)
        # Females that are heterozygous here show as well as autosomes do that the cohort is not inbred.
        if not outbred.any() and female.any():
            outbred[:] = 1
        expected = one.mean_expected_het * counts["diploid"] * np.where(outbred > _OUTBRED, np.minimum(outbred, 1), 0)
        if (
            expected[male].sum() >= _ENOUGH_HETS
            and np.median(counts["het"][male] - _MALE_BELOW * expected[male]) < 0
            and counts["het"][female].sum() >= _FEMALE_ABOVE * expected[female].sum()
        ):
            return [replace(other, key="X") if other is one else other for other in chromosomes]
    return chromosomes


def _x_candidates(chromosomes: list[Counted]) -> list[Counted]:
    """Where all chromosomes are numbered, X is followed at most by Y, XY and MT."""
    numbered = {int(one.key): one for one in chromosomes if one.key.isdecimal() and len(one.key) < 4}
    if any(one.key == "X" for one in chromosomes):
        return []
    return [one for number, one in sorted(numbered.items()) if number > max(numbered) - 4]


def _core(x: Counted, genome: Genome) -> tuple[int, int]:
    """Return a stretch that is outside the PARs."""
    if genome.is_human:
        return UNPAIRED_X[38][0], UNPAIRED_X[36][1]
    return int(_LONGEST_PAR * x.positions[-1]), int((1 - _LONGEST_PAR) * x.positions[-1])


def _outbred(autosomes: list[Counted], n_samples: int, otherwise: float) -> NDArray[np.float64]:
    """Return each sample's heterozygosity as a share of random mating's, if there are enough calls to tell."""
    expected = sum((one.mean_expected_het * one.by_sample["diploid"] for one in autosomes), np.zeros(n_samples))
    observed = sum((one.by_sample["het"] for one in autosomes), np.zeros(n_samples))
    return np.where(expected >= _ENOUGH_HETS, observed / np.maximum(expected, 1), otherwise)
