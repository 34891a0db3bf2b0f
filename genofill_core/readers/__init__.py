"""Every format that we read, recognised by its content, in one form."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from genofill_core.data.call_file import CallFile
from genofill_core.data.genotypes import VARIANT_SCHEMA, Chromosome, Genotypes, Sex
from genofill_core.errors import InputError
from genofill_core.options import ReadOptions
from genofill_core.progress import Progress, Report, ignore
from genofill_core.readers import bcf, plink
from genofill_core.readers.consumer import is_consumer_file, read_consumer, sample_name
from genofill_core.readers.grid import open_grid
from genofill_core.readers.merge import merge
from genofill_core.readers.parsed_file import ParsedFile, shown
from genofill_core.readers.sample_sheet import is_sample_sheet, read_sample_sheet
from genofill_core.readers.sites import with_sites
from genofill_core.readers.sources import COPY_AGAIN, Source, unpack
from genofill_core.readers.table import read_table
from genofill_core.readers.vcf import read_vcf

__all__ = ["read_genotypes"]

_DEFAULTS = ReadOptions()
_FORMATS = "VCF, BCF, PLINK, 23andMe, AncestryDNA, HapMap or a genotype table, plain, gzipped or in a zip"
_VCF = re.compile(rb"\s*(##fileformat=VCF|(#.*\n)*#CHROM\s+POS\s+ID\s+REF\s+ALT\s+QUAL)", re.IGNORECASE)
_ASSEMBLY_CONTIG, _NOT_IN_CONTIGS = re.compile(r"<[\w.]+>"), re.compile(r'[\x00-\x20,<>"]')  # as VCF has it
_BYSTANDER = re.compile(
    r"(?i)(readme|licen[cs]e|thumbs\.db|md5sum).*|.*\.(tbi|csi|idx|log|nosex|hh|md5|sha256|md|pdf|html)"
)


def read_genotypes(
    files: Sequence[tuple[Path, str]], scratch: Path, options: ReadOptions = _DEFAULTS, report: Report = ignore
) -> Genotypes:
    """Read files, each given as its path and the user's name for it. The calls stay in `scratch`."""
    scratch.mkdir(parents=True, exist_ok=True)
    report(Progress("read"))
    sources = unpack(files, scratch)
    parsed_files: list[ParsedFile] = []
    sheets: list[tuple[str, dict[str, Sex]]] = []
    matrices, companions, notes = [], [], []
    for source in sources:
        head = source.head()
        if source.plain_name.suffix.lower() in (*plink.VARIANT_SUFFIXES, *plink.SAMPLE_SUFFIXES) and len(sources) > 1:
            companions.append(source)
        elif head.startswith(plink.MAGIC):
            matrices.append(source)
        elif head.startswith(bcf.MAGIC):
            parsed_files.append(bcf.read_bcf(source, scratch, report))
        elif _VCF.match(head.removeprefix(BOM_UTF8)):
            parsed_files.append(read_vcf(source, scratch, report))
        elif is_consumer_file(head):
            parsed_files.append(read_consumer(source, sample_name(source, sources), scratch))
        elif len(sources) > 1 and _BYSTANDER.fullmatch(source.plain_name.name):
            notes.append(f"{source.name} holds no genotypes, and was not read.")
        else:
            _require_text(source, head)
            grid = open_grid(source)
            if len(sources) > 1 and is_sample_sheet(grid):
                sheets.append((source.name, read_sample_sheet(grid)))
            else:
                parsed_files.append(read_table(grid, scratch, options, report))
    sets, lone_sample_files = plink.pair_up(matrices, companions)
    parsed_files += [plink.read_plink(one, scratch, report) for one in sets]
    sheets += [(source.name, plink.read_samples(source)[1]) for source in lone_sample_files]
    if not parsed_files:
        raise InputError(f"None of the files holds genotypes. Send {_FORMATS}.")
    return _assemble(parsed_files, sheets, notes, scratch)


def _require_text(source: Source, head: bytes) -> None:
    suffix = source.plain_name.suffix.lower()
    if not head:
        raise InputError(f"{source.name} is empty. {COPY_AGAIN}")
    if suffix in (*plink.VARIANT_SUFFIXES, *plink.SAMPLE_SUFFIXES):
        raise InputError(f"{source.name} is one part of a PLINK set. Send all three files together, or a zip of them.")
    if suffix in (".ped", ".map"):
        raise InputError(f"{source.name} is PLINK text. Convert it with `plink --file PREFIX --make-bed` first.")
    if b"\0" in head and not head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError(f"{source.name} is not in a format that we read. Send {_FORMATS}.")


def _assemble(
    parsed_files: list[ParsedFile], sheets: list[tuple[str, dict[str, Sex]]], notes: list[str], scratch: Path
) -> Genotypes:
    if len(parsed_files) > 1 and (bare := [parsed for parsed in parsed_files if not parsed.has_positions]):
        raise InputError(
            f"{bare[0].name} gives no positions, so it can't be combined with other files. Send it alone, or add "
            "the columns 'chromosome' and 'position'."
        )
    samples, variants, stored, merge_notes = merge(parsed_files, scratch)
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
        n_failed_filter=sum(parsed.n_failed_filter for parsed in parsed_files),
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
    chromosomes = []
    for own in variants.with_row_index("stored_row").partition_by("chromosome", maintain_order=True):
        ordered = own if own["position"].is_sorted() else own.sort("position", maintain_order=True)
        rows = with_sites(ordered, stored)[[*VARIANT_SCHEMA, "stored_row", "record"]]
        name = own["chromosome"][0]
        name = name if _ASSEMBLY_CONTIG.fullmatch(name) else _NOT_IN_CONTIGS.sub("_", name)
        chromosomes.append(Chromosome(name=name, variants=rows, stored=stored))
    return chromosomes
