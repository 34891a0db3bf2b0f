"""What harmonising leaves for QC and for the report."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.cohort import SITE_LIST_SCHEMA, Cohort
from genofill_core.data.genotypes import NO_ALT, Chromosome, Genotypes, Sex, Weakness
from genofill_core.harmonise.call_counts import CallCounts
from genofill_core.harmonise.deciding import Habits
from genofill_core.harmonise.matching import INDEL_CODES, TAKE_REF, UNNAMED, Placements
from genofill_core.harmonise.overlap import Overlap
from genofill_core.harmonise.panel import PanelView
from genofill_core.harmonise.reasons import Reason

Marks = dict[Reason, NDArray[np.int32]]  # uploaded rows

_REASONS = list(Reason)
_ACTIONS, _WORDS = pl.Series([one.action for one in Reason]), pl.Series([one.words for one in Reason])


@dataclass(frozen=True, kw_only=True, eq=False)
class ChromosomeFacts:
    key: str
    overlap: Overlap
    by_row: CallCounts  # of the typed rows, after repairs
    by_sample: CallCounts
    panel_frequency: NDArray[np.float32] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Harmonised:
    cohort: Cohort
    genotypes: Genotypes
    panel: PanelView | None
    species: str | None  # as the job gave them
    build: str | None
    site_list: pl.DataFrame  # SITE_LIST_SCHEMA
    reasons: dict[Reason, int]  # uploaded rows
    uploaded_sites: int
    repaired_sites: int
    excluded_sites: int
    facts: list[ChromosomeFacts]  # for each of cohort.chromosomes
    habits: Habits
    as_uploaded: CallCounts  # by sample
    inferred_sex: list[Sex]
    weak_calls: Counter[Weakness]  # hidden by the readers, or here
    repaired_calls: dict[Reason, NDArray[np.int64]] = field(default_factory=dict)  # by sample

    @property
    def overlap(self) -> float | None:
        """The share of the upload's sites that the panel has."""
        if self.panel is None or not self.uploaded_sites:
            return None
        total = sum((one.overlap for one in self.facts), Overlap(uploaded=self.reasons.get(Reason.UNPLACED, 0)))
        return total.matched / total.uploaded


def allele_repairs(upload: Chromosome, placements: Placements, has_ref: bool) -> Marks:
    """Name what the placements do to the calls. Where a format has no REF, the order of alleles is no fault."""
    variant, n_rows = placements["variant"], len(upload.variants)
    flipped, swapped, placed = np.zeros((3, n_rows), bool)
    placed[variant] = True
    flipped[variant[placements["flipped"]]] = True
    swapped[variant[(placements["take"] == TAKE_REF) & (placements["doubt"] != UNNAMED)]] = has_ref
    is_lone = (upload.variants["alt"] == NO_ALT).to_numpy()
    is_coded = upload.variants["ref"].is_in(list(INDEL_CODES)).to_numpy()
    swapped &= ~is_lone & ~is_coded
    masks = {
        Reason.SWAPPED: swapped & ~flipped,
        Reason.FLIPPED: flipped & ~swapped,
        Reason.FLIPPED_AND_SWAPPED: flipped & swapped,
        Reason.ONE_ALLELE: placed & is_lone & has_ref,
        Reason.INDEL_CODES: placed & is_coded,
    }
    return {reason: np.flatnonzero(mask).astype(np.int32) for reason, mask in masks.items()}


class SiteList:
    """Collects every site that was repaired, set aside or passed through."""

    def __init__(self) -> None:
        self.frames = [SITE_LIST_SCHEMA.to_frame()]
        self.reasons: dict[Reason, int] = {}
        self.actions: dict[str, int] = {}

    def add(self, upload: Chromosome, *all_marks: Marks) -> None:
        codes = [
            rows.astype(np.int64) * len(_REASONS) + _REASONS.index(reason)
            for marks in all_marks
            for reason, rows in marks.items()
            if len(rows)
        ]
        if not codes:
            return
        rows, reasons = np.divmod(np.unique(np.concatenate(codes)), len(_REASONS))
        sites = upload.variants[rows].with_columns(
            chromosome=pl.lit(upload.name), action=_ACTIONS.gather(reasons), reason=_WORDS.gather(reasons)
        )
        self.frames.append(sites[SITE_LIST_SCHEMA.names()])
        for index, count in zip(*np.unique(reasons, return_counts=True), strict=True):
            self.reasons[_REASONS[index]] = self.reasons.get(_REASONS[index], 0) + int(count)
        for action in sites["action"].unique():
            count = len(np.unique(rows[(sites["action"] == action).to_numpy()]))
            self.actions[action] = self.actions.get(action, 0) + count
