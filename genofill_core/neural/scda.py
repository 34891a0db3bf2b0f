"""SCDA, the sparse convolutional denoising autoencoder of Chen and Shi (Genes, 2019), and SCDA+."""

from typing import Any

from genofill_core.neural.architecture import NeuralArchitecture
from genofill_core.neural.layers import Tensor, keras, layers
from genofill_core.neural.options import Design
from genofill_core.neural.tracks import class_count


def body(sites: Tensor, design: Design) -> Tensor:
    def convolve(source: Tensor, filters: int, name: str, l1: float = design.l1, **kwargs: Any) -> Tensor:
        sparse = keras.regularizers.L1(l1)
        return layers.Conv1D(filters, 5, padding="same", kernel_regularizer=sparse, name=name, **kwargs)(source)

    hidden = sites
    for level, filters in enumerate((design.width, 2 * design.width)):
        hidden = convolve(hidden, filters, f"encode{level}", activation="relu")
        hidden = layers.MaxPooling1D(2, name=f"pool{level}")(hidden)
        hidden = layers.Dropout(design.dropout, name=f"encode{level}_dropout")(hidden)
    hidden = convolve(hidden, 4 * design.width, "bridge", activation="relu")
    for level, filters in enumerate((2 * design.width, design.width)):
        hidden = convolve(hidden, filters, f"decode{level}", activation="relu")
        hidden = layers.UpSampling1D(2, name=f"upsample{level}")(hidden)
        hidden = layers.Dropout(design.dropout, name=f"decode{level}_dropout")(hidden)
    # Not from zero, as other outputs start: L1 would erase the layers below before any gradient reached them.
    logits = convolve(hidden, class_count(design.unphased), "output", l1=0 if design.published else design.l1)
    return layers.Cropping1D(design.flank, name="core")(logits)


_ARCHITECTURE = NeuralArchitecture("scda", body)
cores, train, load = _ARCHITECTURE.cores, _ARCHITECTURE.train, _ARCHITECTURE.load
