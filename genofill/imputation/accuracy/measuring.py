"""Measure accuracy on the upload itself: hide some calls of a stretch, and phase and impute it again."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.accuracy import hiding
from genofill.imputation.accuracy.strata import STRATA, certainties, matching_edges, site_strata
from genofill.imputation.filling.imputer import Imputer
from genofill_core.data.calls import ALT_COUNT, CERTAIN, IS_COMPLETE, NO_HAPLOTYPE, PLOIDY, Calls, hide
from genofill_core.evaluation.moments import Moments
from genofill_core.writers.records import CALLED, SAME_AS_FIRST, Pairs

_MARGIN = 0.15  # of the stretch at each end, where nothing is scored because one side would lack its neighbours
_LEAST_SHARE = 0.01  # keeps a weight above 0, for a stratum that only those calls reach

# Sums over hidden calls: the Moments of the minor allele in percent, then the calls that came back correct, those that
# hold the major allele alone, and how many there were before any weighing.
Scores = NDArray[np.float64]  # (..., N_SCORES)
WEIGHT = 0
CORRECT, MAJOR, HIDDEN = range(len(Moments._fields), N_SCORES := len(Moments._fields) + 3)


@dataclass(frozen=True, eq=False)
class Measured:
    rows: NDArray[np.int32]
    # Of the calls that were hidden at random. The sums are whole numbers, so they are exact in any order.
    by_row: Scores
    by_sample: Scores
    by_stratum: Scores
    like_gaps: Scores  # by stratum: of all hidden calls, each weighed by the gaps that it stands for


def measure(imputer: Imputer, filled: NDArray[np.int64]) -> Measured:
    """`filled` is that of the chunk's `Imputed`."""
    view, work, stretch = imputer.view, imputer.view.work, range(*imputer.view.chunk.checked)
    margin = int(_MARGIN * len(stretch))
    scored = slice(margin * (stretch.start > 0), len(stretch) - margin * (stretch.stop < len(view.chromosome.rows)))
    rows = view.rows_of(stretch[scored])
    sizes = len(rows), len(work.cohort.samples), math.prod(STRATA), math.prod(STRATA)
    measured = Measured(rows, *(np.zeros((size, N_SCORES)) for size in sizes))
    if len(rows):
        counts = filled[stretch[scored].start - view.typed.start :][: len(rows)].sum(axis=0)
        for samples in work.groups(len(stretch)):
            _measure_group(imputer, scored, samples, counts, measured)
    return measured


def _measure_group(
    imputer: Imputer, scored: slice, samples: NDArray[np.intp], filled: NDArray[np.int64], measured: Measured
) -> None:
    view, work, rows = imputer.view, imputer.view.work, measured.rows
    stretch, core = range(*view.chunk.checked), range(int(rows[0]), int(rows[-1]) + 1)
    calls, names = view.calls(stretch, samples), [work.cohort.samples[one] for one in samples]
    frequency = view.reference.frequency[rows]
    strata = site_strata(frequency, work.call_rates(view.chunk.chromosome)[stretch[scored]])

    def attempt(
        hidden: NDArray[np.bool_], gaps: NDArray[np.bool_]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.intp], Scores]:
        """Return each scored call's row, sample, stratum and scores."""
        layers = imputer.first_pass(stretch, np.where(hidden, hide(calls), calls), samples)
        pairs = view.call(
            rows, imputer.impute(core, stretch, layers)[rows - core.start], stretch, layers[0], samples
        ).pairs
        row, sample = np.nonzero(hidden[scored] & IS_COMPLETE[calls[scored]])
        answers = pairs[row, sample]
        scores = _score(answers, calls[scored][row, sample], frequency[row] > 0.5)
        edges = matching_edges(pairs[gaps], view.chunk.phased, filled)
        return row, sample, strata[row] + certainties(answers, view.chunk.phased, edges), scores

    hidden = np.zeros(calls.shape, bool)
    hidden[scored] = hiding.scattered(view.reference.variants["position"].to_numpy()[rows], names)
    gaps = hiding.IS_GAP[calls[scored]]
    row, sample, stratum, scores = attempt(hidden, np.zeros_like(gaps))
    measured.by_row[:] += _summed(row, scores, len(rows))
    measured.by_sample[samples] = _summed(sample, scores, len(samples))
    at_random, thinned = _summed(stratum, scores, math.prod(STRATA)), np.zeros_like(measured.like_gaps)
    measured.by_stratum[:] += at_random

    thinnings = hiding.thinnings(calls, names, work.plan.thinning_rounds, work.panel is not None)
    for hidden in thinnings.masks:
        # With no panel each attempt learns its own model, whose certainty is set against the result's at the real gaps.
        _, sample, stratum, scores = attempt(hidden, gaps & ~hidden.any(axis=0) & (work.panel is None))
        scores[:, :HIDDEN] /= np.bincount(sample)[sample, None]  # a pattern was drawn by its gaps already
        thinned += _summed(stratum, scores, math.prod(STRATA))
    n_gaps = gaps.sum() + _LEAST_SHARE * calls[scored].size
    for table, share in ((at_random, 1 - thinnings.share + _LEAST_SHARE), (thinned, thinnings.share)):
        table[:, :HIDDEN] *= n_gaps * share / (table[:, WEIGHT].sum() or 1)
        measured.like_gaps[:] += table


def _score(answers: Pairs, truth: Calls, alt_is_major: NDArray[np.bool_]) -> Scores:
    both = answers.view(np.uint8).reshape(-1, 2)
    both = np.where(both == SAME_AS_FIRST, both[:, :1], both)
    dosage = np.where(both == NO_HAPLOTYPE, 0, both % CALLED).sum(axis=1, dtype=np.float64)
    x, whole = CERTAIN * ALT_COUNT[truth].astype(np.float64), CERTAIN * PLOIDY[truth].astype(np.float64)
    x, y = np.where(alt_is_major, whole - x, x), np.where(alt_is_major, whole - dosage, dosage)
    is_correct = (both >= CALLED).sum(axis=1) == ALT_COUNT[truth]
    return np.stack([*Moments.terms(x, y), is_correct, x == 0, np.ones_like(x)]).T


def _summed(groups: NDArray[np.intp], scores: Scores, size: int) -> Scores:
    return np.stack([np.bincount(groups, column, size) for column in scores.T], axis=1, dtype=np.float64)
