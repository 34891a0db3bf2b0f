"""What the user should know about how the models covered the upload."""

from collections.abc import Sequence

from genofill.imputation.writing.chunk_files import Done
from genofill.quality import Finding

_MOST_NAMED = 5


def coverage_findings(done: Sequence[Done]) -> list[Finding]:
    uncovered = [one for one in done if not one.chunk.is_modelled and one.chunk.rows and one.sums.passed]
    unphased = [one for one in done if not one.chunk.phased]
    ill_fitting = [one for one in done if not all(choice.bin_fits for choice in one.chunk.choices)]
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
    if blanked := sum(int(one.sums.blanked) for one in done):
        message = (
            f"Half calls such as ./1 at sites that were not imputed ({blanked:,}) are written as missing, "
            "because plink2 refuses a file that has one."
        )
        findings.append(Finding(level="info", code="half_calls", message=message))
    return findings


def _places(done: Sequence[Done]) -> str:
    named = ", ".join(f"{one.chromosome}:{one.chunk.start}-{one.chunk.end}" for one in done[:_MOST_NAMED])
    return named + (f" and {len(done) - _MOST_NAMED} more regions" if len(done) > _MOST_NAMED else "")
