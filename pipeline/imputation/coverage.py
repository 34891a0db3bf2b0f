"""Name the places where a result is weaker than the rest. None of them is left out."""

from collections.abc import Sequence

import numpy as np

from models_store.choice import FREQUENCIES
from pipeline.imputation.parts import Done
from pipeline.imputation.workspace import typed_within
from pipeline.quality import Finding

_FEWEST_TYPED = 10
_LONG_GAP, _LONG_GAP_ROWS = 40, 50  # a gap is long at this many times the job's mean gap, and at least these rows
_MOST_NAMED = 5


def region_flags(modelled: Sequence[Done]) -> list[list[str]]:
    gaps = []
    for one in modelled:
        chromosome, rows = one.work.cohort.chromosomes[one.region.chromosome], one.region.rows
        typed = typed_within(chromosome, rows)
        gaps.append(
            (typed, np.diff(chromosome.rows[typed.start : typed.stop], prepend=rows.start - 1, append=rows.stop))
        )
    usual = np.median([len(one.region.rows) / len(own) for one, (_, own) in zip(modelled, gaps, strict=True)])
    flags: list[list[str]] = []
    for one, (typed, own) in zip(modelled, gaps, strict=True):
        flags.append([])
        if len(typed) < min(_FEWEST_TYPED, len(one.region.rows)):
            flags[-1].append(f"few typed sites ({len(typed)})")
        elif own.max() > max(_LONG_GAP * usual, _LONG_GAP_ROWS):
            positions = one.work.cohort.chromosomes[one.region.chromosome].typed["position"][typed.start : typed.stop]
            start, end = [one.region.start, *positions, one.region.end][own.argmax() :][:2]
            flags[-1].append(f"no typed site between {start} and {end}")
        if any(choice.model_id == FREQUENCIES for choice in one.region.choices):
            flags[-1].append("imputed from allele frequencies alone")
    return flags


def coverage_findings(done: Sequence[Done]) -> list[Finding]:
    uncovered = [one for one in done if one.region.method == "none" and one.region.rows and one.tally.passed]
    unphased = [one for one in done if not one.region.phased]
    ill_fitting = [one for one in done if not all(choice.bin_fits for choice in one.region.choices)]
    findings = []
    if uncovered:
        message = (
            f"No model covers {_places(uncovered)}. The upload's sites there are written as they came, and no more."
        )
        findings.append(Finding(level="warning", code="no_model", message=message))
    if ill_fitting:
        message = (
            f"No usable model was trained for the missing rate in {_places(ill_fitting)}, so the nearest was taken."
        )
        findings.append(Finding(level="warning", code="nearest_bin", message=message))
    if unphased:
        message = f"Imputed genotypes are unphased in {_places(unphased)}, because the model there ignores phase."
        findings.append(Finding(level="info", code="unphased_output", message=message))
    return findings


def _places(done: Sequence[Done]) -> str:
    named = ", ".join(f"{one.chromosome}:{one.region.start}-{one.region.end}" for one in done[:_MOST_NAMED])
    return named + (f" and {len(done) - _MOST_NAMED} more regions" if len(done) > _MOST_NAMED else "")
