"""The results as Markdown tables and a plot."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from benchmarks.floors import WHOLE, Check, checks
from benchmarks.results import CaseResult, Measured, Results
from benchmarks.scores import Scores
from benchmarks.tools import PEERS

PLOT = "benchmarks.png"
_START, _END = "<!-- make bench: start -->", "<!-- make bench: end -->"
_LABELS = {"genofill": "genofill", "beagle": "Beagle", "minimac4": "Minimac4"}
_COLOURS = {"genofill": "#0072b2", "beagle": "#e69f00", "minimac4": "#8a8a8a"}


def write_report(results: Results, work: Path, docs: Path | None) -> str:
    """Write benchmarks.md and the plot into `work`. In `docs`, replace what lies between the page's two marks."""
    text = "\n\n".join(_sections(results)) + "\n"
    (work / "benchmarks.md").write_text(text)
    has_plot = _plot(results, work / PLOT)
    if docs:
        if has_plot:
            (docs / "images").mkdir(exist_ok=True)
            shutil.copyfile(work / PLOT, docs / "images" / PLOT)
        page = docs / "benchmarks.md"
        old = page.read_text() if page.exists() else "# Benchmarks\n"
        figure = f"![Time and error of each tool](images/{PLOT})\n\n" if has_plot else ""
        new, found = re.subn(f"{_START}.*{_END}", lambda _: f"{_START}\n{figure}{text}{_END}", old, flags=re.DOTALL)
        page.write_text(new if found else f"{old}\n{_START}\n{figure}{text}{_END}\n")
    return text


def _sections(results: Results) -> Iterator[str]:
    yield f"Measured on {results.day}, with {results.machine}."
    cases = sorted(results.cases.items())
    if cases:
        yield "### Time and memory"
        yield (
            "Times are medians, in seconds. Warm is from upload to download, and cold is `genofill impute`. Speed-up "
            "is over the faster peer. Runs and peak memory (MB) are of genofill / Beagle / Minimac4."
        )
        yield _table(
            [
                "Case",
                "Warm",
                "Cold",
                "Beagle",
                "Minimac4",
                "Speed-up, warm",
                "Speed-up, cold",
                "Runs",
                "Memory",
            ],
            (_time_row(name, result) for name, result in cases),
        )
    if built := [
        (name, result) for name, result in cases if name.endswith(("/array", "/sporadic")) and result.training
    ]:
        yield "### Panels and files"
        yield "Each cell is genofill / Beagle. Our panel has its six mosaic bins, and Beagle's is bref3."
        yield _table(
            ["Case", "Building, seconds", "Its peak memory, MB", "Panel, MB", "Result, MB"],
            (_panel_row(name, result) for name, result in built),
        )
    if scored := [(name, _scores(result)) for name, result in cases if result.warm.scores]:
        yield "### Accuracy\n\nEach cell is genofill / Beagle / Minimac4. r2 is by the reference's MAF."
        bins = sorted(
            {bin_ for _, scores in scored for bin_ in scores[0].r2}, key=lambda name: float(name.split("-")[0])
        )
        yield _table(
            ["Case", "mse", "Error rate", *(f"r2, {bin_}" for bin_ in bins), "Switch error"],
            (_accuracy_row(name, scores, bins) for name, scores in scored),
        )
    if floors := list(checks(results)):
        missed = [one for one in floors if not one.met]
        whole = sum(one.what == WHOLE and one.met for one in floors)
        yield (
            f"### Floors\n\n{len(floors) - whole - len(missed)} of {len(floors) - whole} are met. Besides, "
            f"{whole} of the {len(scored)} scored results have no {WHOLE}."
        )
        if missed:
            yield _table(["Case", "Missed floor", "Measured", "Limit"], map(_floor_row, missed))
    if results.features:
        yield "### Features"
        yield "Seconds on a small input → on ten times as much, one run each. Memory is the command line's peak, in MB."
        yield _feature_table(results)


def _floor_row(check: Check) -> list[str]:
    return [check.case, check.what, _number(check.value), f"{'≥' if check.at_least else '≤'} {_number(check.limit)}"]


def _time_row(name: str, result: CaseResult) -> list[str]:
    peers = [result.peers.get(peer) for peer in PEERS]
    ratios = [result.speed_up(ours) for ours in (result.warm, result.cold)]
    return [
        name,
        *map(_seconds, [result.warm, result.cold, *peers]),
        *("-" if ratio is None else f"{ratio:.1f}x" for ratio in ratios),
        _cells(one and (len(one.seconds) or None) for one in [result.warm, *peers]),
        _cells(one and one.peak_mb for one in [result.cold, *peers]),
    ]


def _panel_row(name: str, result: CaseResult) -> list[str]:
    panels = [result.training, result.bref3]
    return [
        name,
        _cells(one and one.median for one in panels),
        _cells(one and one.peak_mb for one in panels),
        _cells(one and one.disk_mb for one in panels),
        _cells(one and one.disk_mb for one in [result.warm, result.peers.get("beagle")]),
    ]


def _scores(result: CaseResult) -> list[Scores | None]:
    return [result.warm.scores, *(result.peers[peer].scores if peer in result.peers else None for peer in PEERS)]


def _accuracy_row(name: str, scores: list[Scores | None], bins: list[str]) -> list[str]:
    return [
        name,
        _cells(one and one.mse for one in scores),
        _cells(one and one.error_rate for one in scores),
        *(_cells(one and one.r2.get(bin_) for one in scores) for bin_ in bins),
        _cells(one and one.switch_error for one in scores),
    ]


def _feature_table(results: Results) -> str:
    interfaces = list(dict.fromkeys(one.interface for one in results.features.values()))
    rows: dict[str, dict[str, str]] = {}
    for one in results.features.values():
        sizes = list(filter(None, [one.small, one.large]))
        row = rows.setdefault(one.feature, {})
        row[one.interface] = " → ".join(map(_seconds, sizes))
        if one.interface == "command line" and one.small.peak_mb:
            row["memory"] = " → ".join(_number(size.peak_mb) for size in sizes)
    columns = [*interfaces, "memory"]
    lines = ([feature, *(row.get(column, "-") for column in columns)] for feature, row in rows.items())
    return _table(["Feature", *(column[0].upper() + column[1:] for column in columns)], lines)


def _seconds(measured: Measured | None) -> str:
    return (
        "failed"
        if measured and measured.failure
        else _number(measured.median if measured and measured.seconds else None)
    )


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else np.format_float_positional(value, 3, fractional=False, trim="-")


def _cells(values: Iterable[float | None]) -> str:
    return re.sub(r"( / -)+$", "", " / ".join(map(_number, values)))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def _plot(results: Results, path: Path) -> bool:
    shown = {
        name: {"genofill": result.warm, **result.finished_peers}
        for name, result in sorted(results.cases.items())
        if "+" not in name and result.warm.scores and "beagle" in result.finished_peers
    }
    if not shown:
        return False
    figure = Figure(figsize=(10, 1.4 + 0.4 * len(shown)), layout="constrained")
    times, errors = figure.subplots(1, 2, sharey=True)
    for (tool, colour), marker in zip(_COLOURS.items(), "os^", strict=True):
        rows = [(row, tools) for row, tools in enumerate(shown.values()) if tool in tools]
        places, style = [row for row, _ in rows], {"color": colour, "marker": marker, "s": 55, "zorder": 3}
        times.scatter([tools[tool].median for _, tools in rows], places, label=_LABELS[tool], **style)
        errors.scatter([tools[tool].scores.mse / tools["beagle"].scores.mse for _, tools in rows], places, **style)
    times.set(xscale="log", xlabel="Seconds (less is better)", yticks=range(len(shown)), yticklabels=list(shown))
    times.set_ylim(len(shown) - 0.5, -0.5)
    times.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    errors.set(xlabel="mse, as a share of Beagle's (less is better)", xlim=(0, None))
    for axes in (times, errors):
        axes.grid(color="#e4e4e4")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)
    return True
