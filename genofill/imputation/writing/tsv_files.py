"""The summary tables of a result: sites.tsv.gz, samples.tsv and excluded.tsv."""

from collections.abc import Iterator
from io import BytesIO

import polars as pl

from genofill.imputation.workspace import Workspace
from genofill.imputation.writing.site_records import conform
from genofill.quality import SampleQuality
from genofill_core.data.cohort import CohortChromosome
from genofill_core.writers import bgzf

SITES_FILE, SAMPLES_FILE, EXCLUDED_FILE = "sites.tsv.gz", "samples.tsv", "excluded.tsv"
SITE_CHECKS = ("call_rate", "hwe_p", "flag")

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_FIGURES = {"af": "AF", "maf": "MAF", "r2": "R2", "er2": "ER2", "held_out_r2": "HELD_OUT_R2", "panel_af": "panel_af"}
_SITE_COLUMNS = ("chromosome", "position", "id", "ref", "alt", "status", *_FIGURES, *SITE_CHECKS, "local_r2")
SITES_HEADER = bgzf.compress(("\t".join(_SITE_COLUMNS) + "\n").encode())


def to_tsv(table: pl.DataFrame, with_header: bool = True) -> bytes:
    """A spreadsheet would run text that begins like a formula, so such text gets an apostrophe before it."""
    text = BytesIO()
    risky = [column for column in table if column.dtype == pl.String and column.str.contains(_FORMULA).any()]
    safe = table.with_columns(column.str.replace(_FORMULA, "'$0") for column in risky)
    safe.write_csv(text, separator="\t", null_value="NA", include_header=with_header)
    return text.getvalue()


def site_lines(chromosome: CohortChromosome, lines: pl.DataFrame, site_checks: pl.DataFrame) -> bytes:
    """Return a compressed part of sites.tsv.gz."""
    status = (
        pl.when(pl.col("written").not_())
        .then(pl.lit("filtered"))
        .when("TYPED_ONLY")
        .then(pl.lit("typed_only"))
        .when("TYPED")
        .then(pl.lit("typed"))
        .otherwise(pl.lit("imputed"))
    )
    checks = (site_checks[name].gather(lines["check"]) for name in SITE_CHECKS)
    lines = (
        chromosome.pack.unpacked(lines) if chromosome.pack else lines.with_columns(chromosome=pl.lit(chromosome.name))
    )
    table = lines.select(
        "chromosome",
        "position",
        "id",
        "ref",
        "alt",
        status,
        *_FIGURES.values(),
        *checks,
        "LOCAL_R2",
    )
    return bgzf.compress(to_tsv(table, with_header=False))


def checked_site_lines(work: Workspace) -> Iterator[bytes]:
    """Yield the parts of sites.tsv.gz for a job that stops after QC: its typed sites."""
    first = 0
    for chromosome in work.cohort.chromosomes:
        if reference := work.reference(chromosome):
            checks = work.site_checks.slice(first, len(chromosome.typed))
            variants = reference.variants_at(chromosome.rows)
            lines = variants.with_columns(
                id=chromosome.typed["id"].fill_null(variants["id"]),
                TYPED=True,
                AF=checks["frequency"],
                MAF=(0.5 - (checks["frequency"] - 0.5).abs()).round(6),
                panel_af=checks["panel_frequency"],
                check=pl.int_range(pl.len()),
            )
            yield site_lines(chromosome, conform(lines), checks)
            first += len(lines)


def samples_table(samples: list[SampleQuality]) -> bytes:
    columns = {name: [getattr(sample, name) for sample in samples] for name in SampleQuality.model_fields}
    columns["flags"] = ["; ".join(flags) or None for flags in columns["flags"]]
    return to_tsv(pl.DataFrame(columns).rename({"name": "sample"}))
