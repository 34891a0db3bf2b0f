"""The charts of sites. Each is None if the job has nothing to draw in it."""

import math
from collections import defaultdict

from genofill.quality import FREQUENCY_CELLS, Quality
from genofill.report.chart import UNIT, Chart, Label, Mark, Scale, box, line
from genofill.report.words import R2, count, decimal, maf_label

SHADES = 5


def r2_by_maf(quality: Quality) -> Chart | None:
    return _bars_by_maf(
        quality,
        f"{R2} by allele frequency",
        "Rare alleles are always the hardest.",
        {f"Estimated {R2}, your samples": [b.mean_r2 for b in quality.maf_bins]},
    )


def against_held_out(quality: Quality) -> Chart | None:
    sites = count(sum(b.held_out_sites for b in quality.maf_bins), "site")
    return _bars_by_maf(
        quality,
        "On held-out reference samples",
        f"The true r² on reference samples that the models had not seen. The bars cover the same {sites}, which "
        "vary among those few samples. That leaves out most of the rarest.",
        {
            f"Estimated {R2}, your samples": [b.r2_at_held_out_sites for b in quality.maf_bins],
            "Held-out r², the panel": [b.held_out_r2 for b in quality.maf_bins],
        },
    )


def measured_by_maf(quality: Quality) -> Chart | None:
    return _bars_by_maf(
        quality,
        "Accuracy on hidden genotypes",
        "Concordance is high at rare sites whatever is guessed, so judge those by r².",
        {
            "Dosage r²": [b.measured.r2 for b in quality.maf_bins],
            "Concordance": [b.measured.concordance for b in quality.maf_bins],
        },
    )


def _bars_by_maf(quality: Quality, title: str, caption: str, series: dict[str, list[float | None]]) -> Chart | None:
    drawn = {name: values for name, values in series.items() if any(value is not None for value in values)}
    if not drawn:
        return None
    slot = 1 / len(quality.maf_bins)
    width = slot * 0.84 / len(drawn)
    legend = dict(zip(("first", "second"), drawn, strict=False))
    marks, labels = [], []
    for place, (colour, name) in enumerate(legend.items()):
        for column, value in enumerate(drawn[name]):
            if value is not None:
                left = slot * (column + 0.08) + width * place
                marks.append(Mark(f"bar {colour}", box(left, left + width * 0.94, 0, value), f"{name}: {value:.4f}"))
                labels.append(Label(left + width * 0.47, value, decimal(value, 3), "value"))
    return Chart(
        title=title,
        caption=caption,
        x_title="Minor allele frequency",
        x_ticks=[(slot * (column + 0.5), maf_label(b)) for column, b in enumerate(quality.maf_bins)],
        y_title="",
        y_ticks=UNIT.ticks(),
        marks=marks,
        labels=labels,
        legend=legend,
    )


def r2_histogram(quality: Quality) -> Chart | None:
    bars = quality.plots.r2_histogram
    if not any(bars):
        return None
    height, width = Scale.covering(0, max(*bars, 5)), 1 / len(bars)
    marks = [
        Mark(
            "bar " + ("first" if left >= 0.8 else "second" if left >= 0.3 else "faint"),
            box(left, left + width * 0.9, 0, height(sites)),
            f"{R2} {left:.2f} to {left + width:.2f}: {count(sites, 'site')}",
        )
        for left, sites in ((i / len(bars), sites) for i, sites in enumerate(bars))
    ]
    factor, suffix = (1e-6, "M") if height.step >= 5e5 else (1e-3, "k") if height.step >= 500 else (1, "")
    return Chart(
        title=f"Imputed sites by {R2}",
        caption="Common filters keep sites at 0.3 and above for association tests, and 0.8 for hard calls.",
        x_title=f"Estimated {R2}",
        x_ticks=UNIT.ticks(),
        y_title="Sites",
        y_ticks=[(0, "0"), *height.ticks(factor, suffix)[1:]],
        marks=marks,
        legend={"faint": "Below 0.3", "second": "0.3 to 0.8", "first": "0.8 and above"},
    )


def frequencies(quality: Quality) -> Chart | None:
    cells = quality.plots.frequency_cells
    if not cells:
        return None
    fullest, side = math.log(max(sites for _, _, sites in cells) + 1), 1 / FREQUENCY_CELLS
    by_shade = defaultdict(list)
    for panel, upload, sites in cells:
        shade = int((SHADES - 1e-9) * math.log(max(sites, 1)) / fullest)
        by_shade[shade].append(box(panel * side, (panel + 1) * side, upload * side, (upload + 1) * side))
    correlation = quality.plots.frequency_correlation
    return Chart(
        title="Allele frequencies against the panel's",
        caption=("" if correlation is None else f"The correlation is {decimal(correlation, 3)}. ")
        + "Stronger colour holds more typed sites. A wide band means few samples or another ancestry; "
        "sites on the other diagonal may have their alleles the wrong way round.",
        x_title="ALT frequency in the panel",
        x_ticks=UNIT.ticks(),
        y_title="In your samples",
        y_ticks=UNIT.ticks(),
        marks=[
            *(Mark(f"bar first shade{shade}", "".join(boxes)) for shade, boxes in sorted(by_shade.items())),
            Mark("guide", line([(0, 0), (1, 1)])),
        ],
    )
