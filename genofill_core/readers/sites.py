"""Which rows make up one multi-allelic site."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import ALT, ALT_COUNT, PLOIDY, UNPHASED, Calls, first_allele, second_allele
from genofill_core.data.genotypes import UNNAMED_ALT
from genofill_core.data.identity import identity, is_spelled_out

_SYMBOLIC = r"^<|[\[\]]|^\.$"  # with breakends, and no ALT at all


class _Row(NamedTuple):
    record: int
    stored_row: int
    is_allele: bool  # of the sequence at its position, as a marker such as an HLA type is not
    identity: tuple[object, ...]
    letters: str  # REF and then ALT


def with_sites(variants: pl.DataFrame, stored: CallFile) -> pl.DataFrame:
    """Number the sites of one chromosome's sorted rows, and make each site's rows adjacent.

    The ALTs of one record are one site, and so are the SNVs of one base. Other rows at a position join a site only if
    no haplotype carries both: a SNV and the insertion that follows it start at the same base, yet are two sites.
    Markers whose alleles aren't bases, such as those of HLA types, are sites of their own.
    """
    positions = variants["position"].to_numpy()
    leader = np.arange(len(variants), dtype=np.int32)  # the first row of each row's site
    starts = np.flatnonzero((np.diff(positions, prepend=-1) != 0) | (positions == 0))  # 0 is no position
    sizes = np.diff(starts, append=len(positions))
    if len(starts) == len(positions):
        return variants.with_columns(site=leader)
    shared = np.flatnonzero(np.repeat(sizes > 1, sizes))
    own = variants[shared]
    is_allele = own.select(
        (is_spelled_out() | pl.col("alt").str.contains(_SYMBOLIC)) & (pl.col("alt") != UNNAMED_ALT)
    ).to_series()
    rows = list(map(_Row, own["record"], own["stored_row"], is_allele, identity(own).rows(), own["ref"] + own["alt"]))
    offset = 0
    for start, size in zip(starts[sizes > 1].tolist(), sizes[sizes > 1].tolist(), strict=True):
        leader[start : start + size] = start + _leaders(rows[offset : offset + size], stored)
        offset += size
    order = np.argsort(leader, kind="stable")
    return variants[order].with_columns(site=np.cumsum(np.diff(leader[order], prepend=0) > 0, dtype=np.int32))


def _leaders(rows: list[_Row], stored: CallFile) -> NDArray[np.int32]:
    leader = np.zeros(len(rows), np.int32)
    if rows[0].record == rows[-1].record:
        return leader
    calls = [stored.read(row.stored_row, row.stored_row + 1)[0] for row in rows]
    for index, row in enumerate(rows[1:], 1):
        if row.record == rows[index - 1].record:
            leader[index] = leader[index - 1]
            continue
        leader[index] = index
        own = [other for other in range(index, len(rows)) if rows[other].record == row.record]
        for site in np.unique(leader[:index]):
            members = np.flatnonzero(leader[:index] == site).tolist()
            pairs = [(one, other) for one in own for other in members]
            together = [rows[one] for one in members + own]
            repeats = any(rows[one].identity == rows[other].identity for one, other in pairs)
            one_base = all(one.letters[:-1] == row.letters[0] for one in together)
            are_alleles = all(one.is_allele for one in together)
            if repeats or (are_alleles and (one_base or all(_exclusive(calls[a], calls[b]) for a, b in pairs))):
                leader[index] = site
                break
    return leader


def _exclusive(one: Calls, other: Calls) -> bool:
    ordered = (one | other) & UNPHASED == 0
    on_first = (first_allele(one) == ALT) & (first_allele(other) == ALT)
    on_second = (second_allele(one) == ALT) & (second_allele(other) == ALT)
    too_many = ALT_COUNT[one] + ALT_COUNT[other] > np.maximum(PLOIDY[one], PLOIDY[other])
    return not (too_many | (ordered & (on_first | on_second))).any()
