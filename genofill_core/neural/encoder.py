"""From tracks to a network's inputs. This is everything in a model that is fitted in closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from genofill_core.neural.frame import Frame, near_rows
from genofill_core.neural.linear import Gaussian, Prediction, SampleCovariance, Shrinkage
from genofill_core.neural.options import Design
from genofill_core.neural.tracks import UNKNOWN, Floats, Tracks, class_count

# "sites": (tracks, length + 2 x flank, channels), what is known of each row.
# "prior": (tracks, length, classes), the logits to which the network adds its own.
Inputs = dict[str, Floats]

_LINEAR_CHANNELS = 5  # the last is how far the linear prediction lies from the frequency
_LEAST_CHANCE = 1e-4


def channel_count(design: Design) -> int:
    return class_count(design.unphased) + 1 + _LINEAR_CHANNELS * design.linear_path


@dataclass(frozen=True, eq=False)
class Encoder:
    frame: Frame
    frequency: Floats  # of the frame's near rows
    gaussians: list[Gaussian]  # one for each of the frame's blocks

    @classmethod
    def fit(cls, frame: Frame, shares: Floats, cm: NDArray[np.float64], shrinkage: Shrinkage) -> Self:
        """`shares` is (tracks, frame rows): complete tracks, scaled from 0 to 1."""
        frequency = (shares[:, frame.columns(frame.near)].sum(axis=0) + 0.5) / (len(shares) + 1)
        gaussians = [SampleCovariance(shares[:, columns], cm[columns]).shrink(shrinkage) for columns, _ in frame.blocks]
        return cls(frame, frequency.astype(np.float32), gaussians)

    def weights(self) -> dict[str, NDArray[Any]]:
        weights: dict[str, NDArray[Any]] = {"frequency": self.frequency}
        for block, (rows, gaussian) in enumerate(zip(self.frame.contexts, self.gaussians, strict=True)):
            weights |= {f"linear.{block}.{name}": array for name, array in {"rows": rows, **gaussian.weights()}.items()}
        return weights

    @classmethod
    def from_weights(cls, weights: dict[str, NDArray[Any]], core: range, design: Design, n_rows: int) -> Self:
        blocks = [f"linear.{block}" for block in range(sum(name.endswith(".factor") for name in weights))]
        frame = Frame(design, core, near_rows(core, design, n_rows), [weights[f"{block}.rows"] for block in blocks])
        gaussians = [Gaussian.from_weights(weights[f"{b}.frequency"], weights[f"{b}.factor"]) for b in blocks]
        return cls(frame, weights["frequency"], gaussians)

    def encode(self, tracks: Tracks) -> Inputs:
        frame, design = self.frame, self.frame.design
        classes = class_count(design.unphased)
        near = tracks[:, frame.columns(frame.near)]
        sites = np.eye(classes + 1, dtype=np.float32)[near]  # UNKNOWN is the last class
        frequency = np.broadcast_to(self.frequency, near.shape)
        if design.linear_path:
            share, residual = self._predict(tracks)
            floor = np.maximum(_LEAST_CHANCE, 0.05 * np.minimum(frequency, 1 - frequency) * residual**2)
            chance = share.clip(floor, 1 - floor)
            features = [logit(chance) / 4, (2 * share - 1).clip(-2, 2), np.sqrt(residual), logit(frequency) / 4]
            sites = np.concatenate([sites, np.stack([*features, share - frequency], axis=2)], axis=2)
            prior = self._pad(_logits(chance, residual, classes))[:, design.flank : -design.flank]
        else:
            prior = self.frequency_logits.repeat(len(tracks), axis=0)
        return {"sites": self._pad(sites), "prior": prior}

    @cached_property
    def frequency_logits(self) -> Floats:
        """(1, length, classes): the prior when nothing is observed."""
        design, frequency = self.frame.design, self.frequency[None]
        logits = _logits(frequency, np.ones_like(frequency), class_count(design.unphased))
        logits *= design.frequency_bias or design.linear_path
        return self._pad(logits)[:, design.flank : -design.flank]

    def _pad(self, near: Floats) -> Floats:
        return np.pad(near, ((0, 0), self.frame.padding, (0, 0)))

    def _predict(self, tracks: Tracks) -> Prediction:
        shares, seen = tracks / np.float32(class_count(self.frame.design.unphased) - 1), tracks != UNKNOWN
        parts = [
            [values[:, block] for values in gaussian.predict(shares[:, columns], seen[:, columns])]
            for gaussian, (columns, block) in zip(self.gaussians, self.frame.blocks, strict=True)
        ]
        return Prediction(*np.concatenate(parts, axis=2))


def _logits(share: Floats, residual: Floats, classes: int) -> Floats:
    """Return centred logits whose expected ALT share is `share`."""
    if classes == 2:
        chances = np.stack([1 - share, share], axis=2)
    else:  # Hardy-Weinberg proportions when nothing is known, and the nearest genotypes when all is
        at_random = np.stack([(1 - share) ** 2, 2 * share * (1 - share), share**2], axis=2)
        nearest = np.maximum(0, 1 - np.abs(2 * share[:, :, None] - np.arange(3)))
        chances = nearest + (0.05 + 0.95 * residual[:, :, None]) * (at_random - nearest)
    logits = np.log(np.maximum(chances, _LEAST_CHANCE**2), dtype=np.float32)
    return np.asarray(logits - logits.mean(axis=2, keepdims=True))
