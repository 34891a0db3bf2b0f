"""The one form that every reader gives, for uploads and references alike."""

from dataclasses import dataclass, field
from enum import StrEnum

import polars as pl

from genofill.call_file import CallFile
from genofill.calls import Calls

# One row per ALT allele, sorted by position.
VARIANT_SCHEMA = pl.Schema(
    {
        "position": pl.Int32,  # 1-based
        "id": pl.String,  # null if there is none
        "ref": pl.String,
        "alt": pl.String,
        "end": pl.Int32,  # INFO/END, or null
        "svtype": pl.String,  # INFO/SVTYPE, or null
        "site": pl.Int32,  # counts up from 0; the rows of one multi-allelic site share it and are adjacent
    }
)


class Sex(StrEnum):
    MALE = "male"
    FEMALE = "female"
    UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True, eq=False)
class Chromosome:
    name: str  # as the file spells it
    variants: pl.DataFrame  # VARIANT_SCHEMA, plus "stored_row": the variant's row in `stored`
    stored: CallFile

    def calls(self, start: int, stop: int) -> Calls:
        """Return the calls of variants[start:stop]."""
        return self.stored.take(self.variants["stored_row"][start:stop].to_numpy())


@dataclass(frozen=True, kw_only=True, eq=False)
class Genotypes:
    samples: list[str]
    chromosomes: list[Chromosome]
    declared_sex: dict[str, Sex] = field(default_factory=dict)
