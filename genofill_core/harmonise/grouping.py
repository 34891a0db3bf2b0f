"""Which of the upload's chromosomes is which of the panel's."""

from dataclasses import dataclass, replace

import polars as pl

from genofill_core.data.genotypes import Chromosome, Genotypes
from genofill_core.errors import InputError
from genofill_core.genome.species import Genome
from genofill_core.harmonise.counted import END, WHOLE
from genofill_core.harmonise.panel import PanelView
from genofill_core.readers.parsed_file import UNPLACED
from genofill_core.readers.sites import with_sites

NOWHERE = (UNPLACED, "", "--", "NA")


@dataclass(frozen=True, eq=False)
class Group:
    chromosome: Chromosome
    panel_name: str | None
    span: tuple[int, int] = WHOLE  # as in `Counted`


def group(genotypes: Genotypes, panel: PanelView | None, genome: Genome) -> tuple[list[Group], list[Chromosome]]:
    """Return the chromosomes in the panel's order and then the upload's, and the sites that have no place."""
    uploaded = _located_by_name(genotypes, panel) if panel and not genotypes.has_positions else genotypes.chromosomes
    panel_names = list(panel.chromosomes) if panel else []
    by_key = {genome.key(name): name for name in reversed(panel_names)}
    exact = set(panel_names)
    members: dict[str, list[Chromosome]] = {}
    unplaced = []
    for one in uploaded:
        key = genome.key(one.name)
        key = "X" if key == "XY" and key not in by_key else key
        # Some assemblies do have a chr0, so only a bare 0 means "unknown".
        n_unplaced = (
            len(one.variants)
            if one.name in NOWHERE and key not in by_key
            else one.variants["position"].search_sorted(1)
        )
        if n_unplaced:
            unplaced.append(replace(one, variants=one.variants[:n_unplaced]))
        if n_unplaced < len(one.variants):
            target = one.name if one.name in exact else by_key.get(key, f"\t{key}")
            members.setdefault(target, []).append(replace(one, variants=one.variants[n_unplaced:]))
    order = [name for name in panel_names if name in members] + [name for name in members if name not in exact]
    return [_joined(members[name], name if name in exact else None, genome) for name in order], unplaced


def only_chromosome(groups: list[Group], wanted: str, genome: Genome) -> list[Group]:
    names = [one.chromosome.name for one in groups]
    found = genome.find(wanted, names)
    if found is None:
        raise InputError(
            f"The region is on chromosome {wanted!r}, but the upload has only {', '.join(names[:30])}. "
            "Choose one of those, or leave the region out."
        )
    return [groups[names.index(found)]]


def _joined(pieces: list[Chromosome], panel_name: str | None, genome: Genome) -> Group:
    if len(pieces) == 1:
        return Group(pieces[0], panel_name)
    main = next((one for one in pieces if genome.key(one.name) != "XY"), pieces[0])
    variants = pl.concat(one.variants for one in pieces).sort("position", maintain_order=True)
    joined = replace(main, variants=with_sites(variants, main.stored))
    if genome.key(main.name) != "X":
        return Group(joined, panel_name)
    own = pl.concat(one.variants["position"] for one in pieces if genome.key(one.name) == "X").to_numpy()
    positions = variants["position"].to_numpy()
    before, after = positions[positions < own.min()], positions[positions > own.max()]
    return Group(joined, panel_name, (int(before.max(initial=-1)) + 1, int(after[0]) - 1 if len(after) else END))


def _located_by_name(genotypes: Genotypes, panel: PanelView) -> list[Chromosome]:
    """A table of bare marker names takes its positions from the panel's IDs."""
    stored = genotypes.chromosomes[0].stored
    waiting = pl.concat(one.variants for one in genotypes.chromosomes)
    located = []
    for name in panel.chromosomes:
        known = panel.reference(name).table().select(name=pl.col("id").str.to_lowercase(), position="position")
        first_of_name = known.drop_nulls().collect().unique("name", keep="first")
        for spelling in (pl.col("id"), pl.col("id").str.replace(r"_[ACGT]+$", "")):  # PLINK adds the counted allele
            found = waiting.drop("position").with_columns(name=spelling.str.to_lowercase())
            found = found.join(first_of_name, on="name")
            if len(found):
                variants = found.select(waiting.columns).sort("position", "stored_row")
                located.append(Chromosome(name=name, variants=with_sites(variants, stored), stored=stored))
                waiting = waiting.join(found, on="stored_row", how="anti", maintain_order="left")
    if len(waiting):
        located.append(
            Chromosome(name=UNPLACED, variants=waiting.with_columns(position=pl.lit(0, pl.Int32)), stored=stored)
        )
    return located
