"""Both networks and the loss, with fixed weights and inputs. It is run under each backend."""

import sys

import numpy as np

from genofill_core.neural import losses, scda, stici
from genofill_core.neural.layers import keras
from genofill_core.neural.network import Network
from genofill_core.neural.options import design
from tests.neural.lab import TINY


def outputs():
    found = {"backend": keras.backend.backend()}
    for name, body in {"stici": stici.body, "scda": scda.body}.items():
        rng, network = np.random.default_rng(0), Network(body, design(name, TINY), 32)
        weights = {
            key: rng.uniform(0.5, 1, old.shape)
            if key.endswith(("variance", "gamma"))
            else rng.normal(0, 0.2, old.shape)
            for key, old in sorted(network.weights().items())
        }
        network.assign(weights)
        inputs = {key: rng.normal(size=(3, *x.shape[1:])).astype(np.float32) for key, x in network.model.input.items()}
        found[name] = network.logits(inputs, weights)
    targets = np.eye(2, dtype=np.float32)[rng.integers(2, size=(3, 32))]
    found["loss"] = np.array(losses.stici_rsq_loss(*map(keras.ops.convert_to_tensor, (targets, found["scda"]))))
    return found


if __name__ == "__main__":
    np.savez(sys.argv[1], **outputs())
