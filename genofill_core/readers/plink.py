"""PLINK 1 (bed, bim, fam) and PLINK 2 (pgen, pvar, psam), through pgenlib."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pgenlib
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import ALT, MISSING, REF, Calls, encode
from genofill_core.data.genotypes import NO_ALT, UNNAMED_REF, Sex
from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report
from genofill_core.readers.parsed_file import BLOCK_CALLS, ParsedFile, info_columns, with_positions
from genofill_core.readers.sample_sheet import sex_of
from genofill_core.readers.sources import COPY_AGAIN, Source

MAGIC = b"\x6c\x1b"
VARIANT_SUFFIXES, SAMPLE_SUFFIXES = (".bim", ".pvar"), (".fam", ".psam")

_BED = MAGIC + b"\x01"
_BIM = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
_FAM = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO1"]
_NO_ALLELE = ["0", NO_ALT]
_BY_ALT_COUNT = encode([REF, REF, ALT, MISSING], [REF, ALT, ALT, MISSING], False)  # pgenlib's -9 ends in the bits 11
_SAME_RUN = "Send the three files that one run of PLINK wrote."


class FileSet(NamedTuple):
    calls: Source
    variants: Source
    samples: Source


def pair_up(matrices: list[Source], companions: list[Source]) -> tuple[list[FileSet], list[Source]]:
    """Return the sets, and the sample files that belong to none. One sample file may serve every chromosome."""

    def partner(matrix: Source, suffixes: tuple[str, str]) -> Source:
        own, other = suffixes if matrix.head().startswith(_BED) else suffixes[::-1]
        fitting = [one for suffix in (own, other) for one in companions if one.plain_name.suffix.lower() == suffix]
        stem = matrix.plain_name.with_suffix("")
        named = [one for one in fitting if one.plain_name.with_suffix("") == stem]
        if named or (len(fitting) == 1 and (len(matrices) == 1 or suffixes == SAMPLE_SUFFIXES)):
            return (named or fitting)[0]
        raise InputError(f"{matrix.name} holds PLINK genotypes, but {stem.name}{own} did not come with it. {_SAME_RUN}")

    sets = [FileSet(one, partner(one, VARIANT_SUFFIXES), partner(one, SAMPLE_SUFFIXES)) for one in matrices]
    spare = [one for one in companions if not any(one in files for files in sets)]
    stems = {files.calls.plain_name.with_suffix("") for files in sets}
    for one in spare:
        if one.plain_name.suffix.lower() in VARIANT_SUFFIXES and one.plain_name.with_suffix("") not in stems:
            raise InputError(
                f"{one.name} lists PLINK variants, but its .bed or .pgen did not come with it. {_SAME_RUN}"
            )
    return sets, [one for one in spare if one.plain_name.suffix.lower() in SAMPLE_SUFFIXES]


def read_samples(source: Source) -> tuple[list[str], dict[str, Sex], pl.DataFrame]:
    """A sample is named by its IID, or by FID_IID if IIDs repeat between families."""
    table = _read_columns(source, _FAM, ["IID"])
    names = table["IID"]
    if "FID" in table.columns and names.is_duplicated().any() and not table["FID", "IID"].is_duplicated().any():
        names = table["FID"] + "_" + names
    codes = table["SEX"] if "SEX" in table.columns else [""] * len(names)
    return names.to_list(), sex_of(zip(names, codes, strict=True), source.name), table.drop("SEX", "line", strict=False)


def read_plink(files: FileSet, scratch: Path, report: Report, keep_weak_calls: bool = False) -> ParsedFile:
    samples, declared_sex, pedigree = read_samples(files.samples)
    is_bed = files.calls.head().startswith(_BED)
    parsed = ParsedFile(
        files.calls.name, "PLINK 1" if is_bed else "PLINK 2", samples, scratch, declared_sex=declared_sex
    )
    parsed.names_reference, parsed.pedigree = not is_bed, pedigree
    records = _read_variants(files.variants)
    path = files.calls.unpacked_path(scratch)
    expected = len(_BED) + len(records) * -(-len(samples) // 4)
    if is_bed and path.stat().st_size != expected:
        raise InputError(
            f"{files.calls.name} is truncated, or belongs to another set: it has {path.stat().st_size:,} bytes, but "
            f"{len(records):,} variants and {len(samples):,} samples need {expected:,}. {_SAME_RUN}"
        )
    n_alts = records["alt"].str.count_matches(",", literal=True).to_numpy().astype(np.int64) + 1
    try:
        for start, stop, calls in _blocks(path, len(samples), n_alts):
            parsed.add(*_without_blank_alleles(records[start:stop], n_alts[start:stop], calls))
            report(Progress("read", stop, len(records), "sites"))
    except RuntimeError as error:
        raise InputError(
            f"{files.calls.name} is truncated, or doesn't fit {files.variants.name} and {files.samples.name}, at "
            f"variant {parsed.n_records + 1} or later ({str(error).strip().replace(str(path), 'it')}). {_SAME_RUN}"
        ) from error
    return parsed


def _read_columns(source: Source, default: list[str], needed: list[str]) -> pl.DataFrame:
    """Return the columns as text, with each row's "line"."""
    headings, numbers = default, []
    rows: list[list[str]] = []
    for number, line in source.lines():
        if line.startswith("##"):
            continue
        cells = line.split()
        if line.startswith("#") and not rows:
            headings = line[1:].split()
            continue
        if len(cells) != len(headings):
            cells = line.strip().split("\t")  # a name may hold spaces
        if len(cells) != len(headings):
            raise InputError(
                f"{source.name}, line {number}: the line should have {len(headings)} columns. The file may be "
                f"truncated. {COPY_AGAIN}"
            )
        rows.append(cells)
        numbers.append(number)
    if not rows:
        raise InputError(f"{source.name} is empty. {_SAME_RUN}")
    if lacking := [heading for heading in needed if heading not in headings]:
        raise InputError(f"{source.name} has no {lacking[0]} column. {_SAME_RUN}")
    columns = dict(zip(headings, zip(*rows, strict=True), strict=True))
    return pl.DataFrame({heading: list(cells) for heading, cells in columns.items()} | {"line": numbers})


def _read_variants(source: Source) -> pl.DataFrame:
    table = _read_columns(source, _BIM, ["CHROM", "POS", "ID", "REF", "ALT"])
    records = table.select(
        "line",
        chromosome="CHROM",
        position=pl.col("POS").str.replace(r"^-\d+$", "0"),  # PLINK's way to leave a variant out
        id="ID",
        ref="REF",
        alt="ALT",
        filter="FILTER" if "FILTER" in table.columns else pl.lit(None, pl.String),
        **info_columns(pl.col("INFO") if "INFO" in table.columns else pl.lit(None, pl.String)),
    )
    return with_positions(records, source.name)


def _blocks(path: Path, n_samples: int, n_alts: NDArray[np.int64]) -> Iterator[tuple[int, int, Calls]]:
    offsets = np.concatenate([[0], np.cumsum(n_alts + 1)]).astype(np.uintp) if n_alts.max() > 1 else None
    with pgenlib.PgenReader(bytes(path), n_samples, len(n_alts), allele_idx_offsets=offsets) as reader:
        step = BLOCK_CALLS // n_samples + 1
        for start in range(0, len(n_alts), step):
            stop = min(start + step, len(n_alts))
            if offsets is None and not reader.hardcall_phase_present():
                counts = np.empty((stop - start, n_samples), np.int8)
                reader.read_range(start, stop, counts)
                yield start, stop, _BY_ALT_COUNT[counts & 3]
            else:
                yield start, stop, _allele_calls(reader, start, n_alts[start:stop], n_samples)


def _allele_calls(reader: Any, start: int, n_alts: NDArray[np.int64], n_samples: int) -> Calls:
    alleles = np.empty((len(n_alts), 2 * n_samples), np.int32)
    phased = np.empty((len(n_alts), n_samples), np.uint8)
    reader.read_alleles_and_phasepresent_range(start, start + len(n_alts), alleles, phased)
    record = np.repeat(np.arange(len(n_alts)), n_alts)
    number = np.arange(len(record)) - np.searchsorted(record, record) + 1
    alleles = alleles[record]
    is_alt = np.where(alleles < 0, np.uint8(MISSING), alleles == number[:, None])
    return encode(is_alt[:, 0::2], is_alt[:, 1::2], phased[record])


def _without_blank_alleles(
    records: pl.DataFrame, n_alts: NDArray[np.int64], calls: Calls
) -> tuple[pl.DataFrame, Calls]:
    """PLINK writes 0 for an allele that it never saw, in either column. The one that it saw becomes REF."""
    no_ref, no_alt = (records[column].is_in(_NO_ALLELE).to_numpy() for column in ("ref", "alt"))
    no_ref = no_ref & (n_alts == 1)
    for seen, blank in ((REF, no_alt & ~no_ref), (ALT, no_ref)):
        rows = np.repeat(blank, n_alts)
        calls[rows] = np.where(calls[rows] == encode(seen, seen), encode(REF, REF), encode(MISSING, MISSING))
    lacks_ref, lacks_alt = pl.Series(no_ref), pl.Series(no_alt)
    return records.with_columns(
        ref=pl.when(lacks_ref & lacks_alt).then(pl.lit(UNNAMED_REF)).when(lacks_ref).then("alt").otherwise("ref"),
        alt=pl.when(lacks_ref | lacks_alt).then(pl.lit(NO_ALT)).otherwise("alt"),
    ), calls
