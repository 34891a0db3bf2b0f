"""Name the places where a result is weaker than the rest. None of them is left out."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from genofill.imputation.parts import Done
from genofill.imputation.plan import Region
from genofill.imputation.workspace import typed_within
from genofill.quality import Finding
from models_store.choice import FREQUENCIES

_FEWEST_TYPED = 10
_LONG_GAP, _LONG_GAP_ROWS = 40, 50  # a gap is long at this many times the job's mean gap, and at least these rows
_MOST_NAMED = 5


def region_flags(modelled: Sequence[Done]) -> list[list[str]]:
    typed = [_typed_sites(one) for one in modelled]
    usual_gap = np.median([len(one.region.rows) / (len(own) + 1) for one, own in zip(modelled, typed, strict=True)])
    longest_gap = max(_LONG_GAP * float(usual_gap), _LONG_GAP_ROWS)
    return [list(_flags(one.region, own, longest_gap)) for one, own in zip(modelled, typed, strict=True)]


def _typed_sites(done: Done) -> pl.DataFrame:
    chromosome = done.work.cohort.chromosomes[done.region.chromosome]
    typed = typed_within(chromosome, done.region.rows)
    return chromosome.typed.slice(typed.start, len(typed))


def _flags(region: Region, typed: pl.DataFrame, longest_gap: float) -> Iterator[str]:
    gaps = np.diff(typed["row"].to_numpy(), prepend=region.start_row - 1, append=region.stop_row)
    if len(typed) < min(_FEWEST_TYPED, len(region.rows) / 2):
        yield f"few typed sites ({len(typed)})"
    elif gaps.max() > longest_gap:
        start, end = [region.start, *typed["position"], region.end][gaps.argmax() :][:2]
        yield f"no typed site between {start} and {end}"
    if any(choice.model_id == FREQUENCIES for choice in region.choices):
        yield "imputed from allele frequencies alone"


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
    if blanked := sum(int(one.tally.blanked) for one in done):
        message = (
            f"Half calls such as ./1 at sites that were not imputed ({blanked:,}) are written as missing, "
            "because plink2 refuses a file that has one."
        )
        findings.append(Finding(level="info", code="half_calls", message=message))
    return findings


def _places(done: Sequence[Done]) -> str:
    named = ", ".join(f"{one.chromosome}:{one.region.start}-{one.region.end}" for one in done[:_MOST_NAMED])
    return named + (f" and {len(done) - _MOST_NAMED} more regions" if len(done) > _MOST_NAMED else "")
