"""When two records at one position are the same variant."""

import polars as pl

IDENTITY = ["ref", "alt", "end", "svlen", "id"]

SEQUENCE = r"^([ACGT*]|[ACGTN]{2,})$"


def is_spelled_out() -> pl.Expr:
    """Whether both alleles are bases, which then say all that there is to say of a variant."""
    return pl.col("ref").str.contains(SEQUENCE) & pl.col("alt").str.contains(SEQUENCE)


def identity(variants: pl.DataFrame) -> pl.DataFrame:
    """Return the columns IDENTITY, in a form that is equal for two rows at a position only if they are one variant.

    Alleles that aren't bases, such as <INS> or an HLA marker's P and A, need END, SVLEN and the ID too. Before
    VCF 4.4, a deletion's SVLEN was negative.
    """
    details = pl.col("end"), pl.col("svlen").abs(), pl.col("id")
    return trimmed(variants).hstack(variants.select(pl.when(~is_spelled_out()).then(column) for column in details))


def trimmed(variants: pl.DataFrame) -> pl.DataFrame:
    """Return "ref" and "alt" without the shared tail that the ALTs of a joined record are padded with."""
    alleles = variants[["ref", "alt"]]
    padded = ((alleles["ref"].str.len_bytes() > 1) & (alleles["alt"].str.len_bytes() > 1)).arg_true()
    if not len(padded):
        return alleles
    refs, alts = zip(*(_trim(ref, alt) for ref, alt in alleles[padded].rows()), strict=True)
    return pl.DataFrame([alleles["ref"].clone().scatter(padded, refs), alleles["alt"].clone().scatter(padded, alts)])


def _trim(ref: str, alt: str) -> tuple[str, str]:
    shared = 0
    while shared < min(len(ref), len(alt)) - 1 and ref[-1 - shared] == alt[-1 - shared]:
        shared += 1
    return ref[: len(ref) - shared], alt[: len(alt) - shared]
