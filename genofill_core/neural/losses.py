"""What training minimises. Targets are one-hot where a row counts, and zero elsewhere."""

import numpy as np

from genofill_core.neural.layers import Tensor, ops

_THETA = 0.5  # the STICI paper's weight of cross-entropy against KL divergence
_RSQ_WEIGHT = 0.1
_TINY = 1e-7


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    return _track_mean(-targets * ops.log_softmax(logits), targets)


def kl_divergence(targets: Tensor, logits: Tensor) -> Tensor:
    return _track_mean(targets * (ops.log(ops.maximum(targets, _TINY)) - ops.log_softmax(logits)), targets)


def stici_loss(targets: Tensor, logits: Tensor) -> Tensor:
    return _THETA * cross_entropy(targets, logits) + (1 - _THETA) * kl_divergence(targets, logits)


def mach_rsq(targets: Tensor, logits: Tensor) -> Tensor:
    """The mean over the rows that vary in this batch, each around its true frequency there and capped at 1."""
    shares = ops.convert_to_tensor(np.linspace(0, 1, logits.shape[-1], dtype=np.float32))
    counted = ops.sum(targets, axis=-1)
    truth, dosage = ops.sum(targets * shares, axis=-1), ops.sum(ops.softmax(logits) * shares, axis=-1)
    frequency = ops.sum(truth, axis=0) / ops.maximum(ops.sum(counted, axis=0), 1)
    true_spread, spread = (ops.sum(counted * ops.square(each - frequency), axis=0) for each in (truth, dosage))
    varies = ops.cast(true_spread > _TINY, spread.dtype)
    rsq = ops.minimum(spread / ops.maximum(true_spread, _TINY), 1)
    return ops.sum(varies * rsq) / ops.maximum(ops.sum(varies), 1)


def stici_rsq_loss(targets: Tensor, logits: Tensor) -> Tensor:
    return stici_loss(targets, logits) + _RSQ_WEIGHT * (1 - mach_rsq(targets, logits))


def _track_mean(terms: Tensor, targets: Tensor) -> Tensor:
    """Each track weighs the same, so that the bins with most hidden don't drown the others."""
    return ops.sum(terms, axis=(1, 2)) / ops.maximum(ops.sum(targets, axis=(1, 2)), 1)
