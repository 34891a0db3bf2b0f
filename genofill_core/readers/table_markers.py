"""Which way round a genotype table is, and what it says about its markers."""

import re
from typing import Literal

import polars as pl

from genofill_core.data.genotypes import UNNAMED_ALT, UNNAMED_REF
from genofill_core.errors import InputError
from genofill_core.readers.grid import Grid, plain
from genofill_core.readers.parsed_file import NOT_STRUCTURAL, UNPLACED, shown, with_positions

_MARKER_HEADINGS = {
    "id": "marker markers markerid markername snp snps snpid snpname rs rsid variant variantid locus site",
    "chromosome": "chr chrom chromosome contig",
    "position": "pos position bp posbp positionbp bpposition physicalposition",
    "ref": "ref reference refallele",
    "alt": "alt alternate alternative altallele",
    "counted": "counted",
    "alleles": "alleles",
    "other": "cm strand assembly center protlsid assaylsid panel panellsid qccode qual filter a1 a2 allele1 allele2",
}
_ROLE = {heading: role for role, headings in _MARKER_HEADINGS.items() for heading in headings.split()}
_SAMPLE_NAMES = "iid sample samples samid sampleid samplename taxa taxon ind individual line strain accession animal"
SAMPLE_HEADINGS = _SAMPLE_NAMES.split()
EITHER_HEADINGS = ["id", "name", ""]
_SAMPLE_DETAILS = {"fid", "pat", "mat", "sex", "gender", "phenotype", "pop", "population", "family"}

# chr1_100, 1:100, S1_100 or 100_chr1_100, then perhaps both alleles, then perhaps the one that PLINK counted.
_PLACE = (
    r"(?i)^(?:(?:.*_)?(?<prefixed>chr[^_: .-]+)[_: .-]|"
    r"(?<named>[^:]+):|S?(?<numbered>\d+[A-Z]?|X|Y|MT)_)(?<position>\d+)"
    r"(?:[_: .-](?<ref>[ACGT]+)[_: ./>-](?<alt>[ACGT]+))?(?:_(?<counted>[ACGT]+))?$"
)
_MARKER_NAME = re.compile(r"(?i)(rs|snp_?|marker_?)\d+|(.*_)?chr[^_: .-]+[_: .-]\d+|[^:]+:\d+(:|$)|S?\d+_\d{4,}")


def with_labels_first(grid: Grid) -> Grid:
    """A column of chromosomes among the samples could pass for one of them."""
    headings = [plain(heading) for heading in grid.header]
    labels = [index for index, heading in enumerate(headings) if heading in _ROLE]
    if not {"chromosome", "position"} <= {_ROLE[headings[index]] for index in labels}:
        labels = [index for index, heading in enumerate(headings) if heading in ("sample", "sampleid", "marker")][:1]
        return grid if headings[0] in ("fid", *SAMPLE_HEADINGS, *_ROLE) else grid.with_first(labels)
    return grid.with_first(sorted({0, *labels}) if headings[0] in EITHER_HEADINGS or 1 in labels[:1] else labels)


def orientation(grid: Grid, declared: Literal["rows", "columns"] | None) -> tuple[bool, int]:
    """Return whether the samples are in rows, and the number of leading columns that hold no calls."""
    headings = [plain(heading) for heading in grid.header]
    in_rows = declared == "rows" if declared else _samples_in_rows(grid, headings)
    known = {*SAMPLE_HEADINGS, *_SAMPLE_DETAILS} if in_rows else set(_ROLE)
    n_labels = 1
    while n_labels < len(headings) and headings[n_labels] in known | {"id", "name"}:
        n_labels += 1
    if n_labels == len(headings):
        raise InputError(f"{grid.name} has no samples or no markers: its header holds only labels. Check the export.")
    return in_rows, n_labels


def _samples_in_rows(grid: Grid, headings: list[str]) -> bool:
    if {"chromosome", "position"} <= {_ROLE.get(heading) for heading in headings[:12]}:
        return False
    across = _look_like_markers(grid.header[1:][-50:])
    if across != _look_like_markers([row[0] for row in grid.sampled if row]):
        return across
    if headings[0] in (*SAMPLE_HEADINGS, "fid") or headings[0] in _ROLE:
        return headings[0] not in _ROLE
    raise InputError(
        f"{grid.name} is not VCF, BCF, PLINK, HapMap, 23andMe or AncestryDNA. If it is a genotype table, it is "
        f"ambiguous whether its samples are in rows or in columns, as its header starts with {shown(grid.header[0])}. "
        "Give the option table_samples (--table-samples rows or columns), or name that column 'sample' or 'marker'."
    )


def _look_like_markers(names: list[str]) -> bool:
    return 2 * sum(bool(_MARKER_NAME.match(name.strip())) for name in names) > len(names)


def marker_columns(label_names: list[str], labels: pl.DataFrame) -> dict[str, pl.Series]:
    """Pick out the leading columns that we understand."""
    columns: dict[str, pl.Series] = {}
    for heading, column in zip(map(plain, label_names), labels, strict=True):
        columns[_ROLE.get(heading, "id")] = column.str.strip_chars()
    return columns


def describe_markers(columns: dict[str, pl.Series], lines: list[int], name: str) -> tuple[pl.DataFrame, bool]:
    """Return the markers' records, and whether their positions are real. A position may be part of a name."""
    given = pl.DataFrame(columns).with_columns(line=pl.Series(lines))
    if "id" not in columns:
        given = given.with_columns(id=pl.lit(None, pl.String))
    found = given["id"].str.extract_groups(_PLACE).struct.unnest()
    has_positions = True
    if {"chromosome", "position"} <= columns.keys():
        unplaced = pl.any_horizontal(pl.col("chromosome", "position").str.to_uppercase().is_in(["", "NA", "--", "."]))
        given = given.with_columns(
            pl.when(unplaced)
            .then(pl.lit(UNPLACED))
            .otherwise(pl.col(column).str.replace(r"^(\d+)\.0$", "$1"))
            .alias(column)
            for column in ("chromosome", "position")
        )
    elif 2 * found["position"].null_count() < len(found):
        chromosome = found.select(pl.coalesce("prefixed", "named", "numbered")).to_series()
        given = given.with_columns(chromosome=chromosome.fill_null(UNPLACED), position=found["position"].fill_null("0"))
    else:
        has_positions = False
        given = given.with_columns(
            chromosome=columns.get("chromosome", pl.repeat("1", len(given), eager=True)),
            position=pl.int_range(1, len(given) + 1).cast(pl.String),
        )

    if {"counted", "alt"} <= columns.keys():  # PLINK's transposed table calls the uncounted allele ALT
        given = given.with_columns(ref="alt", alt="counted")
    elif not {"ref", "alt"} <= columns.keys():
        counts_ref = pl.col("counted") == pl.col("ref")
        alleles = found.select(
            ref=pl.when(counts_ref).then("alt").otherwise("ref"), alt=pl.when(counts_ref).then("ref").otherwise("alt")
        )
        given = given.with_columns(alleles)
    is_named = pl.all_horizontal(pl.col("ref", "alt").str.contains(r"^[^,\s]+$")).fill_null(False)
    records = given.with_columns(
        ref=pl.when(is_named).then(pl.col("ref").str.to_uppercase()).otherwise(pl.lit(UNNAMED_REF)),
        alt=pl.when(is_named).then(pl.col("alt").str.to_uppercase()).otherwise(pl.lit(UNNAMED_ALT)),
        **NOT_STRUCTURAL,
    )
    return with_positions(records, name), has_positions
