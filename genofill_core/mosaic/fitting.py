"""Fit the network by Adam. A layer's units fill one vector, so an example takes about a hundred instructions."""

import math

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.compiled.simd import LANES, load, maximum, prefetch, splat, store, total, where
from genofill_core.mosaic.messages import Floats
from genofill_core.mosaic.network import HIDDEN, Network

_SCHEDULE = ((1e-2, 6), (2e-3, 4), (3e-4, 2))  # learning rate and epochs
_MEAN_DECAY, _SQUARE_DECAY, _EPSILON, _L2 = 0.9, 0.999, 1e-8, 1e-4
_AHEAD = 8  # examples are fetched this long before their use

assert HIDDEN == (LANES, LANES)


def fit(inputs: Floats, answers: NDArray[np.bool_], seed: int) -> Network:
    """Minimise the cross-entropy. The inputs are standardised."""
    if len(inputs) != len(answers):
        raise ValueError(f"{len(answers)} answers for {len(inputs)} examples")
    rng, n_inputs = np.random.default_rng(seed), inputs.shape[1]
    # The rows of all layers, one after the other. The last layer lies along a row, and its bias has a row of its own.
    fans = np.repeat([n_inputs + LANES, 2 * LANES, LANES + 1], [n_inputs + 1, LANES + 1, 2])
    weights = (np.sqrt(6 / fans)[:, None] * rng.uniform(-1, 1, (len(fans), LANES))).astype(np.float32)
    batch_size = int(np.clip(len(answers) // 300, 128, 1024))
    for learning_rate, epochs in _SCHEDULE:
        moments, steps = np.zeros((2, *weights.shape), np.float32), 0
        for _ in range(epochs):
            order = rng.permutation(len(answers))
            steps = _epoch(
                np.ascontiguousarray(inputs), answers, order, batch_size, learning_rate, steps, moments, weights
            )
    return as_network(weights)


def as_network(weights: Floats) -> Network:
    first, second, last = np.split(weights, [-LANES - 3, -2])
    return Network(first.copy(), second.copy(), last.reshape(-1, 1)[: LANES + 1].copy())


@kernel
def sum_gradients(inputs: Floats, answers: NDArray[np.bool_], batch: NDArray[np.int64], weights: Floats) -> Floats:
    n_inputs, last = inputs.shape[1], len(weights) - 2
    second = n_inputs + 1
    gradients, units = np.zeros_like(weights), np.empty((2, LANES), np.float32)
    backwards, zero = np.ascontiguousarray(weights[second : second + LANES].T), splat(np.float32(0))
    for place, example in enumerate(batch):
        prefetch(inputs, (batch[min(place + _AHEAD, len(batch) - 1)], 0))
        one = load(weights, (n_inputs, 0))
        for i in range(n_inputs):
            one += load(weights, (i, 0)) * inputs[example, i]
        store(units, (0, 0), maximum(one, 0))
        two = load(weights, (second + LANES, 0))
        for i in range(LANES):
            two += load(weights, (second + i, 0)) * units[0, i]
        logit = total(maximum(two, 0) * load(weights, (last, 0))) + weights[last + 1, 0]

        miss = np.float32(1 / (1 + math.exp(-logit)) - answers[example])
        if abs(miss) < 1e-12:  # its products would be denormal numbers, which are slow
            continue
        store(gradients, (last, 0), load(gradients, (last, 0)) + maximum(two, 0) * miss)
        gradients[last + 1, 0] += miss
        by_two = where(zero < two, load(weights, (last, 0)) * miss, 0)
        store(units, (1, 0), by_two)
        by_one = zero
        for i in range(LANES):
            store(gradients, (second + i, 0), load(gradients, (second + i, 0)) + by_two * units[0, i])
            by_one += load(backwards, (i, 0)) * units[1, i]
        store(gradients, (second + LANES, 0), load(gradients, (second + LANES, 0)) + by_two)
        by_one = where(zero < one, by_one, 0)
        for i in range(n_inputs):
            store(gradients, (i, 0), load(gradients, (i, 0)) + by_one * inputs[example, i])
        store(gradients, (n_inputs, 0), load(gradients, (n_inputs, 0)) + by_one)
    return gradients


@kernel
def _epoch(
    inputs: Floats,
    answers: NDArray[np.bool_],
    order: NDArray[np.int64],
    batch_size: int,
    learning_rate: float,
    steps: int,
    moments: Floats,
    weights: Floats,
) -> int:
    """Return the number of steps that have now been taken."""
    for start in range(0, len(order), batch_size):
        batch, steps = order[start : start + batch_size], steps + 1
        gradients = sum_gradients(inputs, answers, batch, weights)
        rate = learning_rate * math.sqrt(1 - _SQUARE_DECAY**steps) / (1 - _MEAN_DECAY**steps)
        for i in range(len(weights)):
            for j in range(LANES):
                gradient = (gradients[i, j] + _L2 * weights[i, j]) / len(batch)
                moments[0, i, j] += (1 - _MEAN_DECAY) * (gradient - moments[0, i, j])
                moments[1, i, j] += (1 - _SQUARE_DECAY) * (gradient * gradient - moments[1, i, j])
                weights[i, j] -= rate * moments[0, i, j] / (math.sqrt(moments[1, i, j]) + _EPSILON)
                if abs(weights[i, j]) < 1e-12:  # a dead unit's would decay into denormal numbers too
                    weights[i, j] = 0
    return steps
