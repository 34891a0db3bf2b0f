"""Decide each surveyed chromosome's sites, and write its calls into the cohort."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.cohort import PASSED_CALLS, TYPED_CALLS, CohortChromosome, Ploidy
from genofill_core.data.genotypes import NO_ALT, UNNAMED_REF, Chromosome, Genotypes
from genofill_core.data.reference import Reference
from genofill_core.harmonise.deciding import Habits, decide
from genofill_core.harmonise.matching import INDEL_CODES, Placements, match
from genofill_core.harmonise.outcome import ChromosomeFacts, Marks, SiteList, allele_repairs
from genofill_core.harmonise.own_sites import own_panel, own_placements, own_sites
from genofill_core.harmonise.panel import PanelView
from genofill_core.harmonise.placing import write_rows
from genofill_core.harmonise.reasons import Reason
from genofill_core.harmonise.survey import Survey
from genofill_core.harmonise.table_map import destinations


@dataclass(eq=False)
class CohortWriter:
    genotypes: Genotypes
    panel: PanelView | None
    folder: Path
    habits: Habits
    call_file: type[CallFile]
    sites: SiteList = field(default_factory=SiteList)
    chromosomes: list[CohortChromosome] = field(default_factory=list)
    facts: list[ChromosomeFacts] = field(default_factory=list)
    destinations: list[pl.DataFrame] = field(default_factory=list)
    repaired_calls: dict[Reason, NDArray[np.int64]] = field(default_factory=dict)
    n_failed_calls: int = 0  # at records that failed their filter and are imputed afresh

    def __post_init__(self) -> None:
        self.typed, self.passed = (
            self.call_file(self.folder / name, len(self.genotypes.samples)) for name in (TYPED_CALLS, PASSED_CALLS)
        )
        for stored in (self.typed, self.passed):
            stored.path.write_bytes(b"")

    def add(self, survey: Survey, copies: Ploidy) -> None:
        upload = survey.counted.chromosome
        placements, sites, marks = self._place(survey)
        first_stored_row = len(self.typed)
        placed = write_rows(upload, placements, copies, self.typed)
        leaders = placements[np.flatnonzero(np.diff(placements["row"], prepend=-1))]
        rows = np.ascontiguousarray(leaders["row"])
        if self.panel is None:
            typed = own_panel(sites.variants, placed.by_row, self.genotypes.has_positions)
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
        passed, passed_marks = self._pass_through(upload, passing, copies)
        self.sites.add(upload, marks, placed.marks, left_marks, passed_marks)
        self.n_failed_calls += int(survey.counted.by_row["complete"][marks.get(Reason.FAILED_FILTER, [])].sum())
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
                panel_frequency=sites.frequency[rows] if "frequency" in sites.variants.columns else None,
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
                is_x=survey.counted.key == "X",
                has_unphased=bool(placed.by_row["unphased"].any()),
            )
        )

    def _place(self, survey: Survey) -> tuple[Placements, Reference, Marks]:
        """Return the placements by row, the sites that their rows index, and what was done to get there."""
        upload, counts = survey.counted.chromosome, survey.counted.by_row
        if self.panel is None:
            decision, variants = own_sites(upload, counts, self.genotypes.mixed_strand_files)
            sites = Reference(chromosome=upload.name, variants=variants, haplotypes=None)
            found = match(upload.variants, sites).placements if len(variants) and _failed(upload).any() else None
            repairs = {} if found is None else {Reason.FAILED_FILTER: _failed_among(upload, found)}
        elif survey.panel_name is None:
            nothing = Reference(chromosome=upload.name, variants=upload.variants.clear(), haplotypes=None)
            return survey.match.placements, nothing, {}
        else:
            sites, found = self.panel.reference(survey.panel_name), survey.match.placements
            trusted = found[~_failed(upload)[found["variant"]]]
            decision = decide(upload, counts, trusted, sites, survey.habits.or_else(self.habits))
            has_ref = self.genotypes.names_reference or "PLINK 1" in self.genotypes.formats
            repairs = allele_repairs(upload, decision.placements, has_ref)
            if len(decision.placements):  # a chromosome with no typed site is not imputed
                repairs[Reason.FAILED_FILTER] = _failed_among(upload, found)
        placements = decision.placements[np.lexsort((decision.placements["variant"], decision.placements["row"]))]
        return placements, sites, decision.marks | repairs

    def _leftovers(self, survey: Survey, placements: Placements, marks: Marks) -> tuple[NDArray[np.bool_], Marks]:
        """Return which of the rows that have no place pass through, and why each does or doesn't."""
        upload = survey.counted.chromosome
        variants = upload.variants
        left = np.ones(len(variants), bool)
        left[placements["variant"]] = False
        left[marks.get(Reason.AMBIGUOUS, [])] = left[marks.get(Reason.FAILED_FILTER, [])] = False
        is_blank = left & ((variants["ref"] == UNNAMED_REF) & (variants["alt"] == NO_ALT)).to_numpy()
        is_coded = left & variants["ref"].is_in(list(INDEL_CODES)).to_numpy() & (self.panel is not None)
        passing = left & ~is_blank & ~is_coded
        trusted = passing & ~_failed(upload)
        absent = Reason.NOT_IN_PANEL if survey.panel_name is not None else Reason.OTHER_CHROMOSOME
        masks = {
            Reason.NO_ALLELES: is_blank,
            Reason.UNRESOLVED_INDEL: is_coded,
            Reason.FILTER_KEPT: passing & ~trusted,
            Reason.OTHER_ALLELES: trusted & survey.match.at_panel_position,
            absent if self.panel else Reason.NO_VARIATION: trusted & ~survey.match.at_panel_position,
        }
        return passing, {reason: np.flatnonzero(mask).astype(np.int32) for reason, mask in masks.items()}

    def _pass_through(self, upload: Chromosome, passing: NDArray[np.bool_], copies: Ploidy) -> tuple[Chromosome, Marks]:
        if not passing.any():
            return Chromosome(name=upload.name, variants=upload.variants.clear(), stored=self.passed), {}
        placements, variants = own_placements(upload.variants, passing)
        stored_rows = np.arange(len(self.passed), len(self.passed) + len(variants), dtype=np.uint32)
        # With no panel, a site passes if it failed its filter or has one allele, which is all there is to impute.
        is_own = self.panel is None
        gaps_are_ref = variants["filter"].is_null().to_numpy() if is_own else None
        marks = write_rows(upload, placements, copies if is_own else None, self.passed, gaps_are_ref).marks
        return Chromosome(
            name=upload.name, variants=variants.with_columns(stored_row=stored_rows), stored=self.passed
        ), marks


def _failed(upload: Chromosome) -> NDArray[np.bool_]:
    return upload.variants["filter"].is_not_null().to_numpy()


def _failed_among(upload: Chromosome, placements: Placements) -> NDArray[np.int32]:
    return np.unique(placements["variant"][_failed(upload)[placements["variant"]]])
