"""The methods paragraph of a paper, and its references."""

from dataclasses import dataclass

from genofill.quality import Quality
from genofill.report.words import R2, clip, count, decimal, percent
from genofill.spec import SELF_PANEL

ARCHITECTURES = {
    "mosaic": "mosaic, a Li and Stephens haplotype-copying model whose output is calibrated by a small neural network",
    "stici": "STICI, a transformer with convolutional blocks (Mowlaei et al. 2025)",
    "scda": "SCDA, a sparse convolutional denoising autoencoder (Chen and Shi 2019)",
}
REFERENCES = {
    "scda": "Chen and Shi. Sparse Convolutional Denoising Autoencoders for Genotype Imputation. Genes, 2019.",
    "stici": "Mowlaei et al. (STICI). Nature Communications, 2025.",
}


@dataclass(frozen=True)
class Methods:
    paragraph: str
    references: list[str]


def describe_methods(quality: Quality) -> Methods:
    summary, accuracy, provenance = quality.summary, quality.accuracy, quality.provenance
    used = sorted({model.architecture for model in quality.models})
    program = f"genofill {provenance.versions.get('genofill', '')}".strip()
    sentences = [
        f"Genotypes of {count(summary.samples, 'sample')} at {count(summary.typed_sites, 'site')} "
        f"were imputed with {program}, {_against(quality)}."
    ]
    if summary.repaired_sites or summary.excluded_sites:
        excluded = f"{summary.excluded_sites:,}" if summary.excluded_sites else "none"
        sentences.append(f"Harmonisation repaired {count(summary.repaired_sites, 'site')} and excluded {excluded}.")
    if summary.phased_by_us:
        sentences.append("Unphased genotypes were phased by the same program.")
    if described := [ARCHITECTURES[name] for name in used if name in ARCHITECTURES]:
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
        sentences.append(
            f"When {count(accuracy.genotypes, 'observed genotype')} were hidden and imputed again, "
            f"concordance was {percent(accuracy.concordance)}{r2}."
        )
    return Methods(" ".join(sentences), [REFERENCES[name] for name in used if name in REFERENCES])


def _against(quality: Quality) -> str:
    panel = quality.provenance.panel
    if panel.name == SELF_PANEL:
        return "learning from the samples themselves, without a reference panel"
    facts = [panel.species, panel.build, panel.samples and count(panel.samples, "sample")]
    known = ", ".join(clip(fact) for fact in [*facts, panel.has_map and "with a genetic map"] if fact)
    return f"against the reference panel {clip(panel.name)}" + (f" ({known})" if known else "")
