"""Every way in which an uploaded site could be one of the panel's, going by position and letters alone."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.genotypes import NO_ALT, UNNAMED_ALT
from genofill_core.data.identity import identity, trimmed
from genofill_core.data.reference import Reference
from genofill_core.readers.allele_codes import CODED_PAIRS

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
_SPANNING = ("<DEL", "<DUP", "<INV", "<CN")  # unlike an insertion's, their END gives their length
INDEL_CODES = {"I", "D"}


@dataclass(frozen=True, eq=False)
class Match:
    placements: Placements
    at_panel_position: NDArray[np.bool_]  # for each uploaded row
    n_snvs: int = 0  # their placements come first


class _Identity(NamedTuple):
    ref: str
    alt: str
    end: int | None
    svlen: int | None
    id: str | None

    @property
    def is_symbolic(self) -> bool:
        return self.alt.startswith("<")

    @property
    def is_indel(self) -> bool:
        return len(self.ref) != len(self.alt) and bool(_SEQUENCE.fullmatch(self.ref + self.alt))

    @property
    def is_unnamed(self) -> bool:
        return self.alt == UNNAMED_ALT or {self.ref, self.alt} in CODED_PAIRS

    def swapped(self) -> "_Identity":
        return self._replace(ref=self.alt, alt=self.ref)

    def agreement(self, other: "_Identity") -> int:
        """Return 0 if the two differ, and otherwise more for each detail that both give."""
        if self.alt != other.alt or (self.ref != other.ref and not self.is_symbolic):  # whose REF is only an anchor
            return 0
        end, svlen, named = (
            None if None in pair else pair[0] == pair[1] for pair in zip(self[2:], other[2:], strict=True)
        )
        # Two callers give one structural variant different IDs, but then its extent says what it is.
        if False in (end, svlen) or (named is False and not (svlen or (end and self.alt.startswith(_SPANNING)))):
            return 0
        return 1 + bool(end) + bool(svlen) + 3 * bool(named)


def match(upload: pl.DataFrame, panel: Reference) -> Match:
    """The work grows with the upload: the panel is touched only at the upload's positions."""
    positions, panel_positions = upload["position"].to_numpy(), panel.variants["position"].to_numpy()
    low = np.searchsorted(panel_positions, positions)
    sizes = np.searchsorted(panel_positions, positions, "right") - low
    variant = np.repeat(np.arange(len(upload)), sizes)
    row = np.arange(len(variant)) + np.repeat(low - np.cumsum(sizes) + sizes, sizes)
    theirs = panel.variants_at(row)

    ref, alt = _bases(trimmed(upload))
    panel_ref, panel_alt = _bases(trimmed(theirs))
    is_snv = (ref >= 0) & ((alt >= 0) | (upload["alt"] == NO_ALT).to_numpy())
    both_snvs = is_snv[variant] & (panel_ref >= 0) & (panel_alt >= 0)
    record = np.cumsum(np.diff(upload["record"].to_numpy().astype(np.int64), prepend=-1) != 0) - 1
    snvs = _match_snvs(record, is_snv, ref, alt, *(one[both_snvs] for one in (variant, row, panel_ref, panel_alt)))

    others = []
    if len(rest := np.flatnonzero(~both_snvs)):
        is_joined = np.bincount(record)[record] > 1
        ours: dict[int, _Identity] = {}
        offered: dict[int, dict[int, _Identity]] = {}
        pairs = (
            variant[rest].tolist(),
            row[rest].tolist(),
            identity(upload[variant[rest]]).rows(),
            identity(theirs[rest]).rows(),
        )
        for index, panel_row, own, other in zip(*pairs, strict=True):
            ours[index] = _Identity(*own)
            offered.setdefault(index, {})[panel_row] = _Identity(*other)
        for _, group in groupby(ours, positions.__getitem__):
            rivals = {index: ours[index] for index in group}
            for index, own in rivals.items():
                found = _match_other(own, offered[index], rivals.values(), sizes[index] == 1, is_joined[index])
                others += [
                    (index, row, take, False, doubt, len(upload) + index, answer) for row, take, doubt, answer in found
                ]
    return Match(np.concatenate([snvs, np.array(others, PLACEMENT)]), sizes > 0, len(snvs))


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


def _best_rows(ours: _Identity, panel: dict[int, _Identity], rivals: Collection[_Identity]) -> list[int]:
    """Return the rows that agree best, but none that another uploaded variant at the position fits as well."""
    agreement = {row: ours.agreement(theirs) for row, theirs in panel.items()}
    best = max(agreement.values())
    others = [one for one in rivals if one[2:] != ours[2:] and not _is_vaguer(one, ours)]
    return [
        row
        for row, score in agreement.items()
        if score == best > 0
        and all(max(one.agreement(panel[row]), one.swapped().agreement(panel[row])) < best for one in others)
    ]


def _is_vaguer(one: _Identity, other: _Identity) -> bool:
    return all(own is None or own == detail for own, detail in zip(one[2:], other[2:], strict=True))


def _match_other(
    ours: _Identity, panel: dict[int, _Identity], rivals: Collection[_Identity], is_only_row: bool, is_joined: bool
) -> list[tuple[int, int, int, int]]:
    """Return (row, take, doubt, answer) for indels, symbolic alleles, and alleles that are not bases."""
    same = _best_rows(ours, panel, rivals)
    swapped = [] if is_joined else _best_rows(ours.swapped(), panel, rivals)  # tools swap only biallelic records
    if ours.is_indel and swapped:
        return [(row, TAKE_ALT, INDEL_SWAP, 0) for row in same[:1]] + [(swapped[0], TAKE_REF, INDEL_SWAP, 1)]
    if len(same + swapped) == 1 or (same and ours.is_indel):
        return [((same + swapped)[0], TAKE_ALT if same else TAKE_REF, SURE, 0)]

    indels = [row for row, theirs in panel.items() if theirs.is_indel]
    if ours.ref in INDEL_CODES and ours.alt in (*INDEL_CODES, NO_ALT) and len(indels) == 1:
        panel_alt = "I" if len(panel[indels[0]].alt) > len(panel[indels[0]].ref) else "D"
        return [(indels[0], {ours.alt: TAKE_ALT, ours.ref: TAKE_REF}.get(panel_alt, TAKE_NONE), SURE, 0)]
    if ours.alt == NO_ALT:  # one base would be a SNV's, which says nothing of another kind of variant
        rows = [row for row, theirs in panel.items() if ours.ref in theirs[:2]]
        rows = [row for row in rows if (ours.id == panel[row].id if panel[row].id else len(ours.ref) > 1)]
        return [(row, TAKE_REF if panel[row].alt == ours.ref else TAKE_NONE, SURE, 0) for row in rows if len(rows) == 1]
    row, theirs = next(iter(panel.items()))
    if is_only_row and (ours.is_unnamed or theirs.is_unnamed):
        return [(row, TAKE_ALT, UNNAMED, 0), (row, TAKE_REF, UNNAMED, 1)]
    return []
