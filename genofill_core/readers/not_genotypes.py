"""Why a delimited file is not read: the kinds that get mistaken for genotypes."""

import re

from genofill_core.errors import InputError
from genofill_core.readers.grid import Grid
from genofill_core.readers.headings import EITHER_HEADINGS, KNOWN, ROLE, SAMPLE_HEADINGS, first_of, look_like_markers
from genofill_core.readers.parsed_file import shown

FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_DOSAGE = re.compile(r"[01]?[.,]\d+([eE]-\d+)?|[012]([.,]0+)?|NA|")
_CALLS = "calls such as 0, 1 and 2, AB or AG"
_OWN_CODES = "If it is a genotype table with codes of its own, give the option table_coding (--table-coding)."


def require_wide_form(grid: Grid) -> None:
    """A long report names both a sample and a marker on each line."""
    marker = next((index for index, heading in enumerate(grid.headings) if ROLE.get(heading) == "id"), None)
    sample = first_of((*SAMPLE_HEADINGS, *EITHER_HEADINGS), grid.headings)
    if marker is None or sample is None:
        return
    samples, markers = grid.column(sample), grid.column(marker)
    is_named = grid.headings[sample] in SAMPLE_HEADINGS and any(len(name) > 3 for name in samples)
    repeats = any(2 * len(set(names)) <= len(names) and len(names[0]) > 1 for names in (samples, markers) if names)
    if is_named or (repeats and sum(heading not in KNOWN for heading in grid.headings) <= 2):
        raise InputError(
            f"{grid.name} is a report in long form, with a line for each sample and marker. Of those, only Illumina's "
            "Final Report is read, with its columns such as 'Allele1 - Top'. Export it as VCF or PLINK, or reshape it "
            "to a column for each sample."
        )


def map_alone(grid: Grid) -> InputError:
    require_wide_form(grid)
    if _holds_dosages(grid):
        return refusal(grid)
    return InputError(
        f"{grid.name} is a marker map with no genotypes: none of its columns holds {_CALLS}. Send it together with its "
        "table or its PLINK set, or leave it out."
    )


def refusal(grid: Grid) -> InputError:
    if _holds_dosages(grid):
        return InputError(
            f"{grid.name} holds fractions from 0 to 2, such as dosages, and not genotype calls. Send the calls that "
            "they came from, or round those that are certain and mark the others as missing."
        )
    corner = grid.headings[0]
    if len(grid.header) > 1 and corner in ("fid", "id", *SAMPLE_HEADINGS) and not look_like_markers(grid.header[1:]):
        return InputError(
            f"{grid.name} looks like a file of phenotypes or other facts about samples: its columns, such as "
            f"{shown(grid.header[-1])}, don't hold {_CALLS}. Leave it out. A sample sheet needs a column 'sex'."
        )
    return InputError(
        f"{grid.name} is not VCF, PLINK, an array's report or any other format that we read: it starts with "
        f"{shown(grid.header_line[1].strip())}, and its columns don't hold {_CALLS}. {_OWN_CODES}"
    )


def _holds_dosages(grid: Grid) -> bool:
    unknown = [index for index, heading in enumerate(grid.headings) if index and heading not in KNOWN][-50:]
    cells = [cell for index in unknown for cell in grid.column(index)]
    return len(unknown) > 1 and all(map(_DOSAGE.fullmatch, cells)) and any(map(FRACTION.fullmatch, cells))
