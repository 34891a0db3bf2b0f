"""How long work tells its caller where it is."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float = 0
    total: float = 0  # 0 when it is not known
    unit: str = ""
    message: str = ""  # a line for the job's log; never holds a genotype


Report = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """A `Report` for callers that don't watch."""
