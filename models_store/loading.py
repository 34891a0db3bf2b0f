"""From a choice to a model that is ready to impute."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from genofill_core.data.calls import CERTAIN, Dosages
from genofill_core.data.reference import Reference
from genofill_core.models.contract import Model, Trained, Window, architecture
from genofill_core.models.registry import NEED_HAPLOTYPES
from models_store.bundles import WEIGHTS_FILE, Bundle, get_bundle
from models_store.choice import FREQUENCIES, Choice
from models_store.files import verify
from models_store.panels import Panel

MAX_CACHED_MODELS = 8  # Keras models, which take seconds to build and compile

_cached: OrderedDict[str, Model] = OrderedDict()  # by id, the least recently used first
_cache_lock = Lock()


@dataclass(eq=False)
class FrequencyModel:
    """Gives every haplotype the panel's allele frequency. It serves where no trained model does better."""

    frequency: NDArray[np.float32]
    phased: bool = True
    leaves_one_out: bool = True

    def reach(self, core: range, typed_rows: NDArray[np.int32]) -> range:
        return core

    def impute(self, window: Window) -> Dosages:
        dosage = np.rint(CERTAIN * self.frequency[window.core.start : window.core.stop]).astype(np.uint8)
        return np.repeat(dosage[:, None], 2 * window.calls.shape[1], axis=1)


def load_model(panel: Panel, model_id: str, reference: Reference) -> Model:
    """`reference` is `panel.reference` of the model's chromosome."""
    if model_id == FREQUENCIES:
        return FrequencyModel(reference.frequency)
    bundle = get_bundle(panel, reference.chromosome, model_id)
    if bundle.manifest.architecture in NEED_HAPLOTYPES:
        return _load(bundle, reference)
    with _cache_lock:
        if model_id not in _cached:  # it must not keep the haplotypes' pages in memory
            _cached[model_id] = _load(bundle, replace(reference, haplotypes=None))
        _cached.move_to_end(model_id)
        if len(_cached) > MAX_CACHED_MODELS:
            _cached.popitem(last=False)
        return _cached[model_id]


def held_out_r2(panel: Panel, choice: Choice, rows: range) -> NDArray[np.float32]:
    """Return each row's r2 on the panel's scoring samples, NaN where it is unknown. `rows` lie within the choice's."""
    if choice.model_id == FREQUENCIES:
        return np.zeros(len(rows), np.float32)
    bundle = get_bundle(panel, choice.chromosome, choice.model_id)
    return bundle.row_scores(choice.scored_bin, rows).r2.astype(np.float32)


def read_trained(bundle: Bundle) -> Trained:
    manifest = bundle.manifest
    verify(bundle.path, {WEIGHTS_FILE: manifest.files[WEIGHTS_FILE]}, f"model {bundle.id}")
    weights = load_file(bundle.path / WEIGHTS_FILE)
    return Trained(core=manifest.core, bin=manifest.missing_rate_bin, config=manifest.config, weights=weights)


def _load(bundle: Bundle, reference: Reference) -> Model:
    return architecture(bundle.manifest.architecture).load(read_trained(bundle), reference)
