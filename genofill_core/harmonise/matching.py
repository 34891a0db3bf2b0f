"""Every way in which an uploaded site could be one of the panel's, going by position and letters alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.genotypes import NO_ALT, UNNAMED_ALT
from genofill_core.data.reference import Reference

# Which allele of the uploaded record is the panel's ALT.
TAKE_ALT, TAKE_REF, TAKE_NONE = range(3)
# What leaves a placement in doubt.
SURE = 0
STRAND = 1  # the letters fit both strands, as A/T and C/G do
WEAK_FLIP = 2  # they fit only the other strand, but so would an allele that the panel lacks
INDEL_SWAP = 3  # A/AT for AT/A is either a swap or another variant
UNNAMED = 4  # one side doesn't name its alleles

PLACEMENT = np.dtype(
    [
        ("variant", np.int32),  # the upload's row
        ("row", np.int32),  # the panel's
        ("take", np.uint8),
        ("flipped", np.bool_),
        ("doubt", np.uint8),
        ("question", np.int32),  # doubtful placements that share it are decided together
        ("answer", np.uint8),  # 0 or 1: the answer to that question under which this placement holds
    ]
)
Placements = NDArray[np.void]

_BASES = pl.Enum(["A", "C", "G", "T"])  # in this order, a base's complement is 3 minus it
_SIZE = np.array([mask.bit_count() for mask in range(16)])
_COMPLEMENT = np.array([int(f"{mask:04b}"[::-1], 2) for mask in range(16)])
_SEQUENCE = re.compile("[ACGTN]+")
_CODED_PAIRS = ({"1", "2"}, {"A", "B"})
INDEL_CODES = {"I", "D"}


@dataclass(frozen=True, eq=False)
class Match:
    placements: Placements
    at_panel_position: NDArray[np.bool_]  # for each uploaded row
    n_snvs: int = 0  # their placements come first


class _Alleles(NamedTuple):
    ref: str
    alt: str
    end: int | None

    @property
    def is_symbolic(self) -> bool:
        return self.alt.startswith("<")

    @property
    def is_indel(self) -> bool:
        return len(self.ref) != len(self.alt) and bool(_SEQUENCE.fullmatch(self.ref + self.alt))

    @property
    def is_unnamed(self) -> bool:
        return self.alt == UNNAMED_ALT or {self.ref, self.alt} in _CODED_PAIRS

    def fits(self, other: "_Alleles") -> bool:
        if self.is_symbolic:  # its REF is only an anchor, and often N
            return self.alt == other.alt and (self.end == other.end or None in (self.end, other.end))
        return self[:2] == other[:2]


def match(upload: pl.DataFrame, panel: Reference) -> Match:
    """The work grows with the upload: the panel is touched only at the upload's positions."""
    positions, panel_positions = upload["position"].to_numpy(), panel.variants["position"].to_numpy()
    low = np.searchsorted(panel_positions, positions)
    sizes = np.searchsorted(panel_positions, positions, "right") - low
    variant = np.repeat(np.arange(len(upload)), sizes)
    row = np.arange(len(variant)) + np.repeat(low - np.cumsum(sizes) + sizes, sizes)
    ours, theirs = trimmed(upload), trimmed(panel.variants_at(row))

    ref, alt = _bases(ours)
    panel_ref, panel_alt = _bases(theirs)
    is_snv = (ref >= 0) & ((alt >= 0) | (upload["alt"] == NO_ALT).to_numpy())
    both_snvs = is_snv[variant] & (panel_ref >= 0) & (panel_alt >= 0)
    record = np.cumsum(np.diff(upload["record"].to_numpy().astype(np.int64), prepend=-1) != 0) - 1
    snvs = _match_snvs(record, is_snv, ref, alt, *(one[both_snvs] for one in (variant, row, panel_ref, panel_alt)))

    rest, is_joined = np.flatnonzero(~both_snvs), np.bincount(record)[record] > 1
    pairs = zip(
        variant[rest].tolist(), row[rest].tolist(), ours[variant[rest]].rows(), theirs[rest].rows(), strict=True
    )
    others = [
        (index, row, take, False, doubt, len(upload) + index, answer)
        for (index, alleles), group in groupby(pairs, lambda pair: (pair[0], pair[2]))
        for row, take, doubt, answer in _match_other(
            _Alleles(*alleles), {pair[1]: _Alleles(*pair[3]) for pair in group}, sizes[index] == 1, is_joined[index]
        )
    ]
    return Match(np.concatenate([snvs, np.array(others, PLACEMENT)]), sizes > 0, len(snvs))


def trimmed(variants: pl.DataFrame) -> pl.DataFrame:
    """Return "ref", "alt" and "end" without the shared tail that the ALTs of a joined record are padded with."""
    alleles = variants[["ref", "alt", "end"]]
    padded = ((alleles["ref"].str.len_bytes() > 1) & (alleles["alt"].str.len_bytes() > 1)).arg_true()
    if not len(padded):
        return alleles
    refs, alts = zip(*(_trim(ref, alt) for ref, alt, _ in alleles[padded].rows()), strict=True)
    return alleles.with_columns(
        alleles["ref"].clone().scatter(padded, refs), alleles["alt"].clone().scatter(padded, alts)
    )


def _trim(ref: str, alt: str) -> tuple[str, str]:
    shared = 0
    while shared < min(len(ref), len(alt)) - 1 and ref[-1 - shared] == alt[-1 - shared]:
        shared += 1
    return ref[: len(ref) - shared], alt[: len(alt) - shared]


def _bases(alleles: pl.DataFrame) -> Iterator[NDArray[np.int8]]:
    for column in ("ref", "alt"):
        yield alleles[column].cast(_BASES, strict=False).to_physical().cast(pl.Int8).fill_null(-1).to_numpy()


def _bit(bases: NDArray[np.int8]) -> NDArray[np.int8]:
    return np.where(bases >= 0, 1 << (bases & 3), 0)


def _match_snvs(
    record: NDArray[np.int64],
    is_snv: NDArray[np.bool_],
    ref: NDArray[np.int8],
    alt: NDArray[np.int8],
    variant: NDArray[np.int64],
    row: NDArray[np.int64],
    panel_ref: NDArray[np.int8],
    panel_alt: NDArray[np.int8],
) -> Placements:
    """Compare each record's set of bases with the panel's set at its position, on both strands.

    The last four arguments have an entry for each pair of an uploaded and a panel row.
    """
    seen, offered, anchor = np.zeros((3, record[-1] + 1), np.int8)
    np.bitwise_or.at(seen, record[is_snv], (_bit(ref) | _bit(alt))[is_snv])
    np.bitwise_or.at(offered, record[variant], _bit(panel_ref) | _bit(panel_alt))
    np.bitwise_or.at(anchor, record[variant], _bit(panel_ref))
    is_lone = _SIZE[seen] == 1
    # It takes two shared bases to match, or the only one that the record has.
    shared = [_SIZE[bases & offered] * (_SIZE[bases & offered] >= 2 - is_lone) for bases in (seen, _COMPLEMENT[seen])]
    fits = [(shared[0] > 0) & (shared[0] >= shared[1]), (shared[1] > 0) & (shared[1] >= shared[0])]
    is_weak = is_lone | (_COMPLEMENT[seen] & anchor == 0)
    doubt = np.select([fits[0] & fits[1], fits[1] & is_weak], [STRAND, WEAK_FLIP], SURE)

    own = record[variant]
    first_snv = np.flatnonzero(is_snv)[np.searchsorted(record[is_snv], own)]
    found = []
    for flipped in (False, True):
        wanted = 3 - panel_alt if flipped else panel_alt
        take = np.select([alt[variant] == wanted, ref[variant] == wanted], [TAKE_ALT, TAKE_REF], TAKE_NONE)
        holds = (take == TAKE_ALT) | (variant == first_snv) & ((take == TAKE_REF) | is_lone[own])
        holds &= fits[flipped][own]
        placements = np.empty(holds.sum(), PLACEMENT)
        placements["variant"], placements["row"], placements["take"] = variant[holds], row[holds], take[holds]
        placements["doubt"], placements["question"] = doubt[own[holds]], own[holds]
        placements["flipped"] = placements["answer"] = flipped
        found.append(placements)
    return np.concatenate(found)


def _match_other(
    ours: _Alleles, panel: dict[int, _Alleles], is_only_row: bool, is_joined: bool
) -> list[tuple[int, int, int, int]]:
    """Return (row, take, doubt, answer) for indels, symbolic alleles, and alleles that are not bases."""
    same = [row for row, theirs in panel.items() if ours.fits(theirs)]
    same = [row for row in same if panel[row].end == ours.end] or same
    swapped = [row for row, theirs in panel.items() if _Alleles(ours.alt, ours.ref, ours.end).fits(theirs)]
    if is_joined:  # tools swap only biallelic records
        swapped = []
    if ours.is_indel and swapped:
        return [(row, TAKE_ALT, INDEL_SWAP, 0) for row in same[:1]] + [(swapped[0], TAKE_REF, INDEL_SWAP, 1)]
    if len(same + swapped) == 1 or (same and not ours.is_symbolic):
        return [((same + swapped)[0], TAKE_ALT if same else TAKE_REF, SURE, 0)]

    indels = [row for row, theirs in panel.items() if theirs.is_indel]
    if ours.ref in INDEL_CODES and ours.alt in (*INDEL_CODES, NO_ALT) and len(indels) == 1:
        panel_alt = "I" if len(panel[indels[0]].alt) > len(panel[indels[0]].ref) else "D"
        return [(indels[0], {ours.alt: TAKE_ALT, ours.ref: TAKE_REF}.get(panel_alt, TAKE_NONE), SURE, 0)]
    if ours.alt == NO_ALT and len(ours.ref) > 1:  # one base would be a SNV's, which says nothing of an indel
        rows = [row for row, theirs in panel.items() if ours.ref in theirs[:2]]
        return [(row, TAKE_REF if panel[row].alt == ours.ref else TAKE_NONE, SURE, 0) for row in rows if len(rows) == 1]
    row, theirs = next(iter(panel.items()))
    if is_only_row and (ours.is_unnamed or theirs.is_unnamed) and ours.alt != NO_ALT:
        return [(row, TAKE_ALT, UNNAMED, 0), (row, TAKE_REF, UNNAMED, 1)]
    return []
