"""One chromosome of a panel, as the models see it."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.alleles import Alleles
from genofill_core.data.calls import ABSENT, ALT, MISSING, Calls, encode

NUMBER_COLUMNS = ("position", "site", "cm", "frequency")
_ROWS_AT_ONCE = 1 << 17


@dataclass(frozen=True, kw_only=True, eq=False)
class Haplotypes:
    """A panel's genotypes. Haplotypes 2i and 2i + 1 belong to sample i."""

    alt: Alleles  # complete: the panel's builder fills missing alleles, and a haploid sample's allele is stored twice
    missing: Alleles | None  # the alleles that were filled, if any
    ploidy: NDArray[np.uint8]  # (samples,): each sample's highest ploidy on this chromosome: 0, 1 or 2
    phased: bool  # False if the order of a sample's two alleles means nothing
    samples: NDArray[np.int32]  # those that a model may learn or copy from

    def only(self, samples: NDArray[np.integer]) -> Self:
        return replace(self, samples=np.sort(samples).astype(np.int32))

    def of(self, samples: NDArray[np.integer]) -> NDArray[np.int32]:
        """Return the haplotypes that these samples really have."""
        both = 2 * samples[:, None] + np.arange(2)
        return np.asarray(both[np.arange(2) < self.ploidy[samples, None]], np.int32)

    def calls(self, rows: range, samples: NDArray[np.integer], filled: bool = False) -> Calls:
        """Return what the reference file said, missing alleles included unless `filled`."""
        both = (2 * samples[:, None] + np.arange(2)).ravel()
        wanted = np.arange(rows.start, rows.stop)
        alleles = self.alt.at(wanted, both) * np.uint8(ALT)
        if self.missing is not None and not filled:
            alleles[self.missing.at(wanted, both) == 1] = MISSING
        alleles[:, (np.arange(2) >= self.ploidy[samples, None]).ravel()] = ABSENT
        return encode(alleles[:, 0::2], alleles[:, 1::2], self.phased)


@dataclass(frozen=True, kw_only=True, eq=False)
class Reference:
    chromosome: str
    variants: pl.DataFrame  # VARIANT_SCHEMA, plus "cm" (Float64, never falling) and "frequency" (Float32, of ALT)
    haplotypes: Haplotypes | None  # None in a panel that holds weights only
    # A stored panel leaves the whole table on disk, because it is large. `variants` then has only NUMBER_COLUMNS.
    on_disk: pl.LazyFrame | None = None

    def table(self) -> pl.LazyFrame:
        return self._table

    @cached_property
    def _table(self) -> pl.LazyFrame:
        table = self.variants.lazy() if self.on_disk is None else self.on_disk
        has_lengths = "svlen" in table.collect_schema()  # a panel of release 0.1.0 has none
        return table if has_lengths else table.with_columns(svlen=pl.lit(None, pl.Int32))

    def variants_at(self, rows: range | NDArray[np.integer]) -> pl.DataFrame:
        """Return every column of these rows, which may repeat and come in any order."""
        if isinstance(rows, range):
            return self.table().slice(rows.start, len(rows)).collect()
        if not len(rows):
            return self.variants_at(range(0))
        wanted, places = np.unique(rows, return_inverse=True)
        stretches = np.split(wanted, np.flatnonzero(np.diff(wanted // _ROWS_AT_ONCE)) + 1)
        found: list[pl.DataFrame] = [self.variants_at(range(own[0], own[-1] + 1))[own - own[0]] for own in stretches]
        return pl.concat(found)[places]

    @cached_property
    def cm(self) -> NDArray[np.float64]:
        return self.variants["cm"].to_numpy()

    @cached_property
    def frequency(self) -> NDArray[np.float32]:
        return self.variants["frequency"].to_numpy()

    @cached_property
    def maf(self) -> NDArray[np.float32]:
        return np.minimum(self.frequency, 1 - self.frequency)

    @cached_property
    def site(self) -> NDArray[np.int32]:
        return self.variants["site"].to_numpy()

    def cut(self, rows: range, most: int) -> list[range]:
        """Cut into the fewest even parts of about `most` rows at most, but never within a multi-allelic site."""
        even = np.linspace(rows.start, rows.stop, -(-len(rows) // most) + 1).astype(int)[1:-1]
        inner = np.searchsorted(self.site, self.site[even]).clip(min=rows.start)
        return [range(*pair) for pair in pairwise(sorted({rows.start, rows.stop, *inner.tolist()}))]
