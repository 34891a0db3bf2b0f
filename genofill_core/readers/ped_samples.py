"""The columns before a .ped's genotypes. PLINK lets any but the sample's name be left out, and the file doesn't say."""

import re

import polars as pl

from genofill_core.errors import InputError
from genofill_core.readers.pedigree import FAM_COLUMNS, Samples, samples_from

_NO_NAME = r"^(-?\d*\.\d+|-9|0|NA)$"  # a phenotype or an unknown parent


def leading_columns(
    rows: list[list[str]], first_markers: list[bytes], is_numeric: bool, name: str, map_name: str
) -> tuple[Samples, list[str]]:
    """Return the samples, and a note if columns were left out. `is_numeric` says that alleles are digits."""
    columns = [pl.Series(column) for column in zip(*rows, strict=True)]
    if len(columns) == len(FAM_COLUMNS):
        return samples_from(pl.DataFrame(dict(zip(FAM_COLUMNS, columns, strict=True))), name), []
    if _may_be_shifted(columns, first_markers, is_numeric):
        raise InputError(
            f"{name} doesn't fit {map_name}: its markers leave {len(columns)} columns before the genotypes, where "
            "PLINK has 6. Send the .map that belongs to it, or restore the family, sample, father, mother, sex and "
            "phenotype columns."
        )
    has_family = len(columns) > 1 and (columns[0].is_duplicated().any() or _are_names(columns[1]))
    headings = FAM_COLUMNS[not has_family :]
    # Two columns or fewer after the name could be anything. Of three, the last could be the sex or the phenotype.
    known = {4: len(columns), 3: len(columns) - 1}.get(len(columns) - 1 - has_family, 1 + has_family)
    table = pl.DataFrame(dict(zip(headings[:known], columns, strict=False)))
    note = f"It has {len(columns)} of PLINK's 6 leading columns. Those that were used are: {', '.join(table.columns)}."
    return samples_from(table, name), [note]


def _are_names(column: pl.Series) -> bool:
    is_sex = column.is_in(["1", "2", "M", "F"]).all()
    return not (column.is_duplicated().any() or column.str.contains(_NO_NAME).any() or is_sex)


def _may_be_shifted(columns: list[pl.Series], first_markers: list[bytes], is_numeric: bool) -> bool:
    """A map with a marker too many or too few looks like columns left out, and would shift every genotype."""
    start = b"".join(first_markers)
    if len(columns) > 1 and not first_markers[0].strip(b"0?"):
        return True
    if is_numeric:  # a sex and a phenotype look like a genotype
        return len(columns) in (3, 4) or (len(columns) == 2 and re.search(rb"[^0-4]", start) is not None)
    last = columns[-1]
    ends_in_alleles = last.str.contains("^[ABCGT0]{1,2}$").all() and (last.str.strip_chars("0") != "").any()
    return bool(re.search(rb"[1-9]", start) or (len(columns) > 2 and ends_in_alleles))
