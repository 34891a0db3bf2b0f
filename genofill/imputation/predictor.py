"""The models of one region, used as one."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.plan import Region
from genofill.imputation.workspace import Samples, Workspace, typed_within
from genofill_core.data.calls import CERTAIN, Calls, Dosages
from genofill_core.data.cohort import CohortChromosome, Ploidy
from genofill_core.data.reference import Reference
from genofill_core.models.contract import Model
from genofill_core.phasing import impute_phasings, phase
from genofill_core.phasing.pure_lines import homozygous_sites
from genofill_core.phasing.self_panel import complete
from genofill_core.writers.settle import Rows
from models_store.choice import Choice
from models_store.loading import held_out_r2, load_model

FLANK_SITES = 256  # typed sites on each side, where no model says how far it reads


@dataclass(eq=False)
class Predictor:
    work: Workspace
    region: Region
    _loaded: dict[str, Model] = field(default_factory=dict)

    @property
    def chromosome(self) -> CohortChromosome:
        return self.work.cohort.chromosomes[self.region.chromosome]

    @cached_property
    def reference(self) -> Reference:
        reference = self.work.reference(self.chromosome)
        assert reference is not None
        return reference

    @cached_property
    def typed(self) -> range:
        """The typed sites of the core."""
        return typed_within(self.chromosome, self.region.rows)

    @cached_property
    def models(self) -> list[tuple[Choice, Model]]:
        return [(choice, self._load(choice)) for choice in self.region.choices]

    def window(self, with_keras: bool = True) -> range:
        """Return the typed sites of the core and its flanks."""
        rows = self.chromosome.rows
        reaches = [
            typed_within(self.chromosome, self._load(choice).reach(choice.rows, rows))
            for choice in (self.region.choices[:1] + self.region.choices[1:][-1:])
            if with_keras or not choice.needs_keras
        ]
        start = min([self.typed.start - FLANK_SITES, *(reach.start for reach in reaches)])
        stop = max([self.typed.stop + FLANK_SITES, *(reach.stop for reach in reaches)])
        return range(max(0, start), min(len(rows), stop))

    def rows_of(self, typed: range) -> NDArray[np.int32]:
        return self.chromosome.rows[typed.start : typed.stop]

    def phase(self, typed: range, calls: Calls) -> NDArray[np.uint8]:
        """Return (phasings, sites, samples); just the calls themselves if this region is not phased by us."""
        if not self.region.needs_phasing or not typed:
            return calls[None]
        return phase(self.reference, self.rows_of(typed), calls)

    def complete(self, typed: range, calls: Calls, samples: Samples) -> Dosages:
        """With no panel, learn from the calls themselves."""
        rows = self.rows_of(typed)
        return complete(calls, self.reference.cm[rows], self.reference.site[rows], self.work.is_pure[samples])

    def homozygous(
        self, rows: NDArray[np.integer], typed: range, calls: Calls, samples: Samples
    ) -> NDArray[np.bool_] | None:
        """Return (rows, samples): where a pure line is homozygous at the typed sites on both sides."""
        if not (is_pure := self.work.is_pure[samples]).any():
            return None
        known = self.rows_of(typed)
        at_typed = homozygous_sites(calls, self.reference.cm[known], self.reference.frequency[known], is_pure)
        padded = np.vstack([is_pure, at_typed, is_pure])
        return np.asarray(padded[np.searchsorted(known, rows, "right")] & padded[np.searchsorted(known, rows) + 1])

    def impute(self, core: range, typed: range, phasings: NDArray[np.uint8]) -> Dosages:
        rows, pieces = self.rows_of(typed), []
        for choice, model in self.models:
            if not (own := range(max(core.start, choice.start_row), min(core.stop, choice.stop_row))):
                continue
            reach = model.reach(own, self.chromosome.rows)
            read = slice(*np.searchsorted(rows, [reach.start, reach.stop]))
            dosages = impute_phasings(model, own, rows[read], phasings[: None if model.phased else 1, read])
            pieces.append(_unordered(dosages) if model.phased and not self.region.phased else dosages)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def describe(self, rows: NDArray[np.integer], typed: range) -> Rows:
        """Describe some panel rows, given calls at the `typed` sites."""
        line = np.full(len(rows), -1, np.int64)
        typed_rows = self.rows_of(typed)
        inside = np.flatnonzero(np.isin(typed_rows, rows, kind="table"))
        line[np.searchsorted(rows, typed_rows[inside])] = inside
        position = self.reference.variants["position"].to_numpy()[rows]
        return Rows(site=self.reference.site[rows], position=position, typed=line, phased=self.region.phased)

    def ploidy(self, samples: Samples) -> Ploidy:
        return replace(self.chromosome.ploidy, copies=self.chromosome.ploidy.copies[:, samples])

    def leaves_one_out(self) -> NDArray[np.bool_]:
        """For each row of the region."""
        if not self.models:
            return np.zeros(len(self.region.rows), bool)
        flags = [model.leaves_one_out and self.region.phased for _, model in self.models]
        return np.repeat(flags, [len(choice.rows) for choice, _ in self.models])

    def held_out_r2(self) -> NDArray[np.float32]:
        if not (panel := self.work.panel):
            return np.full(len(self.region.rows), np.nan, np.float32)
        return np.concatenate([held_out_r2(panel, choice, choice.rows) for choice in self.region.choices])

    def _load(self, choice: Choice) -> Model:
        assert self.work.panel is not None
        if choice.model_id not in self._loaded:
            self._loaded[choice.model_id] = load_model(self.work.panel, choice.model_id, self.reference)
        return self._loaded[choice.model_id]


def _unordered(dosages: Dosages) -> Dosages:
    """Turn each haplotype's chance of ALT into the chances of at least one ALT and of two."""
    first, second = dosages[:, 0::2].astype(np.uint16), dosages[:, 1::2].astype(np.uint16)
    both = (first * second + CERTAIN // 2) // CERTAIN
    return np.stack([first + second - both, both], axis=2).astype(np.uint8).reshape(dosages.shape)
