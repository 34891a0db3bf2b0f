"""Several files as one: samples are matched by name, and sites by their identity."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import ABSENT, MISSING, encode
from genofill_core.data.compressed_call_file import CompressedCallFile
from genofill_core.data.genotypes import NO_ALT
from genofill_core.data.identity import IDENTITY, SEQUENCE, identity
from genofill_core.data.recode import REF_ALT_SWAPPED
from genofill_core.genome import chromosomes
from genofill_core.readers import limits
from genofill_core.readers.file_strands import is_ambiguous, on_one_strand
from genofill_core.readers.parsed_file import BLOCK_CALLS, ParsedFile, shown
from genofill_core.readers.sources import new_path

_NOT_IN_FILE = encode(MISSING, ABSENT)  # like a lone ".", it says nothing about ploidy
_MOST_NOTES = 5


class Merged(NamedTuple):
    samples: list[str]
    variants: pl.DataFrame  # a line for each stored row
    stored: CallFile
    notes: list[str]
    mixed_strand_files: frozenset[int]


def merge(parsed_files: list[ParsedFile], scratch: Path) -> Merged:
    samples = list(dict.fromkeys(sample for parsed in parsed_files for sample in parsed.samples))
    limits.SAMPLES.check(len(samples), "The upload")
    frames, n_records = [], 0
    for index, parsed in enumerate(parsed_files):
        frames.append(parsed.variants().with_columns(pl.col("record") + n_records, file=pl.lit(index, pl.Int32)))
        n_records += parsed.n_records
    limits.SITES.check(n_records, "The upload")
    if len(parsed_files) == 1:
        return Merged(samples, frames[0], parsed_files[0].stored, [], frozenset())
    variants, flipped, mixed = on_one_strand(_with_one_spelling(pl.concat(frames)))
    notes = [
        f"{parsed_files[index].name} is on the other strand than the files before it, so its alleles were flipped."
        for index in sorted(flipped)[:_MOST_NOTES]
    ]
    if all(parsed.samples == samples for parsed in parsed_files):
        stored: CallFile = parsed_files[0].stored
        for parsed in parsed_files[1:]:
            step, size = BLOCK_CALLS // len(samples) + 1, len(parsed.stored)
            for start in range(0, size, step):
                stored.append(parsed.stored.read(start, min(start + step, size)))
            parsed.stored.delete()
        return Merged(samples, variants, stored, notes, frozenset(mixed))

    variants = variants.with_columns(file_row=pl.int_range(pl.len()).over("file"), swapped=False)
    if not any(parsed.names_reference for parsed in parsed_files):
        variants = _with_shared_alleles(variants, mixed)
    variants = _with_merged_rows(variants, _batches(parsed_files), mixed)
    merged = variants.unique("merged_row", keep="first", maintain_order=True)
    stored = _merged_calls(parsed_files, samples, variants, len(merged), scratch)
    if short := next((parsed for parsed in parsed_files if len(parsed.samples) < len(samples)), None):
        notes.append(
            f"{short.name} lacks {len(samples) - len(short.samples):,} of the {len(samples):,} samples, such as "
            f"{shown(min(set(samples) - set(short.samples)))}. Sites that no file gives for a sample count as missing."
        )
    return Merged(samples, merged.select(frames[0].columns), stored, notes, frozenset(mixed))


def _with_one_spelling(variants: pl.DataFrame) -> pl.DataFrame:
    names = variants["chromosome"].unique(maintain_order=True).to_list()
    first = {chromosomes.key(name): name for name in reversed(names)}
    if len(first) == len(names):
        return variants
    return variants.with_columns(pl.col("chromosome").replace({name: first[chromosomes.key(name)] for name in names}))


def _batches(parsed_files: list[ParsedFile]) -> list[int]:
    """Give the same number to files that are linked by a shared sample."""
    batch = list(range(len(parsed_files)))
    first_file: dict[str, int] = {}
    for index, parsed in enumerate(parsed_files):
        linked = {batch[first_file.setdefault(sample, index)] for sample in parsed.samples}
        batch = [index if one in linked else one for one in batch]
    return batch


def _with_shared_alleles(variants: pl.DataFrame, mixed: set[int]) -> pl.DataFrame:
    """Where files name only the alleles that they saw, one person's AA and another's GG are one A/G site."""
    # A file that mixes strands may show as TT what another shows as AA, and markers may share a position.
    is_bases = pl.col("ref").str.contains(SEQUENCE) & (pl.col("alt").str.contains(SEQUENCE) | (pl.col("alt") == NO_ALT))
    is_marker = ~is_bases & (pl.col("id").n_unique().over("chromosome", "position", "file") > 1)
    variants = variants.with_columns(
        apart=pl.when(pl.col("file").is_in(mixed)).then("file").otherwise(-1),
        marker=pl.when(is_marker.any().over("chromosome", "position")).then("id").fill_null(""),
    )
    place = ["chromosome", "position", "apart", "marker"]
    seen = pl.concat(variants.select(*place, allele=column) for column in ("ref", "alt")).unique()
    alleles = (
        seen.filter(~pl.col("allele").is_in([NO_ALT, "N"]))
        .group_by(place)
        .agg(low=pl.col("allele").min(), high=pl.col("allele").max(), n=pl.len())
        .filter(pl.col("n") <= 2, ~pl.col("low").str.starts_with("<"))
    )
    return variants.join(alleles, on=place, how="left", maintain_order="left").with_columns(
        swapped=((pl.col("n") == 2) & (pl.col("ref") == pl.col("high"))).fill_null(False),
        ref=pl.coalesce("low", "ref"),
        alt=pl.when(pl.col("n") == 2).then("high").otherwise("alt"),
    )


def _with_merged_rows(variants: pl.DataFrame, batches: list[int], mixed: set[int]) -> pl.DataFrame:
    """Batches of different samples share a row. A repeat within a batch keeps its own, to be checked for conflicts.

    So does a record that failed in one batch only, and one whose strand is in doubt. Harmonising weighs those.
    """
    variants = variants.hstack(identity(variants).select(pl.all().name.prefix("same_"))).with_columns(
        batch=pl.Series(batches).gather(variants["file"]),
        alts=pl.col("alt").str.join(",").over("record"),
        apart=pl.when(pl.col("file").is_in(mixed) & is_ambiguous()).then("file"),
        has_failed=pl.col("filter").is_not_null(),
    )
    site = ["chromosome", "position", "ref", "alts", "apart", "has_failed", *(f"same_{name}" for name in IDENTITY)]
    variants = variants.with_columns(repeat=pl.int_range(pl.len()).over(*site, "batch")).with_row_index()
    return variants.with_columns(merged_row=pl.col("index").min().over(*site, "repeat").rank("dense") - 1)


def _merged_calls(
    parsed_files: list[ParsedFile], samples: list[str], variants: pl.DataFrame, size: int, scratch: Path
) -> CallFile:
    stored = CompressedCallFile(new_path(scratch), len(samples))
    column_of = {sample: column for column, sample in enumerate(samples)}
    columns = [np.array([column_of[sample] for sample in parsed.samples]) for parsed in parsed_files]
    ordered = variants.select("file", "merged_row", "file_row", "swapped").sort("merged_row")
    step = BLOCK_CALLS // len(samples) + 1
    for start in range(0, size, step):
        block = np.full((min(step, size - start), len(samples)), _NOT_IN_FILE)
        first, last = ordered["merged_row"].search_sorted(pl.Series([start, start + step], dtype=pl.UInt32))
        for (index,), rows in ordered[first:last].partition_by("file", as_dict=True).items():
            calls = parsed_files[index].stored.take(rows["file_row"].to_numpy())
            swapped = rows["swapped"].to_numpy()
            calls[swapped] = REF_ALT_SWAPPED[calls[swapped]]
            block[np.ix_(rows["merged_row"].to_numpy() - start, columns[index])] = calls
        stored.append(block)
    for parsed in parsed_files:
        parsed.stored.delete()
    return stored
