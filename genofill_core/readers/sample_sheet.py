"""Each sample's declared sex, from a sheet that comes with the genotypes."""

from collections.abc import Iterable

from genofill_core.data.genotypes import Sex
from genofill_core.errors import InputError
from genofill_core.readers.grid import Grid, plain
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.table_markers import SAMPLE_HEADINGS

_SEX_HEADINGS = ("sex", "gender")
_SEXES = {
    **dict.fromkeys(["1", "m", "male", "man", "xy"], Sex.MALE),
    **dict.fromkeys(["2", "f", "female", "woman", "xx"], Sex.FEMALE),
    **dict.fromkeys(["", "0", "9", "na", "nan", "u", "unknown", "other"], Sex.UNKNOWN),
}
_MOST_COLUMNS = 30  # a table with a sex column and more than this holds genotypes


def is_sample_sheet(grid: Grid) -> bool:
    headings = [plain(heading) for heading in grid.header]
    is_plink_table = headings[2:6] == ["pat", "mat", "sex", "phenotype"] and len(headings) > 6
    return 1 < len(headings) <= _MOST_COLUMNS and not is_plink_table and any(one in _SEX_HEADINGS for one in headings)


def read_sample_sheet(grid: Grid) -> dict[str, Sex]:
    headings = [plain(heading) for heading in grid.header]
    sex = next(index for index, heading in enumerate(headings) if heading in _SEX_HEADINGS)
    name = next((headings.index(one) for one in (*SAMPLE_HEADINGS, "id", "name") if one in headings), int(sex == 0))
    rows = [grid.cells(number, line) for number, line in grid.lines]
    if {row[sex].strip() for row in rows} == {"0", "1"}:
        raise InputError(
            f"{grid.name} gives sex as 0 and 1, which is ambiguous: is 0 female, male or unknown? Write M and F."
        )
    return sex_of(((row[name].strip(), row[sex]) for row in rows), grid.name)


def sex_of(samples_and_codes: Iterable[tuple[str, str]], name: str) -> dict[str, Sex]:
    """Leave out the samples whose sex is unknown."""
    declared: dict[str, Sex] = {}
    for sample, code in samples_and_codes:
        sex = _SEXES.get(plain(code.strip().removesuffix(".0")))
        if sex is None:
            raise InputError(f"{name} gives {shown(sample)} the sex {shown(code)}. Write M or 1, F or 2, or nothing.")
        if sex != Sex.UNKNOWN and declared.setdefault(sample, sex) != sex:
            raise InputError(f"{name} lists {shown(sample)} as both male and female. Remove the wrong line.")
    return declared
