"""The parts that both networks use."""

import os
from typing import Any

from genofill_core.neural.hardware import keras_environment
from genofill_core.neural.options import Design

os.environ.update(keras_environment())

import keras
from keras import layers, ops

# Every other module takes Keras from here, so that its settings come first.
__all__ = ["PerSite", "Tensor", "keras", "layers", "ops", "output_initializer"]

Tensor = Any


class PerSite(layers.Layer):  # type: ignore[misc]
    """Adds a learned vector to each site: a position embedding, or a bias."""

    def __init__(self, spread: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spread = spread

    def build(self, input_shape: tuple[int, ...]) -> None:
        initializer = keras.initializers.RandomNormal(stddev=self.spread)
        self.vectors = self.add_weight(name="vectors", shape=input_shape[1:], initializer=initializer)

    def call(self, inputs: Tensor) -> Tensor:
        return inputs + self.vectors


def output_initializer(design: Design) -> str:
    """From zero, a network can only add to its prior. LAMB can't start there: it scales steps by the weights."""
    return "zeros" if design.optimizer == "adam" and not design.published else "glorot_uniform"
