"""One person's raw data from 23andMe or AncestryDNA. MyHeritage and FamilyTreeDNA write the same columns."""

from pathlib import Path

import numpy as np
import polars as pl

from genofill_core.errors import InputError
from genofill_core.readers import letters
from genofill_core.readers.grid import plain, split
from genofill_core.readers.parsed_file import NOT_STRUCTURAL, UNPLACED, ParsedFile, shown, with_positions
from genofill_core.readers.sources import COPY_AGAIN, Source

_PLACE_HEADINGS = ["rsid", "chromosome", "position"]
_KINDS = {("genotype",): "23andMe", ("result",): "23andMe", ("allele1", "allele2"): "AncestryDNA"}
_MOST_LINES_ABOVE = 100


def is_consumer_file(head: bytes) -> bool:
    return any(_header(line) for line in head.decode("utf-8-sig", "replace").splitlines()[:_MOST_LINES_ABOVE])


def _header(line: str) -> tuple[str, tuple[str, ...]] | None:
    """Return the separator and the headings of the genotype, if this is the header."""
    if "rsid" not in line[:12].lower():
        return None
    for separator in "\t,; ":
        headings = [heading for heading in map(plain, split(line, separator)) if heading]
        if headings[:3] == _PLACE_HEADINGS and tuple(headings[3:]) in _KINDS:
            return separator, tuple(headings[3:])
    return None


def sample_name(source: Source, all_files: list[Source]) -> str:
    """A person is named after their file. All of Ancestry's have one name, so then the zip or folder counts too."""
    for name_of in (lambda one: one.plain_name.stem, lambda one: str(one.plain_name.with_suffix(""))):
        if sum(name_of(one) == name_of(source) for one in all_files) == 1:
            return str(name_of(source))
    raise InputError(f"Two files are called {source.name}, so their samples would have one name. Rename one of them.")


def read_consumer(source: Source, sample: str, scratch: Path) -> ParsedFile:
    lines = source.lines()
    separator, calls_headings = next(header for _, line in lines if (header := _header(line)))
    parsed = ParsedFile(source.name, _KINDS[calls_headings], [sample], scratch, names_reference=False)
    numbered = pl.DataFrame(list(lines), {"line": pl.Int64, "text": pl.String}, orient="row")
    bare = pl.col("text").str.replace_all('"', "", literal=True).str.strip_chars(f"\n {separator}")
    rows = numbered.with_columns(bare=bare).filter(pl.col("bare") != "", ~pl.col("bare").str.starts_with("#"))
    if not len(rows):
        return parsed
    cells = rows["bare"].str.split(separator)
    width = len(_PLACE_HEADINGS) + len(calls_headings)
    if len(faulty := rows.filter(cells.list.len() != width)):
        raise InputError(
            f"{source.name}, line {faulty['line'][0]}: the line should have {width} columns. The file may be "
            f"truncated. {COPY_AGAIN}"
        )
    identifier, chromosome, position, *alleles = (cells.list.get(index).str.strip_chars() for index in range(width))
    genotypes = alleles[0] if len(alleles) == 1 else alleles[0] + alleles[1]
    if not rows["text"][-1].endswith("\n") and len(genotypes[-1]) == 1 and chromosome[-1].isdigit():
        raise InputError(f"{source.name} is truncated: it stops in the middle of line {rows['line'][-1]}. {COPY_AGAIN}")

    meaning = {text: letters.pair(text, lone_is_haploid=True) for text in genotypes.unique()}
    pairs = genotypes.replace_strict(meaning, return_dtype=pl.UInt8)
    if pairs.has_nulls():
        index = pairs.is_null().arg_true()[0]
        raise InputError(
            f"{source.name}, line {rows['line'][index]}: {shown(genotypes[index])} is not a genotype such as AG, A or "
            "--. Send the raw data as it was downloaded."
        )
    found, calls = letters.letter_calls(pairs.to_numpy()[:, None], np.full((len(rows), 2), letters.UNKNOWN, np.uint8))
    records = found.with_columns(
        id=identifier,
        chromosome=chromosome.replace("--", UNPLACED),
        position=position.replace("--", "0"),
        line=rows["line"],
        **NOT_STRUCTURAL,
    )
    parsed.add(with_positions(records, source.name), calls)
    return parsed
