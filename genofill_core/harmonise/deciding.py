"""Settle the placements that letters leave in doubt: by the rest of the file, then frequency, then linkage."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.genotypes import Chromosome
from genofill_core.data.recode import SORTED
from genofill_core.data.reference import Reference
from genofill_core.genome.strands import STRAYS, habit
from genofill_core.harmonise import evidence
from genofill_core.harmonise.call_counts import CallCounts
from genofill_core.harmonise.matching import (
    INDEL_SWAP,
    STRAND,
    SURE,
    TAKE_ALT,
    TAKE_REF,
    UNNAMED,
    WEAK_FLIP,
    Match,
    Placements,
)
from genofill_core.harmonise.placing import placed_calls
from genofill_core.harmonise.reasons import Reason

_DECISIVE = np.log(1e4)  # the odds that settle a question
_MANY_WITNESSES = 50
_POOR_FIT = -4.5  # three standard deviations
_ENOUGH_ALLELES = 20
_COHORT_SAMPLES, _QUESTIONS_AT_ONCE = 400, 64
_OPEN, _NEITHER = -1, 2  # beside the answers 0 and 1


class Habits(NamedTuple):
    """What the sites that are in no doubt show of a file."""

    forward: int
    flipped: int
    swapped: int

    @classmethod
    def of(cls, match: Match) -> Self:
        snvs = match.placements[: match.n_snvs]
        sure = snvs[snvs["doubt"] == SURE]
        flipped = int(sure["flipped"].sum())
        return cls(len(sure) - flipped, flipped, int((sure["take"] == TAKE_REF).sum()))

    @property
    def strand(self) -> int | None:
        """0 or 1 if the file keeps to that strand."""
        return habit(self.forward, self.flipped)

    def or_else(self, whole_upload: Self) -> Self:
        """Chromosomes may come from different files, so one that has enough sites speaks for itself."""
        return self if self.forward + self.flipped >= _MANY_WITNESSES else whole_upload


@dataclass(frozen=True, eq=False)
class Decision:
    placements: Placements  # those that hold
    marks: dict[Reason, NDArray[np.int32]]  # uploaded rows


def decide(
    upload: Chromosome, counts: CallCounts, placements: Placements, reference: Reference, habits: Habits
) -> Decision:
    sure, doubtful = placements[placements["doubt"] == SURE], placements[placements["doubt"] != SURE]
    if not len(doubtful):
        return Decision(sure, {})
    _, question = np.unique(doubtful["question"], return_inverse=True)
    # One placement speaks for each answer. Where there is only an answer 1, it stands in both places.
    options = np.empty((question.max() + 1, 2), doubtful.dtype)
    options[question[::-1]] = doubtful[::-1, None]
    options[question[::-1], doubtful["answer"][::-1]] = doubtful[::-1]
    doubt, is_single = options["doubt"][:, 0], options["answer"][:, 0] == 1

    drift = evidence.drift(*_frequencies(counts, sure, reference))
    fit = evidence.frequency_fit(*_frequencies(counts, options, reference), drift)
    answers = np.full(len(options), _OPEN)
    if habits.strand is not None:
        answers[doubt == STRAND] = habits.strand
    if habits.flipped and habits.strand != 0:
        answers[doubt == WEAK_FLIP] = 1
    swaps = habits.swapped > STRAYS * (habits.forward + habits.flipped)
    is_plausible = (fit[:, 1] > _POOR_FIT) & (counts["known"][options["variant"][:, 1]] >= _ENOUGH_ALLELES)
    answers[(doubt == INDEL_SWAP) & is_single] = np.where(swaps | is_plausible, 1, _NEITHER)[
        (doubt == INDEL_SWAP) & is_single
    ]
    if not swaps:
        answers[(doubt == INDEL_SWAP) & ~is_single] = 0

    prior = np.where(doubt == STRAND, np.log((habits.flipped + 1) / (habits.forward + 1)), 0)
    by_frequency = _answer(answers, (answers == _OPEN) & ~is_single, prior + fit[:, 1] - fit[:, 0])
    counted = answers[by_frequency & (doubt == UNNAMED)]
    if (counts_ref := habit(int((counted == 0).sum()), int(counted.sum()), _MANY_WITNESSES)) is not None:
        answers[(answers == _OPEN) & (doubt == UNNAMED)] = counts_ref

    remaining = (answers == _OPEN) & ~is_single
    odds = np.zeros(len(options))
    if remaining.any():
        anchors = np.concatenate([sure, doubtful[doubtful["answer"] == answers[question]]])
        odds[remaining] = prior[remaining] + _linkage_odds(upload, options[remaining], anchors, reference, drift)
    by_linkage = _answer(answers, remaining, odds)

    holds = doubtful["answer"] == answers[question]
    masks = {
        Reason.BY_FREQUENCY: holds & by_frequency[question],
        Reason.BY_LINKAGE: holds & (by_linkage & np.isfinite(odds))[question],
        Reason.AMBIGUOUS: answers[question] == _OPEN,
    }
    marks = {reason: np.unique(doubtful["variant"][mask]) for reason, mask in masks.items()}
    return Decision(np.concatenate([sure, doubtful[holds]]), marks)


def _answer(answers: NDArray[np.int64], asked: NDArray[np.bool_], odds: evidence.Floats) -> NDArray[np.bool_]:
    settled = asked & (np.abs(odds) > _DECISIVE)
    answers[settled] = odds[settled] > 0
    return np.asarray(settled)


def _frequencies(
    counts: CallCounts, placements: Placements, reference: Reference
) -> tuple[evidence.Floats, NDArray[np.int32], NDArray[np.float32]]:
    own, take = counts.share("alt", "known")[placements["variant"]], placements["take"]
    frequency = np.select([take == TAKE_ALT, take == TAKE_REF], [own, 1 - own], 0 * own)
    return frequency, counts["known"][placements["variant"]], reference.frequency[placements["row"]]


def _linkage_odds(
    upload: Chromosome, options: Placements, anchors: Placements, reference: Reference, drift: float
) -> evidence.Floats:
    """Return the log odds of answer 1. They are minus infinity where both answers give the same calls."""
    anchors = anchors[np.unique(anchors["row"], return_index=True)[1]]
    anchor_rows = np.ascontiguousarray(anchors["row"])
    thinned = slice(None, None, upload.stored.n_samples // _COHORT_SAMPLES + 1)
    odds = np.zeros(len(options))
    for start in range(0, len(options), _QUESTIONS_AT_ONCE):
        asked = options[start : start + _QUESTIONS_AT_ONCE]
        calls = SORTED[placed_calls(upload, asked.ravel())].reshape(len(asked), 2, -1)
        if reference.haplotypes is not None:
            near = [evidence.neighbours(anchor_rows, row) for row in asked["row"][:, 0]]
            needed = np.unique(np.concatenate(near))
            around = evidence.genotypes(placed_calls(upload, anchors[needed])[:, thinned])
            panel_around = evidence.panel_genotypes(reference.haplotypes, anchor_rows[needed])
            panel = evidence.panel_genotypes(reference.haplotypes, asked["row"].ravel()).reshape(len(asked), 2, -1)
            for index, observed in enumerate(evidence.genotypes(calls[:, :, thinned])):
                own = np.searchsorted(needed, near[index])
                zero, one = (
                    evidence.linkage_fit(observed[answer], around[own], panel[index, answer], panel_around[own], drift)
                    for answer in (0, 1)
                )
                odds[start + index] = one - zero
        is_moot = (calls[:, 0] == calls[:, 1]).all(axis=1) & (asked["row"][:, 0] == asked["row"][:, 1])
        odds[start + np.flatnonzero(is_moot)] = -np.inf
    return odds
