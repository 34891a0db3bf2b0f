"""The scores that follow from `ScoreSums`, overall and in each group of sites. docs/evaluate.md defines them."""

import polars as pl
from pydantic import BaseModel

from genofill_core.evaluation.moments import Moments
from genofill_core.evaluation.sums import ScoreSums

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


def scores_of(sums: ScoreSums) -> list[Scores]:
    genotypes, rows = sums.genotypes(), _with_row_scores(sums.rows())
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
        accuracy=n.filter("correct").sum() / n.sum(),
        phased_accuracy=n.filter(same & pl.col("correct")).sum() / n.sum(),
    )
    return shares.join(true.join(called, [grouping, "label"], how="left").group_by(grouping).agg(f1=f1), grouping)


def _with_row_scores(rows: pl.DataFrame) -> pl.DataFrame:
    """Add each row's scores, and make its `Moments` those of the minor allele, which are pooled."""
    n, x, y, xx, yy, xy, k, kk, xk, yk = map(pl.col, [*Moments._fields, "k", "kk", "xk", "yk"])
    moments, frequency = _moments(rows), y / k
    expected_variance = k * frequency * (1 - frequency)
    by_chance = pl.sum_horizontal(pl.col(f"true_{count}") * pl.col(f"called_{count}") for count in range(3)) / n**2
    major = pl.col("alt_is_major").cast(pl.Float64)  # the minor allele's count is major * k + sign * x
    sign = 1 - 2 * major
    return rows.with_columns(
        iqs=pl.when(pl.Series(moments.truth_varies), pl.col("alleles") == "biallelic").then(
            _ratio(pl.col("agreement") / n - by_chance, 1 - by_chance)
        ),
        site_r2=moments.r2(),
        info=1 - _ratio(pl.col("variance"), expected_variance),
        mach_rsq=_ratio(yy - 2 * frequency * yk + frequency**2 * kk, expected_variance),
        squared_error=xx - 2 * xy + yy,
        x=major * k + sign * x,
        y=major * k + sign * y,
        xx=major * (kk - 2 * xk) + xx,
        yy=major * (kk - 2 * yk) + yy,
        xy=major * (kk - xk - yk) + xy,
    )


def _dosage_scores(rows: pl.DataFrame, grouping: str) -> pl.DataFrame:
    groups = rows.group_by(grouping).agg(
        pl.col("iqs", "site_r2", "info", "mach_rsq").fill_nan(None).mean(),
        pl.col(Moments._fields).sum(),
        mse=pl.col("squared_error").sum() / pl.col("n").sum(),
    )
    pooled = _moments(groups)
    return groups.with_columns(r2=pl.when(pl.Series(pooled.dosage_varies)).then(pl.Series(pooled.r2())))


def _moments(table: pl.DataFrame) -> Moments:
    return Moments.from_columns(table.select(Moments._fields).to_numpy())


def _ratio(top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
    return pl.when(bottom > 1e-9).then(top / bottom)
