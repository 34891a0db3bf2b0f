"""One person's raw data from 23andMe, AncestryDNA, FamilyTreeDNA, MyHeritage or Living DNA."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from genofill_core.errors import InputError
from genofill_core.readers import letters
from genofill_core.readers.grid import Grid, chromosome_names, whole_numbers
from genofill_core.readers.headings import ROLE, plain
from genofill_core.readers.parsed_file import UNPLACED, ParsedFile, shown, with_positions
from genofill_core.readers.sources import COPY_AGAIN, Source

_PLACE = ["id", "chromosome", "position"]
_CALL_HEADINGS = (["genotype"], ["result"], ["allele1", "allele2"])
_ROW = re.compile(r"(rs|i|VG\w+?)\d+ (chr)?(\d+|X|Y|XY|MT?) \d+ ([ACGTDI0-]{1,2}|[ACGTDI0-] [ACGTDI0-])")


def consumer_grid(grid: Grid) -> Grid | None:
    """Return the grid as it is to be read, if this is such a file."""
    if sum(map(bool, grid.header)) > 5:
        return None
    header, *rows = (" ".join(row).lstrip("#").split() for row in [grid.header, *grid.sampled])
    headings = [plain(heading) for heading in header]
    roles = ["id" if heading == "name" else ROLE.get(heading) for heading in headings[:3]]
    # A marker map has the same five columns, but its two alleles always differ.
    could_be_map = len(header) == 5 and len(rows) > 9 and all(row[-1:] != row[-2:-1] for row in rows)
    tidy = replace(grid, header=header, has_no_empty_cells=True)
    if roles == _PLACE and headings[3:] in _CALL_HEADINGS:
        is_sure = len(header) == 4 or (headings[0] == "rsid" and not could_be_map)
        return tidy if is_sure or any(row[-1:] == row[-2:-1] for row in rows) else None
    is_row = [bool(_ROW.fullmatch(" ".join(row))) for row in [header, *rows]]
    if is_row[0] and 2 * sum(is_row) > len(is_row) and not could_be_map:
        return replace(tidy.headerless(), header=header)
    return None


def sample_name(source: Source, all_files: Sequence[Source]) -> str:
    """A person is named after their file. All of Ancestry's have one name, so then the zip or folder counts too."""
    for name_of in (lambda one: one.plain_name.stem, lambda one: str(one.plain_name.with_suffix(""))):
        if sum(name_of(one) == name_of(source) for one in all_files) == 1:
            return str(name_of(source))
    raise InputError(f"Two files are called {source.name}, so their samples would have one name. Rename one of them.")


def read_consumer(grid: Grid, sample: str, scratch: Path) -> ParsedFile:
    alleles = ["first", "second"][: len(grid.header) - len(_PLACE)]
    kind = "FamilyTreeDNA" if grid.headings[0] == "name" else "AncestryDNA" if len(alleles) == 2 else "23andMe"
    parsed = ParsedFile(grid.name, kind, [sample], scratch, names_reference=False)
    for block in grid.frames({name: index for index, name in enumerate(_PLACE + alleles)}):
        rows = block.filter(~pl.col("id").str.starts_with("#")).with_columns(genotype=pl.concat_str(alleles))
        is_cut = (
            ~pl.col("ends") & (pl.col("genotype").str.len_bytes() == 1) & pl.col("chromosome").str.contains(r"^\d+$")
        )
        if len(cut := rows.filter(is_cut)):
            raise InputError(f"{grid.name} is truncated: it stops in the middle of line {cut['line'][0]}. {COPY_AGAIN}")
        meaning = {text: letters.pair(text, lone_is_haploid=True) for text in rows["genotype"].unique()}
        pairs = rows["genotype"].replace_strict(meaning, return_dtype=pl.UInt8)
        if len(faulty := rows.filter(pairs.is_null())):
            raise InputError(
                f"{grid.name}, line {faulty['line'][0]}: {shown(faulty['genotype'][0])} is not a genotype such as AG, "
                "A or --. Send the raw data as it was downloaded."
            )
        found, calls = letters.letter_calls(
            pairs.to_numpy()[:, None], np.full((len(rows), 2), letters.UNKNOWN, np.uint8)
        )
        records = found.with_columns(
            rows["id"],
            rows["line"],
            chromosome_names(rows["chromosome"].replace("--", UNPLACED)),
            whole_numbers(rows["position"].replace("--", "0")),
        )
        parsed.add(with_positions(records, grid.name), calls)
    return parsed
