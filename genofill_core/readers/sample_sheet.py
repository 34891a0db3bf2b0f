"""Each sample's declared sex, from a sheet that comes with the genotypes."""

from collections.abc import Iterable, Mapping

from genofill_core.data.genotypes import Sex
from genofill_core.errors import InputError
from genofill_core.readers.grid import Grid
from genofill_core.readers.headings import EITHER_HEADINGS, SAMPLE_HEADINGS, SEX_HEADINGS, first_of, plain
from genofill_core.readers.parsed_file import shown

_SEXES = {
    **dict.fromkeys(["1", "m", "male", "man", "xy"], Sex.MALE),
    **dict.fromkeys(["2", "f", "female", "woman", "xx"], Sex.FEMALE),
    **dict.fromkeys(["", "0", "9", "na", "nan", "u", "unknown", "other"], Sex.UNKNOWN),
}


def has_sex_column(grid: Grid) -> bool:
    return len(grid.header) > 1 and first_of(SEX_HEADINGS, grid.headings) is not None


def read_sample_sheet(grid: Grid, heading: str | None = None, codes: Mapping[str, Sex] | None = None) -> dict[str, Sex]:
    """A control file may give the `heading` of the column, and its `codes`. The samples are then in the first."""
    sex = first_of([plain(heading)] if heading else SEX_HEADINGS, grid.headings)
    if sex is None:
        raise InputError(
            f"{grid.name} has no column {shown(heading)}, which the control file names. Correct one of them."
        )
    name = 0 if heading else first_of((*SAMPLE_HEADINGS, *EITHER_HEADINGS), grid.headings)
    columns = {"sample": int(sex == 0) if name is None else name, "sex": sex}
    rows = [row for frame in grid.frames(columns) for row in frame.select(*columns).rows()]
    if not codes and {code for _, code in rows} == {"0", "1"}:
        raise InputError(
            f"{grid.name} gives sex as 0 and 1, which is ambiguous: is 0 female, male or unknown? Write M and F."
        )
    return sex_of(rows, grid.name, codes)


def sex_of(
    samples_and_codes: Iterable[tuple[str, str]], name: str, own_codes: Mapping[str, Sex] | None = None
) -> dict[str, Sex]:
    """Leave out the samples whose sex is unknown."""
    declared: dict[str, Sex] = {}
    meanings = _SEXES | {plain(code): sex for code, sex in (own_codes or {}).items()}
    for sample, code in samples_and_codes:
        sex = meanings.get(plain(code.strip().removesuffix(".0")))
        if sex is None:
            raise InputError(f"{name} gives {shown(sample)} the sex {shown(code)}. Write M or 1, F or 2, or nothing.")
        if sex != Sex.UNKNOWN and declared.setdefault(sample, sex) != sex:
            raise InputError(f"{name} lists {shown(sample)} as both male and female. Remove the wrong line.")
    return declared
