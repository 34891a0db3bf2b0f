"""Answers two questions in plain words: can I use this, and what should I look at?"""

import re
from typing import Literal

from genofill.quality import Quality, Verdict
from genofill.report.words import R2, clip, count, percent, some_of

GOOD_R2 = 0.8
POOR_R2 = 0.5
COMMON_MAF = 0.05
FEWEST_HIDDEN = 100  # fewer hidden genotypes are too noisy to judge by
MOST_FINDINGS = 20


def judge(quality: Quality) -> Verdict:
    look_at = _concerns(quality)
    level: Literal["good", "check", "poor"] = "check" if look_at else "good"
    explanation = _evidence(quality)
    r2 = _deciding_r2(quality)
    if quality.outcome == "refused":
        level, headline = "poor", "These genotypes could not be imputed"
        explanation = "The checks found a fault that would make the result wrong. Fix it, and send the files again."
    elif quality.outcome == "checked":
        headline = "Ready to impute, with points to check" if look_at else "Ready to impute"
    elif not (quality.summary.imputed_sites or quality.summary.filled_genotypes):
        headline = "There was nothing to impute"
        explanation = "No call was missing and no site was added, so your genotypes are unchanged."
    elif r2 is None:
        level, headline = "check", "Imputed, but there is too little to judge the accuracy by"
    elif r2 < POOR_R2:
        level, headline = "poor", "The imputed dosages are too uncertain to rely on"
        look_at.append("Denser genotypes, or a panel that is closer to these samples, would help most.")
    elif r2 < GOOD_R2:
        level = "check"
        adds_sites = quality.summary.imputed_sites
        headline = f"Usable only at sites with a high {R2}" if adds_sites else "Usable, but filled calls are uncertain"
    else:
        headline = "Good to use, with points to check" if look_at else "Good to use"
    return Verdict(level=level, headline=headline, explanation=explanation, look_at=look_at)


def _deciding_r2(quality: Quality) -> float | None:
    """The worse of what was measured and what the model expects at common sites, so that neither hides the other."""
    figures = [b.mean_r2 for b in quality.maf_bins if b.low >= COMMON_MAF]
    if quality.accuracy and quality.accuracy.genotypes >= FEWEST_HIDDEN:
        figures.append(quality.accuracy.r2)
    return min((figure for figure in figures if figure is not None), default=None)


def _evidence(quality: Quality) -> str:
    summary, accuracy = quality.summary, quality.accuracy
    if quality.outcome == "checked":
        return (
            f"Of {count(summary.uploaded_sites, 'uploaded site')}, {summary.typed_sites:,} can be used, "
            f"in {count(summary.samples, 'sample')}. Only the checks were asked for, so nothing was imputed."
        )
    sentences = []
    if accuracy and accuracy.concordance is not None:
        sentences.append(
            f"Of {count(accuracy.genotypes, 'genotype')} that were hidden as a test, "
            f"{percent(accuracy.concordance)} came back right."
        )
    if summary.filled_genotypes:
        sentences.append(f"Imputation filled {count(summary.filled_genotypes, 'missing call')} at typed sites.")
    if summary.imputed_sites and summary.mean_r2 is not None:
        sentences.append(
            f"Of {count(summary.imputed_sites, 'new site')}, {summary.sites_r2_08:,} have an {R2} of at least 0.8 "
            f"and {summary.sites_r2_03:,} of at least 0.3."
        )
        if not quality.provenance.options.get("min_r2"):
            sentences.append(f"Filter by {R2} before an association test.")
    elif summary.imputed_sites:
        sentences.append(
            f"These samples define no {R2}, so judge each of the {count(summary.imputed_sites, 'new site')} "
            "by its HELD_OUT_R2, which was measured on reference samples."
        )
    return " ".join(sentences)


def _concerns(quality: Quality) -> list[str]:
    findings = sorted((f for f in quality.findings if f.level != "info"), key=lambda f: f.level != "error")
    concerns = [clip(finding.message, 1200) for finding in findings[:MOST_FINDINGS]]
    if len(findings) > MOST_FINDINGS:
        concerns.append(f"quality.json has {count(len(findings) - MOST_FINDINGS, 'more warning')}.")
    samples = [sample.name for sample in quality.samples if sample.flags]
    already_named = {word for concern in concerns for word in re.findall(r"[\w-]+", concern) if not word.isdigit()}
    if not already_named.issuperset(samples):
        concerns.append(f"Check {count(len(samples), 'flagged sample')}: {some_of(samples)}.")
    if regions := [f"{r.chromosome}:{r.start}-{r.end}" for r in quality.regions if r.flags]:
        concerns.append(f"Check {count(len(regions), 'flagged region')}: {some_of(regions)}.")
    return concerns
