"""Run selection, copying and the network over every haplotype of a window."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genofill_core.compiled.simd import BYTE_LANES, LANES
from genofill_core.compiled.threads import thread_count, thread_map
from genofill_core.data.calls import CERTAIN, NO_CALL, Dosages
from genofill_core.data.reference import Reference
from genofill_core.models.contract import Window
from genofill_core.mosaic.arrays import aligned, read_only, round_up, square_scratch, transpose_rows
from genofill_core.mosaic.copying import PanelArrays, Scratch, WindowRows, copy_alleles
from genofill_core.mosaic.messages import MESSAGE_ROWS, Floats, Hmm
from genofill_core.mosaic.network import HIDDEN, Network, input_count, to_inputs, write_dosages
from genofill_core.mosaic.selection import Matcher, Selector
from genofill_core.mosaic.words import WORD, Targets, as_chunks, typed_words

Result = TypeVar("Result")

_FLANK_CM, _FEWEST_FLANK_SITES, _MOST_FLANK_SITES = 1.0, 64, 8192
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


def flanked(reference: Reference, core: range, typed_rows: NDArray[np.int32]) -> range:
    first, stop = np.searchsorted(typed_rows, [core.start, core.stop])
    near = np.searchsorted(reference.cm, reference.cm[[core.start, core.stop - 1]] + [-_FLANK_CM, _FLANK_CM])
    low, high = np.searchsorted(typed_rows, near)
    low = max(0, np.clip(low, first - _MOST_FLANK_SITES, first - _FEWEST_FLANK_SITES))
    high = min(len(typed_rows), np.clip(high, stop + _FEWEST_FLANK_SITES, stop + _MOST_FLANK_SITES))
    return range(
        int(typed_rows[low]) if low < first else core.start, int(typed_rows[high - 1]) + 1 if high > stop else core.stop
    )


def among_threads(work: Callable[[range], Result], count: int) -> list[Result]:
    """Give each thread one run of the items, so that it sets up its working space once."""
    edges = np.linspace(0, count, min(thread_count(), count) + 1).astype(int).tolist()
    return list(thread_map(work, map(range, edges, edges[1:])))


class PackedWindow:
    """A window in the form that the kernels take."""

    def __init__(self, reference: Reference, window: Window, own_samples: NDArray[np.integer] | None = None) -> None:
        """`own_samples` says which reference sample each target is, so that it doesn't copy itself."""
        panel, core = reference.haplotypes, window.core
        if panel is None or not 0 <= core.start < core.stop <= len(reference.cm):
            raise ValueError(f"mosaic needs haplotypes that cover {core}")
        haplotypes, cm = panel.of(panel.samples), read_only(reference.cm)
        frequency = read_only(reference.frequency.astype(np.float32, copy=False))
        self.core, self.panel = core, PanelArrays(as_chunks(panel.alt), haplotypes, cm, frequency)

        # Uncalled sites at both ends put every row of the core between two typed ones, and complete the last word.
        before = int(len(window.rows) == 0 or window.rows[0] > core.start)
        after = round_up(before + len(window.rows) + 1, WORD) - before - len(window.rows)
        end = max(core.stop, window.rows.max(initial=0))
        typed = np.concatenate([[core.start] * before, window.rows, [end] * (after + 1)]).astype(np.int32)
        self.rows = WindowRows(typed, core.start, core.stop)
        self.targets = Targets.from_calls(np.pad(window.calls, ((before, after), (0, 0)), constant_values=NO_CALL))
        sites = np.minimum(typed[:-1], len(cm) - 1)
        self.typed_cm = cm[sites]
        words = typed_words(panel.alt, haplotypes, sites)
        maf = np.minimum(frequency[sites], 1 - frequency[sites])
        self.matcher = Matcher(words, len(haplotypes), maf, self.targets)
        own = np.full(window.calls.shape[1], -1) if own_samples is None else own_samples
        self._excluded = np.searchsorted(haplotypes, [2 * own, 2 * own + 2]).T.tolist()

    def excluded(self, target: int) -> range:
        return range(*self._excluded[target // 2])


class Copier:
    """One thread's working space."""

    def __init__(self, window: PackedWindow, passes: Passes) -> None:
        self.window, self.passes = window, passes
        prior = 1 / np.float32(len(window.panel.haplotypes))
        self.hmm = Hmm(switch_chances(window.typed_cm, passes.switch_rate), passes.mismatch, prior)
        self.selector = Selector(window.matcher, passes.n_states, passes.horizon)
        (n_words, n_states), n_passes = self.selector.conditioning.donors.shape, len(passes.mismatch)
        self.origin = window.core.start // BYTE_LANES * BYTE_LANES
        self.width = round_up(window.core.stop - self.origin, BYTE_LANES)
        self.features = aligned((self.width // LANES, input_count(n_passes), LANES), np.float32)
        self.scratch = Scratch(
            messages=aligned((MESSAGE_ROWS, n_passes, n_states), np.float32),
            borders=aligned((n_words, n_passes, n_states), np.float32),
            state_bits=aligned((3, n_states), np.uint32),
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


@dataclass(frozen=True, eq=False)
class Mosaic:
    reference: Reference
    passes: Passes
    network: Network
    phased = True
    leaves_one_out = True

    def reach(self, core: range, typed_rows: NDArray[np.int32]) -> range:
        return flanked(self.reference, core, typed_rows)

    def impute(self, window: Window) -> Dosages:
        return impute_window(PackedWindow(self.reference, window), self.passes, self.network)
