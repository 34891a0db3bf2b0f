"""What an evaluation is asked to do, and what it reports."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from genofill_core.evaluation.hiding import Scheme
from genofill_core.evaluation.scores import Scores
from genofill_core.options import ReadOptions


class Trial(BaseModel):
    """What to hide of some known genotypes, and which methods then impute them."""

    inputs: list[Path]
    methods: list[str]  # "auto", architectures and baselines
    rates: list[float]
    scheme: Scheme = "random"
    array: Path | None = None  # hide all but this file's sites, whatever the scheme and the rates
    chromosomes: list[str] = []  # all, if empty
    seed: int = 0
    read_options: ReadOptions = ReadOptions()


class Training(BaseModel):
    """How each fold's models are trained."""

    folds: int = 3
    minutes: float | None = None  # for one architecture in one fold
    genetic_maps: list[Path] = []
    settings: dict[str, Any] = {}  # of STICI and SCDA
    mask_rates: list[float] = []  # train a model at each, in place of the bins that the hidden rates fall in


class Run(BaseModel):
    method: str
    missing_rate: float | None = None  # None where a file says what is hidden
    mask_rate: float | None = None
    scores: list[Scores]  # the first is over all sites


class Evaluation(BaseModel):
    version: int = 1
    samples: int
    runs: list[Run]
