"""The one form that every writer takes.

A *pair* is a finished genotype in two bytes, one for each haplotype: its dosage, plus CALLED if GT gives it ALT.
There are few enough pairs to list them all, so a writer gets one's text or bytes by a single look-up.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import (
    ABSENT,
    ALT,
    CERTAIN,
    MISSING,
    N_CODES,
    NO_DOSAGE,
    NO_HAPLOTYPE,
    REF,
    UNPHASED,
    Calls,
    haplotype_alleles,
)

Pairs = NDArray[np.uint16]  # (rows, samples); the first haplotype is the low byte
CALLED = 128
ALT_IN_PHASE = 103  # stands for CERTAIN in an observed heterozygote, which keeps its phase in an unphased row
SAME_AS_FIRST = 104  # in place of the second dosage, where only the homozygotes are possible
N_PAIRS = 1 << 16


class Tag(NamedTuple):
    name: str
    number: str
    type: Literal["Flag", "Float", "Integer", "String"]
    description: str
    always: bool = False  # written as "." where it has no value, and not left out


INFO_TAGS = (
    Tag("TYPED", "0", "Flag", "The site was genotyped"),
    Tag("IMPUTED", "0", "Flag", "The site was imputed; where it is also TYPED, only its missing calls were"),
    Tag("TYPED_ONLY", "0", "Flag", "The site was genotyped and is written unchanged, because no model has it"),
    Tag("AF", "A", "Float", "Estimated ALT allele frequency in these samples", always=True),
    Tag("MAF", "1", "Float", "Estimated minor allele frequency in these samples", always=True),
    Tag("R2", "1", "Float", "Estimated imputation accuracy (r squared), if these samples define one", always=True),
    Tag("ER2", "1", "Float", "Empirical r squared between observed genotypes and their imputation without them"),
    Tag("HELD_OUT_R2", "1", "Float", "The model's r squared at this site on held-out reference samples"),
    Tag("LOCAL_R2", "1", "Float", "With few samples: HELD_OUT_R2, lowered where their typed sites tell less"),
    Tag("END", "1", "Integer", "Last position of the variant"),
    Tag("SVTYPE", "1", "String", "Type of structural variant"),
    Tag("SVLEN", ".", "Integer", "Length of the structural variant"),
)
FORMAT_TAGS = (
    Tag("GT", "1", "String", "Most probable genotype"),
    Tag("DS", "1", "Float", "Estimated ALT dosage, from 0 to the ploidy"),
    Tag("GP", "G", "Float", "Estimated genotype probabilities"),
    Tag("HDS", ".", "Float", "Estimated ALT dosage of each haplotype; equal halves of DS where GT is unphased"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Records:
    """Consecutive rows of one chromosome."""

    chromosome: str
    # position, id, ref, alt, "phased", and any of INFO_TAGS, "filter" (null for PASS) and "chromosome" (in a pack of
    # contigs). In a row that is not phased, a diploid pair's dosages are the chances of at least one ALT and of two.
    variants: pl.DataFrame
    pairs: Pairs

    def __post_init__(self) -> None:
        if len(self.pairs) != len(self.variants) or self.pairs.dtype != np.uint16:
            raise ValueError(f"got {self.pairs.dtype} {self.pairs.shape} for {len(self.variants)} variants")

    def column(self, name: str) -> pl.Series:
        return self.variants[name] if name in self.variants else nulls(name, pl.Int32(), len(self.pairs))

    def spans(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the 0-based, half-open interval of each record, as htslib reckons it."""
        start = self.variants["position"].to_numpy().astype(np.int64) - 1
        end = self.column("END").fill_null(0).to_numpy()
        if (length := self.column("SVLEN")).is_not_null().any():
            covers = self.variants["alt"].str.contains("^<(DEL|DUP|INV|CNV)").fill_null(False).to_numpy()
            end = np.where(covers & (end == 0), start + 1 + length.abs().fill_null(0).to_numpy(), end)
        return start, np.where(end > start, end, start + self.variants["ref"].str.len_bytes().to_numpy())


def nulls(name: str, kind: pl.DataType, length: int) -> pl.Series:
    return pl.Series(name, [None], kind).new_from_index(0, length)


def pairs_of(calls: Calls) -> Pairs:
    """Return the pairs of calls that are written as they were observed."""
    every_call = np.arange(N_CODES, dtype=np.uint8)
    alleles = haplotype_alleles(every_call[None]).reshape(N_CODES, 2)
    both = np.array([0, CERTAIN | CALLED, NO_DOSAGE, NO_HAPLOTYPE], np.uint8)[alleles]
    in_phase = (every_call < UNPHASED) & (alleles == REF).any(axis=1)
    both[in_phase[:, None] & (alleles == ALT)] = ALT_IN_PHASE | CALLED
    return np.asarray(both.view(np.uint16)[:, 0][calls])


class Field(NamedTuple):
    """A numeric FORMAT field of every pair."""

    values: NDArray[np.int32]  # (N_PAIRS, most values), in units of 1 / PRECISION
    length: NDArray[np.int32]  # (N_PAIRS,): how many of them apply; 0 if the field is missing


PRECISION = CERTAIN**2


@cache
def pair_genotypes(phased_row: bool) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """Return every pair's two alleles (REF, ALT, MISSING or ABSENT), and whether their order is known."""
    allele_of_byte = np.full(256, MISSING, np.uint8)
    allele_of_byte[: CERTAIN + 1] = REF
    allele_of_byte[CALLED : CALLED + CERTAIN + 1] = allele_of_byte[ALT_IN_PHASE | CALLED] = ALT
    allele_of_byte[NO_HAPLOTYPE] = ABSENT
    alleles = allele_of_byte[_pair_bytes()]
    first, second = _pair_bytes().T
    alleles[:, 1] = np.where(second == SAME_AS_FIRST, alleles[:, 0], alleles[:, 1])
    phased = phased_row | (first == ALT_IN_PHASE | CALLED) | (second == ALT_IN_PHASE | CALLED)
    alleles[~phased & (alleles[:, 0] == ALT) & (alleles[:, 1] == REF)] = REF, ALT
    return alleles, phased


def pair_field(name: str, phased_row: bool) -> Field:
    alleles, phased = pair_genotypes(phased_row)
    ploidy = (alleles[:, 0] != ABSENT).astype(np.int32) + (alleles[:, 1] != ABSENT)
    ploidy[(alleles[:, 0] == MISSING) | (alleles[:, 1] == MISSING)] = 0
    dosage_of_byte = np.zeros(CALLED, np.int32)
    dosage_of_byte[: CERTAIN + 1], dosage_of_byte[ALT_IN_PHASE] = np.arange(CERTAIN + 1), CERTAIN
    first, second = dosage_of_byte[_pair_bytes() % CALLED].T
    is_homozygous = _pair_bytes()[:, 1] == SAME_AS_FIRST
    second = np.where(is_homozygous, first, second)
    total = (first + second) * CERTAIN
    if name == "DS":
        return Field(total[:, None], np.minimum(ploidy, 1))
    if name == "HDS":
        return Field(np.where(~phased & (ploidy == 2), total // 2, np.stack([first, second]) * CERTAIN).T, ploidy)
    two = np.where(phased & ~is_homozygous, first * second, np.minimum(first, second) * CERTAIN)
    one = total - 2 * two
    return Field(np.stack([PRECISION - one - two, one, two], axis=1), np.where(ploidy > 0, ploidy + 1, 0))


@cache
def pair_variances(phased_row: bool) -> NDArray[np.float64]:
    """Return the variance of every pair's count of ALT."""
    chances, length = pair_field("GP", phased_row)
    _, one, two = chances.T * (length > 0) / PRECISION
    return np.asarray(one + 4 * two - (one + 2 * two) ** 2)


def pair_copies() -> NDArray[np.int8]:
    """Return every pair's called copies of ALT out of two, so that a haploid ALT counts twice; -1 if unknown."""
    first, second = pair_genotypes(True)[0].T
    second = np.where(second == ABSENT, first, second)
    return np.where(np.maximum(first, second) >= MISSING, -1, (first + second).astype(np.int8))


def pair_dosage() -> NDArray[np.float32]:
    """Return every pair's dosage out of two, so that a haploid one counts twice; NaN if unknown."""
    field = pair_field("HDS", True)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(field.length, 2 * field.values.sum(axis=1) / (field.length * PRECISION), np.nan).astype(
            np.float32
        )


def _pair_bytes() -> NDArray[np.uint8]:
    return np.arange(N_PAIRS, dtype=np.uint16).view(np.uint8).reshape(-1, 2)
