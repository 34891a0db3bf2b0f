"""Many small contigs that no panel has are packed, and then harmonised, imputed and written as a few chromosomes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.contig_pack import ContigPack
from genofill_core.data.genotypes import Chromosome
from genofill_core.genome.species import Genome
from genofill_core.harmonise.call_counts import count_calls
from genofill_core.harmonise.counted import END, SEX_CHROMOSOMES
from genofill_core.harmonise.grouping import NOWHERE

FEWEST_CONTIGS, _MOST_SITES = 50, 1000  # fewer contigs are a species' chromosomes, and a larger one pays its way
_LEAST_DISTANCE, _USUAL_DISTANCES = 100_000, 20  # between two contigs, so that they are hardly linked


def pack_contigs(
    chromosomes: list[Chromosome], genome: Genome, in_panel: Iterable[str]
) -> tuple[list[Chromosome], dict[str, ContigPack]]:
    """Return the chromosomes in their order with each run of small contigs as one, and those packs by name."""
    keys = [genome.key(one.name) for one in chromosomes]
    special = {
        *SEX_CHROMOSOMES,
        "XY",
        "Z",
        "W",
        *NOWHERE,
        *map(genome.key, in_panel),
        *(key for key, count in Counter(keys).items() if count > 1),
    }
    small = [
        one
        for one, key in zip(chromosomes, keys, strict=True)
        if len(one.variants) < _MOST_SITES and key not in special
    ]
    if len(small) < FEWEST_CONTIGS:
        return chromosomes, {}
    whole, firsts = _joined(small)
    by_row, by_sample = count_calls(whole)
    positions = whole.variants["position"].to_numpy()
    fits = positions[firsts] > 0
    if (by_sample["haploid"].astype(bool) & by_sample["diploid"].astype(bool)).any():  # some contig is sex-linked
        fits &= np.add.reduceat(by_row["haploid"], firsts) == 0
    within = np.delete(np.diff(positions), firsts[1:] - 1)
    distance = max(_LEAST_DISTANCE, _USUAL_DISTANCES * int(np.median(within)) if len(within) else 0)
    lengths = positions[np.roll(firsts, -1) - 1].astype(np.int64) - positions[firsts] + distance
    # A new pack starts before the positions can overflow.
    numbers = np.where(fits & (lengths < END // 2), np.cumsum(lengths) // (END // 2), -1)
    number_of = dict(zip((one.name for one in small), numbers.tolist(), strict=True))
    packed, packs = [], {}
    for number, group in groupby(chromosomes, lambda one: number_of.get(one.name, -1)):
        members = list(group)
        if number >= 0 and len(members) > 1:
            chromosome, packs[chromosome.name] = _packed(members, distance)
            members = [chromosome]
        packed += members
    return packed, packs


def _joined(members: list[Chromosome]) -> tuple[Chromosome, NDArray[np.intp]]:
    """Also return the first row of each. No contig's name has a space, so the new name is its own."""
    variants = pl.concat((one.variants for one in members), rechunk=True)
    firsts = np.cumsum([0, *(len(one.variants) for one in members[:-1])])
    return replace(members[0], name=f"{members[0].name} to {members[-1].name}", variants=variants), firsts


def _packed(members: list[Chromosome], distance: int) -> tuple[Chromosome, ContigPack]:
    joined, firsts = _joined(members)
    own, site = (joined.variants[name].to_numpy() for name in ("position", "site"))
    steps, is_new_site = np.diff(own, prepend=own[0]), np.diff(site, prepend=-1) != 0
    steps[firsts[1:]], is_new_site[firsts] = distance, True
    positions = 1 + np.cumsum(steps, dtype=np.int32)
    variants = joined.variants.with_columns(position=positions, site=np.cumsum(is_new_site, dtype=np.int32) - 1)
    pack = ContigPack([one.name for one in members], positions[firsts].tolist(), (positions - own)[firsts].tolist())
    return replace(joined, variants=variants), pack
