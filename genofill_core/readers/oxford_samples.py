"""The .sample file of the Oxford formats."""

from collections.abc import Sequence

import polars as pl

from genofill_core.errors import InputError
from genofill_core.readers import limits
from genofill_core.readers.pedigree import Samples, samples_from
from genofill_core.readers.sources import COPY_AGAIN, Source
from genofill_core.readers.words import data_lines, wrong_columns

_NAME_HEADINGS = ("id_1", "id1", "id", "sample", "sample_id", "fid")
_COLUMNS = {
    **dict.fromkeys(["id_2", "id2", "iid"], "IID"),
    **dict.fromkeys(["father", "id_father", "pat"], "PAT"),
    **dict.fromkeys(["mother", "id_mother", "mat"], "MAT"),
    **dict.fromkeys(["sex", "gender"], "SEX"),
}


def has_type_line(lines: Sequence[list[str]]) -> bool:
    """Below its headings, a .sample file gives each column's type."""
    if len(lines) < 2 or lines[0][0].lower() not in _NAME_HEADINGS or len(lines[0]) != len(lines[1]):
        return False
    return lines[1][0] == "0" and set(lines[1]) <= set("0DCPB")


def read_oxford_samples(source: Source) -> Samples:
    """With a legend, the file has no line of types, and may be a bare list of names."""
    rows: list[list[str]] = []
    for number, line in data_lines(source):
        rows.append(line.split())
        if len(rows[-1]) != len(rows[0]):
            raise wrong_columns(source.name, number, line, f"the first has {len(rows[0])}")
        limits.SAMPLES.check(len(rows) - 2, source.name)
    has_header = bool(rows) and rows[0][0].lower() in _NAME_HEADINGS
    body = rows[has_header + has_type_line(rows[:2]) :]
    if not body:
        raise InputError(f"{source.name} lists no samples. {COPY_AGAIN}")
    if not has_header and len(body[0]) > 1:
        raise InputError(f"{source.name} lacks its header. Start it with two lines: `ID_1 ID_2 missing` and `0 0 0`.")
    first, *others = (pl.Series(column) for column in zip(*body, strict=True))
    headings = (_COLUMNS.get(heading.lower()) for heading in rows[0][1:])
    columns = {heading: column for heading, column in zip(headings, others, strict=True) if heading}
    if "IID" not in columns or columns["IID"].is_in(["0", "NA"]).all():
        columns["IID"] = first
    else:
        columns["FID"] = first
    table = pl.DataFrame({name: columns[name] for name in ("FID", "IID", "PAT", "MAT", "SEX") if name in columns})
    return samples_from(table.with_columns(pl.col("^(PAT|MAT)$").replace("NA", "0")), source.name)
