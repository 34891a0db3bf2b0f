"""Sums over hidden genotypes, from which every score follows. They add up over blocks of rows, and over folds."""

from collections import defaultdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill.calls import ALT, ALT_COUNT, IS_COMPLETE, PLOIDY, UNPHASED, Calls, first_allele, second_allele
from genofill.evaluation.truth import Estimate, Truth

_ALLELES = 1 << 10  # a genotype's label is first * _ALLELES + second
_NO_ANSWER = -1


class Tally:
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
        """How often each site had each "true" and "called" label, with "right" ignoring phase. With its groups."""
        return pl.concat(self._parts["genotypes"])

    def rows(self) -> pl.DataFrame:
        """A line for each row with an answer: the sums of `_row_sums`, and its groups."""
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
    cells = {
        "site": np.nonzero(counted)[0],
        "true": true_label,
        "called": np.where(answered[counted], np.where(true_phased, called_label, called_sorted), _NO_ANSWER),
        "right": answered[counted] & (true_sorted == called_sorted),
        "answered": answered[counted],
    }
    return pl.DataFrame(cells).group_by(*cells).agg(n=pl.len().cast(pl.Int64))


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
    """x is the true ALT count, d the dosage and k the ploidy."""
    row = np.nonzero(scored)[0]
    x, k, d = (each.astype(float) for each in (ALT_COUNT[true[scored]], PLOIDY[true[scored]], estimate.dosage[scored]))
    called = np.eye(3)[ALT_COUNT[estimate.calls[scored]]]
    given = np.full_like(called, np.nan) if estimate.chances is None else estimate.chances[scored]
    chances = np.where(np.isnan(given), called, given)
    terms = {"n": np.ones_like(x), "x": x, "d": d, "k": k, "xx": x * x, "dd": d * d, "kk": k * k}
    terms |= {"xd": x * d, "xk": x * k, "dk": d * k, "variance": given @ [0, 1, 4] - np.square(given @ [0, 1, 2])}
    terms["agreement"] = chances[np.arange(len(x)), x.astype(np.intp)]
    for count in range(3):
        terms |= {f"true_{count}": (x == count).astype(float), f"called_{count}": chances[:, count]}
    return {name: np.bincount(row, values, len(scored)).astype(np.float64) for name, values in terms.items()}
