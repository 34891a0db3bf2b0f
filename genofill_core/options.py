"""What a user may have to tell the readers. The API imports this, so it loads nothing heavy."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class ReadOptions(BaseModel):
    """Imputation, training and evaluation all take these."""

    model_config = ConfigDict(extra="forbid")

    keep_weak_calls: bool = Field(
        default=False,
        description="Trust calls that failed a filter, have no reads or have a low quality.",
    )
    table_coding: str | None = Field(
        default=None, description="A genotype table's codes, such as 0,1,2 or 1,2 (haploid)."
    )
    table_missing: str | None = Field(default=None, description="A genotype table's code for a missing call.")
    table_samples: Literal["rows", "columns"] | None = Field(default=None, description="Where a table has its samples.")
