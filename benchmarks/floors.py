"""The least that we promise, and whether the results keep it."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.results import CaseResult, Results

WHOLE = "genotypes unanswered or changed"
# In any other folder, only a whole result is promised.
LARGE_PANELS = ("dense", "biobank")
FOLDERS = ("chr20-eur", "chr22-world", "rice-no-panel", "large", "chr20-whole", *LARGE_PANELS)
WITHOUT_MAP = ("chr20-whole",)
MSE = {
    "chr20-eur/array": 0.0068,
    "chr20-eur/array-sparse": 0.0137,
    "chr20-eur/array-unphased": 0.0074,
    "chr20-eur/sporadic": 0.0053,
    "chr22-world/array": 0.0068,
    "chr22-world/array-unphased": 0.0075,
    "large/array": 0.000155,
}
SPEED_UP = {"chr20-eur/sporadic": 10}  # 3 elsewhere
TRAINING_SECONDS = {"chr20-eur/array": 120, "large/array": 600}
LARGE_CASE_MB = 1000
BIOBANK_TRAINING_MB = 1500
FLAT = 1.25  # ten times the work may take this many times the memory


class Check(NamedTuple):
    case: str
    what: str
    value: float
    limit: float
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.limit if self.at_least else self.value <= self.limit


def checks(results: Results) -> Iterator[Check]:
    """A floor is left out if one of its figures has not been measured."""
    for name, result in results.cases.items():
        if result.warm.failure or result.cold.failure:
            yield Check(name, "jobs that failed", 1, 0)
            continue
        if scores := result.warm.scores:
            yield Check(name, WHOLE, scores.unanswered + scores.changed, 0)
        if (folder := name.partition("/")[0]) not in FOLDERS:
            continue
        base, _, variation = name.partition("+")
        if folder in WITHOUT_MAP and not variation:
            variation = "no-map"
        limits = [*_accuracy(name, variation, result), *_speed(name, variation, result)]
        if folder in LARGE_PANELS and name.endswith("/array"):
            limits += _large_panel(folder, result)
        if (plain := results.cases.get(base)) and plain.warm.seconds and plain.cold.peak_mb:
            limits += _scaling(variation, result, plain)
        yield from (Check(name, *limit) for limit in limits if limit[1] is not None)


Limit = tuple[str, float | None, float] | tuple[str, float | None, float, bool]


def _accuracy(name: str, variation: str, result: CaseResult) -> Iterator[Limit]:
    if (ours := result.warm.scores) is None:
        return
    peers = {peer: one.scores for peer, one in result.finished_peers.items() if one.scores}
    if name in MSE:
        yield "mse", ours.mse, MSE[name]
    if beagle := peers.get("beagle"):
        if name not in MSE and variation != "self":
            share = (0.97 if "unphased" in name else 0.93) if variation == "no-map" else 1
            yield "mse over Beagle's", ours.mse / beagle.mse, share
        if "sporadic" in name or variation == "self":
            yield "error rate, against Beagle's", ours.error_rate, beagle.error_rate
    if peers and not variation:
        lead = {bin_: r2 - max(peer.r2.get(bin_, 0) for peer in peers.values()) for bin_, r2 in ours.r2.items()}
        if lead:
            yield "r2 less the better peer's, in our worst MAF bin", min(lead.values()), 0, True


def _speed(name: str, variation: str, result: CaseResult) -> Iterator[Limit]:
    if variation in ("", "no-map"):
        yield "speed over the faster peer's", result.speed_up(result.warm), SPEED_UP.get(name, 3), True
    if variation == "one-sample":
        yield "speed over Minimac4's", result.speed_up(result.warm, "minimac4"), 2, True
    if name.startswith("large/") and not variation:
        yield "cold speed over the faster peer's", result.speed_up(result.cold), 3, True
        yield "peak memory, MB", result.cold.peak_mb, LARGE_CASE_MB
    if name in TRAINING_SECONDS and result.training:
        yield "training, seconds", result.training.median, TRAINING_SECONDS[name]


def _large_panel(folder: str, result: CaseResult) -> Iterator[Limit]:
    yield "speed over Beagle's", result.speed_up(result.warm, "beagle"), 8, True
    if beagle := result.finished_peers.get("beagle"):
        yield "result file over Beagle's", _ratio(result.warm.disk_mb, beagle.disk_mb), 1.3
    if (training := result.training) and (bref3 := result.bref3):
        yield "panel on disk over bref3's", _ratio(training.disk_mb, bref3.disk_mb), 1
        yield "training time over bref3's", training.median / bref3.median, 3
    if training and folder == "biobank":
        yield "peak memory of training, MB", training.peak_mb, BIOBANK_TRAINING_MB


def _ratio(ours: float | None, theirs: float | None) -> float | None:
    return ours / theirs if ours and theirs else None


def _scaling(variation: str, result: CaseResult, plain: CaseResult) -> Iterator[Limit]:
    if variation.startswith("10x") and result.cold.peak_mb and plain.cold.peak_mb:
        yield "time over the plain case's", result.warm.median / plain.warm.median, 10
        yield "peak memory over the plain case's", result.cold.peak_mb / plain.cold.peak_mb, FLAT
    if variation == "quarter-reference":
        yield "time with four times this reference, over this", plain.warm.median / result.warm.median, 2
