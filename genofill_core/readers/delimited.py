"""Delimited text of every kind: which layout each file has, and which files belong together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from genofill_core.data.genotypes import Sex
from genofill_core.options import ReadOptions
from genofill_core.progress import Report
from genofill_core.readers.consumer import is_consumer_file, read_consumer, sample_name
from genofill_core.readers.grid import open_grid
from genofill_core.readers.parsed_file import ParsedFile
from genofill_core.readers.sample_sheet import is_sample_sheet, read_sample_sheet
from genofill_core.readers.sources import Source
from genofill_core.readers.table import read_table


@dataclass
class Delimited:
    parsed_files: list[ParsedFile] = field(default_factory=list)
    sheets: list[tuple[str, dict[str, Sex]]] = field(default_factory=list)  # each with its file's name
    notes: list[str] = field(default_factory=list)


def read_delimited(
    sources: Sequence[Source], scratch: Path, options: ReadOptions, report: Report, *, beside_genotypes: bool
) -> Delimited:
    """Read the text files that no other reader claimed. `beside_genotypes` says that another reader found some."""
    found = Delimited()
    for source in sources:
        if is_consumer_file(source.head()):
            found.parsed_files.append(read_consumer(source, sample_name(source, list(sources)), scratch))
            continue
        grid = open_grid(source)
        if (beside_genotypes or len(sources) > 1) and is_sample_sheet(grid):
            found.sheets.append((source.name, read_sample_sheet(grid)))
        else:
            found.parsed_files.append(read_table(grid, scratch, options, report))
    return found
