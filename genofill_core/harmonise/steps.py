"""The one harmonising step: match, decide, settle ploidy, and write the cohort."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genofill_core.data.cohort import Cohort
from genofill_core.data.genotypes import Genotypes, Sex
from genofill_core.genome import chromosomes
from genofill_core.harmonise import ploidy
from genofill_core.harmonise.call_counts import CallCounts
from genofill_core.harmonise.deciding import Habits
from genofill_core.harmonise.grouping import group, only_chromosome
from genofill_core.harmonise.outcome import Harmonised
from genofill_core.harmonise.panel import PanelView
from genofill_core.harmonise.reasons import EXCLUDED, REPAIRED, Reason
from genofill_core.harmonise.survey import survey_of
from genofill_core.harmonise.table_map import map_table
from genofill_core.harmonise.writing import CohortWriter
from genofill_core.progress import Progress, Report, ignore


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
    surveys = {one: survey_of(one, panel, is_human) for one in (groups if needs_all else wanted)}
    counted = [one.counted for one in surveys.values()]
    n_samples = len(genotypes.samples)
    inferred = ploidy.infer_sex(counted, n_samples, is_human)
    sex = [genotypes.declared_sex.get(name, one) for name, one in zip(genotypes.samples, inferred, strict=True)]
    male, female = (np.array([one is value for one in sex]) for value in (Sex.MALE, Sex.FEMALE))

    habits = Habits(*map(sum, zip(Habits(0, 0, 0), *(one.habits for one in surveys.values()), strict=True)))
    writer = CohortWriter(genotypes, panel, folder, habits)
    usual = ploidy.usual_ploidy(counted, n_samples)
    human_build = chromosomes.human_build(panel.build if panel else build) if is_human else None
    for done, survey in enumerate(map(surveys.__getitem__, wanted)):
        report(Progress("harmonise", done, len(wanted), "chromosomes"))
        writer.add(survey, ploidy.settle(survey.counted, usual, male, female, is_human, human_build))
    unplaced = [] if only else unplaced
    for one in unplaced:
        writer.sites.add(one, {Reason.UNPLACED: np.arange(len(one.variants), dtype=np.int32)})

    cohort = Cohort(
        folder=folder, samples=genotypes.samples, sex=sex, chromosomes=writer.chromosomes, pedigree=genotypes.pedigree
    )
    if genotypes.table and writer.destinations:
        lone = [] if panel else [record for one in writer.chromosomes for record in one.passed.variants["record"]]
        cohort = replace(cohort, table=map_table(genotypes.table, writer.destinations, lone, folder))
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
        as_uploaded=sum((one.by_sample for one in counted), CallCounts.zeros(n_samples)),
        inferred_sex=inferred,
        repaired_calls=writer.repaired_calls,
    )
