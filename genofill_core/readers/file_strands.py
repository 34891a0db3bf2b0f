"""Put the files of one upload on one strand, as far as the sites that they share can tell."""

from collections import defaultdict

import polars as pl

from genofill_core.genome.strands import COMPLEMENT, habit

_BASES = list(COMPLEMENT)
_LETTERS = {"A": 1, "C": 2, "G": 4, "T": 8}
_OTHER_STRAND = {base: _LETTERS[other] for base, other in COMPLEMENT.items()}


def is_ambiguous() -> pl.Expr:
    """Whether a row reads the same on both strands, as A/T and C/G do."""
    return pl.col("ref").replace_strict(COMPLEMENT, default="") == pl.col("alt")


def on_one_strand(variants: pl.DataFrame) -> tuple[pl.DataFrame, set[int], set[int]]:
    """Flip each "file" that is wholly on the other strand than those before it.

    Return the variants, the files that were flipped, and those that mix strands. A mixed file is left as it is,
    because flipping only the sites that show their strand would hide that the others are in doubt.
    """
    flipped: set[int] = set()
    mixed: set[int] = set()
    if variants.select("chromosome", "file").n_unique() == variants["chromosome"].n_unique():
        return variants, flipped, mixed
    for file, witnesses in sorted(_witnesses(variants).items()):
        counts = [0, 0]
        for earlier, is_opposite, count in witnesses:
            counts[is_opposite != (earlier in flipped)] += count
        if habit(*counts) == 1:
            flipped.add(file)
        elif habit(*counts) is None and counts[1]:
            mixed.add(file)
    is_snv = pl.col("ref").is_in(_BASES) & pl.col("alt").is_in([*_BASES, "."])
    alleles = (
        pl.when(pl.col("file").is_in(flipped) & is_snv).then(pl.col(one).replace(COMPLEMENT)).otherwise(one)
        for one in ("ref", "alt")
    )
    return variants.with_columns(alleles) if flipped else variants, flipped, mixed


def _witnesses(variants: pl.DataFrame) -> dict[int, list[tuple[int, bool, int]]]:
    """Count each file's SNVs by the first file that has them, and by whether the two are on opposite strands."""

    def letters(bits: dict[str, int]) -> pl.Expr:
        return pl.sum_horizontal(pl.col("ref", "alt").replace_strict(bits, default=0, return_dtype=pl.Int8))

    place = ["chromosome", "position"]
    snvs = variants.filter(pl.col("ref").is_in(_BASES), pl.col("alt").is_in(_BASES), ~is_ambiguous())
    snvs = snvs.select(*place, "file", own=letters(_LETTERS), opposite=letters(_OTHER_STRAND))
    snvs = snvs.filter(pl.len().over(*place, "file") == 1)  # at a multi-allelic site, other letters are another ALT
    pairs = snvs.with_columns(earlier=pl.col("file").first().over(place), first=pl.col("own").first().over(place))
    pairs = pairs.filter(
        pl.col("file") != pl.col("earlier"), pl.any_horizontal(pl.col("own", "opposite") == pl.col("first"))
    )
    found = defaultdict(list)
    for file, *rest in pairs.group_by("file", "earlier", pl.col("opposite") == pl.col("first")).len().rows():
        found[file].append(tuple(rest))
    return found
