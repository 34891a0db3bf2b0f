"""What an evaluation reports."""

from pydantic import BaseModel

from genofill_core.evaluation.scores import Scores


class Run(BaseModel):
    method: str
    missing_rate: float | None = None  # None where a file says what is hidden
    mask_rate: float | None = None
    scores: list[Scores]  # the first is over all sites


class Evaluation(BaseModel):
    version: int = 1
    samples: int
    runs: list[Run]
