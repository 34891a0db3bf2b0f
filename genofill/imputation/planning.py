"""Cut a job into regions and steps. Nothing here depends on the number of threads or workers."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.plan import Plan, Region, WeakStretch
from genofill.imputation.workspace import Workspace, typed_within
from genofill.quality import ModelUse
from genofill.spec import SELF_PANEL, Step
from genofill_core.data.calls import MISSING, Calls, first_allele, second_allele
from genofill_core.data.cohort import CohortChromosome
from genofill_core.data.reference import Reference
from genofill_core.errors import InputError
from genofill_core.genome.regions import Region as Span
from genofill_core.models.bins import DEFAULT_BINS
from genofill_core.phasing.pure_lines import find_pure_lines
from models_store.choice import FREQUENCIES, Choice, choose, no_model_error, parse_pins
from models_store.panels import Panel

REGION_ROWS = 32768  # small models' cores are grouped up to this, and larger ones are cut at twice this
SELF_REGION_ROWS = 4000
CHECKED_SHARE = 0.1  # of the typed sites, and so of the work
FEWEST_CHECKED_SITES = 100
FIRST_PASS, IMPUTE = "phase", "impute"

_WANTED_CHECKED_CALLS, _MOST_CHECKED_SHARE = 2500, 0.25  # a tiny cohort needs more sites to hide enough calls
_WANTED_WHERE_FILLING = 100_000  # where the filled calls are much of the result, and their accuracy its main figure
_SPARSE, _FEWEST_CHECKED_CALLS = 0.7, 40  # a call rate, and the calls that such a sample needs in a checked stretch
_WANTED_ROUNDS, _MOST_ROUNDS = 16, 10  # of thinning: in all, and in one region
_SMALL_REGION_ROWS = 100  # not worth a step of its own
_FEWEST_TYPED = 10  # on a chromosome
_LONG_GAP, _LONG_GAP_ROWS = 40, 50  # a gap is long at this many times the job's usual gap, and at least these rows
_CALLS_AT_ONCE = 1 << 20
_SURVEYED_SITES = 4096


def make_plan(work: Workspace, span: Span | None, call_rates: list[float]) -> tuple[Plan, list[Step]]:
    """`call_rates` are the samples'."""
    plan = Plan()
    for number in range(len(work.cohort.chromosomes)):
        _add_chromosome(plan, work, number, span)
    regions = plan.regions
    if all(region.method == "none" for region in regions):
        if span and not any(region.rows for region in regions):
            raise InputError(
                f"There is no site to impute in {work.job.options.region}. Widen `region`, or leave it out."
            )
        if not work.panel:
            raise InputError("The upload has no site that can be imputed. excluded.tsv says why for each.")
        raise no_model_error(work.panel, work.job.options.architecture)
    _place_checks(work, plan, call_rates)
    plan.pure_lines = _pure_lines(work)

    plan.weak_stretches = list(_weak_stretches(work, regions))
    steps = []
    waves = {FIRST_PASS: [region for region in regions if region.has_first_pass], IMPUTE: regions}
    for wave, (stage, members) in enumerate(waves.items()):
        for group in _grouped(members):
            name = f"{stage}-{group[0].index}"
            plan.steps[name] = [region.index for region in group]
            needs_keras = stage == IMPUTE and any(region.needs_keras for region in group)
            weight = sum(_weight(work, region, stage) for region in group)
            steps.append(Step(name=name, stage=stage, wave=wave + 1, weight=weight, needs_keras=needs_keras))
    return plan, steps


def _add_chromosome(plan: Plan, work: Workspace, number: int, span: Span | None) -> None:
    chromosome, first = work.cohort.chromosomes[number], len(plan.regions)

    def add(rows: range, ends: NDArray[np.int32], **details: Any) -> None:
        place = {"start_row": rows.start, "stop_row": rows.stop, "start": ends[0], "end": ends[-1]}
        plan.regions.append(Region(index=len(plan.regions), chromosome=number, **place, **details))

    if reference := work.reference(chromosome):
        positions = reference.variants["position"].to_numpy()
        wanted = span.rows(positions) if span else range(len(positions))
        if work.panel and wanted:
            choices = _choose(work, work.panel, chromosome, wanted)
            plan.models += [_model_use(choice, _place(chromosome, positions, choice.rows)) for choice in choices]
            for rows, details in _panel_regions(reference, wanted, choices, chromosome.has_unphased):
                add(rows, positions[rows.start : rows.stop], **details)
        elif wanted:
            plan.models.append(
                _self_use(_median_missing_rate(chromosome, wanted), _place(chromosome, positions, wanted))
            )
            for rows in reference.cut(wanted, SELF_REGION_ROWS):
                add(rows, positions[rows.start : rows.stop], method="self")

    positions = chromosome.passed.variants["position"].to_numpy()
    passed = span.rows(positions) if span else range(len(positions))
    if passed and len(plan.regions) == first:
        add(range(0), positions[passed.start : passed.stop], method="none")
    borders = np.searchsorted(positions, [region.start for region in plan.regions[first + 1 :]]).tolist()
    for region, share in zip(plan.regions[first:], pairwise([passed.start, *borders, passed.stop]), strict=False):
        region.passed = share


def _choose(work: Workspace, panel: Panel, chromosome: CohortChromosome, rows: range) -> list[Choice]:
    options = work.job.options
    assert chromosome.panel_name is not None
    return choose(
        panel,
        chromosome.panel_name,
        rows,
        partial(_median_missing_rate, chromosome),
        architecture=options.architecture,
        phased=not chromosome.has_unphased,
        pins=parse_pins(panel, options.models) if options.models else None,
    )


def _place(chromosome: CohortChromosome, positions: NDArray[np.int32], rows: range) -> str:
    return f"{chromosome.name}:{positions[rows[0]]}-{positions[rows[-1]]}"


def _model_use(choice: Choice, place: str) -> ModelUse:
    shared = choice.model_dump(include={"architecture", "missing_rate_bin", "missing_rate"})
    return ModelUse(
        id=choice.model_id, pin=choice.pin, region=place, why=choice.reason, held_out_mse=choice.mse, **shared
    )


def _self_use(rate: float, place: str) -> ModelUse:
    return ModelUse(
        id=SELF_PANEL,
        architecture="mosaic",
        region=place,
        missing_rate_bin=str(next(bin_ for bin_ in DEFAULT_BINS if bin_.holds(rate))),
        missing_rate=rate,
        why="There is no panel, so each sample copies from the others, by a model that was learned from the upload.",
    )


def _panel_regions(
    reference: Reference, wanted: range, choices: list[Choice], unphased: bool
) -> Iterator[tuple[range, dict[str, Any]]]:
    needs_phasing = unphased and any(choice.phased and choice.model_id != FREQUENCIES for choice in choices)
    pieces = [
        choice.model_copy(update={"start_row": rows.start, "stop_row": rows.stop})
        for choice in choices
        for rows in reference.cut(choice.rows, 2 * REGION_ROWS)
    ]
    covered = wanted.start
    for phased, run in groupby(pieces, lambda choice: choice.phased and (needs_phasing or not unphased)):
        for group in _neighbours(list(run)):
            if covered < group[0].start_row:
                yield range(covered, group[0].start_row), {"method": "none"}
            covered = group[-1].stop_row
            details = {"method": "panel", "choices": group, "phased": phased, "needs_phasing": needs_phasing}
            yield range(group[0].start_row, covered), details
    if covered < wanted.stop:
        yield range(covered, wanted.stop), {"method": "none"}


def _neighbours(choices: list[Choice]) -> list[list[Choice]]:
    groups: list[list[Choice]] = []
    for choice in choices:
        touches = groups and groups[-1][-1].stop_row == choice.start_row
        if not touches or choice.stop_row - groups[-1][0].start_row > REGION_ROWS:
            groups.append([])
        groups[-1].append(choice)
    return groups


def _blocks(chromosome: CohortChromosome, typed: range) -> Iterator[Calls]:
    step = max(1, _CALLS_AT_ONCE // chromosome.stored.n_samples)
    return (chromosome.calls(start, min(start + step, typed.stop)) for start in typed[::step])


def _median_missing_rate(chromosome: CohortChromosome, rows: range) -> float:
    called = np.zeros(chromosome.stored.n_samples, np.int64)
    for calls in _blocks(chromosome, typed_within(chromosome, rows)):
        complete = (first_allele(calls) < MISSING) & (second_allele(calls) != MISSING)
        called += complete.view(np.uint8).sum(axis=0, dtype=np.uint32)
    has_chromosome = chromosome.ploidy.copies.any(axis=0)
    return float(1 - np.median(called[has_chromosome]) / len(rows)) if has_chromosome.any() else 1.0


def _pure_lines(work: Workspace) -> list[int]:
    """Judge each sample once, by sites from all over the upload."""
    chromosomes = [one for one in work.cohort.chromosomes if len(one.typed)]
    stored_rows = np.concatenate([one.first_stored_row + np.arange(len(one.typed)) for one in chromosomes])
    frequency = work.site_checks["panel_frequency" if work.panel else "frequency"].fill_null(0).to_numpy()
    chosen = np.sort(np.random.default_rng(0).permutation(len(stored_rows))[:_SURVEYED_SITES])
    parts = np.array_split(chosen, -(-len(chosen) * len(work.cohort.samples) // _CALLS_AT_ONCE))
    blocks = ((chromosomes[0].stored.take(stored_rows[part]), frequency[part]) for part in parts)
    length = sum(float(np.ptp(found.cm[one.rows[[0, -1]]])) for one in chromosomes if (found := work.reference(one)))
    return np.flatnonzero(find_pure_lines(blocks, length)).tolist()


def _weak_stretches(work: Workspace, regions: list[Region]) -> Iterator[WeakStretch]:
    modelled = [region for region in regions if region.method != "none"]
    fewest_calls = (work.site_checks["call_rate"].fill_null(0).to_numpy().mean() / 2) if len(work.site_checks) else 0
    borders = {}  # of each chromosome's gaps. A site that hardly any sample has closes none.
    for number, group in groupby(modelled, lambda region: region.chromosome):
        own, typed = list(group), work.cohort.chromosomes[number].rows[work.call_rates(number) > fewest_calls]
        start, stop = own[0].start_row, own[-1].stop_row
        borders[number] = np.concatenate([[start - 1], typed[(typed >= start) & (typed < stop)], [stop]]), len(typed)
    gaps = np.sort(np.concatenate([np.diff(rows) for rows, _ in borders.values()]))
    longest = max(_LONG_GAP * gaps[: max(1, len(gaps) * 99 // 100)].mean(), _LONG_GAP_ROWS)
    for number, (rows, n_typed) in borders.items():
        if n_typed < min(_FEWEST_TYPED, (rows[-1] - rows[0] - 1) / 2):
            found = [(rows[0] + 1, rows[-1], f"few typed sites ({n_typed})")]
        else:
            found = [(rows[gap] + 1, rows[gap + 1], "no typed site") for gap in np.flatnonzero(np.diff(rows) > longest)]
        for start, stop, reason in found:
            yield WeakStretch(chromosome=number, start_row=start, stop_row=stop, reason=reason)
    for region in modelled:
        for choice in region.choices:
            if choice.model_id == FREQUENCIES:
                place = {"chromosome": region.chromosome, "start_row": choice.start_row, "stop_row": choice.stop_row}
                yield WeakStretch(**place, reason="imputed from allele frequencies alone")


def _place_checks(work: Workspace, plan: Plan, call_rates: list[float]) -> None:
    """Each region earns a share of its typed sites for the check, and spends what is saved up once it is enough."""
    typed = {
        region.index: typed_within(work.cohort.chromosomes[region.chromosome], region.rows)
        for region in plan.regions
        if region.method != "none"
    }
    rates = np.array(call_rates)
    density = np.average(rates, weights=1.01 - rates)  # the call rate of the sample that a typical gap is in
    fewest = max(FEWEST_CHECKED_SITES, int(_FEWEST_CHECKED_CALLS / density))
    calls = max(1, sum(map(len, typed.values())) * len(work.cohort.samples))
    share = max(CHECKED_SHARE, min(_WANTED_CHECKED_CALLS / calls, _MOST_CHECKED_SHARE))
    if density < _SPARSE or not work.panel:
        share = max(share, min(_WANTED_WHERE_FILLING / calls, 1))
    lengths, saved = {}, 0.0
    for index, sites in typed.items():
        saved += share * len(sites)
        length = min(int(saved), len(sites))
        if length >= fewest or length == len(sites) >= _FEWEST_CHECKED_CALLS:
            lengths[index] = length
            saved -= length
    richest = max(typed, key=lambda index: len(typed[index]))
    for index, length in (lengths or {richest: min(fewest, len(typed[richest]))}).items():
        start = typed[index].start + (len(typed[index]) - length) // 2
        plan.regions[index].checked = start, start + length
    plan.thinning_rounds = min(-(-_WANTED_ROUNDS // max(1, len(lengths))), _MOST_ROUNDS)


def _grouped(regions: list[Region]) -> list[list[Region]]:
    groups: list[list[Region]] = []
    rows = 0
    for region in regions:
        rows += len(region.rows)
        if not groups or (region.method != "none" and len(region.rows) >= _SMALL_REGION_ROWS) or rows > 2 * REGION_ROWS:
            groups.append([])
            rows = len(region.rows)
        groups[-1].append(region)
    return groups


def _weight(work: Workspace, region: Region, stage: str) -> float:
    """Roughly, in the time that it takes to write one row."""
    typed = len(typed_within(work.cohort.chromosomes[region.chromosome], region.rows))
    if stage == FIRST_PASS:
        return 1 + 100 * typed
    modelled = 0 if region.method == "none" else len(region.rows) * (200 if region.needs_keras else 1)
    return 1 + modelled + 10 * typed + region.passed[1] - region.passed[0]
