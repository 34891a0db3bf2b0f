"""The methods paragraph of a paper, and its references."""

from dataclasses import dataclass

from genofill.quality import Quality
from genofill.report.words import R2, clip, count, decimal, percent
from genofill.spec import SELF_PANEL
from genofill_core.models.registry import ARCHITECTURES


@dataclass(frozen=True)
class Methods:
    paragraph: str
    references: list[str]


def describe_methods(quality: Quality) -> Methods:
    summary, accuracy, provenance = quality.summary, quality.accuracy, quality.provenance
    used = [ARCHITECTURES[name] for name in sorted(ARCHITECTURES.keys() & {m.architecture for m in quality.models})]
    program = f"genofill {provenance.versions.get('genofill', '')}".strip()
    sentences = [
        f"Genotypes of {count(summary.samples, 'sample')} at {count(summary.typed_sites, 'site')} "
        f"were imputed with {program}, {_against(quality)}."
    ]
    if provenance.panel.credit:
        sentences.append(f"The panel's data are from {provenance.panel.credit.rstrip('.')}.")
    if summary.repaired_sites or summary.excluded_sites:
        excluded = f"{summary.excluded_sites:,}" if summary.excluded_sites else "none"
        sentences.append(f"Harmonisation repaired {count(summary.repaired_sites, 'site')} and excluded {excluded}.")
    if summary.weak_calls:
        sentences.append(f"Calls of low quality ({summary.weak_calls:,}) were taken as missing.")
    if summary.pure_lines:
        sentences.append(f"Genotypes of {count(summary.pure_lines, 'inbred line')} were imputed as homozygotes.")
    if summary.phased_by_us:
        sentences.append("Unphased genotypes were phased by the same program.")
    if described := [f"{one.title}, {one.description}" for one in used]:
        sentences.append(f"Imputation used {'; and '.join(described)}.")
    if summary.imputed_sites:
        sentences.append(
            f"Quality at each of the {count(summary.imputed_sites, 'imputed site')} was estimated as {R2}, "
            "the variance of the imputed allele dosages over the variance expected of known alleles, as in Minimac4."
        )
    if min_r2 := provenance.options.get("min_r2"):
        sentences.append(f"Removing those with {R2} below {min_r2} left {count(summary.written_sites, 'site')} in all.")
    if accuracy and accuracy.concordance is not None:
        r2 = "" if accuracy.r2 is None else f" and the squared correlation of dosages was {decimal(accuracy.r2, 3)}"
        weighted = " and weighted to resemble the missing calls," if accuracy.covers == "filled_calls" else ""
        sentences.append(
            f"When {count(accuracy.genotypes, 'observed genotype')} were hidden and imputed again,{weighted} "
            f"concordance was {percent(accuracy.concordance)}{r2}."
        )
    return Methods(" ".join(sentences), [one.citation for one in used if one.citation])


def _against(quality: Quality) -> str:
    panel = quality.provenance.panel
    if panel.name == SELF_PANEL:
        return "learning from the samples themselves, without a reference panel"
    facts = [panel.species, panel.build, panel.samples and count(panel.samples, "sample")]
    known = ", ".join(clip(fact) for fact in [*facts, panel.has_map and "with a genetic map"] if fact)
    return f"against the reference panel {clip(panel.name)}" + (f" ({known})" if known else "")
