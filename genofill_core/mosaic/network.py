"""The small network that gives an uncertain allele's calibrated chance of being the minor one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel
from genofill_core.compiled.simd import LANES, load, maximum, minimum, rough_log2, splat, store
from genofill_core.data.calls import CERTAIN
from genofill_core.mosaic.copying import COPIED, N_SHARED, PER_PASS
from genofill_core.mosaic.messages import Floats

HIDDEN = (16, 16)  # multiples of 4

_LOGIT_LIMIT, _LOGIT_STEPS = 8, 256
_LOGITS = np.arange(-_LOGIT_LIMIT * _LOGIT_STEPS, _LOGIT_LIMIT * _LOGIT_STEPS + 1) / _LOGIT_STEPS
_PERCENT = np.rint(CERTAIN / (1 + np.exp(-_LOGITS))).astype(np.uint8)
_FLOOR = np.float32(1e-5)


class Network(NamedTuple):
    """Each layer is (inputs + 1, outputs), with the biases last."""

    first: Floats
    second: Floats
    last: Floats


def input_count(n_passes: int) -> int:
    return (PER_PASS + 1) * n_passes + N_SHARED


@kernel
def to_inputs(features: Floats, n_uncertain: int, n_passes: int) -> None:
    """In place: take each feature's logarithm (a copied weight's logit), and append the copied weights themselves."""
    n_features = PER_PASS * n_passes + N_SHARED
    for block in range((n_uncertain + LANES - 1) // LANES):
        for i in range(n_features):
            value = maximum(load(features, (block, i, 0)), 0)
            logarithm = rough_log2(value + _FLOOR)
            if i < PER_PASS * n_passes and i % PER_PASS == COPIED:
                store(features, (block, n_features + i // PER_PASS, 0), value)
                logarithm = logarithm - rough_log2(maximum(splat(np.float32(1)) - value, 0) + _FLOOR)
            store(features, (block, i, 0), logarithm)


@inlined
def _layer(inputs: Floats, block: int, weights: Floats, out: Floats, out_block: int) -> None:
    n_inputs = len(weights) - 1
    for j in range(0, weights.shape[1], 4):  # four sums at once hide the latency of each
        a, b = splat(weights[n_inputs, j]), splat(weights[n_inputs, j + 1])
        c, d = splat(weights[n_inputs, j + 2]), splat(weights[n_inputs, j + 3])
        for i in range(n_inputs):
            value = load(inputs, (block, i, 0))
            a, b = a + value * weights[i, j], b + value * weights[i, j + 1]
            c, d = c + value * weights[i, j + 2], d + value * weights[i, j + 3]
        store(out, (out_block, j, 0), maximum(a, 0))
        store(out, (out_block, j + 1, 0), maximum(b, 0))
        store(out, (out_block, j + 2, 0), maximum(c, 0))
        store(out, (out_block, j + 3, 0), maximum(d, 0))


@kernel
def write_dosages(
    inputs: Floats,
    rows: NDArray[np.int32],
    network: Network,
    frequency: Floats,
    origin: int,
    hidden: Floats,
    out: NDArray[np.uint8],
) -> None:
    """Set out[row - origin] to the ALT dosage of each of these rows."""
    first, second, last = network
    for block in range((len(rows) + LANES - 1) // LANES):
        _layer(inputs, block, first, hidden, 0)
        _layer(hidden, 0, second, hidden, 1)
        logit = splat(last[-1, 0])
        for i in range(len(last) - 1):
            logit += load(hidden, (1, i, 0)) * last[i, 0]
        step = (logit + _LOGIT_LIMIT) * _LOGIT_STEPS + 0.5
        store(hidden, (0, 0, 0), minimum(maximum(step, 0), len(_PERCENT) - 1))
        for lane in range(min(LANES, len(rows) - block * LANES)):
            row = rows[block * LANES + lane]
            percent = _PERCENT[min(np.uint32(hidden[0, 0, lane]), len(_PERCENT) - 1)]
            out[row - origin] = percent if frequency[row] <= 0.5 else CERTAIN - percent
