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
    if _may_be_shifted(columns, first_markers, is_numeric):
        raise InputError(
            f"{name} doesn't fit {map_name}: by the number of markers, the genotypes start in column "
            f"{len(columns) + 1}, but they don't seem to. Send the .map that belongs to it, and all six of the family, "
            "sample, father, mother, sex and phenotype columns."
        )
    if len(columns) == len(FAM_COLUMNS):
        return samples_from(pl.DataFrame(dict(zip(FAM_COLUMNS, columns, strict=True))), name), []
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
    start, last = b"".join(first_markers), columns[-1]
    genotype = "^[ABCGT0]{1,2}$" if 2 < len(columns) < len(FAM_COLUMNS) else "^[ACGT0]{2}$"  # a name may be a letter
    if len(columns) > 1 and last.str.contains(genotype).all() and (last.str.strip_chars("0") != "").any():
        return True
    if len(columns) == len(FAM_COLUMNS):
        return False
    if (len(columns) > 1 or is_numeric) and not first_markers[0].strip(b"0?"):
        return True
    if is_numeric:  # a sex and a phenotype look like a genotype
        return len(columns) in (3, 4) or (len(columns) == 2 and re.search(rb"[^0-4]", start) is not None)
    return re.search(rb"[1-9]", start) is not None
