"""Which of a sample's two alleles comes first: votes among sweeps, and agreement with what was observed."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.calls import (
    ABSENT,
    ALT_COUNT,
    MISSING,
    N_CODES,
    UNPHASED,
    Calls,
    first_allele,
    second_allele,
)

_CODES = np.arange(N_CODES, dtype=np.uint8)
_FIRST, _SECOND = first_allele(_CODES), second_allele(_CODES)
HAPLOTYPES_EXCHANGED = np.where(_SECOND == ABSENT, _CODES, _SECOND | _FIRST << 2 | _CODES & UNPHASED).astype(np.uint8)
# 1 for ALT|REF, -1 for REF|ALT, and 0 for any call that can't tell the haplotypes apart.
PHASE_SIGN = np.where((_FIRST < MISSING) & (_SECOND < MISSING), _FIRST.astype(np.int8) - _SECOND, 0).astype(np.int8)
IS_HETEROZYGOUS = PHASE_SIGN != 0


@kernel
def add_votes(
    calls: NDArray[np.uint8],
    estimate: NDArray[np.uint8],
    chances: NDArray[np.float32],
    backward: bool,
    votes: NDArray[np.float32],
) -> None:
    """A heterozygous site's vote is positive if its ALT is on the same haplotype as that of the one before."""
    before = -1
    for site in range(len(calls)):
        if IS_HETEROZYGOUS[calls[site]]:
            if before >= 0:  # the sweep chose between the two where it came to the later
                sureness = 2 * chances[before if backward else site] - 1
                votes[site] += sureness * PHASE_SIGN[estimate[before]] * PHASE_SIGN[estimate[site]]
            before = site


@kernel
def follow_votes(calls: NDArray[np.uint8], votes: NDArray[np.float32], estimate: NDArray[np.uint8]) -> None:
    sign, exchanged = 0, False
    for site in range(len(calls)):
        if IS_HETEROZYGOUS[calls[site]] and votes[site] * sign != 0:
            exchanged = votes[site] * sign * PHASE_SIGN[estimate[site]] < 0
        if exchanged:
            estimate[site] = HAPLOTYPES_EXCHANGED[estimate[site]]
        if IS_HETEROZYGOUS[calls[site]]:
            sign = PHASE_SIGN[estimate[site]]


@kernel
def conform(calls: NDArray[np.uint8], site: NDArray[np.int32], estimate: NDArray[np.uint8]) -> None:
    """Make one sample's estimate keep every observed allele and every observed order. It stays complete."""
    exchanged = False
    for j in range(len(calls)):
        if calls[j] < UNPHASED and PHASE_SIGN[calls[j]] * PHASE_SIGN[estimate[j]] != 0:
            exchanged = PHASE_SIGN[calls[j]] != PHASE_SIGN[estimate[j]]
            break
    taken = 0  # the haplotypes that already carry an ALT of this site
    for j in range(len(calls)):
        call = calls[j] & ~UNPHASED
        if j == 0 or site[j] != site[j - 1]:
            taken = 0
        if calls[j] < UNPHASED and PHASE_SIGN[call] * PHASE_SIGN[estimate[j]] != 0:
            exchanged = PHASE_SIGN[call] != PHASE_SIGN[estimate[j]]
        guess = HAPLOTYPES_EXCHANGED[estimate[j]] if exchanged else estimate[j]
        if calls[j] >= UNPHASED:
            call = min(call, HAPLOTYPES_EXCHANGED[call])  # so that the order in which the file listed them has no say
            other = HAPLOTYPES_EXCHANGED[call]
            if 4 * _alts(other & taken) + _clashes(other, guess) < 4 * _alts(call & taken) + _clashes(call, guess):
                call = other
        first = _FIRST[call] if _FIRST[call] < MISSING else _FIRST[guess & ~taken]
        second = _SECOND[call] if _SECOND[call] < MISSING else _SECOND[guess & ~taken]
        estimate[j] = first | (first if _SECOND[call] == ABSENT else second) << 2
        taken |= estimate[j]


@kernel
def _alts(call: int) -> int:
    return int(ALT_COUNT[call])


@kernel
def _clashes(call: int, guess: int) -> int:
    return int(_FIRST[call] + _FIRST[guess] == 1) + int(_SECOND[call] + _SECOND[guess] == 1)


def observed_in_order(calls: Calls, estimate: Calls) -> Calls:
    """Return the calls in the order of a conformed estimate."""
    plain = _CODES[:, None] & ~np.uint8(UNPHASED)
    clashes = (_FIRST[:, None] + _FIRST == 1) | (_SECOND[:, None] + _SECOND == 1)
    table = np.where(clashes & (_CODES[:, None] >= UNPHASED), HAPLOTYPES_EXCHANGED[plain], plain)
    return np.asarray(table.take(calls.astype(np.uint16) * np.uint16(N_CODES) + estimate))


def switches(previous: Calls, calls: Calls) -> NDArray[np.bool_]:
    """Given two windows' phased calls on the rows that they share, say whose haplotypes the second must exchange.

    The middle rows count most: that is where the cores meet, and where both windows have flanks to go by.
    """
    distance = np.abs(np.arange(len(calls)) - (len(calls) - 1) / 2)
    closeness = (1 + distance / 8) ** -3
    return np.asarray(closeness @ (PHASE_SIGN[previous] * PHASE_SIGN[calls]) < 0)


def exchange(calls: Calls, samples: NDArray[np.bool_]) -> Calls:
    return np.where(samples, HAPLOTYPES_EXCHANGED[calls], calls)
