"""Sums over hidden genotypes, from which every score follows. They add up over blocks of rows, and over folds."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.calls import ALT, ALT_COUNT, IS_COMPLETE, PLOIDY, UNPHASED, Calls, first_allele, second_allele
from genofill_core.evaluation.moments import Moments
from genofill_core.evaluation.truth import Estimate, Floats, Truth

_ALLELES = 1 << 10  # a genotype's label is first * _ALLELES + second
_NO_ANSWER = -1
# A row's sums: the `Moments` of ALT, and then those with the ploidy, k.
_SUMS = [*Moments._fields, "k", "kk", "xk", "yk", "variance", "agreement"]
_SUMS += [f"{kind}_{count}" for kind in ("true", "called") for count in range(3)]
_AGREEMENT, _TRUE, _CALLED = map(_SUMS.index, ["agreement", "true_0", "called_0"])


class ScoreSums:
    def __init__(self) -> None:
        self._parts: dict[str, list[pl.DataFrame]] = defaultdict(list)

    def add(self, truth: Truth, hidden: NDArray[np.bool_], estimate: Estimate, samples: NDArray[np.intp]) -> None:
        """`hidden` and `estimate` have a column for each of `samples`. Only hidden, known genotypes count."""
        for rows in truth.blocks():
            true, called = truth.calls[rows][:, samples], np.asarray(estimate.calls[rows])
            site = truth.site_of_row[rows]
            starts = np.flatnonzero(np.diff(site, prepend=-1))
            counted = np.logical_and.reduceat(hidden[rows] & IS_COMPLETE[true], starts)
            answered = np.logical_and.reduceat(IS_COMPLETE[called], starts)
            genotypes = _genotype_counts(true, called, truth.allele_of_row[rows], starts, counted, answered)
            self._keep("genotypes", truth, genotypes.with_columns(site=pl.col("site") + int(site[0])))

            chances = None if estimate.chances is None else estimate.chances[rows]
            scored = (counted & answered)[site - site[0]]
            sums = _row_sums(true, Estimate(called, estimate.dosage[rows], chances), scored)
            places = {
                "site": site,
                "row": np.arange(rows.start, rows.stop),
                "alt_is_major": truth.frequency[rows] > 0.5,
            }
            self._keep("rows", truth, pl.DataFrame(sums | places))

    def genotypes(self) -> pl.DataFrame:
        """How often each site had each "true" and "called" label, with "correct" ignoring phase. With its groups."""
        return pl.concat(self._parts["genotypes"])

    def rows(self) -> pl.DataFrame:
        """A line for each row with an answer: its `_SUMS`, and its groups."""
        parts = pl.concat(self._parts["rows"])
        names = [name for name, kind in parts.schema.items() if kind != pl.Float64]
        return parts.group_by(names, maintain_order=True).sum().filter(pl.col("n") > 0)

    def _keep(self, kind: str, truth: Truth, frame: pl.DataFrame) -> None:
        groups = truth.groups[frame["site"].to_numpy()]
        self._parts[kind].append(frame.hstack(groups).with_columns(chromosome=pl.lit(truth.chromosome)))


def _genotype_counts(
    true: Calls,
    called: Calls,
    allele: NDArray[np.intp],
    starts: NDArray[np.intp],
    counted: NDArray[np.bool_],
    answered: NDArray[np.bool_],
) -> pl.DataFrame:
    true_sorted, true_label, true_phased = (each[counted] for each in _labels(true, allele, starts))
    called_sorted, called_label, _ = (each[counted] for each in _labels(called, allele, starts))
    columns = {
        "site": np.nonzero(counted)[0],
        "true": true_label,
        "called": np.where(answered[counted], np.where(true_phased, called_label, called_sorted), _NO_ANSWER),
        "correct": answered[counted] & (true_sorted == called_sorted),
        "answered": answered[counted],
    }
    return pl.DataFrame(columns).group_by(*columns).agg(n=pl.len().cast(pl.Int64))


def _labels(calls: Calls, allele: NDArray[np.intp], starts: NDArray[np.intp]) -> tuple[NDArray[np.generic], ...]:
    """Return three (sites, samples): each genotype's label in ascending order, as written, and whether it is phased."""
    number = allele[:, None].astype(np.int32)
    first, second = (np.maximum.reduceat(number * (of(calls) == ALT), starts) for of in (first_allele, second_allele))
    high = np.maximum(first, second)
    low = np.add.reduceat(number * ALT_COUNT[calls], starts) - high
    phased = ~np.logical_or.reduceat(calls & UNPHASED > 0, starts)
    ascending = low * _ALLELES + high
    return ascending, np.where(phased, first * _ALLELES + second, ascending), phased


def _row_sums(true: Calls, estimate: Estimate, scored: NDArray[np.bool_]) -> dict[str, NDArray[np.float64]]:
    given = np.broadcast_to(np.float32(np.nan), (*true.shape, 3)) if estimate.chances is None else estimate.chances
    if not true.shape == scored.shape == estimate.calls.shape == estimate.dosage.shape == given.shape[:2]:
        raise ValueError(f"{estimate.dosage.shape} dosages for {true.shape} calls")
    sums = np.zeros((len(true), len(_SUMS)))
    arrays: list[NDArray[Any]] = [true, estimate.calls, estimate.dosage, given, scored]
    true, called, dosage, given, scored = (np.require(array, requirements=["C", "W", "E"]) for array in arrays)
    _add_rows(true, called, dosage, given, scored, sums)
    return dict(zip(_SUMS, sums.T, strict=True))


@kernel
def _add_rows(
    true: Calls, called: Calls, dosage: Floats, given: Floats, scored: NDArray[np.bool_], sums: NDArray[np.float64]
) -> None:
    for row, sample in np.ndindex(true.shape):
        if not scored[row, sample]:
            continue
        count, chances, out = ALT_COUNT[true[row, sample]], given[row, sample], sums[row]
        x, k, y = float(count), float(PLOIDY[true[row, sample]]), np.float64(dosage[row, sample])
        one, two = np.float64(chances[1]), np.float64(chances[2])
        variance = one + 4 * two - (one + 2 * two) ** 2
        for column, term in enumerate((1.0, x, y, x * x, y * y, x * y, k, k * k, x * k, y * k, variance)):
            out[column] += term
        out[_TRUE + count] += 1
        for alts in range(3):
            chance = float(alts == ALT_COUNT[called[row, sample]] if np.isnan(chances[alts]) else chances[alts])
            out[_CALLED + alts] += chance
            out[_AGREEMENT] += chance * (alts == count)
