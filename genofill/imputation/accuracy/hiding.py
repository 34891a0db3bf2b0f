"""Which observed calls the accuracy test hides: some at random, and some in the patterns of the upload's own gaps.

Every choice goes by the samples' names, so that their order changes nothing.
"""

import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import IS_COMPLETE, PLOIDY, Calls

HIDDEN_SHARE = 0.1
IS_GAP = ~IS_COMPLETE & (PLOIDY > 0)

_PATTERNS = 128
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # any run of its multiples is spread evenly
_NOTABLE_EXCESS = 0.1
# A sample can stand in for another if it has this share of the calls in the other's gaps, and nearly as many as any.
_FEWEST_REVEALED, _NEARLY_THE_MOST = 0.25, 0.8
_FEWEST_SHARED = 0.7  # of the other's own calls, where a panel makes those count
# Of the samples that could be thinned. With no panel they are the donors too, so most must stay whole.
_AT_ONCE_WITH_PANEL, _AT_ONCE_WITHOUT = 1 / 2, 1 / 10
_ENOUGH_SAMPLES, _ENOUGH_HIDDEN = 24, 10_000


def scattered(positions: NDArray[np.int32], names: list[str]) -> NDArray[np.bool_]:
    mixed = positions.astype(np.uint64)[:, None] | _keys(names) << np.uint64(32)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(31)
        mixed *= np.uint64(multiplier)
    return np.asarray(mixed < np.uint64(HIDDEN_SHARE * 2**64))


class Thinnings(NamedTuple):
    masks: list[NDArray[np.bool_]]  # for each round, (sites, samples) to hide
    share: float  # of the gaps that they stand for


def thinnings(calls: Calls, names: list[str], rounds: int, has_panel: bool) -> Thinnings:
    """Give some well-called samples the gaps of others, which are drawn in proportion to their gaps.

    There is no round if the gaps lie as if at random, because scattered calls then stand for them.
    """
    order = np.lexsort([np.array(names), _keys(names)])
    gaps, called = IS_GAP[calls[:, order]], IS_COMPLETE[calls[:, order]]
    n_gaps, n_called = gaps.sum(axis=0), called.sum(axis=0)
    if n_gaps.max() < _NOTABLE_EXCESS * len(calls):
        return Thinnings([], 0)
    draws = np.arange(1, _PATTERNS + 1) * _GOLDEN_RATIO % 1 * n_gaps.sum()
    patterns = np.searchsorted(np.cumsum(n_gaps), draws, "right")
    revealed = gaps[:, patterns].T.astype(np.float32) @ called.astype(np.float32)  # (patterns, samples)
    excess = revealed / np.maximum(n_called, 1) - n_gaps / len(calls)  # what a sample would lose, over what it lacks
    if (revealed * excess).sum() <= _NOTABLE_EXCESS * revealed.sum():
        return Thinnings([], 0)
    if has_panel:
        revealed *= n_called - revealed >= _FEWEST_SHARED * n_called[patterns, None]
    fits = revealed >= np.maximum(_NEARLY_THE_MOST * revealed.max(axis=1), _FEWEST_REVEALED * n_gaps[patterns])[:, None]
    waiting, uses, masks = np.flatnonzero(fits.any(axis=1)), np.zeros(len(names), int), []
    for _ in range(rounds if len(waiting) else 0):
        mask, taken = np.zeros(calls.shape, bool), np.zeros(len(names), bool)
        for pattern in waiting:
            if taken[fits[pattern]].mean() >= (_AT_ONCE_WITH_PANEL if has_panel else _AT_ONCE_WITHOUT):
                break
            free = np.flatnonzero(fits[pattern] & ~taken)
            sample = free[uses[free].argmin()]
            mask[:, order[sample]], taken[sample] = gaps[:, patterns[pattern]], True
        waiting, uses = np.roll(waiting, -taken.sum()), uses + taken
        masks.append(mask)
        if (uses.sum() >= _ENOUGH_SAMPLES and sum(one.sum() for one in masks) >= _ENOUGH_HIDDEN) or uses[
            fits.any(axis=0)
        ].all():
            break
    return Thinnings(masks, len(waiting) / _PATTERNS)


def _keys(names: list[str]) -> NDArray[np.uint64]:
    return np.array([zlib.crc32(name.encode()) for name in names], np.uint64)
