"""The one harmonising step: match, decide, infer ploidy, and write the cohort."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genofill_core.data.call_file import CallFile
from genofill_core.data.cohort import Cohort
from genofill_core.data.contig_pack import ContigPack
from genofill_core.data.genotypes import Genotypes, Sex, Weakness
from genofill_core.genome.species import Genome
from genofill_core.harmonise.call_counts import CallCounts
from genofill_core.harmonise.counted import SEX_CHROMOSOMES, Counted, Mask
from genofill_core.harmonise.deciding import Habits
from genofill_core.harmonise.grouping import group, only_chromosome
from genofill_core.harmonise.outcome import Harmonised
from genofill_core.harmonise.packing import pack_contigs
from genofill_core.harmonise.panel import PanelView
from genofill_core.harmonise.ploidy import Stretch, infer_ploidy, unpaired_x, usual_ploidy
from genofill_core.harmonise.reasons import EXCLUDED, REPAIRED, Reason
from genofill_core.harmonise.sex import infer_sex, with_numbered_x
from genofill_core.harmonise.survey import genome_of, survey_of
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
    may_pack: bool = False,
    call_file: type[CallFile] = CallFile,
) -> Harmonised:
    """Write the cohort to `folder`, for all chromosomes or `only` one. It refuses nothing: that is for QC.

    With no panel, the upload's own sites are the panel. `species` and `build` say what a panel doesn't. Other
    processes can open the cohort only if its `call_file` is the plain one.
    `may_pack` lets small contigs become one chromosome, whose sites the caller then unpacks.
    """
    folder.mkdir(parents=True, exist_ok=True)
    genome, n_samples = genome_of(genotypes, panel, species, build), len(genotypes.samples)
    packed, packs = genotypes.chromosomes, dict[str, ContigPack]()
    if may_pack and not only:
        packed, packs = pack_contigs(packed, genome, panel.chromosomes if panel else ())
    groups, unplaced = group(replace(genotypes, chromosomes=packed), panel, genome)
    wanted = only_chromosome(groups, only, genome) if only else groups
    declared = [genotypes.declared_sex.get(name, Sex.UNKNOWN) for name in genotypes.samples]
    may_number_x = genome.autosomes is None and Sex.MALE in declared
    # Sex shows on X and is judged against the autosomes, so one sex chromosome needs all the others.
    needs_all = may_number_x or any(genome.key(one.chromosome.name) in SEX_CHROMOSOMES for one in wanted)
    surveys = {one: survey_of(one, panel, genome) for one in (groups if needs_all else wanted)}
    counted = [one.counted for one in surveys.values()]
    if may_number_x:
        counted = with_numbered_x(counted, _are(declared, Sex.MALE), _are(declared, Sex.FEMALE))
        surveys = {one: replace(surveys[one], counted=own) for one, own in zip(surveys, counted, strict=True)}
    inferred = infer_sex(counted, n_samples, genome)
    sex, on_x = _weigh_sex(declared, inferred, counted, genome)

    habits = Habits(*map(sum, zip(Habits(0, 0, 0), *(one.habits for one in surveys.values()), strict=True)))
    writer = CohortWriter(genotypes, panel, folder, habits, call_file)
    usual, male, female = usual_ploidy(counted, n_samples), _are(sex, Sex.MALE), _are(sex, Sex.FEMALE)
    for done, survey in enumerate(map(surveys.__getitem__, wanted)):
        report(Progress("harmonise", done, len(wanted), "chromosomes"))
        writer.add(survey, infer_ploidy(survey.counted, usual, male, female, on_x))
    unplaced = [] if only else unplaced
    for one in unplaced:
        writer.sites.add(one, {Reason.UNPLACED: np.arange(len(one.variants), dtype=np.int32)})

    cohort = Cohort(
        folder=folder,
        samples=genotypes.samples,
        sex=sex,
        chromosomes=[replace(one, pack=packs.get(one.name)) for one in writer.chromosomes],
        pedigree=genotypes.pedigree,
        chromosome_set=genotypes.chromosome_set,
    )
    if genotypes.table and writer.destinations:
        lone = (
            []
            if panel
            else [
                record
                for one in writer.chromosomes
                for record in one.passed.variants.filter(pl.col("filter").is_null())["record"]
            ]
        )
        cohort = replace(cohort, table=map_table(genotypes.table, writer.destinations, lone, folder))
    cohort.save()
    return Harmonised(
        cohort=cohort,
        genotypes=genotypes,
        panel=panel,
        species=species,
        build=build,
        site_list=pl.concat(
            pack.unpacked(one) if len(one) and (pack := packs.get(one["chromosome"][0])) else one
            for one in writer.sites.frames
        ),
        reasons=writer.sites.reasons,
        uploaded_sites=sum(len(one.variants) for one in [*unplaced, *(one.chromosome for one in wanted)]),
        repaired_sites=writer.sites.actions.get(REPAIRED, 0),
        excluded_sites=writer.sites.actions.get(EXCLUDED, 0),
        facts=writer.facts,
        habits=habits,
        as_uploaded=sum((one.by_sample for one in counted), CallCounts.zeros(n_samples)),
        inferred_sex=inferred,
        weak_calls=genotypes.weak_calls + Counter({Weakness.FAILED_FILTER: writer.n_failed_calls}),
        repaired_calls=writer.repaired_calls,
    )


def _are(sexes: list[Sex], wanted: Sex) -> Mask:
    return np.array([sex is wanted for sex in sexes])


def _weigh_sex(
    declared: list[Sex], inferred: list[Sex], counted: list[Counted], genome: Genome
) -> tuple[list[Sex], Stretch | None]:
    """Return each sample's sex, and where males have one X. A sample with two is no male, whatever was declared."""
    sex = [own if own is not Sex.UNKNOWN else other for own, other in zip(declared, inferred, strict=True)]
    if (x := next((one for one in counted if one.key == "X"), None)) is None:
        return sex, None
    stretch, male = unpaired_x(x, _are(sex, Sex.MALE), genome)
    for index in np.flatnonzero(_are(sex, Sex.MALE) & ~male):
        sex[index] = Sex.FEMALE if inferred[index] is Sex.FEMALE else Sex.UNKNOWN
    return sex, stretch
