"""What harmonising and QC need to know of a panel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from genofill_core.data.reference import Reference
from genofill_core.genome import chromosomes


@dataclass(frozen=True, kw_only=True, eq=False)
class PanelView:
    name: str
    chromosomes: Sequence[str]
    reference: Callable[[str], Reference]
    species: str | None = None
    build: str | None = None
    samples: Sequence[str] = ()  # their names, in the order of the haplotypes

    @cached_property
    def is_human(self) -> bool:
        return chromosomes.is_human(self.species, self.build, self.chromosomes)
