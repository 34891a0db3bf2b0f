"""From what a table and its map say of the markers to their records."""

import polars as pl

from genofill_core.data.genotypes import UNNAMED_ALT, UNNAMED_REF
from genofill_core.errors import InputError
from genofill_core.genome.strands import COMPLEMENT
from genofill_core.readers.grid import chromosome_names, numbers, whole_numbers
from genofill_core.readers.headings import PLACES
from genofill_core.readers.parsed_file import UNPLACED, shown, with_positions

# chr1_100, 1:100, S1_100 or 100_chr1_100, then perhaps both alleles, then perhaps the one that PLINK counted.
_PLACE = (
    r"(?i)^(?:(?:.*_)?(?<prefixed>chr[^_: .-]+)[_: .-]|"
    r"(?<named>[^:]+):|S?(?<numbered>\d+[A-Z]?|X|Y|MT)_)(?<position>\d+)"
    r"(?:[_: .-](?<ref>[ACGT]+)[_: ./>-](?<alt>[ACGT]+))?(?:_(?<counted>[ACGT]+))?$"
)
_NOWHERE = ["", "NA", "N/A", "#N/A", "NAN", "NULL", "-", "--", "---", "."]
_STEPS_PER_CM = 10  # what harmonising assumes of markers that have only an order


def with_array_alleles(markers: pl.DataFrame) -> pl.DataFrame:
    """Name an array's "allele_a" and "allele_b", on the plus strand if the file says which that is ("is_plus")."""
    if "design" in markers.columns:
        alleles = markers["design"].str.extract_groups(r"^\[(?<allele_a>[ACGTDI])/(?<allele_b>[ACGTDI])\]$")
        markers = markers.drop("design").with_columns(alleles.struct.unnest())
    if not {"allele_a", "allele_b"} <= set(markers.columns):
        return markers.drop("allele_a", "allele_b", "strand", strict=False)
    strand = pl.col("strand") if "strand" in markers.columns else pl.lit("")
    named = []
    for one, other in (("allele_a", "allele_b"), ("allele_b", "allele_a")):
        allele = pl.col(one).str.to_uppercase()
        named.append(
            pl.when(allele == "-")
            .then(pl.lit("D"))
            .when(pl.col(other) == "-")
            .then(pl.lit("I"))
            .when(allele.str.contains("^([ACGT]+|[DI])$"))
            .then(pl.when(strand == "-").then(allele.replace(COMPLEMENT)).otherwise(allele))
            .alias(one)
        )
    return markers.with_columns(*named, is_plus=strand.is_in(["+", "-"])).drop("strand", strict=False)


def placed(markers: pl.DataFrame, name: str) -> pl.DataFrame:
    """Keep the best of "position", "mb" and "cm", as numbers in "position" or "cm". A marker with none gets nulls."""
    unit = next(one for one in ("position", "mb", "cm") if one in markers.columns)
    if markers.schema[unit] != pl.String:
        return markers
    is_placed = ~pl.any_horizontal(pl.col("chromosome", unit).str.to_uppercase().is_in(_NOWHERE))
    markers = markers.drop(PLACES - {unit}, strict=False).with_columns(
        pl.when(is_placed).then(chromosome_names(markers["chromosome"])).alias("chromosome"),
        pl.when(is_placed).then(pl.col(unit)).otherwise(pl.lit("0")).alias(unit),
    )
    if unit == "position":
        texts = whole_numbers(markers["position"]).str.replace(r"^(\d+),0{1,2}$|^-\d$", "0$1")  # PLINK's -1: excluded
        return with_positions(markers.with_columns(texts), name)
    values = numbers(markers[unit])
    if len(faulty := markers.filter(~values.is_between(-2147 if unit == "cm" else 0, 2147).fill_null(False))):
        raise InputError(
            f"{name}, line {faulty['line'][0]}: {shown(faulty[unit][0])} is not a position in "
            f"{'cM' if unit == 'cm' else 'Mb'}. Correct it, or head a column of base pairs 'bp'."
        )
    if unit == "cm":
        return markers.with_columns(values)
    return markers.drop("mb").with_columns(position=(values * 1e6).round().cast(pl.Int32))


def describe_markers(markers: pl.DataFrame, counts_b: bool, name: str) -> tuple[pl.DataFrame, str | None]:
    """Return the markers' records, and a note if their positions are only an order. A name may hold a position."""
    if "id" not in markers.columns:
        markers = markers.with_columns(id=pl.lit(None, pl.String))
    found = markers["id"].str.extract_groups(_PLACE).struct.unnest()
    has_places = "chromosome" in markers.columns and not PLACES.isdisjoint(markers.columns)
    if has_places:
        markers = placed(markers, name)
    note = None
    if not (has_places and "position" in markers.columns):
        if 2 * found["position"].null_count() < len(found):
            chromosome = found.select(pl.coalesce("prefixed", "named", "numbered")).to_series()
            markers = placed(markers.with_columns(chromosome=chromosome, position=found["position"]), name)
        elif has_places:
            markers = markers.with_columns(position=_steps())
            note = "Its markers are placed in cM only, so their positions count steps of 0.1 cM, and not bases."
        else:
            chromosome = markers.get_column("chromosome", default=pl.repeat("1", len(markers), eager=True))
            markers = markers.with_columns(chromosome=chromosome, position=pl.int_range(1, pl.len() + 1))
            note = "It gives no positions, so its markers are taken to be in the order of the genome."
    is_placed = pl.col("chromosome").is_not_null()
    markers = markers.with_columns(_alleles(markers, found, counts_b))
    is_named = pl.all_horizontal(pl.col("ref", "alt").str.contains(r"^[^,\s]+$")).fill_null(False)
    return markers.with_columns(
        chromosome=pl.col("chromosome").fill_null(UNPLACED),
        position=pl.when(is_placed).then("position").fill_null(0).cast(pl.Int32),
        ref=pl.when(is_named).then(pl.col("ref").str.to_uppercase()).otherwise(pl.lit(UNNAMED_REF)),
        alt=pl.when(is_named).then(pl.col("alt").str.to_uppercase()).otherwise(pl.lit(UNNAMED_ALT)),
    ), note


def _steps() -> pl.Expr:
    """Markers that never recombined share a cM, yet are two sites, so each is at least one step from the last."""
    steps = (pl.col("cm").sort().diff() * _STEPS_PER_CM).round().clip(1).fill_null(1).cum_sum()
    return steps.gather(pl.col("cm").fill_null(0).rank("ordinal") - 1).over("chromosome")


def _alleles(markers: pl.DataFrame, in_names: pl.DataFrame, counts_b: bool) -> pl.DataFrame:
    """Return "ref" and "alt" only where it is stated which allele the codes count. Otherwise the evidence decides."""
    columns = set(markers.columns)
    if {"counted", "alt"} <= columns:  # PLINK's transposed table calls the uncounted allele ALT
        return markers.select(ref="alt", alt="counted")
    if counts_b and "allele_a" in columns:
        return markers.select(ref="allele_a", alt="allele_b")
    if {"first", "second", "suffix"} <= columns and markers["suffix"].count():
        one, other, counted = pl.col("first"), pl.col("second"), pl.col("suffix")
        uncounted = pl.when(counted == one).then(other).when(counted == other).then(one)
        return markers.select(ref=uncounted, alt=counted)
    if {"ref", "alt"} <= columns:
        in_names = markers.select("ref", "alt", counted="suffix" if "suffix" in columns else pl.lit(None, pl.String))
    counts_ref = pl.col("counted") == pl.col("ref")
    return in_names.select(
        ref=pl.when(counts_ref).then("alt").otherwise("ref"), alt=pl.when(counts_ref).then("ref").otherwise("alt")
    )
