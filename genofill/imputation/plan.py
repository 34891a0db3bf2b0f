"""What `prepare` decides, and every later step follows."""

from pydantic import BaseModel

from genofill.quality import ModelUse
from models_store.choice import Choice


class Chunk(BaseModel):
    """Consecutive rows of one chromosome, which are imputed and written together."""

    index: int
    chromosome: int  # its place in the cohort
    start_row: int  # the panel's rows
    stop_row: int
    start: int  # the first and last positions
    end: int
    is_modelled: bool = True  # if not, the typed rows are written as they came
    choices: list[Choice] = []  # they tile the rows, if a panel's models impute them
    phased: bool = True  # whether the imputed genotypes come out phased
    has_first_pass: bool = False
    passed: tuple[int, int] = (0, 0)  # its share of the sites that the panel lacks
    checked: tuple[int, int] = (0, 0)  # the typed sites on which accuracy is measured, counted along the chromosome

    @property
    def rows(self) -> range:
        return range(self.start_row, self.stop_row)

    @property
    def needs_keras(self) -> bool:
        return any(choice.needs_keras for choice in self.choices)


class WeakStretch(BaseModel):
    """Rows that will be imputed poorly, as can be told before imputing."""

    chromosome: int
    start_row: int
    stop_row: int
    reason: str


class Plan(BaseModel):
    chunks: list[Chunk] = []
    steps: dict[str, list[int]] = {}  # each step's chunks
    models: list[ModelUse] = []
    pure_lines: list[int] = []  # samples
    weak_stretches: list[WeakStretch] = []  # where two overlap, the later one names the reason
    thinning_rounds: int = 1  # at most, in each chunk whose accuracy is tested
