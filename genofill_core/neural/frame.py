"""Which panel rows a model reads, and where each falls in its network's input."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.reference import Reference
from genofill_core.neural.options import Design

_BLOCK_ROWS = 768  # the linear path works in blocks, because its cost is the cube of their size
_FAR_ROWS = 160  # on each side of a block. Only common rows count: arrays type them, and they reach much further.
_COMMON_MAF = 0.05


def split(rows: range, most: int) -> list[range]:
    """Cut into the fewest equal parts that are no longer than `most`."""
    edges = np.linspace(rows.start, rows.stop, -(-len(rows) // most) + 1).round().astype(int).tolist()
    return [range(start, stop) for start, stop in pairwise(edges)]


def tile(reference: Reference, rows: range, design: Design) -> list[range]:
    """Return cores of nearly one size, so that they share a compiled network. None cuts a site."""
    site_starts = np.searchsorted(reference.site, [reference.site[p.start] for p in split(rows, design.rows_per_model)])
    edges = np.unique([*site_starts.clip(min=rows.start), rows.stop]).tolist()
    return [range(start, stop) for start, stop in pairwise(edges)]


def network_length(core: range, design: Design) -> int:
    return -(-len(core) // design.chunk) * design.chunk


def near_rows(core: range, design: Design, n_rows: int) -> range:
    """The rows that the network itself reads."""
    stop = core.start + network_length(core, design) + design.flank
    return range(max(0, core.start - design.flank), min(n_rows, stop))


@dataclass(frozen=True, eq=False)
class Frame:
    design: Design
    core: range
    near: range
    contexts: list[NDArray[np.int32]]  # for each block of `near`, the rows that the linear path reads

    @classmethod
    def around(cls, core: range, design: Design, reference: Reference) -> Self:
        near = near_rows(core, design, len(reference.maf))
        common = np.flatnonzero(reference.maf >= _COMMON_MAF)
        contexts = []
        for block in split(near, _BLOCK_ROWS) if design.linear_path else []:
            before, after = np.searchsorted(common, [block.start, block.stop])
            rows = [common[:before][-_FAR_ROWS:], np.arange(block.start, block.stop), common[after:][:_FAR_ROWS]]
            contexts.append(np.concatenate(rows).astype(np.int32))
        return cls(design, core, near, contexts)

    @cached_property
    def rows(self) -> NDArray[np.int32]:
        """Everything that is read, ascending. These are the columns of the model's tracks."""
        return np.unique(np.concatenate([np.array(self.near), *self.contexts])).astype(np.int32)

    @property
    def reach(self) -> range:
        return range(int(self.rows[0]), int(self.rows[-1]) + 1)

    @property
    def length(self) -> int:
        return network_length(self.core, self.design)

    @cached_property
    def blocks(self) -> list[tuple[NDArray[np.intp], slice]]:
        """For each block, the columns of its context, and where in them the block itself lies."""
        return [
            (np.searchsorted(self.rows, context), _slice_of(block, context))
            for context, block in zip(self.contexts, split(self.near, _BLOCK_ROWS), strict=False)
        ]

    def columns(self, rows: range) -> slice:
        return _slice_of(rows, self.rows)

    @property
    def padding(self) -> tuple[int, int]:
        """The places in the network's input that lie before and after the chromosome."""
        before = self.near.start - (self.core.start - self.design.flank)
        return before, self.length + 2 * self.design.flank - len(self.near) - before


def _slice_of(rows: range, among: NDArray[np.int32]) -> slice:
    first = int(np.searchsorted(among, rows.start))
    return slice(first, first + len(rows))
