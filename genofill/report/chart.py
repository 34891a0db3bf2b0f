"""A chart as the template draws it.

Marks lie in a square of SIDE units that the browser stretches, and text is placed by percentages, so a chart fits
any width while its letters keep their size.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

SIDE = 1000
DOT_GRID = 8  # dots that share a cell of this size are drawn once, which bounds the file's size

Point = tuple[float, float]  # shares of the plot's width and height, from its lower left corner


@dataclass(frozen=True)
class Mark:
    style: str  # CSS classes: a shape and a colour
    path: str
    tooltip: str = ""


@dataclass(frozen=True)
class Label:
    x: float
    y: float
    text: str
    style: str = ""


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    caption: str
    x_title: str
    x_ticks: list[tuple[float, str]]
    y_title: str
    y_ticks: list[tuple[float, str]]
    marks: list[Mark]
    labels: list[Label] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)  # by colour class


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float

    @classmethod
    def covering(cls, low: float, high: float) -> "Scale":
        """Runs between round numbers, in at most six steps."""
        rough = (high - low) / 5 or 1
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        first = math.floor(round(low / step, 9))
        return cls(first * step, max(math.ceil(round(high / step, 9)), first + 1) * step, step)

    def __call__(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def ticks(self, factor: float = 1, suffix: str = "") -> list[tuple[float, str]]:
        steps = round((self.high - self.low) / self.step)
        return [(i / steps, f"{(self.low + i * self.step) * factor:,.10g}{suffix}") for i in range(steps + 1)]


UNIT = Scale(0, 1, 0.2)


def _at(x: float, y: float) -> str:
    return f"{round(x * SIDE)} {round((1 - y) * SIDE)}"


def box(left: float, right: float, bottom: float, top: float) -> str:
    return line([(left, bottom), (left, top), (right, top), (right, bottom)]) + "z"


def line(points: Iterable[Point]) -> str:
    """A lone point shows as a dot."""
    places = [_at(x, y) for x, y in points]
    return f"M{' '.join(places)}h0" if places else ""


def dots(points: Iterable[Point]) -> str:
    cells = SIDE / DOT_GRID
    one_per_cell = {(round(x * cells), round(y * cells)): (x, y) for x, y in points}
    return "".join(f"M{_at(x, y)}h0" for x, y in one_per_cell.values())
