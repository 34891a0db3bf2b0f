"""A first look at each chromosome. Strand and sex are judged from all of them, before any is written."""

from dataclasses import dataclass

import numpy as np

from genofill_core.data.genotypes import Genotypes
from genofill_core.genome import chromosomes
from genofill_core.harmonise import ploidy
from genofill_core.harmonise.call_counts import count_calls
from genofill_core.harmonise.deciding import Habits
from genofill_core.harmonise.grouping import Group, group
from genofill_core.harmonise.matching import PLACEMENT, Match, match
from genofill_core.harmonise.overlap import Overlap
from genofill_core.harmonise.panel import PanelView

_ENOUGH_SAMPLES = 20  # to take allele frequencies from the upload itself


@dataclass(frozen=True, eq=False)
class Survey:
    """All that is learned of a chromosome before anything is decided."""

    counted: ploidy.Counted
    panel_name: str | None
    match: Match
    overlap: Overlap
    habits: Habits


def survey_of(one: Group, panel: PanelView | None, is_human: bool) -> Survey:
    variants = one.chromosome.variants
    by_row, by_sample = count_calls(one.chromosome)
    frequency = by_row.share("alt", "known")[by_row["known"] > 0]
    found = Match(np.empty(0, PLACEMENT), np.zeros(len(variants), bool))
    overlap, habits = Overlap(uploaded=len(variants)), Habits(0, 0, 0)
    if panel and one.panel_name is not None:
        reference = panel.reference(one.panel_name)
        found = match(variants, reference)
        overlap, habits = Overlap.of(variants, reference.variants, found), Habits.of(found)
        if one.chromosome.stored.n_samples < _ENOUGH_SAMPLES:
            frequency = reference.frequency[found.placements["row"]].astype(np.float64)
    expected_het = float((2 * frequency * (1 - frequency)).mean()) if len(frequency) else 0.0
    key = chromosomes.key(one.chromosome.name, is_human)
    is_par = key == "XY" and chromosomes.key(one.panel_name or "X", is_human) == "X"
    counted = ploidy.Counted(one.chromosome, "X" if is_par and is_human else key, by_row, by_sample, expected_het)
    return Survey(counted, one.panel_name, found, overlap, habits)


def overlap_with(genotypes: Genotypes, panel: PanelView) -> Overlap:
    total = Overlap()
    for one in group(genotypes, panel, panel.is_human)[0]:
        if one.panel_name is not None:
            ours, theirs = one.chromosome.variants, panel.reference(one.panel_name)
            total += Overlap.of(ours, theirs.variants, match(ours, theirs))
    return total
