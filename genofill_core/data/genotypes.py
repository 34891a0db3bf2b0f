"""The one form that every reader gives, for uploads and references alike."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

import polars as pl

from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import Calls

# One row per ALT allele, sorted by position.
VARIANT_SCHEMA = pl.Schema(
    {
        "position": pl.Int32,  # 1-based
        "id": pl.String,  # null if there is none
        "ref": pl.String,
        "alt": pl.String,
        "end": pl.Int32,  # INFO/END, or null
        "svtype": pl.String,  # INFO/SVTYPE, or null
        "svlen": pl.Int32,  # INFO/SVLEN, or null
        "site": pl.Int32,  # counts up from 0; the rows of one multi-allelic site share it and are adjacent
    }
)
NO_ALT = "."  # the ALT of a site at which the file shows one allele only
UNNAMED_REF, UNNAMED_ALT = "N", "<B>"  # the alleles of a table that doesn't name them


class Sex(StrEnum):
    MALE = "male"
    FEMALE = "female"
    UNKNOWN = "unknown"


class Weakness(StrEnum):
    """Why a file doesn't stand behind a call. Each completes "calls with"."""

    FAILED_FILTER = "a failed FILTER or FT"
    NO_READS = "no reads"
    LOW_QUALITY = "a low genotype quality or too few reads"
    LOW_GC_SCORE = "a low GenCall score"
    LOW_PROBABILITY = "no clearly likeliest genotype"


@dataclass(frozen=True, kw_only=True, eq=False)
class Chromosome:
    name: str  # as the file spells it
    # VARIANT_SCHEMA, plus "stored_row" (the variant's row in `stored`), "record" (shared by the ALTs of one line),
    # "file" (the index of the first that has it) and "filter" (null, unless its FILTER says that it failed)
    variants: pl.DataFrame
    stored: CallFile

    def calls(self, start: int, stop: int) -> Calls:
        """Return the calls of variants[start:stop]."""
        return self.stored.take(self.variants["stored_row"][start:stop].to_numpy())


@dataclass(frozen=True, kw_only=True, eq=False)
class TableLayout:
    """What it takes to give a table back as it came: copy `cells`, and replace the gaps."""

    separator: str
    samples_in_rows: bool
    above: str  # the lines above the header, where the format has any
    header: list[list[str]]  # none, one or several rows
    labels: pl.DataFrame  # the columns that hold no calls, all text, with a row for each line below the header
    n_leading: int  # how many of them come before the calls
    texts: list[str]  # every spelling of a cell. Where a marker takes two lines, a newline joins its two halves
    gaps: list[int]  # which of `texts` are to be filled
    cells: CallFile  # (markers, samples) in the file's order: indexes into `texts`
    # A row for each marker. "text_0", "text_1" and "text_2" (UInt8) index `texts` for that many copies of ALT. In a
    # haploid coding "text_2" is null; in a diploid one, a haploid call is written as a homozygote.
    # In a Cohort, ALT is the panel's, and there is a line for each panel row that a marker went to: "marker" (its row
    # in `cells`), "chromosome" (an index into Cohort.chromosomes) and "row". Where a marker has two lines, "text_both"
    # spells one copy of each ALT.
    markers: pl.DataFrame
    is_letters: bool = False  # the cells spell out bases
    has_dashes: bool = False  # the file writes the alleles D and I as - and +
    is_packed: bool = False  # a line's calls are one word, with no separators


@dataclass(frozen=True, kw_only=True, eq=False)
class Genotypes:
    samples: list[str]
    chromosomes: list[Chromosome]
    declared_sex: dict[str, Sex] = field(default_factory=dict)
    # From a .fam or .psam file, all text: a row for each sample, with IID and whichever of FID, PAT, MAT and
    # phenotypes it has. All are null for a sample that came from another kind of file.
    pedigree: pl.DataFrame | None = None
    formats: Counter[str] = field(default_factory=Counter)  # how many files of each kind were read
    names_reference: bool = True  # False if the format doesn't say which allele is REF
    has_positions: bool = True  # False for a table of bare marker names, whose positions are their order
    table: TableLayout | None = None  # a marker's index in it is its "record"
    weak_calls: Counter[Weakness] = field(default_factory=Counter)  # those that were hidden
    mixed_strand_files: frozenset[int] = frozenset()  # neither on the strand of the files before them nor on the other
    chromosome_set: str | None = None  # PLINK's ##chrSet line, which says how many autosomes the species has
    notes: list[str] = field(default_factory=list)  # what the user should know about how the files were read
