"""What `prepare` decides, and every later step follows."""

from typing import Literal

from pydantic import BaseModel

from genofill.quality import ModelUse
from models_store.choice import Choice


class Region(BaseModel):
    """Consecutive rows of one chromosome, which become one part of the result."""

    index: int
    chromosome: int  # its place in the cohort
    start_row: int  # the panel's rows
    stop_row: int
    start: int  # the first and last positions
    end: int
    method: Literal["panel", "self", "none"]  # with "none", the typed rows are written as they came
    choices: list[Choice] = []  # they tile the rows if the method is "panel"
    phased: bool = True  # whether the imputed genotypes come out phased
    needs_phasing: bool = False
    passed: tuple[int, int] = (0, 0)  # its share of the sites that the panel lacks
    checked: tuple[int, int] = (0, 0)  # the typed sites on which accuracy is measured, counted along the chromosome

    @property
    def rows(self) -> range:
        return range(self.start_row, self.stop_row)

    @property
    def needs_keras(self) -> bool:
        return any(choice.needs_keras for choice in self.choices)

    @property
    def has_first_pass(self) -> bool:
        return self.needs_phasing or self.method == "self"


class WeakStretch(BaseModel):
    """Rows that will be imputed poorly, as can be told before imputing."""

    chromosome: int
    start_row: int
    stop_row: int
    reason: str


class Plan(BaseModel):
    regions: list[Region] = []
    steps: dict[str, list[int]] = {}  # each step's regions
    models: list[ModelUse] = []
    pure_lines: list[int] = []  # samples
    weak_stretches: list[WeakStretch] = []  # where two overlap, the later one names the reason
    thinning_rounds: int = 1  # at most, in each region whose accuracy is tested
