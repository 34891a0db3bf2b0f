"""Each sample as a dot, with the outliers named."""

import math
from collections.abc import Sequence
from statistics import median

from genofill.quality import Quality, SampleQuality
from genofill.report.chart import Chart, Label, Mark, Point, Scale, dots
from genofill.report.words import clip, count, percent

NAMED_OUTLIERS = 8
LETTER_WIDTH, LETTER_HEIGHT = 0.025, 0.06  # as shares of a plot on a phone


def concordance_field(quality: Quality) -> str:
    """The figure from every typed site is the steadier, but only some models give it."""
    has_left_out = any(sample.left_out_concordance is not None for sample in quality.samples)
    return "left_out_concordance" if has_left_out else "concordance"


def by_sample(quality: Quality) -> Chart | None:
    """Concordance against call rate; heterozygosity stands in where nothing was imputed."""
    field, y_title, note = concordance_field(quality), "Concordance", ""
    if field == "left_out_concordance":
        note = (
            "Its concordance is over all typed sites, each predicted from the others. That is for comparing samples, "
            "and can run above the measured figure. "
        )
    elif any(sample.concordance is not None for sample in quality.samples):
        hidden = count(round(median(sample.hidden_genotypes for sample in quality.samples)), "hidden genotype")
        note = f"A typical one's concordance rests on {hidden}, so chance spreads them. "
    else:
        field, y_title = "heterozygosity", "Heterozygosity"
    rows = [
        (sample, sample.call_rate, y)
        for sample in quality.samples
        if sample.call_rate is not None and (y := getattr(sample, field)) is not None
    ]
    if not rows:
        return None
    across, up = _share_scale([x for _, x, _ in rows]), _share_scale([y for _, _, y in rows])
    x_title, x_ticks = "Call rate at typed sites", across.ticks(100, "%")
    if len({call_rate for _, call_rate, _ in rows}) == 1:  # the dots would all lie on one line
        across = Scale.covering(0, max(len(rows), 5))
        x_title, x_ticks = f"Samples in order; each has a call rate of {percent(rows[0][1])}", across.ticks()
        rows = [(sample, number, y) for number, (sample, _, y) in enumerate(rows, 1)]
    placed = [(sample, (across(x), up(y))) for sample, x, y in rows]
    return Chart(
        title=f"Call rate and {y_title.lower()} of each sample",
        caption=f"Each dot is a sample. {note}samples.tsv has every figure.",
        x_title=x_title,
        x_ticks=x_ticks,
        y_title=y_title,
        y_ticks=up.ticks(100, "%"),
        marks=[
            Mark("dots first", dots(point for sample, point in placed if not sample.flags)),
            Mark("dots alert", dots(point for sample, point in placed if sample.flags)),
        ],
        labels=_name_outliers(placed),
        legend={"first": "Typical", "alert": "Flagged"} if any(sample.flags for sample, _ in placed) else {},
    )


def _share_scale(shares: list[float]) -> Scale:
    return Scale.covering(max(min(min(shares), max(shares) - 0.01), 0), max(*shares, 0.01))


def _name_outliers(placed: Sequence[tuple[SampleQuality, Point]]) -> list[Label]:
    """The farthest first, leaving out a name that would cover another."""
    centre = median(x for _, (x, _) in placed), median(y for _, (_, y) in placed)
    outliers = sorted((pair for pair in placed if pair[0].flags), key=lambda pair: -math.dist(pair[1], centre))
    labels: list[Label] = []
    for sample, (x, y) in outliers:
        label = Label(x, y, clip(sample.name, 20), "to-left" if x > 0.5 else "to-right")
        if not any(_overlap(label, other) for other in labels):
            labels.append(label)
        if len(labels) == NAMED_OUTLIERS:
            break
    return labels


def _overlap(one: Label, other: Label) -> bool:
    reach = LETTER_WIDTH * (len(one.text) + len(other.text) + 2)
    return abs(one.y - other.y) < LETTER_HEIGHT and abs(one.x - other.x) < reach
