"""What harmonising and QC need to know of a panel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from genofill_core.data.reference import Reference


@dataclass(frozen=True, kw_only=True, eq=False)
class PanelView:
    name: str
    chromosomes: Sequence[str]
    reference: Callable[[str], Reference]
    species: str | None = None
    build: str | None = None
