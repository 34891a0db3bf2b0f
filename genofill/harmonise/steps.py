"""The one harmonising step: match, decide, settle ploidy, and write the cohort."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill import chromosomes
from genofill.call_file import CallFile
from genofill.cohort import PASSED_CALLS, TYPED_CALLS, Cohort, CohortChromosome, Ploidy
from genofill.genotypes import NO_ALT, UNNAMED_REF, Chromosome, Genotypes, Sex
from genofill.harmonise import ploidy
from genofill.harmonise.deciding import Habits, decide
from genofill.harmonise.grouping import Group, group, only_chromosome
from genofill.harmonise.matching import INDEL_CODES, PLACEMENT, Match, Placements, match
from genofill.harmonise.outcome import ChromosomeFacts, Harmonised, Marks, SiteList, allele_repairs
from genofill.harmonise.overlap import Overlap
from genofill.harmonise.own_sites import own_panel, own_placements
from genofill.harmonise.panel import PanelView
from genofill.harmonise.placing import write_rows
from genofill.harmonise.reasons import EXCLUDED, REPAIRED, Reason
from genofill.harmonise.table_map import destinations, map_table
from genofill.harmonise.tally import Tally, tally
from genofill.progress import Progress, Report, ignore

_ENOUGH_SAMPLES = 20  # to take allele frequencies from the upload itself


@dataclass(frozen=True, eq=False)
class _Survey:
    """All that is learned of a chromosome before anything is decided."""

    counted: ploidy.Counted
    panel_name: str | None
    match: Match
    overlap: Overlap
    habits: Habits


def harmonise(
    genotypes: Genotypes,
    panel: PanelView | None,
    folder: Path,
    only: str | None = None,
    report: Report = ignore,
    species: str | None = None,
    build: str | None = None,
) -> Harmonised:
    """Write the cohort to `folder`, for all chromosomes or `only` one. It refuses nothing: that is for QC.

    With no panel, the upload's own sites are the panel, and `species` and `build` may say what it is.
    """
    folder.mkdir(parents=True, exist_ok=True)
    names = [one.name for one in genotypes.chromosomes]
    is_human = panel.is_human if panel else chromosomes.is_human(species, build, names)
    groups, unplaced = group(genotypes, panel, is_human)
    wanted = only_chromosome(groups, only, is_human) if only else groups
    # Sex shows on X and is judged against the autosomes, so one sex chromosome needs all the others.
    needs_all = any(chromosomes.key(one.chromosome.name, is_human) in ploidy.SEX_CHROMOSOMES for one in wanted)
    surveys = {one: _survey(one, panel, is_human) for one in (groups if needs_all else wanted)}
    counted = [one.counted for one in surveys.values()]
    n_samples = len(genotypes.samples)
    inferred = ploidy.infer_sex(counted, n_samples, is_human)
    sex = [genotypes.declared_sex.get(name, one) for name, one in zip(genotypes.samples, inferred, strict=True)]
    male, female = (np.array([one is value for one in sex]) for value in (Sex.MALE, Sex.FEMALE))

    habits = Habits(*map(sum, zip(Habits(0, 0, 0), *(one.habits for one in surveys.values()), strict=True)))
    writer = _Writer(genotypes, panel, folder, habits)
    usual = ploidy.usual_ploidy(counted, n_samples)
    human_build = chromosomes.human_build(panel.build if panel else build) if is_human else None
    for done, survey in enumerate(map(surveys.__getitem__, wanted)):
        report(Progress("harmonise", done, len(wanted), "chromosomes"))
        writer.add(survey, ploidy.settle(survey.counted, usual, male, female, is_human, human_build))
    unplaced = [] if only else unplaced
    for one in unplaced:
        writer.sites.add(one, {Reason.UNPLACED: np.arange(len(one.variants), dtype=np.int32)})

    cohort = Cohort(folder=folder, samples=genotypes.samples, sex=sex, chromosomes=writer.chromosomes)
    if genotypes.table and writer.destinations:
        records = np.concatenate([one.variants["record"].to_numpy() for one in genotypes.chromosomes])
        cohort = replace(
            cohort, table=map_table(genotypes.table, writer.destinations, pl.Series(np.bincount(records)), folder)
        )
    cohort.save()
    return Harmonised(
        cohort=cohort,
        genotypes=genotypes,
        panel=panel,
        site_list=pl.concat(writer.sites.frames),
        reasons=writer.sites.reasons,
        uploaded_sites=sum(len(one.variants) for one in [*unplaced, *(one.chromosome for one in wanted)]),
        repaired_sites=writer.sites.actions.get(REPAIRED, 0),
        excluded_sites=writer.sites.actions.get(EXCLUDED, 0),
        facts=writer.facts,
        habits=habits,
        as_uploaded=sum((one.by_sample for one in counted), Tally.zeros(n_samples)),
        inferred_sex=inferred,
        repaired_calls=writer.repaired_calls,
    )


def overlap_with(genotypes: Genotypes, panel: PanelView) -> Overlap:
    total = Overlap()
    for one in group(genotypes, panel, panel.is_human)[0]:
        if one.panel_name is not None:
            ours, theirs = one.chromosome.variants, panel.reference(one.panel_name).variants
            total += Overlap.of(ours, theirs, match(ours, theirs))
    return total


def _survey(one: Group, panel: PanelView | None, is_human: bool) -> _Survey:
    variants = one.chromosome.variants
    by_row, by_sample = tally(one.chromosome)
    frequency = by_row.share("alt", "known")[by_row["known"] > 0]
    found = Match(np.empty(0, PLACEMENT), np.zeros(len(variants), bool))
    overlap, habits = Overlap(uploaded=len(variants)), Habits(0, 0, 0)
    if panel and one.panel_name is not None:
        reference = panel.reference(one.panel_name)
        found = match(variants, reference.variants)
        overlap, habits = Overlap.of(variants, reference.variants, found), Habits.of(found)
        if one.chromosome.stored.n_samples < _ENOUGH_SAMPLES:
            frequency = reference.frequency[found.placements["row"]].astype(np.float64)
    expected_het = float((2 * frequency * (1 - frequency)).mean()) if len(frequency) else 0.0
    key = chromosomes.key(one.chromosome.name, is_human)
    is_par = key == "XY" and chromosomes.key(one.panel_name or "X", is_human) == "X"
    counted = ploidy.Counted(one.chromosome, "X" if is_par and is_human else key, by_row, by_sample, expected_het)
    return _Survey(counted, one.panel_name, found, overlap, habits)


@dataclass(eq=False)
class _Writer:
    genotypes: Genotypes
    panel: PanelView | None
    folder: Path
    habits: Habits
    sites: SiteList = field(default_factory=SiteList)
    chromosomes: list[CohortChromosome] = field(default_factory=list)
    facts: list[ChromosomeFacts] = field(default_factory=list)
    destinations: list[pl.DataFrame] = field(default_factory=list)
    repaired_calls: dict[Reason, NDArray[np.int64]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.typed, self.passed = (
            CallFile(self.folder / name, len(self.genotypes.samples)) for name in (TYPED_CALLS, PASSED_CALLS)
        )
        for stored in (self.typed, self.passed):
            stored.path.write_bytes(b"")

    def add(self, survey: _Survey, copies: Ploidy) -> None:
        upload = survey.counted.chromosome
        placements, sites, marks = self._place(survey)
        first_stored_row = len(self.typed)
        placed = write_rows(upload, placements, copies, self.typed)
        leaders = placements[np.flatnonzero(np.diff(placements["row"], prepend=-1))]
        rows = np.ascontiguousarray(leaders["row"])
        if self.panel is None:
            typed = own_panel(sites, placed.by_row, self.genotypes.has_positions)
        else:
            own = upload.variants[leaders["variant"]]
            typed = pl.DataFrame({"row": rows, "position": own["position"], "id": own["id"]})
        if len(leaders) < len(placements):  # a duplicate may have the ID that the first lacks
            ids = pl.DataFrame(
                {"row": placements["row"].copy(), "id": upload.variants["id"].gather(placements["variant"].copy())}
            )
            typed = typed.with_columns(
                ids.group_by("row", maintain_order=True).agg(pl.col("id").drop_nulls().first())["id"]
            )

        passing, left_marks = self._leftovers(survey, placements, marks)
        passed, passed_marks = self._pass_through(upload, passing)
        self.sites.add(upload, marks, placed.marks, left_marks, passed_marks)
        for reason, counts in placed.repaired_calls.items():
            self.repaired_calls[reason] = self.repaired_calls.get(reason, 0) + counts
        if self.genotypes.table:
            self.destinations.append(destinations(len(self.chromosomes), upload, placements, sites))
        self.facts.append(
            ChromosomeFacts(
                key=survey.counted.key,
                overlap=survey.overlap,
                by_row=placed.by_row,
                by_sample=placed.by_sample,
                panel_frequency=sites["frequency"].to_numpy()[rows] if "frequency" in sites.columns else None,
            )
        )
        self.chromosomes.append(
            CohortChromosome(
                name=upload.name,
                panel_name=(survey.panel_name if self.panel else upload.name) if len(typed) else None,
                typed=typed,
                stored=self.typed,
                first_stored_row=first_stored_row,
                passed=passed,
                ploidy=copies,
                has_unphased=bool(placed.by_row["unphased"].any()),
            )
        )

    def _place(self, survey: _Survey) -> tuple[Placements, pl.DataFrame, Marks]:
        """Return the placements by row, the sites that their rows index, and what was done to get there."""
        upload = survey.counted.chromosome
        if self.panel is None:
            return *own_placements(upload.variants, (upload.variants["alt"] != NO_ALT).to_numpy()), {}
        if survey.panel_name is None:
            return survey.match.placements, upload.variants.clear(), {}
        reference = self.panel.reference(survey.panel_name)
        habits = survey.habits.or_else(self.habits)
        decision = decide(upload, survey.counted.by_row, survey.match.placements, reference, habits)
        placements = decision.placements[np.lexsort((decision.placements["variant"], decision.placements["row"]))]
        has_ref = self.genotypes.names_reference or "PLINK 1" in self.genotypes.formats
        return placements, reference.variants, decision.marks | allele_repairs(upload, placements, has_ref)

    def _leftovers(self, survey: _Survey, placements: Placements, marks: Marks) -> tuple[NDArray[np.bool_], Marks]:
        """Return which of the rows that have no place pass through, and why each does or doesn't."""
        variants = survey.counted.chromosome.variants
        left = np.ones(len(variants), bool)
        left[placements["variant"]] = False
        left[marks.get(Reason.AMBIGUOUS, [])] = False
        is_blank = left & ((variants["ref"] == UNNAMED_REF) & (variants["alt"] == NO_ALT)).to_numpy()
        is_coded = left & variants["ref"].is_in(list(INDEL_CODES)).to_numpy() & (self.panel is not None)
        passing = left & ~is_blank & ~is_coded
        absent = Reason.NOT_IN_PANEL if survey.panel_name is not None else Reason.OTHER_CHROMOSOME
        masks = {
            Reason.NO_ALLELES: is_blank,
            Reason.UNRESOLVED_INDEL: is_coded,
            Reason.OTHER_ALLELES: passing & survey.match.at_panel_position,
            absent if self.panel else Reason.NO_VARIATION: passing & ~survey.match.at_panel_position,
        }
        return passing, {reason: np.flatnonzero(mask).astype(np.int32) for reason, mask in masks.items()}

    def _pass_through(self, upload: Chromosome, passing: NDArray[np.bool_]) -> tuple[Chromosome, Marks]:
        if not passing.any():
            return Chromosome(name=upload.name, variants=upload.variants.clear(), stored=self.passed), {}
        placements, variants = own_placements(upload.variants, passing)
        stored_rows = np.arange(len(self.passed), len(self.passed) + len(variants), dtype=np.uint32)
        marks = write_rows(upload, placements, None, self.passed).marks
        return Chromosome(
            name=upload.name, variants=variants.with_columns(stored_row=stored_rows), stored=self.passed
        ), marks
