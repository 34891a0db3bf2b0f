"""A Keras model with steps of one fixed shape, whose weights can be replaced by those of any region."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from genofill_core.neural.encoder import Inputs, channel_count
from genofill_core.neural.hardware import device
from genofill_core.neural.layers import PerSite, Tensor, keras, layers, output_initializer
from genofill_core.neural.options import Design
from genofill_core.neural.tracks import Floats, class_count

Body = Callable[[Tensor, Design], Tensor]  # from the "sites" input to logits, without the flanks
Weights = dict[str, NDArray[Any]]
Result = TypeVar("Result")

_SHORTCUT_WIDTH = 16
_DENSE_DROPOUT = 0.2


def build(body: Body, design: Design, length: int, precision: str) -> keras.Model:
    classes = class_count(design.unphased)
    sites = keras.Input((length + 2 * design.flank, channel_count(design)), name="sites")
    prior = keras.Input((length, classes), name="prior")
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        paths = [prior, body(sites, design)]
        if design.linear_path:
            paths.append(_shortcut(sites, design))
        if design.linear_path and design.dense_path:
            paths.append(_dense_path(sites, design, length))
    finally:
        keras.config.set_dtype_policy(previous)
    logits = layers.Add(name="logits", dtype="float32")(paths)
    if design.frequency_bias and not design.linear_path:
        logits = PerSite(0.0, name="site_bias", dtype="float32")(logits)
    return keras.Model({"sites": sites, "prior": prior}, logits, name=design.architecture)


def _shortcut(sites: Tensor, design: Design) -> Tensor:
    """Looks at one row at a time, and learns in a few steps how far to trust its linear prediction."""
    hidden = layers.Dense(_SHORTCUT_WIDTH, "tanh", name="shortcut_hidden")(sites[:, design.flank : -design.flank])
    classes = class_count(design.unphased)
    return layers.Dense(classes, kernel_initializer=output_initializer(design), name="shortcut")(hidden)


def _dense_path(sites: Tensor, design: Design, length: int) -> Tensor:
    """Looks at all rows at once, and learns the haplotypes that no sum of pairwise links describes."""
    hidden = layers.Dense(design.dense_path, "relu", name="site_mixer")(sites[:, :, -1])
    hidden = layers.Dropout(_DENSE_DROPOUT, name="mixer_dropout")(hidden)
    towards_alt = layers.Dense(length, kernel_initializer=output_initializer(design), name="site_unmixer")(hidden)
    slopes = np.linspace(-1, 1, class_count(design.unphased)).tolist()
    return keras.ops.stack([slope * towards_alt for slope in slopes], axis=2)


class BatchSize:
    """Halves itself, for good, each time that the device runs out of memory."""

    def __init__(self, size: int) -> None:
        self.size = size

    def run(self, work: Callable[[int], Result], recover: Callable[[], None]) -> Result:
        while True:
            try:
                return work(self.size)
            except Exception as error:
                if self.size == 1 or not _is_out_of_memory(error):
                    raise
            self.size //= 2
            recover()  # JAX gives its variables away to a step, and a failed step doesn't give them back


def _is_out_of_memory(error: Exception) -> bool:
    """By name, so that neither backend has to be imported."""
    return type(error).__name__ in {"MemoryError", "ResourceExhaustedError"} or "RESOURCE_EXHAUSTED" in str(error)


class Network:
    def __init__(self, body: Body, design: Design, length: int) -> None:
        self.model = build(body, design, length, device().precision)
        self.model.jit_compile = design.xla or device().is_gpu or device().backend == "jax"
        self.variables = {
            f"network.{layer.name}.{variable.name}": variable
            for layer in self.model.layers
            for variable in layer.weights
        }
        self.predict_batch = BatchSize(design.batch * (8 if device().is_gpu else 2))

    def weights(self) -> Weights:
        return {name: np.array(variable.numpy()) for name, variable in self.variables.items()}

    def assign(self, weights: Mapping[str, NDArray[Any]]) -> None:
        for name, variable in self.variables.items():
            variable.assign(weights[name])

    def logits(self, inputs: Inputs, weights: Weights) -> Floats:
        """Run with these weights, which are already assigned."""

        def in_batches(size: int) -> Floats:
            n_tracks = len(inputs["sites"])
            batches = np.arange(-(-n_tracks // size) * size).reshape(-1, size) % n_tracks  # the last is filled up
            parts = [self.model.predict_on_batch({name: x[batch] for name, x in inputs.items()}) for batch in batches]
            return np.concatenate(parts)[:n_tracks]

        return self.predict_batch.run(in_batches, lambda: self.assign(weights))
