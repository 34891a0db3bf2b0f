"""How much an upload and a panel have in common, and whether that is more than chance."""

from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
import polars as pl

from genofill_core.data.genotypes import NO_ALT
from genofill_core.harmonise.matching import Match

GOOD_SHARE = 0.5
_GOOD_AGREEMENT, _POOR_AGREEMENT = 0.85, 0.6  # the alleles of two unrelated SNVs fit about half of the time
_TIMES_CHANCE, _FEWEST_MATCHES = 5, 10
_PARTS = 10


@dataclass(frozen=True)
class Overlap:
    uploaded: int = 0
    comparable: int = 0  # the sites of whichever has fewer, in the stretch that both cover
    same_position: int = 0
    matched: int = 0  # in their alleles too
    by_chance: float = 0  # the positions that unrelated files would share
    compared: int = 0  # SNVs with two alleles, at a position of the panel
    agreeing: int = 0
    parts: int = 0  # tenths of the shared stretch
    parts_matched: int = 0

    @classmethod
    def of(cls, upload: pl.DataFrame, panel: pl.DataFrame, match: Match) -> Self:
        """Sites are counted by position, so that one with many ALTs is still one."""
        positions, theirs = upload["position"].to_numpy(), panel["position"].to_numpy()
        first_rows = np.flatnonzero(np.diff(positions, prepend=-1))
        ours = positions[first_rows]
        first, last = int(max(ours[0], theirs[0])), int(min(ours[-1], theirs[-1]))
        start, stop = np.searchsorted(ours, [first, last + 1])
        within = theirs[slice(*np.searchsorted(theirs, [first, last + 1]))]
        n_ours, n_theirs = max(0, stop - start), np.count_nonzero(within[1:] != within[:-1]) + bool(len(within))
        is_placed = np.zeros(len(upload), bool)
        is_placed[match.placements["variant"]] = True
        is_snv = (upload["ref"].str.len_bytes() + upload["alt"].str.len_bytes() == 2) & (upload["alt"] != NO_ALT)
        is_matched, at_panel_position, has_snv = (
            np.logical_or.reduceat(flags, first_rows)
            for flags in (is_placed, match.at_panel_position, is_snv.to_numpy())
        )
        compared = at_panel_position & has_snv
        parts = np.array_split(is_matched[start:stop], _PARTS) if n_ours >= _PARTS else []
        return cls(
            uploaded=len(ours),
            comparable=int(min(n_ours, n_theirs)),
            same_position=int(at_panel_position.sum()),
            matched=int(is_matched.sum()),
            by_chance=float(n_ours) * float(n_theirs) / max(1, last - first + 1),
            compared=int(compared.sum()),
            agreeing=int((compared & is_matched).sum()),
            parts=len(parts),
            parts_matched=sum(bool(part.any()) for part in parts),
        )

    def __add__(self, other: "Overlap") -> "Overlap":
        return Overlap(*(one + two for one, two in zip(astuple(self), astuple(other), strict=True)))

    @property
    def share(self) -> float:
        return min(1.0, self.matched / max(1, self.comparable))

    @property
    def has_same_positions(self) -> bool:
        """Whatever their alleles."""
        return self.same_position >= max(GOOD_SHARE * self.comparable, _FEWEST_MATCHES, _TIMES_CHANCE * self.by_chance)

    @property
    def is_same_build(self) -> bool:
        """Two arrays may share few sites. But those then agree in their alleles, and are found all along."""
        agreement = self.agreeing / self.compared if self.compared else 1.0
        if self.share >= GOOD_SHARE:
            return agreement >= _POOR_AGREEMENT or self.compared < _FEWEST_MATCHES
        is_beyond_chance = self.matched >= max(_FEWEST_MATCHES, _TIMES_CHANCE * self.by_chance)
        return is_beyond_chance and agreement >= _GOOD_AGREEMENT and 2 * self.parts_matched > self.parts
