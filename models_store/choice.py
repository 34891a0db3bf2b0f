"""Which model serves which rows of a chromosome, and why."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from pydantic import BaseModel

from genofill_core.errors import InputError
from genofill_core.models.bins import DEFAULT_BINS, MissingRateBin
from genofill_core.models.registry import WANT_GPU
from models_store.bundles import Bundle, list_bundles, require_models, retired_ids
from models_store.panels import Panel

FREQUENCIES = "frequencies"  # the id and the architecture of the answer where no model beats allele frequencies

MedianRate = Callable[[range], float]  # the cohort's median share of these panel rows that a sample lacks


class Choice(BaseModel):
    chromosome: str  # as the panel spells it
    start_row: int
    stop_row: int
    model_id: str
    architecture: str
    missing_rate_bin: str  # the one that the model was trained for
    scored_bin: str  # the default bin whose masks gave the scores
    phased: bool  # whether the model needs phased calls
    missing_rate: float  # the cohort's median
    bin_fits: bool  # False: the nearest bin was taken
    mse: float | None  # held out, on these rows
    baseline_mse: float | None  # the same for allele frequencies
    reason: str
    first_row: int = 0  # a model for many contigs numbers its rows through them all, and so do its pins

    @property
    def rows(self) -> range:
        return range(self.start_row, self.stop_row)

    @property
    def needs_keras(self) -> bool:
        return self.architecture in WANT_GPU

    @property
    def pin(self) -> str:
        """What a later job gives, among its `models`, to have this model on these very rows."""
        rows = f"{self.first_row + self.start_row}-{self.first_row + self.stop_row}"
        return self.model_id if self.model_id == FREQUENCIES else f"{self.model_id}:{rows}"


Pins = dict[str, list[range]]  # model id: the rows that it is held to, or none for its whole core


def parse_pins(panel: Panel, models: str) -> Pins:
    """Read a job's `models` option: ids or `Choice.pin`s, with commas."""
    pins: Pins = {}
    for pin in filter(None, map(str.strip, models.split(","))):
        match = re.fullmatch(r"(.*?)(?::(\d{1,10})-(\d{1,10}))?", pin, re.DOTALL)
        assert match
        pins.setdefault(match[1], []).extend([range(int(match[2]), int(match[3]))] if match[2] else [])
    require_models(panel, list(pins.keys() - {FREQUENCIES}))
    if retired := sorted(pins.keys() & retired_ids(panel)):
        raise InputError(f"Model {retired[0]} has been retired. Leave out `models`, or ask an admin to restore it.")
    return pins


@dataclass(frozen=True)
class _Pick:
    rows: range
    rate: float
    bundle: Bundle | None  # None: allele frequencies
    scored_bin: str
    rivals: list[Bundle]  # those of the same bin, `bundle` included


def choose(
    panel: Panel,
    chromosome: str,
    rows: range,
    median_rate: MedianRate,
    *,
    architecture: str = "auto",
    phased: bool = True,
    pins: Pins | None = None,
) -> list[Choice]:
    """Return the choices for `rows`, in order. Rows that no model of this architecture covers get none.

    `phased` says whether the upload is. It matters only to a panel without haplotypes, which can't phase it.
    """
    bundles = list_bundles(panel, chromosome)
    if architecture != "auto" and not pins:
        bundles = [bundle for bundle in bundles if bundle.manifest.architecture == architecture]
    borders = {edge for bundle in bundles for edge in bundle.edges}
    if pins:
        held = ((bundle, rows) for bundle in bundles for rows in pins.get(bundle.id, []))
        borders |= {edge - bundle.first_row for bundle, rows in held for edge in (rows.start, rows.stop)}
    is_automatic = architecture == "auto" and not pins

    picks = []
    for stretch, candidates in _stretches(bundles, borders, rows):
        if pins:
            candidates = _pinned(candidates, pins, stretch, chromosome)
        if candidates and not phased and not panel.manifest.has_haplotypes:
            candidates = _unphased(candidates, panel)
        picks.append(_pick(stretch, median_rate(stretch), candidates, is_automatic))

    choices = []
    for run in _runs(picks):
        merged = range(run[0].rows.start, run[-1].rows.stop)
        rate = sum(pick.rate * len(pick.rows) for pick in run) / len(merged)
        choices.append(_explain(chromosome, merged, rate, run, "pinned" if pins else architecture))
    return choices


def no_model_error(panel: Panel, architecture: str) -> InputError:
    """For a job that got no choice on any chromosome."""
    kind, option = ("", "") if architecture == "auto" else (f"{architecture} ", f" --architecture {architecture}")
    return InputError(
        f"Panel {panel.name} has no {kind}model for the upload's sites. `genofill models --panel {panel.name}` lists "
        f"its models, and `genofill train --panel {panel.name}{option}` adds some."
    )


def _stretches(bundles: list[Bundle], borders: set[int], rows: range) -> Iterator[tuple[range, list[Bundle]]]:
    """Cut `rows` at the borders, and give each stretch that has models with them. `bundles` are in order of start."""
    waiting = bundles[::-1]
    covering: list[Bundle] = []
    for start, stop in pairwise(sorted({rows.start, rows.stop, *(edge for edge in borders if edge in rows)})):
        while waiting and waiting[-1].manifest.start_row <= start:
            covering.append(waiting.pop())
        covering = [bundle for bundle in covering if bundle.manifest.stop_row >= stop]
        if covering:
            yield range(start, stop), covering.copy()


def _pinned(candidates: list[Bundle], pins: Pins, stretch: range, chromosome: str) -> list[Bundle]:
    named = [bundle for bundle in candidates if bundle.id in pins]
    held = [bundle for bundle in named if any(bundle.first_row + stretch.start in rows for rows in pins[bundle.id])]
    free = [bundle for bundle in named if not pins[bundle.id]]
    if held or free or FREQUENCIES in pins:
        return held or free
    if named:  # this upload reaches further than the one that the pins came from
        return named
    raise InputError(
        f"None of the pinned models covers chromosome {chromosome} around {candidates[-1].manifest.region}. "
        "Add a model for it to `models`, narrow `region`, or leave out `models`."
    )


def _unphased(candidates: list[Bundle], panel: Panel) -> list[Bundle]:
    if usable := [bundle for bundle in candidates if not bundle.manifest.phased]:
        return usable
    raise InputError(
        f"The upload is unphased. Panel {panel.name} holds weights only, so it can't phase it, and its models for "
        f"{candidates[-1].manifest.region} need phased genotypes. Phase the file first, or ask the panel's owner for "
        "models trained with --unphased."
    )


def _nearest_rate(bin_: MissingRateBin, rate: float) -> float:
    return rate if bin_.holds(rate) else min(max(rate, math.nextafter(bin_.low, 1)), bin_.high)


def _default_bin(rate: float) -> str:
    return str(next((bin_ for bin_ in DEFAULT_BINS if bin_.holds(rate)), DEFAULT_BINS[-1]))


def _pick(stretch: range, rate: float, candidates: list[Bundle], is_automatic: bool) -> _Pick:
    by_rate = defaultdict(list)  # models that meet the cohort at the same rate were scored on the same masks
    for bundle in candidates:
        by_rate[_nearest_rate(bundle.manifest.missing_rate_bin, rate)].append(bundle)

    beaten: set[str] = set()  # an architecture that loses at this rate is not excused by its score at another
    for nearest in sorted(by_rate, key=lambda other: abs(other - rate)):
        scored_bin = _default_bin(nearest)
        rivals = [bundle for bundle in by_rate[nearest] if bundle.manifest.architecture not in beaten]
        compared = {one.manifest.architecture for one in rivals if one.manifest.is_compared(stretch)}
        rivals = [
            one for one in rivals if one.manifest.is_compared(stretch) or one.manifest.architecture not in compared
        ]
        fit = [one for one in rivals if not (is_automatic and _loses_to_frequencies(one, scored_bin, stretch))]
        if fit:
            best = fit[0] if len(fit) == 1 else min(fit, key=lambda bundle: _rank(bundle, scored_bin, stretch))
            return _Pick(stretch, rate, best, scored_bin, rivals)
        beaten |= {bundle.manifest.architecture for bundle in rivals}
    return _Pick(stretch, rate, None, _default_bin(rate), [])


def _loses_to_frequencies(bundle: Bundle, scored_bin: str, stretch: range) -> bool:
    """Judged on the model's whole region, because a stretch may be too short to tell."""
    if bundle.whole:  # and so may a contig
        return bundle.manifest.scores[scored_bin].loses_to_frequencies
    mse, baseline_mse = _errors(bundle, scored_bin, bundle.region_at(stretch.start))
    return mse is not None and baseline_mse is not None and mse >= baseline_mse


def _rank(bundle: Bundle, scored_bin: str, rows: range) -> tuple[float, bool, float]:
    """The least error first. A tie goes to the model that needs no Keras, and then to the newest."""
    manifest = bundle.manifest
    mse, baseline_mse = _errors(bundle, scored_bin, rows)
    # On the same masks the baseline is the same. Where a model was only sampled, it allows for the other sites.
    share = mse / baseline_mse if mse and baseline_mse else 0
    return share, manifest.architecture in WANT_GPU, -manifest.created.timestamp()


def _errors(bundle: Bundle, scored_bin: str, rows: range) -> tuple[float | None, float | None]:
    """Return the held-out mse on these rows, and that of allele frequencies. Unsampled rows get the whole model's."""
    overall = bundle.manifest.scores[scored_bin]
    if rows == bundle.manifest.core and not bundle.whole:
        return overall.mse, overall.baseline_mse
    scores = bundle.row_scores(scored_bin, rows)
    if not (hidden := int(scores.hidden.sum())):
        return (None, None) if bundle.manifest.is_compared(rows) else (overall.mse, overall.baseline_mse)
    return float(scores.error.sum()) / hidden, float(scores.baseline_error.sum()) / hidden


def _runs(picks: Sequence[_Pick]) -> Iterator[list[_Pick]]:
    """Group neighbours that picked the same model."""
    covered = 0

    def key(pick: _Pick) -> tuple[Bundle | None, str, int]:
        nonlocal covered
        covered += len(pick.rows)
        return pick.bundle, pick.scored_bin, pick.rows.stop - covered  # the last changes after a gap

    return (list(run) for _, run in groupby(picks, key))


def _explain(chromosome: str, rows: range, rate: float, run: list[_Pick], request: str) -> Choice:
    bundle, scored_bin = run[0].bundle, run[0].scored_bin
    place = {"chromosome": chromosome, "start_row": rows.start, "stop_row": rows.stop}
    common = {**place, "scored_bin": scored_bin, "missing_rate": rate}
    if bundle is None:
        why = "No model is pinned here" if request == "pinned" else "No model beat them on held-out samples"
        return Choice.model_validate(
            common
            | {"model_id": FREQUENCIES, "architecture": FREQUENCIES, "missing_rate_bin": scored_bin, "phased": True}
            | {"bin_fits": True, "mse": None, "baseline_mse": None}
            | {"reason": f"Allele frequencies were used. {why}, at the median missing rate of {rate:.3f}."}
        )

    manifest = bundle.manifest
    bin_fits = all(manifest.missing_rate_bin.holds(pick.rate) for pick in run)
    mse, baseline_mse = _errors(bundle, scored_bin, rows)
    relation = "is in bin" if bin_fits else "fits no usable model, so the nearest bin was taken:"
    rivals = {rival.id: rival for pick in run for rival in pick.rivals if rival is not bundle}
    if request == "pinned":
        why = "The job pinned this model"
    elif rivals:
        others = ", ".join(sorted({rival.manifest.architecture for rival in rivals.values()}))
        why = f"This {manifest.architecture} model scored best there, ahead of {others}"
    else:
        why = f"This is the only {'' if request == 'auto' else f'{request} '}model there"
    if mse is None or baseline_mse is None:
        evidence = "the panel has no held-out score for it"
    else:
        evidence = f"its held-out mse is {mse:.3g}, and that of allele frequencies {baseline_mse:.3g}"
        evidence += ", on a sample of the sites" if manifest.r2_bin and not manifest.is_compared(rows) else ""
    return Choice.model_validate(
        common
        | {"model_id": bundle.id, "architecture": manifest.architecture, "phased": manifest.phased}
        | {"missing_rate_bin": str(manifest.missing_rate_bin), "bin_fits": bin_fits}
        | {"mse": mse, "baseline_mse": baseline_mse, "first_row": bundle.first_row}
        | {"reason": f"The median missing rate, {rate:.3f}, {relation} {manifest.missing_rate_bin}. {why}; {evidence}."}
    )
