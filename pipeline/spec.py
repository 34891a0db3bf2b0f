"""What a job is asked to do. The API imports this, so it loads nothing heavy."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

SELF_PANEL = "self"


class ImputeOptions(BaseModel):
    """The choices of a user. The command line, the HTTP API and the web form all take theirs from here."""

    model_config = ConfigDict(extra="forbid")

    panel: str = Field(description="An installed panel, or 'self' to learn from the upload alone.")
    architecture: Literal["auto", "mosaic", "stici", "scda"] = Field(
        "auto", description="'auto' takes the model with the best held-out score in each region."
    )
    mode: Literal["impute", "qc"] = Field("impute", description="'qc' stops after the quality checks.")
    min_r2: float | None = Field(None, ge=0, le=1, description="Leave out imputed sites whose R2 is lower.")
    region: str | None = Field(None, description="Only this part, such as 20 or 20:1000000-2000000.")
    fields: str = Field("GT,DS", pattern=r"^GT(,(DS|GP|HDS))*$", description="FORMAT fields: GT, then DS, GP or HDS.")
    output_format: Literal["auto", "vcf", "bcf", "pgen", "table"] = Field(
        "auto", description="'auto' gives a table back as a table, and anything else as VCF."
    )
    split_chromosomes: bool = Field(False, description="Write one file for each chromosome.")
    models: str | None = Field(None, description="Use only these models: ids from an earlier result, with commas.")
    training_minutes: float = Field(
        10, gt=0, le=1440, description="With panel 'self' and stici or scda: the most time to spend on training."
    )
    table_coding: str | None = Field(None, description="A genotype table's codes, such as 0,1,2 or 1,2 (haploid).")
    table_missing: str | None = Field(None, description="A genotype table's code for a missing call.")
    table_samples: Literal["rows", "columns"] | None = Field(None, description="Where a table has its samples.")


class InputFile(BaseModel):
    path: Path  # on a server, a name that the server made
    name: str  # what the user calls it: only for messages and for pairing PLINK files
    sha256: str | None = None  # if the caller knows it, which saves reading the file again


class ImputeJob(BaseModel):
    inputs: list[InputFile]
    options: ImputeOptions
    panels_dir: Path
    work_dir: Path  # shared by the job's steps; the caller deletes it at the end
    out_dir: Path
    visible_panels: list[str] | None = None  # the panels that a message may suggest; None means all


class Step(BaseModel):
    """A part of a job that any worker can run, and safely run again, once all steps of lower waves are done."""

    name: str  # unique in the job
    stage: str
    wave: int
    weight: float  # its share of the job's time, in any unit
    needs_keras: bool = False
