"""The one QC step: findings in plain words, a table of samples and a table of sites."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from genofill_core.harmonise import Harmonised, PanelView
from genofill_core.qc import findings, hardy_weinberg, panel_members, tables
from genofill_core.qc.finding import Finding
from genofill_core.qc.fit import declared_findings, fit_findings

__all__ = ["Checks", "Finding", "check", "warm_up"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Checks:
    findings: list[Finding]
    call_rate: float | None  # at typed sites
    samples: pl.DataFrame  # name, call_rate, heterozygosity, sex, declared_sex, inferred_sex, flags
    sites: list[pl.DataFrame]  # beside each chromosome's `typed`: call_rate, frequency, panel_frequency, hwe_p, flag

    @property
    def refusal(self) -> str | None:
        """Why the upload can't be imputed, if it can't."""
        return next((finding.message for finding in self.findings if finding.level == "error"), None)


def check(harmonised: Harmonised, other_panels: Iterable[PanelView] = ()) -> Checks:
    """`other_panels` is read only to suggest one that fits, when the upload doesn't fit its own."""
    is_inbred = tables.is_inbred(harmonised.facts)
    samples = tables.sample_table(harmonised)
    sites = [tables.site_table(facts, is_inbred) for facts in harmonised.facts]
    complete, possible = (
        sum(int(one.by_row[kind].sum()) for one in harmonised.facts) for kind in ("complete", "possible")
    )
    call_rate = complete / possible if possible else None

    found = [*fit_findings(harmonised, other_panels), *findings.reading_findings(harmonised)]
    fits = all(finding.level != "error" for finding in found)
    if fits and not any(one.by_row["known"].any() for one in harmonised.facts):
        found.insert(
            0, Finding("error", "no_calls", "Every genotype at the usable sites is missing. Check the export.")
        )
    elif fits:  # against the wrong genome, the other figures describe only chance matches
        found += [*findings.repair_findings(harmonised), *findings.sample_findings(samples, call_rate)]
        found += findings.site_findings(sites)
        if harmonised.panel:
            found += declared_findings(harmonised.panel, harmonised.species, harmonised.build)
        if is_inbred:
            message = "The samples look inbred, so no site is flagged for leaving Hardy-Weinberg equilibrium."
            found.append(Finding("info", "inbred", message))
    return Checks(findings=found, call_rate=call_rate, samples=samples, sites=sites)


def warm_up() -> None:
    """Load the kernels."""
    hardy_weinberg.exact_p(*np.zeros((3, 1), np.int64))
    panel_members.warm_up()
