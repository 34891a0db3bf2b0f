"""What a training run is asked to do. The API imports this, so it loads nothing heavy."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, field_validator

from genofill.paths import Files
from genofill.spec import InputFile
from genofill_core.models.bins import DEFAULT_BINS, MissingRateBin
from genofill_core.models.registry import DEFAULT_ARCHITECTURE, WANT_GPU, ArchitectureName, Preset, titles
from genofill_core.options import ReadOptions
from models_store.manifests import Origin, PanelName

_NETWORKS = titles(WANT_GPU, "or")

Minutes = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Maps(BaseModel):
    """For the library and the command line. A server gets its maps as uploads."""

    maps: Files = Field(default=(), description="A genetic map. Without one, 1 cM per Mb is assumed.")


class TrainOptions(ReadOptions):
    """The choices of an admin. The command line, the HTTP API and the web form all take theirs from here."""

    panel: PanelName = Field(description="The panel to build, or to add models to.")
    architecture: ArchitectureName | None = Field(
        default=None, description=f"By default {DEFAULT_ARCHITECTURE}, and all of them on a GPU."
    )
    species: str | None = Field(default=None, max_length=64, description="A new panel's species, such as human.")
    build: str | None = Field(default=None, max_length=64, description="A new panel's genome build, such as GRCh38.")
    region: str | None = Field(default=None, description="Train only for this part, such as 20 or 20:1000000-2000000.")
    missing_rate: str | None = Field(
        default=None, description="Train only these bins, such as 0-0.5 or 0.8-0.9,0.9-0.99. By default, six."
    )
    minutes: Minutes | None = Field(default=None, description="A budget for the whole run.")
    seed: Seed = Field(default=0, description="Seeds the training, and a new panel's split of its samples.")
    preset: Preset | None = Field(
        default=None, description=f"The size of {_NETWORKS}: compact on a CPU, and paper on a GPU."
    )
    unphased: bool = Field(default=False, description=f"Train {_NETWORKS} to take genotypes whose phase is unknown.")
    settings: dict[str, Any] = Field(default={}, description="Single settings of the architecture, by name.")

    @field_validator("missing_rate")
    @classmethod
    def _check_bins(cls, text: str | None) -> str | None:
        parse_bins(text)
        return text

    @property
    def bins(self) -> list[MissingRateBin]:
        return parse_bins(self.missing_rate)

    @property
    def architecture_options(self) -> dict[str, Any]:
        """`TrainingTask.options`: only what was asked for, so that each architecture keeps its own defaults."""
        return {name: value for name in ("preset", "unphased") if (value := getattr(self, name))} | self.settings


def parse_bins(text: str | None) -> list[MissingRateBin]:
    if text is None:
        return list(DEFAULT_BINS)
    try:
        bins = sorted({MissingRateBin(*map(float, part.split("-"))) for part in text.split(",")})
    except (TypeError, ValueError):
        bins = []
    if not bins or not all(0 <= low < high <= 1 for low, high in bins):
        raise ValueError("give LOW-HIGH, with 0 <= LOW < HIGH <= 1, such as 0.9-0.97")
    return bins


class TrainJob(BaseModel):
    inputs: list[InputFile] = []  # the reference; may be empty if the panel exists
    genetic_maps: list[InputFile] = []  # one file, or one for each chromosome
    families: dict[str, int] = {}  # a new panel holds out the samples that share a number together, or not at all
    origin: Origin | None = None
    options: TrainOptions
    panels_dir: Path
    work_dir: Path  # for the unpacked reference


class Suggestion(BaseModel):
    """An architecture that a run on a CPU left out."""

    architecture: str
    minutes: float  # an estimate


class TrainResult(BaseModel):
    panel: str
    model_ids: list[str]  # all that were asked for, with those that an earlier run finished
    n_trained: int  # by this run
    is_new: bool = False  # these are the panel's first models
    suggestions: list[Suggestion] = []
