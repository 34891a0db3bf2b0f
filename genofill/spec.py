"""What a job is asked to do. The API imports this, so it loads nothing heavy."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from genofill_core.models.registry import WANT_GPU, ArchitectureName, titles
from genofill_core.options import ReadOptions

SELF_PANEL = "self"


class ImputeOptions(ReadOptions):
    """The choices of a user. The command line, the HTTP API and the web form all take theirs from here."""

    panel: str = Field(description="An installed panel, or 'self' to learn from the upload alone.")
    architecture: Literal["auto", ArchitectureName] = Field(
        default="auto", description="'auto' takes the model with the best held-out score in each region."
    )
    species: str | None = Field(
        default=None, max_length=64, description="Such as human or pig. By default, the panel's."
    )
    build: str | None = Field(
        default=None, max_length=64, description="The genome build, such as GRCh38. By default, the panel's."
    )
    mode: Literal["impute", "qc"] = Field(default="impute", description="'qc' stops after the quality checks.")
    min_r2: float | None = Field(default=None, ge=0, le=1, description="Leave out imputed sites whose R2 is lower.")
    region: str | None = Field(default=None, description="Only this part, such as 20 or 20:1000000-2000000.")
    fields: str = Field(
        default="GT,DS", pattern=r"^GT(,(DS|GP|HDS))*$", description="FORMAT fields: GT, then DS, GP or HDS."
    )
    output_format: Literal["auto", "vcf", "bcf", "pgen", "table"] = Field(
        default="auto", description="'auto' gives a table back as a table, and anything else as VCF."
    )
    split_chromosomes: bool = Field(default=False, description="Write one file for each chromosome.")
    models: str | None = Field(
        default=None, description="Use only these models: ids from an earlier result, with commas."
    )
    training_minutes: float = Field(
        default=10,
        gt=0,
        le=1440,
        description=f"With panel 'self' and {titles(WANT_GPU, 'or')}: the most time to spend on training.",
    )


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
