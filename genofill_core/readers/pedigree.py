"""Samples as PLINK and the Oxford programs list them: with a family, parents and a sex."""

from typing import NamedTuple

import polars as pl

from genofill_core.data.genotypes import Sex
from genofill_core.readers.sample_sheet import sex_of

FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENO1"]


class Samples(NamedTuple):
    names: list[str]
    declared_sex: dict[str, Sex]
    pedigree: pl.DataFrame


def samples_from(table: pl.DataFrame, name: str) -> Samples:
    """`table` is text under PLINK's headings. A sample is named by its IID, or by FID_IID if IIDs repeat."""
    names = table["IID"]
    if "FID" in table.columns and names.is_duplicated().any() and not table["FID", "IID"].is_duplicated().any():
        names = table["FID"] + "_" + names
    codes = table["SEX"] if "SEX" in table.columns else [""] * len(names)
    return Samples(names.to_list(), sex_of(zip(names, codes, strict=True), name), table.drop("SEX", strict=False))
