"""The sites of the Oxford formats, which have no sure place for the chromosome."""

import re

import numpy as np
import polars as pl

from genofill_core.data.calls import Calls
from genofill_core.errors import InputError
from genofill_core.readers import limits
from genofill_core.readers.allele_order import with_valid_ref
from genofill_core.readers.parsed_file import UNPLACED, ParsedFile, shown, with_positions

# The chromosome if it has a column, the label (a SNP's ID or a chromosome), the ID, the position, the first allele,
# the others with commas between them, and the line.
Site = tuple[str, str, str, str, str, str, int]
_SCHEMA = pl.Schema({**dict.fromkeys(["stated", "label", "id", "position", "ref", "alt"], pl.String), "line": pl.Int64})

_NOTHING = ["", ".", "-", "--", "---", "NA"]
_CHROMOSOME = r"(?i)^(\d{1,2}[A-DLR]?|0?[XYZW]|XY|MT?|PAR[12]?|[IVX]+|(chr|scaffold|contig|N[CTW]_)[\w.]+)$"
_IN_FILE_NAME = re.compile(r"(?i)(?<![a-z])chr(?:om|omosome)?[_-]?(\d{1,2}|XY|[XYZW]|MT?)(?![a-z0-9]|-\d{1,2}\b)")
_ALLELES = r"^[[:graph:]&&[^,]]+$"


class Sites:
    """Stores the calls as they come, and names the chromosomes once every site has been seen."""

    def __init__(self, parsed: ParsedFile) -> None:
        self.parsed, self.count = parsed, 0
        self._frames: list[pl.DataFrame] = []

    def add(self, sites: list[Site], calls: Calls) -> None:
        """The sites have equally many ALTs, and `calls` has a row for each."""
        self.count += len(sites)
        limits.SITES.check(self.count, self.parsed.name)
        records = pl.DataFrame(dict(zip(_SCHEMA, zip(*sites, strict=True), strict=True)), _SCHEMA)
        alts = pl.col("alt").str.replace(",", "", literal=True, n=len(calls) // len(sites) - 1)
        if len(faulty := records.filter(~(pl.col("ref").str.contains(_ALLELES) & alts.str.contains(_ALLELES)))):
            raise InputError(
                f"{self.parsed.name}: the alleles {shown(faulty['ref'][0])} and {shown(faulty['alt'][0])} at position "
                f"{shown(faulty['position'][0])} are malformed. Correct or remove that site."
            )
        records, calls = with_valid_ref(with_positions(records, self.parsed.name), calls)
        self._frames.append(records)
        self.parsed.stored.append(calls)

    def finish(self) -> ParsedFile:
        if not self._frames:
            return self.parsed
        records = pl.concat(self._frames).with_columns(pl.col("stated", "label", "id").replace(_NOTHING, None))
        labels = _as_chromosomes(records, pl.col("label"))
        are_chromosomes = 2 * labels.count() > records["label"].count()
        records = records.with_columns(
            chromosome=pl.coalesce(
                "stated",
                "label" if are_chromosomes else pl.lit(None),
                *(_from_id(records, column) for column in ("label", "id")),
            ).str.replace(r"^0([XY])$", "$1"),  # as QCTOOL pads them
            id=pl.coalesce("id", pl.lit(None) if are_chromosomes else "label"),
        )
        if records["chromosome"].has_nulls():
            records = records.with_columns(pl.col("chromosome").fill_null(self._chromosome_of_the_rest(records)))
        end = pl.coalesce(pl.col("label", "id").str.extract(r">_(\d+)$")).cast(pl.Int32, strict=False)  # from bcftools
        self.parsed.add(records.with_columns(end=end), np.empty((0, len(self.parsed.samples)), np.uint8))
        return self.parsed

    def _chromosome_of_the_rest(self, records: pl.DataFrame) -> str:
        """IMPUTE2 works on one chromosome, and names it at typed sites or nowhere."""
        named = records["chromosome"].drop_nulls().unique()
        if len(named):
            return str(named[0]) if len(named) == 1 else UNPLACED
        found = _IN_FILE_NAME.findall(self.parsed.name.rsplit("/", 1)[-1])
        if len(found) != 1:
            raise InputError(
                f"{self.parsed.name} doesn't say which chromosome its sites are on. Put that in the file's name, as "
                "in study.chr20.gen, or write it in the first column."
            )
        self.parsed.notes.append(f"Its sites were put on chromosome {found[0]}, as its name says.")
        return str(found[0])


def _as_chromosomes(records: pl.DataFrame, text: pl.Expr) -> pl.Series:
    """Keep the texts that look like a chromosome's name, or that sites at different positions share."""
    is_shared = pl.col("position").min().over("text") != pl.col("position").max().over("text")
    kept = pl.when(pl.col("text").str.contains(_CHROMOSOME) | is_shared).then("text")
    return records.select("position", text=text).select(kept).to_series()


def _from_id(records: pl.DataFrame, column: str) -> pl.Expr:
    """From an ID such as 20:60343:G:A, where rs527639301:60343:G:A names none. bcftools writes 20:60343_G_A."""
    parts = records[column].str.extract_groups(r"^(?<name>[^:]+):(?<at>\d+)(?<mark>.?)").struct.unnest()
    fits = parts["at"].cast(pl.Int32, strict=False) == records["position"]
    name = pl.when(fits & ~parts["name"].str.contains(r"^rs\d")).then(parts["name"])
    return pl.when(parts["mark"] == "_").then(name).otherwise(_as_chromosomes(records, name))
