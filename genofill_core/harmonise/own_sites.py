"""Placing rows on themselves: for sites that pass through, and for an upload that has no panel."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.genotypes import NO_ALT, VARIANT_SCHEMA, Chromosome
from genofill_core.data.identity import identity
from genofill_core.data.reference import Reference
from genofill_core.harmonise.call_counts import CallCounts
from genofill_core.harmonise.deciding import Decision, Habits, decide
from genofill_core.harmonise.matching import PLACEMENT, TAKE_REF, Placements, match
from genofill_core.harmonise.reasons import Reason

_ONE_STRAND, _BOTH_STRANDS = Habits(forward=1000, flipped=0, swapped=0), Habits(forward=1000, flipped=1000, swapped=0)
_CM_PER_BASE = 1e-6
_CM_PER_MARKER = 0.1  # where a table gives only their order


def own_sites(upload: Chromosome, counts: CallCounts, mixed_files: frozenset[int]) -> tuple[Decision, pl.DataFrame]:
    """Return the placements, and the variant of each "row". A record that failed its filter makes no site."""
    variants = upload.variants
    makes_site = ((variants["alt"] != NO_ALT) & variants["filter"].is_null()).to_numpy(writable=True)
    later = _match_later_files(upload, counts, makes_site, mixed_files) if variants["file"].n_unique() > 1 else []
    marks: dict[Reason, NDArray[np.int32]] = {}
    for decision in later:
        makes_site[decision.placements["variant"]] = makes_site[decision.marks.get(Reason.AMBIGUOUS, [])] = False
        marks |= {reason: np.append(marks.get(reason, rows[:0]), rows) for reason, rows in decision.marks.items()}
    placements, sites = own_placements(variants, makes_site)
    row_of = np.zeros(len(variants), np.int32)
    row_of[placements["variant"]] = placements["row"]
    for decision in later:
        decision.placements["row"] = row_of[decision.placements["row"]]
    return Decision(np.concatenate([placements, *(decision.placements for decision in later)]), marks), sites


def _match_later_files(
    upload: Chromosome, counts: CallCounts, makes_site: NDArray[np.bool_], mixed_files: frozenset[int]
) -> list[Decision]:
    """Where files spell a site differently, the first stands in for a panel. A "row" is then that of the upload."""
    variants = upload.variants.with_columns(makes_site=makes_site).with_columns(
        first=pl.col("file").filter("makes_site").min().over("position").fill_null(pl.col("file"))
    )
    is_first = (variants["file"] == variants["first"]).to_numpy()
    is_later = ~is_first & variants["filter"].is_null().to_numpy()
    is_mixed = (variants["file"].is_in(mixed_files) | variants["first"].is_in(mixed_files)).to_numpy()
    placements, sites = own_placements(variants, is_first & makes_site)
    firsts = placements["variant"][np.flatnonzero(np.diff(placements["row"], prepend=-1))]
    frequency = np.nan_to_num(counts.share("alt", "known")[firsts]).astype(np.float32)
    panel = Reference(chromosome=upload.name, variants=sites.with_columns(frequency=frequency), haplotypes=None)
    decisions = []
    for chosen, habits in ((is_later & ~is_mixed, _ONE_STRAND), (is_later & is_mixed, _BOTH_STRANDS)):
        if len(rows := np.flatnonzero(chosen)):
            found = match(variants[rows], panel).placements
            found["variant"] = rows[found["variant"]]
            decisions.append(decide(upload, counts, found, panel, habits))
            decisions[-1].placements["row"] = firsts[decisions[-1].placements["row"]]
    return decisions


def own_placements(variants: pl.DataFrame, chosen: NDArray[np.bool_]) -> tuple[Placements, pl.DataFrame]:
    """Return placements of the chosen rows, sorted by "row", and the variant of each row. Duplicates share a row."""
    placements = np.zeros(chosen.sum(), PLACEMENT)
    placements["variant"] = np.flatnonzero(chosen)
    own = variants[placements["variant"]]
    leader = np.arange(len(own))
    positions = own["position"].to_numpy()
    repeats = np.flatnonzero(np.diff(positions) == 0)
    if len(shared := np.union1d(repeats, repeats + 1)):
        has_failed = own["filter"].is_not_null().to_numpy()
        first: dict[tuple[object, ...], int] = {}
        for index, (ref, alt, *details) in zip(shared.tolist(), identity(own[shared]).rows(), strict=True):
            place = int(positions[index]), has_failed[index], *details
            if len(ref + alt) == 2 and (alt, ref, *place) in first:
                leader[index], placements["take"][index] = first[alt, ref, *place], TAKE_REF
            else:
                leader[index] = first.setdefault((ref, alt, *place), index)
    leaders, placements["row"] = np.unique(leader, return_inverse=True)
    kept = own[leaders]
    site = np.cumsum(np.diff(kept["site"].to_numpy(), prepend=-1) != 0, dtype=np.int32) - 1
    return placements[np.argsort(placements["row"], kind="stable")], kept.with_columns(site=site)


def own_panel(variants: pl.DataFrame, counts: CallCounts, has_positions: bool) -> pl.DataFrame:
    """Return the columns of a Reference's variants, and "row"."""
    return variants[VARIANT_SCHEMA.names()].with_columns(
        row=np.arange(len(variants), dtype=np.int32),
        cm=pl.col("position") * (_CM_PER_BASE if has_positions else _CM_PER_MARKER),
        frequency=np.nan_to_num(counts.share("alt", "known")).astype(np.float32),
    )
