"""Phase against a panel, and impute with the models that it has for each stretch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.filling.imputer import Imputer, Layers, median_missing_rate, place_of
from genofill.imputation.workspace import Samples, Workspace, typed_within
from genofill.quality import ModelUse
from genofill_core.data.calls import CERTAIN, Calls, Dosages
from genofill_core.data.cohort import CohortChromosome
from genofill_core.data.reference import Reference
from genofill_core.errors import InputError
from genofill_core.models.contract import Model
from genofill_core.phasing import impute_phasings, phase
from genofill_core.phasing.ordering import HAPLOTYPES_EXCHANGED
from models_store.choice import FREQUENCIES, Choice, choose, no_model_error, parse_pins
from models_store.loading import held_out_r2, load_model
from models_store.panels import Panel

CHUNK_ROWS = 32768  # small models' cores are grouped up to this, and larger ones are cut at it
_WANTED_CM, MOST_GROWTH = 3, 2  # where sites are dense, a chunk grows, or most of the work would go into its flanks


@dataclass(eq=False)
class PanelImputer(Imputer):
    """Its layers are phasings."""

    _loaded: dict[str, Model] = field(default_factory=dict)

    @staticmethod
    def cut(
        work: Workspace, chromosome: CohortChromosome, reference: Reference, rows: range
    ) -> Iterator[tuple[range, dict[str, Any]]]:
        options, panel = work.job.options, _panel(work)
        choices = choose(
            panel,
            reference.chromosome,
            rows,
            partial(median_missing_rate, chromosome),
            architecture=options.architecture,
            phased=not chromosome.has_unphased,
            pins=parse_pins(panel, options.models) if options.models else None,
        )
        work.plan.models += [_model_use(choice, place_of(chromosome, reference, choice.rows)) for choice in choices]
        return _panel_chunks(reference, rows, choices, chromosome.has_unphased)

    @staticmethod
    def refusal(work: Workspace) -> InputError:
        return no_model_error(_panel(work), work.job.options.architecture)

    def first_pass(self, typed: range, calls: Calls, samples: Samples) -> Layers:
        view = self.view
        return phase(view.reference, view.rows_of(typed), calls) if view.chunk.has_first_pass and typed else calls[None]

    def exchange(self, layers: Layers) -> Layers:
        return HAPLOTYPES_EXCHANGED[layers]

    def impute(self, core: range, typed: range, layers: Layers) -> Dosages:
        view, rows, pieces = self.view, self.view.rows_of(typed), []
        for choice in view.chunk.choices:
            if own := range(max(core.start, choice.start_row), min(core.stop, choice.stop_row)):
                model = self._model(choice)
                reach = model.reach(own, view.chromosome.rows)
                read = slice(*np.searchsorted(rows, [reach.start, reach.stop]))
                dosages = impute_phasings(model, own, rows[read], layers[: None if model.phased else 1, read])
                pieces.append(_unordered(dosages) if model.phased and not view.chunk.phased else dosages)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def window(self, with_keras: bool = True) -> range:
        window, chromosome, choices = super().window(), self.view.chromosome, self.view.chunk.choices
        for choice in choices[:1] + choices[1:][-1:]:
            if with_keras or not choice.needs_keras:
                reach = typed_within(chromosome, self._model(choice).reach(choice.rows, chromosome.rows))
                window = range(min(window.start, reach.start), max(window.stop, reach.stop))
        return window

    def leaves_one_out(self) -> NDArray[np.bool_]:
        chunk = self.view.chunk
        flags = [self._model(choice).leaves_one_out and chunk.phased for choice in chunk.choices]
        return np.repeat(flags, [len(choice.rows) for choice in chunk.choices])

    def held_out_r2(self) -> NDArray[np.float32]:
        return np.concatenate([held_out_r2(_panel(self.view.work), one, one.rows) for one in self.view.chunk.choices])

    def _model(self, choice: Choice) -> Model:
        if choice.model_id not in self._loaded:
            self._loaded[choice.model_id] = load_model(_panel(self.view.work), choice.model_id, self.view.reference)
        return self._loaded[choice.model_id]


def _panel(work: Workspace) -> Panel:
    assert work.panel is not None
    return work.panel


def _model_use(choice: Choice, place: str) -> ModelUse:
    shared = choice.model_dump(include={"architecture", "missing_rate_bin", "missing_rate"})
    return ModelUse(
        id=choice.model_id, pin=choice.pin, region=place, why=choice.reason, held_out_mse=choice.mse, **shared
    )


def _panel_chunks(
    reference: Reference, wanted: range, choices: list[Choice], unphased: bool
) -> Iterator[tuple[range, dict[str, Any]]]:
    needs_phasing = unphased and any(choice.phased and choice.model_id != FREQUENCIES for choice in choices)
    pieces = [
        choice.model_copy(update={"start_row": rows.start, "stop_row": rows.stop})
        for choice in choices
        for rows in reference.cut(choice.rows, _chunk_rows(reference, choice))
    ]
    covered = wanted.start
    for phased, run in groupby(pieces, lambda choice: choice.phased and (needs_phasing or not unphased)):
        for group in _neighbours(list(run)):
            if covered < group[0].start_row:
                yield range(covered, group[0].start_row), {"is_modelled": False}
            covered = group[-1].stop_row
            details = {"choices": group, "phased": phased, "has_first_pass": needs_phasing}
            yield range(group[0].start_row, covered), details
    if covered < wanted.stop:
        yield range(covered, wanted.stop), {"is_modelled": False}


def _chunk_rows(reference: Reference, choice: Choice) -> int:
    per_cm = len(choice.rows) / max(reference.cm[choice.stop_row - 1] - reference.cm[choice.start_row], 1e-6)
    return CHUNK_ROWS if choice.needs_keras else int(np.clip(_WANTED_CM * per_cm, CHUNK_ROWS, MOST_GROWTH * CHUNK_ROWS))


def _neighbours(choices: list[Choice]) -> list[list[Choice]]:
    groups: list[list[Choice]] = []
    for choice in choices:
        touches = groups and groups[-1][-1].stop_row == choice.start_row
        if not touches or choice.stop_row - groups[-1][0].start_row > CHUNK_ROWS:
            groups.append([])
        groups[-1].append(choice)
    return groups


def _unordered(dosages: Dosages) -> Dosages:
    """From each haplotype's chance of ALT to the chances of at least one ALT and of two."""
    first, second = dosages[:, 0::2].astype(np.uint16), dosages[:, 1::2].astype(np.uint16)
    both = (first * second + CERTAIN // 2) // CERTAIN
    return np.stack([first + second - both, both], axis=2).astype(np.uint8).reshape(dosages.shape)
