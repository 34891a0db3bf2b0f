"""Run selection, copying and the network over every haplotype of a window."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genofill_core.compiled.simd import BYTE_LANES, LANES
from genofill_core.compiled.threads import thread_count, thread_map
from genofill_core.data.calls import CERTAIN, NO_CALL, Calls, Dosages
from genofill_core.data.reference import Reference
from genofill_core.models.contract import Window
from genofill_core.mosaic.arrays import aligned, read_only, round_up, square_scratch, transpose_rows
from genofill_core.mosaic.copying import STATE_ROWS, PanelArrays, Scratch, WindowRows, copy_alleles
from genofill_core.mosaic.core_alleles import CoreAlleles
from genofill_core.mosaic.messages import MESSAGE_ROWS, Floats, Hmm
from genofill_core.mosaic.network import HIDDEN, Network, input_count, to_inputs, write_dosages
from genofill_core.mosaic.selection import Donors, Selector
from genofill_core.mosaic.words import WORD, Targets, typed_words

Result = TypeVar("Result")

_FLANK_CM, _FEWEST_FLANK_SITES, _MOST_FLANK_SITES = 1.0, 64, 8192
_MOST_TYPED_ALLELES = 1 << 29  # at under half a byte each
_LEAST_CM = 1e-6  # maps have flat stretches, where a switch must stay possible


@dataclass(frozen=True, eq=False)
class Passes:
    switch_rate: Floats  # (passes,): per cM
    mismatch: Floats  # (passes,): the chance of an allele that differs from the donor's
    n_states: int
    horizon: float  # see Selector


def switch_chances(cm: NDArray[np.float64], rates: ArrayLike) -> Floats:
    """Return (len(cm) + 1, rates) for the interval before each site, and the one after the last."""
    gaps = np.maximum(np.diff(cm, prepend=-np.inf, append=np.inf), _LEAST_CM)
    return np.asarray(-np.expm1(-gaps[:, None] * rates), np.float32)


def mean_gap(cm: NDArray[np.float64]) -> float:
    return max(float(cm[-1] - cm[0]) / len(cm), _LEAST_CM)


def most_typed_sites(reference: Reference) -> int:
    """In the core of one window, so that its memory doesn't grow with the panel."""
    assert reference.haplotypes is not None
    return max(4 * _FEWEST_FLANK_SITES, _MOST_TYPED_ALLELES // reference.haplotypes.alt.n_haplotypes)


def flanked(reference: Reference, core: range, typed_rows: NDArray[np.int32]) -> range:
    most = min(_MOST_FLANK_SITES, most_typed_sites(reference) // 2)
    first, stop = np.searchsorted(typed_rows, [core.start, core.stop])
    near = np.searchsorted(reference.cm, reference.cm[[core.start, core.stop - 1]] + [-_FLANK_CM, _FLANK_CM])
    low, high = np.searchsorted(typed_rows, near)
    low = max(0, np.clip(low, first - most, first - _FEWEST_FLANK_SITES))
    high = min(len(typed_rows), np.clip(high, stop + _FEWEST_FLANK_SITES, stop + most))
    return range(
        int(typed_rows[low]) if low < first else core.start, int(typed_rows[high - 1]) + 1 if high > stop else core.stop
    )


def among_threads(work: Callable[[range], Result], count: int) -> list[Result]:
    """Give each thread one run of the items, so that it sets up its working space once."""
    edges = np.linspace(0, count, min(thread_count(), count) + 1).astype(int).tolist()
    return list(thread_map(work, map(range, edges, edges[1:])))


class PackedPanel:
    """The panel's side of a window, in the form that the kernels take. Any number of batches of samples share it."""

    def __init__(self, reference: Reference, core: range, rows: NDArray[np.int32]) -> None:
        panel = reference.haplotypes
        if panel is None or not 0 <= core.start < core.stop <= len(reference.cm):
            raise ValueError(f"mosaic needs haplotypes that cover {core}")
        haplotypes, cm = panel.of(panel.samples), read_only(reference.cm)
        frequency = read_only(reference.frequency.astype(np.float32, copy=False))
        self.core, self.given_rows = core, rows
        self.arrays = PanelArrays(*CoreAlleles.of(panel.alt, core), haplotypes, cm, frequency)

        # Uncalled sites at both ends put every row of the core between two typed ones, and complete the last word.
        before = int(len(rows) == 0 or rows[0] > core.start)
        after = round_up(before + len(rows) + 1, WORD) - before - len(rows)
        end = max(core.stop, rows.max(initial=0))
        typed = np.concatenate([[core.start] * before, rows, [end] * (after + 1)]).astype(np.int32)
        self.rows, self.padding = WindowRows(typed, core.start, core.stop), (before, after)
        sites = np.minimum(typed[:-1], len(cm) - 1)
        self.typed_cm = cm[sites]
        maf = np.minimum(frequency[sites], 1 - frequency[sites])
        self.donors = Donors(typed_words(panel.alt, haplotypes, sites), len(haplotypes), maf)


class PackedWindow:
    """A window in the form that the kernels take."""

    def __init__(self, panel: PackedPanel, calls: Calls, own_samples: NDArray[np.integer] | None = None) -> None:
        """`own_samples` says which reference sample each target is, so that it doesn't copy itself."""
        self.core, self.panel, self.rows = panel.core, panel.arrays, panel.rows
        self.typed_cm, self.donors = panel.typed_cm, panel.donors
        self.targets = Targets.from_calls(np.pad(calls, (panel.padding, (0, 0)), constant_values=NO_CALL))
        own = np.full(calls.shape[1], -1) if own_samples is None else own_samples
        self._excluded = np.searchsorted(self.panel.haplotypes, [2 * own, 2 * own + 2]).T.tolist()

    @classmethod
    def of(cls, reference: Reference, window: Window, own_samples: NDArray[np.integer] | None = None) -> Self:
        return cls(PackedPanel(reference, window.core, window.rows), window.calls, own_samples)

    def excluded(self, target: int) -> range:
        return range(*self._excluded[target // 2])


class Copier:
    """One thread's working space."""

    def __init__(self, window: PackedWindow, passes: Passes) -> None:
        self.window, self.passes = window, passes
        prior = 1 / np.float32(len(window.panel.haplotypes))
        self.hmm = Hmm(switch_chances(window.typed_cm, passes.switch_rate), passes.mismatch, prior)
        self.selector = Selector(window.donors, window.targets, passes.n_states, passes.horizon)
        (n_words, n_states), n_passes = self.selector.conditioning.donors.shape, len(passes.mismatch)
        self.origin = window.core.start // BYTE_LANES * BYTE_LANES
        self.width = round_up(window.core.stop - self.origin, BYTE_LANES)
        self.features = aligned((self.width // LANES, input_count(n_passes), LANES), np.float32)
        self.scratch = Scratch(
            messages=aligned((MESSAGE_ROWS, n_passes, n_states), np.float32),
            borders=aligned((n_words, n_passes, n_states), np.float32),
            by_state=aligned((STATE_ROWS, n_states), np.uint32),
            state_of=np.zeros(len(window.panel.rare.first_carried), np.uint16),
            features=self.features,
            uncertain_rows=np.empty(self.width, np.int32),
        )

    def copy(self, target: int, out: NDArray[np.uint8]) -> NDArray[np.int32]:
        """Write the certain dosages to `out`, leave the others' network inputs in `features`, and return their rows."""
        window = self.window
        conditioning = self.selector.select(target, window.excluded(target))
        count = copy_alleles(
            window.panel, window.rows, self.hmm, window.targets[target], conditioning, self.scratch, out
        )
        return self.scratch.uncertain_rows[:count]


def impute_window(window: PackedWindow, passes: Passes, network: Network) -> Dosages:
    core, informed = window.core, np.count_nonzero(window.targets.known, axis=1) > 0
    dosages = np.empty((len(core), len(informed)), np.uint8)

    def impute_targets(targets: range) -> None:
        copier = Copier(window, passes)
        by_haplotype, by_row = (
            aligned((BYTE_LANES, copier.width), np.uint8),
            aligned((copier.width, BYTE_LANES), np.uint8),
        )
        hidden, squares = aligned((2, max(HIDDEN), LANES), np.float32), square_scratch(np.uint8)
        for first in targets[::BYTE_LANES]:
            batch = range(first, min(first + BYTE_LANES, targets.stop))
            for target, out in zip(batch, by_haplotype, strict=False):
                if informed[target]:
                    rows = copier.copy(target, out)
                    to_inputs(copier.features, len(rows), len(passes.mismatch))
                    write_dosages(copier.features, rows, network, window.panel.frequency, copier.origin, hidden, out)
            transpose_rows(by_haplotype, np.arange(BYTE_LANES, dtype=np.int32), 0, copier.width, by_row, squares)
            dosages[:, batch.start : batch.stop] = by_row[core.start - copier.origin :][: len(core), : len(batch)]

    among_threads(impute_targets, len(informed))
    dosages[:, ~informed] = np.rint(CERTAIN * window.panel.frequency[core.start : core.stop, None])
    return dosages


@dataclass(eq=False)
class Mosaic:
    reference: Reference
    passes: Passes
    network: Network
    phased = True
    leaves_one_out = True
    _latest: PackedPanel | None = None  # a job's batches of samples, and their phasings, come one after the other

    def reach(self, core: range, typed_rows: NDArray[np.int32]) -> range:
        return flanked(self.reference, core, typed_rows)

    def impute(self, window: Window) -> Dosages:
        core, rows = window.core, window.rows
        inside = rows[slice(*np.searchsorted(rows, [core.start, core.stop]))]
        if len(inside) <= most_typed_sites(self.reference):
            return impute_window(PackedWindow(self._packed(core, rows), window.calls), self.passes, self.network)
        middle, halves = int(inside[len(inside) // 2]), []
        for half in (range(core.start, middle), range(middle, core.stop)):
            reach = self.reach(half, rows)
            own = slice(*np.searchsorted(rows, [reach.start, reach.stop]))
            halves.append(self.impute(Window(core=half, rows=rows[own], calls=window.calls[own])))
        return np.concatenate(halves)

    def _packed(self, core: range, rows: NDArray[np.int32]) -> PackedPanel:
        if not (self._latest and self._latest.core == core and np.array_equal(self._latest.given_rows, rows)):
            self._latest = None  # so that two are never held at once
            self._latest = PackedPanel(self.reference, core, rows)
        return self._latest
