"""Answers two questions in plain words: can I use this, and what should I look at?"""

import re
from collections.abc import Iterator
from typing import Literal

from genofill.quality import COMMON_MAF, Accuracy, Quality, RegionQuality, Summary, Verdict
from genofill.report.words import R2, clip, count, decimal, percent, some_of
from genofill.spec import SELF_PANEL

GOOD_R2 = 0.8
POOR_R2 = 0.5
GOOD_CONCORDANCE = 0.9  # of filled calls
FEWEST_HIDDEN = 100  # fewer hidden genotypes are too noisy to judge by
MOST_FINDINGS, MOST_STRETCHES = 20, 5
_MUCH_FILLED = 0.1  # of the genotypes at typed sites: the filled calls then decide, even beside new sites
_SOME_UNUSED, _MUCH_UNUSED, _MOSTLY = 0.05, 0.25, 0.5  # of the uploaded sites
_MUCH_UNFILLED = 0.01  # of the uploaded genotypes


def judge(quality: Quality) -> Verdict:
    summary, look_at = quality.summary, _concerns(quality)
    level: Literal["good", "check", "poor"] = "check" if look_at else "good"
    explanation = " ".join(_evidence(quality))
    r2, filled = _deciding_r2(quality), _deciding_filled(quality)
    if quality.outcome == "refused":
        level, headline = "poor", "These genotypes could not be imputed"
        explanation = "The checks found a fault that would make the result wrong. Fix it, and send the files again."
    elif quality.outcome == "checked":
        headline = "Ready to impute, with points to check" if look_at else "Ready to impute"
    elif not (summary.imputed_sites or summary.filled_genotypes or summary.filtered_sites):
        headline = "There was nothing to impute"
        explanation = "No call was missing and no site was added, so your genotypes are unchanged."
        if summary.unfilled_genotypes:
            level, headline = "check", "Nothing could be imputed"
            explanation = f"No site was added, and no model has the sites of {_missing(summary)}."
    elif r2 is None:
        level, headline = "check", "Imputed, but there is too little to judge the accuracy by"
    elif r2 < POOR_R2:
        level, headline = "poor", "The imputed dosages are too uncertain to rely on"
        look_at.append("Denser genotypes, or a panel that is closer to these samples, would help most.")
    elif not (summary.written_imputed_sites or summary.filled_genotypes):
        level, headline = "check", f"No imputed site reached the {R2} that was asked for"
    elif filled and _is_uncertain(filled):
        level, headline = "check", "Usable, but filled calls are uncertain"
    elif r2 < GOOD_R2:
        level, headline = "check", f"Usable only at sites with a high {R2}"
    elif _unused(quality)[1] > _MOSTLY:
        level, headline = "check", "Imputed, but most of the uploaded sites were not used"
    else:
        headline = "Good to use, with points to check" if look_at else "Good to use"
    return Verdict(level=level, headline=headline, explanation=explanation, look_at=look_at)


def weak_stretches(quality: Quality) -> list[RegionQuality]:
    """The one that spoils the most sites is first."""
    flagged = [region for region in quality.regions if region.flags]
    return sorted(flagged, key=lambda one: -(one.imputed_sites + one.typed_sites) * (1 - (one.mean_r2_common or 0)))


def _deciding_filled(quality: Quality) -> Accuracy | None:
    summary, accuracy = quality.summary, quality.accuracy
    is_much = summary.filled_genotypes >= _MUCH_FILLED * summary.samples * summary.typed_sites
    return (
        accuracy if not summary.imputed_sites or (accuracy and accuracy.covers == "filled_calls" and is_much) else None
    )


def _is_uncertain(filled: Accuracy) -> bool:
    limits = (filled.r2, GOOD_R2), (filled.concordance, GOOD_CONCORDANCE)
    return filled.genotypes >= FEWEST_HIDDEN and any(value is not None and value < limit for value, limit in limits)


def _deciding_r2(quality: Quality) -> float | None:
    """The worst of what was measured and what the model expects at common sites, so that none hides another."""
    summary, measured, figures = quality.summary, [_deciding_filled(quality)], list[float | None]()
    if summary.imputed_sites:
        measured.append(quality.typed_accuracy or quality.accuracy)
        common = [b.mean_r2 for b in quality.maf_bins if b.low >= COMMON_MAF]
        figures = common if summary.local_r2 is None else [summary.local_r2]
    figures += [one.r2 for one in measured if one and one.genotypes >= FEWEST_HIDDEN]
    return min((figure for figure in figures if figure is not None), default=None)


def _unused(quality: Quality) -> tuple[int, float]:
    """Return the uploaded sites that informed nothing, and their share. With no panel, only invariant ones pass."""
    summary, provenance = quality.summary, quality.provenance
    excluded = 0 if provenance.options.get("region") else summary.excluded_sites  # it counts the whole chromosome
    unused = excluded + (0 if provenance.panel.name == SELF_PANEL else summary.passed_through_sites)
    return unused, unused / max(1, summary.typed_sites + summary.passed_through_sites + excluded)


def _missing(summary: Summary) -> str:
    return count(summary.unfilled_genotypes, "missing call")


def _evidence(quality: Quality) -> Iterator[str]:
    summary, accuracy = quality.summary, quality.accuracy
    if quality.outcome == "checked":
        yield (
            f"Of {count(summary.uploaded_sites, 'uploaded site')}, {summary.typed_sites:,} can be used, "
            f"in {count(summary.samples, 'sample')}. Only the checks were asked for, so nothing was imputed."
        )
    elif _unused(quality)[1] > _SOME_UNUSED:
        yield f"The imputation used {summary.typed_sites:,} of {count(summary.uploaded_sites, 'uploaded site')}."
    if summary.weak_calls:
        yield f"The file doesn't stand behind {summary.weak_calls:,} of its calls, which were taken as missing."
    if summary.filled_genotypes:
        yield f"Imputation filled {count(summary.filled_genotypes, 'missing call')} at typed sites."
    if accuracy and accuracy.concordance is not None:
        hidden, correct = count(accuracy.genotypes, "genotype"), percent(accuracy.concordance)
        if accuracy.covers == "filled_calls":
            yield f"About {correct} of those are right, going by {hidden} that were hidden as a test."
        else:
            yield f"Of {hidden} at typed sites that were hidden as a test, {correct} came back right."
    if summary.unfilled_genotypes:
        yield f"At sites that no model has, {_missing(summary)} could not be filled."
    if summary.imputed_sites:
        yield from _new_sites(summary, quality.provenance.options.get("min_r2"))
    if summary.filtered_typed_sites:
        yield f"The filter left out {count(summary.filtered_typed_sites, 'typed site')} that were mostly imputed."


def _new_sites(summary: Summary, min_r2: float | None) -> Iterator[str]:
    added = f"The file has {count(summary.written_imputed_sites, 'new site')}, which no test on the upload can reach"
    if summary.mean_r2 is None:
        yield f"{added}. These samples define no {R2}, so judge each site by its LOCAL_R2."
    else:
        good, usable = summary.sites_r2_08, summary.sites_r2_03
        yield f"{added}. Of those, {good:,} have an {R2} of at least 0.8, and {usable:,} of at least 0.3."
    if min_r2:
        left_out = summary.imputed_sites - summary.written_imputed_sites
        yield f"Another {left_out:,} did not reach {min_r2} and were left out."
    elif summary.mean_r2 is not None:
        yield f"Filter by {R2} before an association test."


def _concerns(quality: Quality) -> list[str]:
    findings = sorted((f for f in quality.findings if f.level != "info"), key=lambda f: f.level != "error")
    concerns = [clip(finding.message, 1200) for finding in findings[:MOST_FINDINGS]]
    if len(findings) > MOST_FINDINGS:
        concerns.append(f"quality.json has {count(len(findings) - MOST_FINDINGS, 'more warning')}.")
    samples = [sample.name for sample in quality.samples if sample.flags]
    already_named = {word for concern in concerns for word in re.findall(r"[\w-]+", concern) if not word.isdigit()}
    if quality.outcome != "refused":
        concerns += _shortfalls(quality)
    if not already_named.issuperset(samples):
        concerns.append(f"Check {count(len(samples), 'flagged sample')}: {some_of(samples)}.")
    weak = weak_stretches(quality)
    concerns += map(_describe_stretch, weak[:MOST_STRETCHES])
    if len(weak) > MOST_STRETCHES:
        concerns.append(f"The report lists {len(weak):,} weak stretches in all.")
    return concerns


def _shortfalls(quality: Quality) -> Iterator[str]:
    summary, accuracy, (unused, share) = quality.summary, quality.accuracy, _unused(quality)
    if share > _MUCH_UNUSED and all(finding.code != "low_overlap" for finding in quality.findings):
        yield f"Of the uploaded sites, {unused:,} ({percent(share, 0)}) inform no imputation. excluded.tsv says why."
    if summary.unfilled_genotypes > _MUCH_UNFILLED * summary.samples * (
        summary.typed_sites + summary.passed_through_sites
    ):
        yield f"The result still has {_missing(summary)}, at the sites that are marked TYPED_ONLY."
    if accuracy and accuracy.covers == "filled_calls" and _is_uncertain(accuracy) and not _deciding_filled(quality):
        yield (
            f"The filled calls at typed sites are uncertain: about {percent(accuracy.concordance)} are right, "
            f"and their r² is {decimal(accuracy.r2)}."
        )


def _describe_stretch(stretch: RegionQuality) -> str:
    written = stretch.imputed_sites - stretch.filtered_sites + stretch.typed_sites - stretch.filtered_typed_sites
    figures = [f"{count(written, 'site')} in the file"]
    if filtered := stretch.filtered_sites + stretch.filtered_typed_sites:
        figures.append(f"{filtered:,} left out")
    if stretch.mean_r2_common is not None:
        figures.append(f"and a mean {R2} of {decimal(stretch.mean_r2_common)} at common sites")
    place = f"{clip(stretch.chromosome, 40)}:{stretch.start}-{stretch.end}"
    return f"{place} is weak ({clip('; '.join(stretch.flags))}): {', '.join(figures)}."
