"""One chromosome's known genotypes, the groups into which its sites fall, and a method's estimate of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import ALT_COUNT, IS_COMPLETE, KNOWN_COUNT, PLOIDY, Calls
from genofill_core.models.bins import MAF_EDGES

Floats = NDArray[np.float32]

LD_EDGES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_LD_ROWS = 1000  # a site's LD is its highest r2 with another within at least this many rows
_GENOTYPES_AT_ONCE = 1 << 21

# Both are indexed by call.
SHARE = np.where(IS_COMPLETE, ALT_COUNT / np.maximum(PLOIDY, 1), np.nan).astype(np.float32)
CERTAIN_CHANCES = np.eye(3, dtype=np.float32)[ALT_COUNT]


class Estimate(NamedTuple):
    calls: Calls  # incomplete where there is no answer
    dosage: Floats  # (rows, samples)
    chances: Floats | None  # (rows, samples, 3), of 0, 1 and 2 ALTs; None where only a dosage is given

    @classmethod
    def certain(cls, calls: Calls) -> Self:
        return cls(calls, ALT_COUNT[calls].astype(np.float32), CERTAIN_CHANCES.take(calls, axis=0))


@dataclass(frozen=True, eq=False)
class Truth:
    chromosome: str
    variants: pl.DataFrame  # VARIANT_SCHEMA
    calls: Calls

    @cached_property
    def first_rows(self) -> NDArray[np.intp]:
        """(sites,)"""
        return np.flatnonzero(np.diff(self.variants["site"].to_numpy(), prepend=-1))

    @cached_property
    def row_counts(self) -> NDArray[np.intp]:
        """(sites,)"""
        return np.diff(self.first_rows, append=len(self.variants))

    @cached_property
    def site_of_row(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.first_rows)), self.row_counts)

    @cached_property
    def allele_of_row(self) -> NDArray[np.intp]:
        """Counting from 1 within a site, as GT does."""
        return np.arange(len(self.variants)) - self.first_rows[self.site_of_row] + 1

    @cached_property
    def frequency(self) -> NDArray[np.float64]:
        return np.asarray(ALT_COUNT[self.calls].sum(axis=1) / np.maximum(KNOWN_COUNT[self.calls].sum(axis=1), 1))

    @cached_property
    def maf(self) -> NDArray[np.float64]:
        """(sites,): the share of all alleles but the commonest."""
        alts = np.add.reduceat(self.frequency, self.first_rows)
        return np.asarray(np.minimum(alts, 1 - np.maximum.reduceat(self.frequency, self.first_rows)))

    @cached_property
    def ld(self) -> NDArray[np.float32]:
        """(sites,)"""
        highest = np.zeros(len(self.variants), np.float32)
        for start in range(0, len(highest), _LD_ROWS):
            near = slice(start, start + 2 * _LD_ROWS)
            centred = np.nan_to_num(SHARE[self.calls[near]] - self.frequency[near, None].astype(np.float32))
            centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)
            site = self.site_of_row[near]
            r2 = np.where(site[:, None] == site, 0, np.square(centred @ centred.T))
            highest[near] = np.maximum(highest[near], r2.max(axis=1))
        return np.maximum.reduceat(highest, self.first_rows)

    @cached_property
    def groups(self) -> pl.DataFrame:
        """A line for each site, with the name of its bin in each grouping."""
        is_base = [pl.col(name).str.len_bytes() == 1 for name in ("ref", "alt")]
        kind = (
            pl.when(pl.col("svtype").is_not_null())
            .then("svtype")
            .when(pl.col("alt").str.starts_with("<"))
            .then(pl.lit("other"))
            .when(pl.all_horizontal(is_base))
            .then(pl.lit("SNV"))
            .when(pl.col("ref").str.len_bytes() == pl.col("alt").str.len_bytes())
            .then(pl.lit("MNV"))
            .otherwise(pl.lit("indel"))
        )
        return pl.DataFrame(
            {
                "all": np.full(len(self.first_rows), "all"),
                "maf": _bin_names(self.maf, MAF_EDGES),
                "ld": _bin_names(self.ld, LD_EDGES),
                "type": self.variants[self.first_rows].select(kind).to_series(),
                "alleles": np.where(self.row_counts > 1, "multi-allelic", "biallelic"),
            }
        )

    def blocks(self) -> list[slice]:
        """Cut the rows between sites, into pieces that are small enough to work on in floats."""
        step = max(1, _GENOTYPES_AT_ONCE // self.calls.shape[1])
        return [slice(*edges) for edges in pairwise([*self.first_rows[::step].tolist(), len(self.variants)])]


def _bin_names(values: NDArray[np.floating], edges: tuple[float, ...]) -> NDArray[np.str_]:
    """Each bin is (low, high], and the outer ones take what lies beyond them."""
    names = np.array([f"{low:g}-{high:g}" for low, high in pairwise(edges)])
    return names[np.searchsorted(edges[1:-1], values)]
