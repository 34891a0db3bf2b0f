import numpy as np

from genofill_core.mosaic.fitting import as_network, fit, sum_gradients


def logits(network, inputs):
    for layer in network[:2]:
        inputs = np.maximum(inputs @ layer[:-1] + layer[-1], 0)
    return inputs @ network.last[:-1, 0] + network.last[-1, 0]


def test_gradients_equal_the_slopes_of_the_cross_entropy():
    rng = np.random.default_rng(0)
    inputs, answers = rng.normal(size=(30, 5)).astype(np.float32), rng.random(30) < 0.5
    weights, batch = rng.normal(0, 0.4, (25, 16)).astype(np.float32), rng.permutation(30)[:20]

    def loss(weights):
        own = logits(as_network(weights), inputs[batch])
        return np.sum(np.logaddexp(0, own) - own * answers[batch])

    nudges = 1e-7 * np.eye(weights.size).reshape(-1, *weights.shape)
    slopes = [(loss(weights + nudge) - loss(weights - nudge)) / 2e-7 for nudge in nudges]
    np.testing.assert_allclose(sum_gradients(inputs, answers, batch, weights).ravel(), slopes, atol=1e-4)


def test_a_fit_finds_chances_that_no_straight_line_could():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(30_000, 4)).astype(np.float32)
    chances = 1 / (1 + np.exp(-2 * inputs[:, 0] * inputs[:, 1]))
    network = fit(inputs, rng.random(len(chances)) < chances, seed=1)
    assert np.abs(1 / (1 + np.exp(-logits(network, inputs))) - chances).mean() < 0.03
