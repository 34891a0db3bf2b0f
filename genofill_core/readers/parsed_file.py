"""What a reader makes of one file, or of one PLINK set."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import KNOWN_COUNT, Calls, hide
from genofill_core.data.compressed_call_file import CompressedCallFile
from genofill_core.data.genotypes import NO_ALT, Sex, TableLayout, Weakness
from genofill_core.errors import InputError
from genofill_core.readers import limits
from genofill_core.readers.allele_codes import with_codes_read
from genofill_core.readers.sources import new_path

BLOCK_CALLS = 1 << 22  # about how many calls a reader holds at once
UNPLACED = "0"  # the chromosome of a marker that has none, as PLINK writes it
_PASSING = r"(?i)^[.0]?$|(^|;)(PASS|GENOTYPED(_ONLY)?)(;|$)"  # Minimac marks its typed sites in FILTER
_NOT_IN_FILTERS = r"[^\w;.+-]"
_CHROMOSOME_SET = re.compile(r"^##chrSet=(<[A-Za-z0-9=,]{1,100}>)\s*$", re.MULTILINE)
_NOT_IN_IDS = r"[\x00-\x20]"  # a table may have these in an ID, but a VCF may not

# What a reader gives for each of its lines. "alt" and "svlen" hold all the ALTs', with commas. The columns from "end"
# on may be left out.
RECORD_SCHEMA = pl.Schema(
    {
        "chromosome": pl.String,
        "position": pl.Int32,
        "id": pl.String,
        "ref": pl.String,
        "alt": pl.String,
        "end": pl.Int32,
        "svtype": pl.String,
        "svlen": pl.String,
        "filter": pl.String,
    }
)
_BLANK_RECORD = RECORD_SCHEMA.to_frame().clear(1)


@dataclass(eq=False)
class ParsedFile:
    name: str
    kind: str
    samples: list[str]
    scratch: Path
    names_reference: bool = True
    has_positions: bool = True
    table: TableLayout | None = None
    declared_sex: dict[str, Sex] = field(default_factory=dict)
    pedigree: pl.DataFrame | None = None
    chromosome_set: str | None = None
    notes: list[str] = field(default_factory=list)
    weak_calls: Counter[Weakness] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        _check_samples(self.samples, self.name)
        self.stored = CompressedCallFile(new_path(self.scratch), len(self.samples))
        self.n_records = 0
        self._records: list[pl.DataFrame] = []

    def without_weak(self, calls: Calls, is_weak: NDArray[np.bool_], weakness: Weakness) -> Calls:
        """Hide and count the calls that `is_weak`, of the same shape, marks."""
        self.weak_calls[weakness] += int(np.count_nonzero(KNOWN_COUNT[calls[is_weak]]))
        return np.where(is_weak, hide(calls), calls)

    def add(self, records: pl.DataFrame, calls: Calls) -> None:
        """`calls` has a row for each ALT of each record, and one for a record with none."""
        self.n_records += len(records)
        limits.SITES.check(self.n_records, self.name)
        given, blank = records.to_dict(), _BLANK_RECORD.to_dict()
        columns = (
            given[name] if name in given else blank[name].new_from_index(0, len(records)) for name in RECORD_SCHEMA
        )
        self._records.append(pl.DataFrame(columns))
        self.stored.append(calls)

    def variants(self) -> pl.DataFrame:
        """Return a line for each row of `stored`, with the index of its "record"."""
        if not self.n_records:
            raise InputError(f"{self.name} has no sites: nothing follows its header. Export it again with genotypes.")
        variants = pl.concat(self._records).with_row_index("record")
        if len(variants) != len(self.stored):
            variants = _by_alt(variants)
        if len(variants) != len(self.stored):
            raise ValueError(f"{len(self.stored)} rows of calls for {len(variants)} ALT alleles")
        failed = ~pl.col("filter").str.contains(_PASSING)
        variants = variants.with_columns(
            pl.col("svlen").cast(pl.Int32, strict=False),
            pl.when(failed).then(pl.col("filter").str.replace_all(_NOT_IN_FILTERS, "_")),
            _capitals("ref"),
            _capitals("alt"),
            pl.when(~pl.col("id").is_in([NO_ALT, ""])).then(pl.col("id").str.replace_all(_NOT_IN_IDS, "_")),
        )
        return with_codes_read(variants)


def _by_alt(records: pl.DataFrame) -> pl.DataFrame:
    variants = records.with_columns(pl.col("alt").str.split(",")).explode("alt")
    if variants["svlen"].null_count() == len(variants):
        return variants
    lengths = pl.col("svlen").str.split(",")
    number = pl.when(lengths.list.len() > 1).then(pl.int_range(pl.len()).over("record")).otherwise(0)
    return variants.with_columns(lengths.list.get(number, null_on_oob=True))


def chromosome_set_in(header: str) -> str | None:
    return found[1] if (found := _CHROMOSOME_SET.search(header)) else None


def info_columns(info: pl.Expr) -> dict[str, pl.Expr]:
    return {
        "end": info.str.extract(r"(?:^|;)END=(\d+)").cast(pl.Int32, strict=False),
        "svtype": info.str.extract(r"(?:^|;)SVTYPE=([^;]+)"),
        "svlen": info.str.extract(r"(?:^|;)SVLEN=([^;]+)"),
    }


def with_positions(records: pl.DataFrame, name: str) -> pl.DataFrame:
    """Turn the text in "position" into numbers. A column "line" says where each record stands in the file."""
    positions = records["position"].cast(pl.Int32, strict=False)
    if positions.has_nulls():  # R writes 100000 as 1e+05, and pandas as 100000.0
        numbers = records["position"].str.strip_chars().cast(pl.Float64, strict=False)
        rounded = records["position"].str.contains(r"(?i)\.\d+e|\.\d{3}$")  # 1.23E+07 lost digits; 1.000 may be 1000
        whole = (numbers == numbers.floor()) & ~rounded
        positions = numbers.cast(pl.Int32, strict=False).set(~whole.fill_null(False), None)
    faulty = records.filter((positions < 0).fill_null(True))
    if len(faulty):
        raise InputError(
            f"{name}, line {faulty['line'][0]}: the position {shown(faulty['position'][0])} is not a whole number "
            "from 0 to 2147483647. Write it in plain digits, with no separators."
        )
    return records.with_columns(positions)


def shown(text: str | None) -> str:
    """Quote a piece of a file for a message."""
    text = text or ""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _capitals(column: str) -> pl.Expr:
    allele = pl.col(column)
    return pl.when(allele.str.contains("^[A-Za-z]+$")).then(allele.str.to_uppercase()).otherwise(allele)


def _check_samples(samples: list[str], name: str) -> None:
    limits.SAMPLES.check(len(samples), name)
    if not samples:
        raise InputError(f"{name} has no samples: it lists sites without genotypes. Export it again with its samples.")
    for number, sample in enumerate(samples, 1):
        if not sample.strip() or any(character in sample for character in "\t\r\n\0"):
            raise InputError(
                f"{name}: the name of sample {number}, {shown(sample)}, is empty or holds a tab or a control "
                "character. Give it a name in plain text."
            )
    if repeated := [sample for sample, count in Counter(samples).items() if count > 1]:
        raise InputError(
            f"{name} names the sample {shown(repeated[0])} more than once. Rename or remove the duplicate "
            "(in a VCF, with `bcftools reheader -s`)."
        )
