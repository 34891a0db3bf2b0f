"""A first look at each chromosome. Strand and sex are judged from all of them, before any is written."""

from dataclasses import dataclass

import numpy as np

from genofill_core.data.genotypes import Genotypes
from genofill_core.genome.species import Genome
from genofill_core.harmonise.call_counts import count_calls
from genofill_core.harmonise.counted import Counted
from genofill_core.harmonise.deciding import Habits
from genofill_core.harmonise.grouping import Group, group
from genofill_core.harmonise.matching import PLACEMENT, Match, match
from genofill_core.harmonise.overlap import Overlap
from genofill_core.harmonise.panel import PanelView

_ENOUGH_SAMPLES = 20  # to take allele frequencies from the upload itself


@dataclass(frozen=True, eq=False)
class Survey:
    """All that is learned of a chromosome before anything is decided."""

    counted: Counted
    panel_name: str | None
    match: Match
    overlap: Overlap
    habits: Habits


def survey_of(one: Group, panel: PanelView | None, genome: Genome) -> Survey:
    variants = one.chromosome.variants
    by_row, by_sample = count_calls(one.chromosome)
    frequency, is_few = by_row.share("alt", "known"), one.chromosome.stored.n_samples < _ENOUGH_SAMPLES
    found = Match(np.empty(0, PLACEMENT), np.zeros(len(variants), bool))
    overlap, habits = Overlap(uploaded=variants["position"].n_unique()), Habits(0, 0, 0)
    if panel and one.panel_name is not None:
        reference = panel.reference(one.panel_name)
        found = match(variants, reference)
        overlap, habits = Overlap.of(variants, reference.variants, found), Habits.of(found)
        if is_few:
            frequency[:] = np.nan
            frequency[found.placements["variant"]] = reference.frequency[found.placements["row"]]
    expected_het = 2 * frequency * (1 - frequency)
    is_known = ~np.isnan(expected_het)
    mean = expected_het[is_known].mean() if is_known.any() else 0.0
    expected_het[~is_known | (is_few and one.panel_name is None)] = mean
    key = genome.key(one.chromosome.name)
    is_par = key == "XY" and genome.key(one.panel_name or "X") == "X" and genome.unpaired_x
    counted = Counted(one.chromosome, "X" if is_par else key, by_row, by_sample, expected_het, one.span)
    return Survey(counted, one.panel_name, found, overlap, habits)


def genome_of(
    genotypes: Genotypes, panel: PanelView | None, species: str | None = None, build: str | None = None
) -> Genome:
    """An upload that doesn't fit its panel is refused, so what the panel says of itself holds for the upload too."""
    names = [one.name for one in genotypes.chromosomes]
    if panel:
        species, build = panel.species or species, panel.build or build
    return Genome.of(species, build, panel.chromosomes if panel else (), names, genotypes.chromosome_set)


def overlap_with(genotypes: Genotypes, panel: PanelView) -> Overlap:
    total = Overlap()
    for one in group(genotypes, panel, genome_of(genotypes, panel))[0]:
        if one.panel_name is not None:
            ours, theirs = one.chromosome.variants, panel.reference(one.panel_name)
            total += Overlap.of(ours, theirs.variants, match(ours, theirs))
    return total
