"""From the files that were read to the one form that harmonising takes."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from genofill_core.data.call_file import CallFile
from genofill_core.data.genotypes import VARIANT_SCHEMA, Chromosome, Genotypes, Sex
from genofill_core.errors import InputError
from genofill_core.readers.merge import merge
from genofill_core.readers.parsed_file import ParsedFile, shown
from genofill_core.readers.sites import with_sites

_ASSEMBLY_CONTIG, _NOT_IN_CONTIGS = re.compile(r"<[\w.]+>"), re.compile(r'[\x00-\x20,<>"]')  # as VCF has it


def assemble(
    parsed_files: list[ParsedFile], sheets: list[tuple[str, dict[str, Sex]]], notes: list[str], scratch: Path
) -> Genotypes:
    if len(parsed_files) > 1 and (bare := [parsed for parsed in parsed_files if not parsed.has_positions]):
        raise InputError(
            f"{bare[0].name} gives no positions, so it can't be combined with other files. Send it alone, or add "
            "the columns 'chromosome' and 'position'."
        )
    samples, variants, stored, merge_notes, mixed_strand_files = merge(parsed_files, scratch)
    notes += [f"{parsed.name}: {note}" for parsed in parsed_files for note in parsed.notes] + merge_notes
    declared_sex = {sample: sex for parsed in parsed_files for sample, sex in parsed.declared_sex.items()}
    for name, sheet in sheets:  # a sheet is the user's last word
        strangers = sorted(sheet.keys() - set(samples))
        if sheet and len(strangers) == len(sheet):
            raise InputError(
                f"{name} gives the sex of samples such as {shown(strangers[0])}, but the genotypes name none of them: "
                f"their first is {shown(samples[0])}. Use the same names in both."
            )
        declared_sex |= sheet
    return Genotypes(
        samples=samples,
        chromosomes=_by_chromosome(variants, stored),
        declared_sex=declared_sex,
        pedigree=_pedigree(parsed_files, samples),
        formats=Counter(parsed.kind for parsed in parsed_files),
        names_reference=all(parsed.names_reference for parsed in parsed_files),
        has_positions=parsed_files[0].has_positions,
        table=parsed_files[0].table if len(parsed_files) == 1 else None,
        mixed_strand_files=mixed_strand_files,
        chromosome_set=next(filter(None, (parsed.chromosome_set for parsed in parsed_files)), None),
        weak_calls=sum((parsed.weak_calls for parsed in parsed_files), Counter()),
        notes=notes,
    )


def _pedigree(parsed_files: list[ParsedFile], samples: list[str]) -> pl.DataFrame | None:
    name = "sample name"  # no heading of PLINK's has a space
    known = [
        parsed.pedigree.with_columns(pl.Series(name, parsed.samples))
        for parsed in parsed_files
        if parsed.pedigree is not None
    ]
    if not known:
        return None
    rows = pl.concat(known, how="diagonal").unique(name, keep="first")
    return pl.DataFrame({name: samples}).join(rows, on=name, how="left", maintain_order="left").drop(name)


def _by_chromosome(variants: pl.DataFrame, stored: CallFile) -> list[Chromosome]:
    """All are sorted and numbered at once, because an assembly may have many thousands."""
    names = variants["chromosome"].unique(maintain_order=True)
    number = variants["chromosome"].cast(pl.Enum(names)).to_physical().cast(pl.Int64)
    rows = variants.with_row_index("stored_row").with_columns(
        own="position", position=number * 2**32 + pl.col("position")
    )
    rows = rows if rows["position"].is_sorted() else rows.sort("position", maintain_order=True)
    rows = with_sites(rows.with_columns(pl.col("position") * (pl.col("own") != 0)), stored)
    sizes = np.bincount(number.to_numpy())
    firsts, site = np.cumsum(sizes) - sizes, rows["site"].to_numpy()
    rows = rows.with_columns(position="own", site=site - np.repeat(site[firsts], sizes))
    rows = rows[[*VARIANT_SCHEMA, "stored_row", "record", "file", "filter"]].rechunk()
    return [
        Chromosome(
            name=name if _ASSEMBLY_CONTIG.fullmatch(name) else _NOT_IN_CONTIGS.sub("_", name),
            variants=rows.slice(first, size),
            stored=stored,
        )
        for name, first, size in zip(names, firsts.tolist(), sizes.tolist(), strict=True)
    ]
