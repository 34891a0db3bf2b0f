"""A trained STICI or SCDA as a `Model`."""

import threading
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from genofill_core.compiled.threads import thread_map
from genofill_core.data.calls import PLOIDY, Dosages
from genofill_core.data.reference import Reference
from genofill_core.errors import InputError
from genofill_core.models.contract import Trained, Window
from genofill_core.neural.calibration import Calibration, Logits
from genofill_core.neural.encoder import Encoder
from genofill_core.neural.network import Body, Network
from genofill_core.neural.options import Design
from genofill_core.neural.tracks import UNKNOWN, to_dosages, to_tracks

FORMAT = 1  # of a model's config and weights
_SAMPLES_AT_ONCE = 256

# Building and compiling a network takes seconds, and assigning its weights milliseconds. So models of one shape share
# a network, one at a time.
_network = lru_cache(maxsize=6)(Network)
_NETWORK_LOCK = threading.Lock()


class NeuralModel:
    leaves_one_out = False

    def __init__(self, body: Body, trained: Trained, reference: Reference) -> None:
        if trained.config.get("format") != FORMAT:
            raise InputError(
                f"This model's weights are in format {trained.config.get('format')}, and this version of genofill "
                f"reads format {FORMAT}. Upgrade genofill, or train the model again."
            )
        self._body, self._weights = body, trained.weights
        self._design = Design.model_validate(trained.config["design"])
        self._calibration = Calibration.model_validate(trained.config["calibration"])
        with threadpool_limits(1):
            self._encoder = Encoder.from_weights(trained.weights, trained.core, self._design, len(reference.variants))
        self.phased = not self._design.unphased

    def reach(self, core: range, typed_rows: NDArray[np.int32]) -> range:
        return self._encoder.frame.reach

    def impute(self, window: Window) -> Dosages:
        frame = self._encoder.frame
        _, typed, columns = np.intersect1d(window.rows, frame.rows, assume_unique=True, return_indices=True)
        wanted = slice(window.core.start - frame.core.start, window.core.stop - frame.core.start)

        def impute_from(first_sample: int) -> Dosages:
            calls = window.calls[:, first_sample : first_sample + _SAMPLES_AT_ONCE]
            observed = to_tracks(calls[typed], self._design.unphased)
            tracks = np.full((len(observed), len(frame.rows)), UNKNOWN, np.int8)
            tracks[:, columns] = observed
            inputs = self._encoder.encode(tracks)
            with _NETWORK_LOCK:
                network = _network(self._body, self._design, frame.length)
                network.assign(self._weights)
                logits = Logits(self._encoder.frequency_logits, inputs["prior"], network.logits(inputs, self._weights))
            if self._design.frequency_bias:  # with nothing to go on, what a network adds is only its drift
                blind = (tracks == UNKNOWN).all(axis=1)
                logits.network[blind] = logits.prior[blind]
            chances = self._calibration.chances(logits)[:, wanted]
            return to_dosages(chances, haploid=PLOIDY[calls].max(axis=0, initial=0) == 1)

        with threadpool_limits(1):  # the matrices are small, and BLAS's idle threads would spin on Keras's cores
            parts = list(thread_map(impute_from, range(0, window.calls.shape[1], _SAMPLES_AT_ONCE)))
        return np.concatenate(parts, axis=1) if parts else np.empty((len(window.core), 0), np.uint8)
