"""Whether the upload and the panel describe the same genome."""

from collections.abc import Iterable, Iterator

from genofill_core.genome.species import human_build, species_named
from genofill_core.harmonise import Harmonised, PanelView
from genofill_core.harmonise.overlap import GOOD_SHARE, Overlap
from genofill_core.harmonise.reasons import Reason
from genofill_core.harmonise.survey import overlap_with
from genofill_core.qc.finding import Finding, counted, listed
from genofill_core.readers.weak_calls import KEEP_THEM

_ENOUGH_SITES = 100  # for one chromosome to be judged on its own


def fit_findings(harmonised: Harmonised, other_panels: Iterable[PanelView]) -> Iterator[Finding]:
    panel, chromosomes = harmonised.panel, harmonised.cohort.chromosomes
    has_typed = any(len(one.typed) for one in chromosomes)
    if panel is None or (not chromosomes and harmonised.genotypes.has_positions):
        if not has_typed:
            yield Finding("error", "no_sites", f"No site can be imputed. {_why_none(harmonised)}")
        return
    total = sum((one.overlap for one in harmonised.facts), Overlap())
    misfits = {
        one.name: facts.overlap
        for one, facts in zip(chromosomes, harmonised.facts, strict=True)
        if facts.overlap.comparable >= _ENOUGH_SITES
        and facts.key not in ("Y", "MT")
        and not facts.overlap.is_same_build
    }
    if not total.is_same_build or misfits:
        if total.has_same_positions and all(one.has_same_positions for one in misfits.values()):
            yield Finding("error", "other_alleles", _allele_fault(harmonised, panel, total))
            return
        cause = _cause(harmonised, panel, total, misfits)
        yield Finding("error", "other_build", f"{cause} {_remedy(harmonised, panel, other_panels)}")
    elif not has_typed:
        yield Finding("error", "no_sites", f"No site can be used. {_why_none(harmonised)}")
    else:
        if total.share < GOOD_SHARE:
            message = (
                f"Only {total.matched:,} of the upload's {total.uploaded:,} sites are in the panel, and only those "
                "inform the imputation. A denser panel would do better."
            )
            yield Finding("warning", "low_overlap", message)
        if bare := [one.name for one in chromosomes if not len(one.typed)]:
            message = f"The panel has none of the sites on {listed(bare)}, so they are not imputed."
            yield Finding("warning", "chromosomes_not_imputed", message)


def _why_none(harmonised: Harmonised) -> str:
    reasons = "; ".join(f"{counted(count, 'site')}: {reason.words}" for reason, count in harmonised.reasons.items())
    needs = (
        "a chromosome and a position" if Reason.UNPLACED in harmonised.reasons else "two alleles that can be matched"
    )
    has_failed = Reason.FILTER_KEPT in harmonised.reasons
    remedy = (
        f"If FILTER doesn't mark faults here, give {KEEP_THEM}." if has_failed else f"Send sites that have {needs}."
    )
    return f"Of the upload's {counted(harmonised.uploaded_sites, 'site')}, {reasons}. {remedy}"


def _allele_fault(harmonised: Harmonised, panel: PanelView, total: Overlap) -> str:
    others = harmonised.site_list.filter(reason=Reason.OTHER_ALLELES.words).head(1).to_dicts()
    example = "".join(
        f", such as {one['ref'][:20]}/{one['alt'][:20]} at {one['chromosome']}:{one['position']}" for one in others
    )
    return (
        f"The upload's positions fit the panel {panel.name!r}, but its alleles don't{example}. Of the "
        f"{total.same_position:,} sites that both have, {total.matched:,} match in their alleles. Export it again with "
        "its alleles as bases, or put those in with `plink2 --update-alleles`."
    )


def _cause(harmonised: Harmonised, panel: PanelView, total: Overlap, misfits: dict[str, Overlap]) -> str:
    named = f"the panel {panel.name!r}" + (f" ({panel.build})" if panel.build else "")
    if not harmonised.genotypes.has_positions:
        return f"The table gives no positions, and {total.matched:,} of its marker names are IDs in {named}: too few."
    if harmonised.reasons.get(Reason.NOT_IN_PANEL, 0) + total.same_position == 0:
        names = listed([one.name for one in harmonised.cohort.chromosomes])
        return f"The upload has no overlap with {named}: it has {names}, and the panel {listed(panel.chromosomes)}."
    subject = "The upload"
    if total.is_same_build:
        subject, total = f"The upload's chromosome {listed(list(misfits))}", sum(misfits.values(), Overlap())
    figures = (
        f"Of its {counted(total.uploaded, 'site')}, {total.same_position:,} are at a position of the panel, and "
        f"{total.matched:,} match in their alleles too: an overlap of {total.matched / total.uploaded:.1%}."
    )
    if not total.comparable:
        return f"{subject} covers another region than {named}, or is on another genome build. {figures}"
    return f"{subject} seems to be on another genome build than {named}. {figures}"


def _remedy(harmonised: Harmonised, panel: PanelView, other_panels: Iterable[PanelView]) -> str:
    overlaps = [(overlap_with(harmonised.genotypes, one), one) for one in other_panels if one.name != panel.name]
    if fitting := [pair for pair in overlaps if pair[0].is_same_build]:
        overlap, best = max(fitting, key=lambda pair: pair[0].matched)
        build = f" ({best.build})" if best.build else ""
        return f"The panel {best.name!r}{build} fits, with {counted(overlap.matched, 'site')} in common: use that one."
    return (
        "No other installed panel fits. Lift the file over to the panel's build (with CrossMap or "
        "Picard), install a panel that covers it, or use the panel 'self' to fill its gaps without one."
    )


def declared_findings(panel: PanelView, species: str | None, build: str | None) -> Iterator[Finding]:
    """The upload fits the panel, so where a job says otherwise of it, one of the two is mislabelled."""
    pairs = (
        (species_named(species, build), species_named(panel.species, panel.build)),
        (human_build(species or panel.species, build), human_build(panel.species, panel.build)),
    )
    if any(ours and theirs and ours != theirs for ours, theirs in pairs):
        ours, theirs = (" ".join(filter(None, pair)) for pair in ((species, build), (panel.species, panel.build)))
        message = f"The job says {ours}, but its sites fit the panel, which is {theirs}. The panel's word was taken."
        yield Finding("warning", "declared_genome", message)
