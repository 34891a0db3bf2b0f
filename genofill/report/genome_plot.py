"""R2 along the genome."""

from collections import defaultdict
from itertools import groupby

from genofill.quality import GenomePoint, Quality
from genofill.report.chart import UNIT, Chart, Mark, Scale, box, line
from genofill.report.words import R2, clip

MOST_CHROMOSOMES = 500  # an assembly in scaffolds has many thousands
DENSITY_HEIGHT = 0.15
TICK_SPACING = 0.014


def along_genome(quality: Quality) -> Chart | None:
    by_name: defaultdict[str, list[GenomePoint]] = defaultdict(list)
    for point in quality.plots.genome:
        by_name[point.chromosome].append(point)
    lengths = {name: points[-1].end - points[0].start + 1 for name, points in by_name.items()}
    longest = set(sorted(lengths, key=lambda name: -lengths[name])[:MOST_CHROMOSOMES])
    shown = {name: points for name, points in by_name.items() if name in longest}
    if all(point.mean_r2 is None and point.mean_r2_common is None for points in shown.values() for point in points):
        return None

    total = sum(lengths[name] for name in shown)
    densest = max(_density(point) for points in shown.values() for point in points) or 1
    paths: dict[str, list[str]] = {"band": [], "bar faint": [], "line second": [], "line first": []}
    ticks: list[tuple[float, str]] = []
    before = 0
    for number, (name, points) in enumerate(shown.items()):
        origin = points[0].start - before
        spans = [((point.start - origin) / total, (point.end + 1 - origin) / total) for point in points]
        if number % 2:
            paths["band"].append(box(spans[0][0], spans[-1][1], 0, 1))
        for (left, right), point in zip(spans, points, strict=True):
            paths["bar faint"].append(box(left, right, 0, DENSITY_HEIGHT * _density(point) / densest))
        paths["line second"].append(_broken_line(spans, [point.mean_r2 for point in points]))
        paths["line first"].append(_broken_line(spans, [point.mean_r2_common for point in points]))
        middle = (spans[0][0] + spans[-1][1]) / 2
        if not ticks or middle - ticks[-1][0] >= TICK_SPACING * max(len(ticks[-1][1]), 2):
            ticks.append((middle, clip(name.removeprefix("chr"), 12)))
        before += lengths[name]

    x_title = "Chromosome" if len(shown) == len(by_name) else f"The {len(shown)} longest of {len(by_name):,} sequences"
    if len(shown) == 1:
        [(name, points)] = shown.items()
        x_title, ticks = f"Position on {clip(name)}, in Mb", _megabases(points[0].start, points[-1].end + 1)
    return Chart(
        title=f"{R2} along the genome",
        caption="A dip usually lies where few sites were typed.",
        x_title=x_title,
        x_ticks=ticks,
        y_title=f"Mean {R2}",
        y_ticks=UNIT.ticks(),
        marks=[Mark(style, "".join(parts)) for style, parts in paths.items()],
        legend={"first": "MAF above 5%", "second": "All imputed sites", "faint": "Density of typed sites"},
    )


def _density(point: GenomePoint) -> float:
    return point.typed_sites / (point.end - point.start + 1)


def _broken_line(spans: list[tuple[float, float]], values: list[float | None]) -> str:
    runs = groupby(zip(spans, values, strict=True), key=lambda pair: pair[1] is None)
    return "".join(line((sum(span) / 2, y) for span, y in run if y is not None) for _, run in runs)


def _megabases(start: int, end: int) -> list[tuple[float, str]]:
    rounded = Scale.covering(start, end)
    ticks = [(rounded.low + share * (rounded.high - rounded.low), text) for share, text in rounded.ticks(1e-6)]
    return [((position - start) / (end - start), text) for position, text in ticks if start <= position <= end]
