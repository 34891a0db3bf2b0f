"""What an evaluation is asked to do. `genofill --help` imports this, so it loads nothing heavy."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from genofill.paths import Location
from genofill.training.spec import Maps, Minutes, Seed
from genofill_core.evaluation import BaselineName, Scheme
from genofill_core.models.registry import DEFAULT_ARCHITECTURE, WANT_GPU, ArchitectureName, titles
from genofill_core.options import ReadOptions

Rate = Annotated[float, Field(gt=0, lt=1)]


class Trial(BaseModel):
    """What to hide of some known genotypes, and which methods then impute them."""

    methods: Sequence[Literal["auto", ArchitectureName, "ae", BaselineName]] = Field(
        default=(), description=f"By default mode, and auto with a panel or else {DEFAULT_ARCHITECTURE}."
    )
    rates: Sequence[Rate] = Field(default=(0.2,), min_length=1, description="The share to hide.")
    by: Scheme = Field(
        default="random",
        description="Hide single genotypes (at random, or evenly over MAF or LD bins), or sites as an array does.",
    )
    array: Location | None = Field(
        default=None, description="Keep only the sites that this genotype file has, in place of a rate."
    )
    chromosomes: Sequence[str] = Field(default=(), description="Use only this chromosome.")
    seed: Seed = Field(default=0, description="Seeds the gaps, folds and training.")


class Training(Maps):
    """How each fold's models are trained."""

    folds: int = Field(default=3, ge=2, description="The number of parts into which the samples are split.")
    minutes: Minutes | None = Field(default=None, description="The budget of one architecture in one fold.")
    settings: dict[str, Any] = Field(default={}, description=f"Single settings of {titles(WANT_GPU)}, by name.")
    mask_rates: Sequence[Rate] = Field(
        default=(), description="Train at this rate, and not for the hidden rates' bins."
    )


class TrialOptions(Training, Trial, ReadOptions):
    pass
