"""Pure lines: samples that are homozygous everywhere, but for miscalls and a few heterozygous stretches."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.calls import ALT_COUNT, KNOWN_COUNT, Calls

_IS_DIPLOID = KNOWN_COUNT == 2
_IS_HETEROZYGOUS = _IS_DIPLOID & (ALT_COUNT == 1)

# Heterozygous calls, as a share of those that random mating would give.
_INBRED_COHORT, _LINE_AMONG_LINES, _LONE_LINE = 0.5, 0.2, 0.05
_FEWEST_LINES, _FEWEST_EXPECTED = 5, 15
_LONGEST_RUN_CM = 10  # over less, an outbred sample may be homozygous by chance

# The model of a line: the share of it that is heterozygous, in stretches of this length, and its rate of miscalls.
_RESIDUAL_SHARE, _STRETCH_CM, _STRAY_RATE = 0.05, 10.0, 0.01
_IN_DOUBT = 0.2  # where a stretch is at least this likely, the genotype is left to the imputation


def find_pure_lines(blocks: Iterable[tuple[Calls, NDArray[np.floating]]], length_cm: float) -> NDArray[np.bool_]:
    """Take calls with their rows' ALT frequencies, from sites that are spread over this length."""
    found, expected = sum(
        np.stack([_IS_HETEROZYGOUS.take(calls).sum(axis=0), _heterozygosity(frequency) @ _IS_DIPLOID.take(calls)])
        for calls, frequency in blocks
    ) + np.zeros((2, 1))
    can_tell = np.count_nonzero(expected) >= _FEWEST_LINES and expected.sum() >= _FEWEST_LINES * _FEWEST_EXPECTED
    if can_tell and found.sum() < _INBRED_COHORT * expected.sum():
        return np.asarray(found <= _LINE_AMONG_LINES * expected)
    return np.asarray((found <= _LONE_LINE * expected) & (expected >= _FEWEST_EXPECTED) & (length_cm > _LONGEST_RUN_CM))


def homozygous_sites(
    calls: Calls, cm: NDArray[np.float64], frequency: NDArray[np.floating], is_pure: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return (sites, samples): true for a pure line, outside its heterozygous stretches."""
    if not len(calls) == len(cm) == len(frequency):
        raise ValueError(f"{len(calls)} rows of calls for {len(cm)} positions and {len(frequency)} frequencies")
    homozygous = np.tile(is_pure, (len(calls), 1))
    lines = np.flatnonzero(is_pure)
    if len(lines := lines[_IS_HETEROZYGOUS.take(calls[:, lines]).any(axis=0)]):
        rate = np.maximum(_heterozygosity(frequency), 2 * _STRAY_RATE).astype(np.float64)
        stays = np.exp(-np.maximum(np.diff(cm, append=np.inf), 1e-6) / _STRETCH_CM)
        for line in lines:
            homozygous[:, line] = stretch_chances(np.array(calls[:, line]), rate, stays) < _IN_DOUBT
    return homozygous


def _heterozygosity(frequency: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.asarray(2 * frequency * (1 - frequency), np.float32)


@kernel
def stretch_chances(
    calls: NDArray[np.uint8], rate: NDArray[np.float64], stays: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Forward-backward over two states. Within a stretch, a call is heterozygous at its site's `rate`."""
    likelihood_ratio, chances = np.ones(len(calls)), np.empty(len(calls))
    chance = _RESIDUAL_SHARE
    for site in range(len(calls)):
        if _IS_HETEROZYGOUS[calls[site]]:
            likelihood_ratio[site] = rate[site] / _STRAY_RATE
        elif _IS_DIPLOID[calls[site]]:
            likelihood_ratio[site] = (1 - rate[site]) / (1 - _STRAY_RATE)
        chances[site] = _updated(chance, likelihood_ratio[site])
        chance = _RESIDUAL_SHARE + stays[site] * (chances[site] - _RESIDUAL_SHARE)
    chance = _RESIDUAL_SHARE  # the chain is reversible, so the calls on the right are filtered in the same way
    for site in range(len(calls) - 1, -1, -1):
        chance = _RESIDUAL_SHARE + stays[site] * (chance - _RESIDUAL_SHARE)
        chances[site] = _updated(chances[site], chance / (1 - chance) * (1 - _RESIDUAL_SHARE) / _RESIDUAL_SHARE)
        chance = _updated(chance, likelihood_ratio[site])
    return chances


@kernel
def _updated(chance: float, likelihood_ratio: float) -> float:
    return chance * likelihood_ratio / (chance * likelihood_ratio + 1 - chance)
