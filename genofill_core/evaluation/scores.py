"""The scores of a `Tally`, overall and in each group of sites. docs/evaluate.md defines them."""

import polars as pl
from pydantic import BaseModel

from genofill_core.evaluation.tally import Tally

GROUPINGS = ("all", "maf", "ld", "type", "alleles")


class Scores(BaseModel):
    """A score is None where these genotypes don't define it."""

    grouping: str
    group: str
    hidden: int
    unanswered: int
    accuracy: float
    phased_accuracy: float
    f1: float
    iqs: float | None = None
    mse: float | None = None
    r2: float | None = None
    site_r2: float | None = None
    info: float | None = None
    mach_rsq: float | None = None


def scores_of(tally: Tally) -> list[Scores]:
    genotypes, rows = tally.genotypes(), _with_row_scores(tally.rows())
    scores = []
    for grouping in GROUPINGS:
        both = _genotype_scores(genotypes, grouping).join(_dosage_scores(rows, grouping), grouping, how="left")
        lines = both.fill_nan(None).rename({grouping: "group"}).sort("group").to_dicts()
        scores += [Scores(grouping=grouping, **line) for line in lines]
    return scores


def _genotype_scores(genotypes: pl.DataFrame, grouping: str) -> pl.DataFrame:
    n, same = pl.col("n"), pl.col("true") == pl.col("called")
    true = genotypes.group_by(grouping, label="true").agg(support=n.sum(), hits=n.filter(same).sum())
    called = genotypes.group_by(grouping, label="called").agg(calls=n.sum())
    support = pl.col("support")
    f1 = (support * 2 * pl.col("hits") / (support + pl.col("calls").fill_null(0))).sum() / support.sum()
    shares = genotypes.group_by(grouping).agg(
        hidden=n.sum(),
        unanswered=n.filter(~pl.col("answered")).sum(),
        accuracy=n.filter("right").sum() / n.sum(),
        phased_accuracy=n.filter(same & pl.col("right")).sum() / n.sum(),
    )
    return shares.join(true.join(called, [grouping, "label"], how="left").group_by(grouping).agg(f1=f1), grouping)


def _with_row_scores(rows: pl.DataFrame) -> pl.DataFrame:
    n, x, d, k, xx, dd, kk, xd, xk, dk = map(pl.col, ["n", "x", "d", "k", "xx", "dd", "kk", "xd", "xk", "dk"])
    frequency = d / k
    expected_variance = k * frequency * (1 - frequency)
    by_chance = pl.sum_horizontal(pl.col(f"true_{count}") * pl.col(f"called_{count}") for count in range(3)) / n**2
    truth_varies = xx - x**2 / n > 1e-9
    flip = pl.col("alt_is_major").cast(pl.Float64)  # the minor allele's count is flip * k + sign * x
    sign = 1 - 2 * flip
    return rows.with_columns(
        iqs=pl.when(truth_varies & (pl.col("alleles") == "biallelic")).then(
            _ratio(pl.col("agreement") / n - by_chance, 1 - by_chance)
        ),
        site_r2=pl.when(truth_varies).then(_r2(n, x, d, xx, dd, xd).fill_null(0)),
        info=1 - _ratio(pl.col("variance"), expected_variance),
        mach_rsq=_ratio(dd - 2 * frequency * dk + frequency**2 * kk, expected_variance),
        squared_error=xx - 2 * xd + dd,
        minor_x=flip * k + sign * x,
        minor_d=flip * k + sign * d,
        minor_xx=flip * (kk - 2 * xk) + xx,
        minor_dd=flip * (kk - 2 * dk) + dd,
        minor_xd=flip * (kk - xk - dk) + xd,
    )


def _dosage_scores(rows: pl.DataFrame, grouping: str) -> pl.DataFrame:
    n = pl.col("n").sum()
    return rows.group_by(grouping).agg(
        pl.col("iqs", "site_r2", "info", "mach_rsq").fill_nan(None).mean(),
        mse=pl.col("squared_error").sum() / n,
        r2=_r2(n, *(pl.col(f"minor_{name}").sum() for name in ("x", "d", "xx", "dd", "xd"))),
    )


def _r2(n: pl.Expr, x: pl.Expr, d: pl.Expr, xx: pl.Expr, dd: pl.Expr, xd: pl.Expr) -> pl.Expr:
    return _ratio((xd - x * d / n) ** 2, (xx - x**2 / n) * (dd - d**2 / n))


def _ratio(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    return pl.when(bottom > 1e-9).then(top / bottom)
