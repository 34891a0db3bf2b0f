"""Short contigs end to end, so that work on them costs what one chromosome of their length would."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from genofill_core.data.alleles import BLOCK_CHUNKS, Alleles, Block
from genofill_core.data.reference import NUMBER_COLUMNS, Reference

GAP_CM = 50.0  # between two contigs: they are not linked


def join(references: Iterable[Reference]) -> Reference:
    """The contigs have the same samples and ploidy. Each is read at once, so that no file stays open."""
    columns: dict[str, list[np.ndarray]] = {name: [] for name in NUMBER_COLUMNS}
    alt: list[Block] = []
    missing: list[Block] = []
    first, has_missing, next_site, next_cm = None, False, 0, 0.0
    for reference in references:
        first, haplotypes = first or reference, reference.haplotypes
        assert haplotypes is not None
        site, cm = reference.site + next_site, reference.cm - reference.cm[0] + next_cm
        moved = {"position": reference.variants["position"].to_numpy(), "site": site, "cm": cm}
        for name, values in (moved | {"frequency": reference.frequency}).items():
            columns[name].append(values)
        next_site, next_cm = int(site[-1]) + 1, cm[-1] + GAP_CM
        alt += _blocks(haplotypes.alt)
        missing += _blocks(haplotypes.missing) if haplotypes.missing else [_empty(len(cm), haplotypes.alt.n_haplotypes)]
        has_missing |= haplotypes.missing is not None
    assert first is not None and first.haplotypes is not None
    return Reference(
        chromosome=first.chromosome,
        variants=pl.DataFrame({name: np.concatenate(parts) for name, parts in columns.items()}),
        haplotypes=replace(first.haplotypes, alt=_alleles(alt), missing=_alleles(missing) if has_missing else None),
    )


def _blocks(alleles: Alleles) -> list[Block]:
    return list(map(alleles.block, range(len(alleles.borders) - 1)))


def _alleles(blocks: list[Block]) -> Alleles:
    borders = np.cumsum([0, *(block.n_rows for block in blocks)])
    return Alleles(borders, len(blocks[0].pattern_of), blocks.__getitem__)


def _empty(n_rows: int, n_haplotypes: int) -> Block:
    patterns, pattern_of = np.zeros((1, BLOCK_CHUNKS), np.uint32), np.zeros(n_haplotypes, np.uint32)
    return Block(np.empty(0, np.int32), patterns, pattern_of, np.zeros(n_rows + 1, np.int64), np.empty(0, np.uint32))
