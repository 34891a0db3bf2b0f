"""The stage that cuts a job into chunks. Nothing here depends on the number of threads or workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.accuracy.placing import place_checks
from genofill.imputation.filling.imputer import CALLS_AT_ONCE, Imputer
from genofill.imputation.plan import Chunk, WeakStretch
from genofill.imputation.stage import Stage
from genofill.imputation.workspace import Workspace
from genofill.imputation.writing.formats import formats_of
from genofill.spec import Step
from genofill_core.errors import InputError
from genofill_core.phasing.pure_lines import find_pure_lines
from genofill_core.progress import Report
from models_store.choice import FREQUENCIES

PASSED_ROWS = 32768  # this many sites beyond the panel's ends make a chunk of their own
_FEWEST_TYPED = 10  # on a chromosome
_LONG_GAP, _LONG_GAP_ROWS = 40, 50  # a gap is long at this many times the job's usual gap, and at least these rows
_SURVEYED_SITES = 4096


@dataclass
class Planning(Stage):
    imputer: type[Imputer]

    def plan(self, work: Workspace, report: Report) -> list[Step]:
        formats_of(work)
        plan = work.plan
        for number in range(len(work.cohort.chromosomes)):
            _add_chromosome(work, number, self.imputer)
        if not any(chunk.is_modelled for chunk in plan.chunks):
            if (region := work.job.options.region) and not any(chunk.rows for chunk in plan.chunks):
                raise InputError(f"There is no site to impute in {region}. Widen `region`, or leave it out.")
            raise self.imputer.refusal(work)
        assert work.checked is not None
        place_checks(work, [one.call_rate for one in work.checked.samples if one.call_rate] or [1])
        plan.pure_lines, plan.weak_stretches = _pure_lines(work), list(_weak_stretches(work, plan.chunks))
        return []


def _add_chromosome(work: Workspace, number: int, imputer: type[Imputer]) -> None:
    plan, region, chromosome, first = work.plan, work.region, work.cohort.chromosomes[number], len(work.plan.chunks)

    def add(rows: range, ends: NDArray[np.int32], **details: Any) -> None:
        place = {"start_row": rows.start, "stop_row": rows.stop, "start": ends[0], "end": ends[-1]}
        plan.chunks.append(Chunk(index=len(plan.chunks), chromosome=number, **place, **details))

    def add_passed(own: range, fewest: int) -> None:
        for start in own[::PASSED_ROWS] if len(own) >= fewest else []:
            add(range(0), passing[start : min(start + PASSED_ROWS, own.stop)], is_modelled=False)

    reference, passing = work.reference(chromosome), chromosome.passed.variants["position"].to_numpy()
    passed = region.rows(passing) if region else range(len(passing))
    positions = reference.variants["position"].to_numpy() if reference else passing[:0]
    if reference and (wanted := region.rows(positions) if region else range(len(positions))):
        add_passed(range(passed.start, np.searchsorted(passing, positions[wanted[0]])), PASSED_ROWS)
        for rows, details in imputer.cut(work, chromosome, reference, wanted):
            add(rows, positions[rows.start : rows.stop], **details)
        add_passed(range(np.searchsorted(passing, positions[wanted[-1]], "right"), passed.stop), PASSED_ROWS)
    else:
        add_passed(passed, 1)
    borders = np.searchsorted(passing, [chunk.start for chunk in plan.chunks[first + 1 :]]).tolist()
    for chunk, share in zip(plan.chunks[first:], pairwise([passed.start, *borders, passed.stop]), strict=False):
        chunk.passed = share


def _pure_lines(work: Workspace) -> list[int]:
    """Judge each sample once, by sites from all over the upload."""
    chromosomes = [one for one in work.cohort.chromosomes if len(one.typed)]
    stored_rows = np.concatenate([one.first_stored_row + np.arange(len(one.typed)) for one in chromosomes])
    frequency = work.site_checks["panel_frequency" if work.panel else "frequency"].fill_null(0).to_numpy()
    chosen = np.sort(np.random.default_rng(0).permutation(len(stored_rows))[:_SURVEYED_SITES])
    parts = np.array_split(chosen, -(-len(chosen) * len(work.cohort.samples) // CALLS_AT_ONCE))
    blocks = ((chromosomes[0].stored.take(stored_rows[part]), frequency[part]) for part in parts)
    length = sum(float(np.ptp(found.cm[one.rows[[0, -1]]])) for one in chromosomes if (found := work.reference(one)))
    return np.flatnonzero(find_pure_lines(blocks, length)).tolist()


def _weak_stretches(work: Workspace, chunks: list[Chunk]) -> Iterator[WeakStretch]:
    modelled = [chunk for chunk in chunks if chunk.is_modelled]
    fewest_calls = (work.site_checks["call_rate"].fill_null(0).to_numpy().mean() / 2) if len(work.site_checks) else 0
    borders = {}  # of each chromosome's gaps. A site that hardly any sample has closes none.
    for number, group in groupby(modelled, lambda chunk: chunk.chromosome):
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
    for chunk in modelled:
        for choice in chunk.choices:
            if choice.model_id == FREQUENCIES:
                place = {"chromosome": chunk.chromosome, "start_row": choice.start_row, "stop_row": choice.stop_row}
                yield WeakStretch(**place, reason="imputed from allele frequencies alone")
