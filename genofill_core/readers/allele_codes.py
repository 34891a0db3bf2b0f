"""Alleles that a whole file writes as codes: 1 to 4 for the bases, or A and B, or 1 and 2, for any two."""

import polars as pl

from genofill_core.data.genotypes import NO_ALT, UNNAMED_REF

CODED_PAIRS = ({"1", "2"}, {"A", "B"})
_DIGIT_BASES = {"1": "A", "2": "C", "3": "G", "4": "T"}


def with_codes_read(variants: pl.DataFrame) -> pl.DataFrame:
    ref, alt = variants["ref"], variants["alt"]
    seen = {*ref.unique(), *alt.unique()} - {NO_ALT, UNNAMED_REF}
    if seen in CODED_PAIRS:  # a marker that shows only A must not be taken for the base
        one, other = seen
        partner = pl.col("ref").replace_strict({one: other, other: one}, default=NO_ALT)
        return variants.with_columns(alt=pl.when(alt == NO_ALT).then(partner).otherwise("alt"))
    if seen.isdisjoint("34"):
        return variants
    # PLINK's --allele1234 leaves indels as they are. Where 3 and 4 are rare, the digits only number alleles.
    is_coded = ref.is_in(list(_DIGIT_BASES)) & alt.is_in([*_DIGIT_BASES, NO_ALT])
    if 2 * (is_coded & (ref.is_in(["3", "4"]) | alt.is_in(["3", "4"]))).sum() <= is_coded.sum():
        return variants
    return variants.with_columns(one.replace(_DIGIT_BASES).zip_with(is_coded, one) for one in (ref, alt))
