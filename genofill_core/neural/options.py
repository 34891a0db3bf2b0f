"""What a user may choose about STICI and SCDA, and the full design that follows from it."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError

from genofill_core.errors import InputError
from genofill_core.models.registry import Preset
from genofill_core.neural.hardware import device


class Design(BaseModel):
    """Every field is an option of `genofill train`. The defaults are those of the compact STICI."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    architecture: Literal["stici", "scda"] = "stici"
    preset: Preset = "compact"
    published: bool = False  # build and train as the authors do, with nothing added
    unphased: bool = False  # learn genotypes, not haplotypes

    # Sizes, in panel rows where they are lengths.
    rows_per_model: Annotated[int, Field(ge=16)] = 640
    chunk: Annotated[int, Field(ge=4, multiple_of=4)] = 64  # SCDA pools twice by 2
    flank: Annotated[int, Field(ge=2, multiple_of=2)] = 16
    width: Annotated[int, Field(ge=2)] = 16
    heads: PositiveInt = 2
    cross_heads: PositiveInt = 1
    head_width: PositiveInt = 8
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    embedding: bool = True  # False gives STICI-NE
    shared_branch: bool = True  # one branch serves all of STICI's chunks
    published_attention: bool = False  # see stici.py; apart from `published`, whose first stored models lack it

    # Beyond the papers.
    frequency_bias: bool = True
    linear_path: bool = True
    dense_path: Annotated[int, Field(ge=0)] = 128  # its hidden units, which read the linear path; 0 for none
    recombine: bool = True
    array_masks: bool = True

    # Training.
    optimizer: Literal["adam", "lamb"] = "adam"
    learning_rate: PositiveFloat = 3e-3
    halve_rate: bool = True  # after three flat epochs
    batch: PositiveInt = 16
    l1: Annotated[float, Field(ge=0)] = 0.0
    rsq_loss: bool = False  # True gives STICI-Rsq
    fresh_masks: bool = True  # False hides the same genotypes in every epoch
    xla: bool = True  # for TensorFlow on a CPU, where it makes STICI faster and SCDA slower
    epoch_size: PositiveInt = 3072  # haplotypes or genotypes between two looks at the tuning split
    epochs: PositiveInt = 40  # the most, where there is no time budget
    patience: PositiveInt = 8  # flat epochs before training stops


_STICI_TRAINING = {"dropout": 0.25, "optimizer": "lamb", "learning_rate": 5e-4, "batch": 4}
_PAPER_STICI = _STICI_TRAINING | {
    "rows_per_model": 6144,
    "chunk": 2048,
    "flank": 128,
    "width": 128,
    "heads": 16,
    "cross_heads": 8,
    "head_width": 128,
    "shared_branch": False,
}
_SCDA = {"width": 32, "dropout": 0.25, "batch": 32, "l1": 1e-4, "xla": False}
_PRESETS: dict[tuple[str, str], Mapping[str, Any]] = {
    ("stici", "paper"): _PAPER_STICI,
    ("scda", "compact"): _SCDA,
    ("scda", "paper"): _SCDA | {"rows_per_model": 6144, "learning_rate": 1e-3},
}
_NO_ADDITIONS = dict.fromkeys(("frequency_bias", "linear_path", "recombine", "array_masks"), False)
_PUBLISHED: dict[str, Mapping[str, Any]] = {
    "stici": _NO_ADDITIONS
    | _STICI_TRAINING
    | {"published_attention": True, "shared_branch": False, "chunk": 256, "patience": 35},
    "scda": _NO_ADDITIONS
    | {"unphased": True, "fresh_masks": False, "learning_rate": 1e-3, "halve_rate": False, "patience": 10},
}


def design(architecture: str, options: Mapping[str, Any]) -> Design:
    """Lay the user's options, which may be text, over the preset. Raises InputError for a bad one."""
    try:
        chosen = Design.model_validate({"preset": "paper" if device().is_gpu else "compact", **options})
    except ValidationError as error:
        problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        known = ", ".join(name for name in Design.model_fields if name != "architecture")
        raise InputError(f"Bad option for {architecture} ({problems}). The options are: {known}.") from None
    return Design.model_validate(
        {
            **(_PUBLISHED[architecture] if chosen.published else {}),
            **_PRESETS.get((architecture, chosen.preset), {}),
            **chosen.model_dump(exclude_unset=True),
            "architecture": architecture,
        }
    )


# Haplotype-rows trained a second on two CPU cores, with tuning. The paper's size is reckoned from its arithmetic.
_CPU_SPEED = {("stici", "compact"): 150_000, ("stici", "paper"): 500, ("scda", "compact"): 500_000}


def estimate_seconds(architecture: str, n_rows: int, options: Mapping[str, Any] | None = None) -> float:
    """Roughly how long two CPU cores take without a budget, if training never stops early."""
    plan = design(architecture, options or {})
    speed = _CPU_SPEED[architecture, plan.preset if architecture == "stici" else "compact"]
    return plan.epochs * plan.epoch_size * n_rows / speed
