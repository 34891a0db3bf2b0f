"""Which rows make up one multi-allelic site."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import ALT, ALT_COUNT, PLOIDY, UNPHASED, Calls, first_allele, second_allele


def with_sites(variants: pl.DataFrame, stored: CallFile) -> pl.DataFrame:
    """Number the sites of one chromosome's sorted rows, and make each site's rows adjacent.

    The ALTs of one record are one site, and so are the SNVs of one base. Other rows at a position join a site only if
    no haplotype carries both: a SNV and the insertion that follows it start at the same base, yet are two sites.
    """
    positions = variants["position"].to_numpy()
    leader = np.arange(len(variants), dtype=np.int32)  # the first row of each row's site
    starts = np.flatnonzero(np.diff(positions, prepend=-1))
    sizes = np.diff(starts, append=len(positions))
    if len(starts) == len(positions):
        return variants.with_columns(site=leader)
    shared = np.flatnonzero(np.repeat(sizes > 1, sizes))
    rows = variants[shared].select("record", "ref", "alt", "end", "stored_row").rows()
    offset = 0
    for start, size in zip(starts[sizes > 1].tolist(), sizes[sizes > 1].tolist(), strict=True):
        leader[start : start + size] = start + _leaders(rows[offset : offset + size], stored)
        offset += size
    order = np.argsort(leader, kind="stable")
    return variants[order].with_columns(site=np.cumsum(np.diff(leader[order], prepend=0) > 0, dtype=np.int32))


def _leaders(rows: list[tuple[int, str, str, int | None, int]], stored: CallFile) -> NDArray[np.int32]:
    leader = np.zeros(len(rows), np.int32)
    if rows[0][0] == rows[-1][0]:
        return leader
    calls = [stored.read(row[-1], row[-1] + 1)[0] for row in rows]
    for index, (record, ref, *_) in enumerate(rows[1:], 1):
        if record == rows[index - 1][0]:
            leader[index] = leader[index - 1]
            continue
        leader[index] = index
        own = [other for other in range(index, len(rows)) if rows[other][0] == record]
        for site in np.unique(leader[:index]):
            members = np.flatnonzero(leader[:index] == site).tolist()
            repeats = any(rows[one][1:4] == rows[other][1:4] for one in own for other in members)
            one_base = all(rows[row][1] == ref and len(ref + rows[row][2]) == 2 for row in members + own)
            if repeats or one_base or all(_exclusive(calls[one], calls[other]) for one in own for other in members):
                leader[index] = site
                break
    return leader


def _exclusive(one: Calls, other: Calls) -> bool:
    ordered = (one | other) & UNPHASED == 0
    on_first = (first_allele(one) == ALT) & (first_allele(other) == ALT)
    on_second = (second_allele(one) == ALT) & (second_allele(other) == ALT)
    too_many = ALT_COUNT[one] + ALT_COUNT[other] > np.maximum(PLOIDY[one], PLOIDY[other])
    return not (too_many | (ordered & (on_first | on_second))).any()
