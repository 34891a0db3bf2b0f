"""What was repaired and what looks wrong, in plain words."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from genofill_core.harmonise import Harmonised
from genofill_core.harmonise.reasons import Reason
from genofill_core.qc import tables
from genofill_core.qc.finding import Finding, counted, listed
from genofill_core.readers.weak_calls import KEEP_THEM

_ENOUGH_CALLS = 20
_NOTABLE_SHARE = 0.01  # of typed sites
_NOTABLE_WEAK_SHARE = 0.1  # of the calls that are used
_SPARSE = 0.5

_SAMPLE_ADVICE = {
    tables.LOW_CALL_RATE: ("low_call_rate", "far fewer calls than the rest", "Expect poorer imputation for them."),
    tables.HIGH_HETEROZYGOSITY: (
        "high_heterozygosity",
        "unusually many heterozygous calls",
        "Check for contamination.",
    ),
    tables.LOW_HETEROZYGOSITY: (
        "low_heterozygosity",
        "unusually few heterozygous calls",
        "Inbreeding or poor DNA can cause that.",
    ),
    tables.SEX_MISMATCH: (
        "sex_mismatch",
        "calls on X that contradict the declared sex",
        "Their calls were kept as they are. Check for a sample mix-up.",
    ),
    tables.IN_PANEL: (
        "samples_in_panel",
        "a match in the panel",
        "Their measured accuracy is flattering, because the models have seen them.",
    ),
}
_SITE_ADVICE = {
    tables.ODD_FREQUENCY: ("odd_frequency", "an allele frequency far from the panel's"),
    tables.NOT_IN_EQUILIBRIUM: ("hardy_weinberg", "genotypes far from Hardy-Weinberg equilibrium (p < 1e-6)"),
    tables.LOW_CALL_RATE: ("low_site_call_rate", "far fewer calls than the rest"),
}
_CALL_REPAIRS = {
    Reason.HAPLOID_HET: (
        "haploid_heterozygotes",
        "heterozygous call",
        "where a sample has one copy were imputed afresh",
    ),
    Reason.CONFLICT: ("conflicting_duplicates", "call", "that differed between copies of a site were imputed afresh"),
    Reason.HALF_PLOIDY: ("lone_alleles", "haploid call", "among diploid ones were kept as one allele of two"),
    Reason.NO_COPY: ("female_y", "call", "on the Y of female samples were removed"),
}


def reading_findings(harmonised: Harmonised) -> Iterator[Finding]:
    genotypes, uploaded = harmonised.genotypes, harmonised.as_uploaded
    for note in genotypes.notes:
        yield Finding("info", "reading", note)
    if n_weak := harmonised.weak_calls.total():
        kinds = "; ".join(
            f"{count:,} with {weakness}" for weakness, count in harmonised.weak_calls.most_common() if count
        )
        message = (
            f"The upload doesn't stand behind {counted(n_weak, 'call')} ({kinds}). Such calls are treated as missing, "
            f"and imputed where a model has the site. To trust them instead, give {KEEP_THEM}."
        )
        is_notable = n_weak > _NOTABLE_WEAK_SHARE * uploaded["complete"].sum()
        yield Finding("warning" if is_notable else "info", "weak_calls", message)
    if count := harmonised.reasons.get(Reason.FILTER_KEPT):
        message = (
            f"At {counted(count, 'site')} whose FILTER failed, there is nothing to impute from. Those records keep "
            "their calls and their FILTER, so remove them before an analysis (`bcftools view -f PASS`)."
        )
        yield Finding("warning", "failed_filter", message)
    if genotypes.names_reference and uploaded["complete"].sum() >= _ENOUGH_CALLS and not uploaded["all_ref"].any():
        message = (
            "No call is homozygous for REF, so this looks like a variants-only file. Sites that it leaves out are "
            "imputed, not taken as 0/0, and the imputation leans towards ALT. Call the panel's sites in every sample "
            "(`bcftools call -T SITES`, without -v) and send that instead."
        )
        yield Finding("warning", "variants_only", message)


def repair_findings(harmonised: Harmonised) -> Iterator[Finding]:
    reasons, habits = harmonised.reasons, harmonised.habits
    turned = (Reason.SWAPPED, Reason.FLIPPED, Reason.FLIPPED_AND_SWAPPED)
    if repairs := [f"{reasons[reason]:,} with {reason.words}" for reason in turned if reason in reasons]:
        yield Finding("info", "alleles_repaired", f"Sites were turned to the panel's alleles: {'; '.join(repairs)}.")
    if habits.flipped and habits.forward and habits.strand is None:
        message = (
            f"The file mixes strands: {habits.flipped:,} of the {habits.flipped + habits.forward:,} sites that show "
            "their strand are flipped. A/T and C/G sites were therefore decided by frequency and linkage."
        )
        yield Finding("info", "mixed_strands", message)
    if count := reasons.get(Reason.AMBIGUOUS):
        message = (
            f"At {counted(count, 'site')}, neither frequency nor linkage tells the strand or which allele is which. "
            "Those calls were set aside, and the sites imputed like untyped ones."
        )
        yield Finding("warning", "ambiguous_sites", message)
    for reason, (code, noun, rest) in _CALL_REPAIRS.items():
        counts = harmonised.repaired_calls.get(reason, np.zeros(0, np.int64))
        if total := int(counts.sum()):
            most = [harmonised.cohort.samples[index] for index in np.argsort(-counts, kind="stable") if counts[index]]
            words = rest.replace("were", "was") if total == 1 else rest
            yield Finding("warning", code, f"{counted(total, noun)} {words}, in {listed(most)}.")


def sample_findings(samples: pl.DataFrame, call_rate: float | None) -> Iterator[Finding]:
    flagged: dict[str, list[str]] = {}
    for name, flags in zip(samples["name"].to_list(), samples["flags"].to_list(), strict=True):
        for flag in flags:
            flagged.setdefault(flag, []).append(name)
    for flag, (code, what, advice) in _SAMPLE_ADVICE.items():
        if names := flagged.get(flag):
            verb = "has" if len(names) == 1 else "have"
            yield Finding("warning", code, f"{counted(len(names), 'sample')} {verb} {what}: {listed(names)}. {advice}")
    if call_rate is not None and call_rate < _SPARSE:
        yield Finding("warning", "sparse_calls", f"Only {call_rate:.0%} of the genotypes at typed sites are called.")


def site_findings(sites: list[pl.DataFrame]) -> Iterator[Finding]:
    counts = Counter(flag for table in sites for flag in table["flag"].drop_nulls().to_list())
    for flag, (code, what) in _SITE_ADVICE.items():
        if count := counts[flag]:
            verb = "has" if count == 1 else "have"
            message = (
                f"{counted(count, 'typed site')} {verb} {what}. Such sites are used, and flagged in the site table."
            )
            # Any cohort of mixed ancestry leaves equilibrium at many sites.
            is_notable = count > _NOTABLE_SHARE * sum(map(len, sites)) and flag != tables.NOT_IN_EQUILIBRIUM
            yield Finding("warning" if is_notable else "info", code, message)
