"""Masked reference tracks to learn from and to tune on."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from genofill_core.models.bins import MissingRateBin
from genofill_core.models.contract import TrainingTask
from genofill_core.models.masks import draw_mask
from genofill_core.neural.encoder import Encoder, Inputs
from genofill_core.neural.frame import Frame
from genofill_core.neural.linear import SampleCovariance, Shrinkage
from genofill_core.neural.tracks import UNKNOWN, Floats, Tracks, class_count, to_tracks

_FOLDS = 5
_TRACKS_PER_MASK = 4  # the linear path solves once for each mask
_MOST_SAMPLES = 20_000  # of a split; more would cost memory and never be reached
_SHRINKAGES: dict[str, Any] = {"ridge": (1e-4, 1e-3, 0.03, 0.1, 0.3), "components": (4,), "reach": (0.05, 0.15, 2.0)}


@dataclass(frozen=True, eq=False)
class Batch:
    inputs: Inputs
    targets: Floats  # (tracks, length, classes): one-hot where a row counts, and zero elsewhere

    def __len__(self) -> int:
        return len(self.targets)

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        inputs = {name: np.concatenate([batch.inputs[name] for batch in batches]) for name in batches[0].inputs}
        return cls(inputs, np.concatenate([batch.targets for batch in batches]))


@dataclass(frozen=True, eq=False)
class SplitTracks:
    tracks: Tracks  # what the reference file said
    shares: Floats  # the same from 0 to 1, with the panel's filling of the missing calls
    sample: NDArray[np.intp]  # (tracks,), counting from 0

    @classmethod
    def read(cls, task: TrainingTask, samples: NDArray[np.int32], frame: Frame) -> Self:
        haplotypes, unphased = task.reference.haplotypes, frame.design.unphased
        assert haplotypes is not None
        samples = np.random.default_rng(task.seed).permutation(samples)[:_MOST_SAMPLES]
        per_sample = 1 if unphased else 2
        present = (np.arange(per_sample) < haplotypes.ploidy[samples, None]).ravel()
        tracks, complete = (
            np.concatenate(
                [
                    to_tracks(haplotypes.calls(frame.reach, some, filled)[frame.rows - frame.reach.start], unphased)
                    for some in np.array_split(samples, len(samples) // 1024 + 1)
                ]
            )[present]
            for filled in (False, True)
        )
        return cls(tracks, complete / np.float32(class_count(unphased) - 1), np.flatnonzero(present) // per_sample)


class Examples:
    """A track is never encoded by a linear path that has seen its sample, or the network would trust it too much."""

    def __init__(self, task: TrainingTask, frame: Frame, tuning_size: int, search_until: float) -> None:
        self.frame, self.bins, self._design, self._seed = frame, task.wanted[frame.core], frame.design, task.seed
        self._reference, self._cm = task.reference, task.reference.cm[frame.rows]
        self._training, self._tuning = (
            SplitTracks.read(task, task.training, frame),
            SplitTracks.read(task, task.tuning, frame),
        )
        self._tracks_per_mask = _TRACKS_PER_MASK if frame.design.linear_path else 1

        rng = np.random.default_rng(task.seed)
        truth = self._tuning.tracks[np.arange(tuning_size) % len(self._tuning.tracks)]
        masked = [self._hide(truth, bin_, rng) for bin_ in self.bins]
        self.shrinkage = self._choose_shrinkage(truth, masked, search_until) if frame.blocks else Shrinkage()
        whole = self._fit(self._training.shares)
        self.frequency_logits = whole.frequency_logits
        self.tuning = [self._batch(whole, truth, tracks, hidden_only=True) for tracks in masked]

        fold_of = self._training.sample % _FOLDS
        self._folds = [(whole, self._training.tracks)]
        if frame.blocks and fold_of.any():
            self._folds = [
                (self._fit(self._training.shares[fold_of != fold]), self._training.tracks[fold_of == fold])
                for fold in np.unique(fold_of)
            ]

    def final_encoder(self) -> Encoder:
        """With nothing left to tune, the tuning samples can be learnt from too."""
        return self._fit(np.concatenate([self._training.shares, self._tuning.shares]))

    def batch(self, step: int) -> Batch:
        """Depends on the seed and the step alone, so that a resumed run sees what it would have seen."""
        design = self._design
        if not design.fresh_masks:
            step %= -(-len(self._training.tracks) // design.batch)
        rng = np.random.default_rng([self._seed, self.frame.core.start, step])
        parts = []
        for start in range(0, design.batch, _TRACKS_PER_MASK):
            mask = (step * design.batch + start) // _TRACKS_PER_MASK
            encoder, tracks = self._folds[rng.integers(len(self._folds))]
            truth, others = tracks[rng.integers(len(tracks), size=(2, min(_TRACKS_PER_MASK, design.batch - start)))]
            if not design.fresh_masks:  # or the tracks that the first epoch missed would never be seen
                truth = tracks[(step * design.batch + start + np.arange(len(truth))) % len(tracks)]
            if design.recombine:  # half the tracks cross over, at a place drawn in cM
                crossover = self._cm[0] + rng.uniform(0, 2, (len(truth), 1)) * (self._cm[-1] - self._cm[0])
                truth = np.where(self._cm > crossover, others, truth)
            masked = self._hide(truth, self.bins[mask % len(self.bins)], rng)
            parts.append(self._batch(encoder, truth, masked, hidden_only=not design.published))
        return Batch.join(parts)

    def _fit(self, shares: Floats) -> Encoder:
        return Encoder.fit(self.frame, shares, self._cm, self.shrinkage)

    def _hide(self, truth: Tracks, bin_: MissingRateBin, rng: np.random.Generator) -> Tracks:
        reach = slice(self.frame.reach.start, self.frame.reach.stop)  # a rate is a share of all rows, read or not
        maf, site = self._reference.maf[reach], self._reference.site[reach]
        weights = maf if self._design.array_masks else np.ones_like(maf)
        n_masks = -(-len(truth) // self._tracks_per_mask)
        masks = np.stack(
            [draw_mask(bin_, weights, site, 1, rng)[self.frame.rows - reach.start, 0] for _ in range(n_masks)]
        )
        return np.where(masks.repeat(self._tracks_per_mask, axis=0)[: len(truth)], np.int8(UNKNOWN), truth)

    def _batch(self, encoder: Encoder, truth: Tracks, masked: Tracks, hidden_only: bool) -> Batch:
        core, classes = self.frame.columns(self.frame.core), class_count(self._design.unphased)
        targets = np.zeros((len(truth), self.frame.length, classes), np.float32)
        counted = np.where(hidden_only & (masked[:, core] != UNKNOWN), UNKNOWN, truth[:, core])
        targets[:, : len(self.frame.core)] = counted[:, :, None] == np.arange(classes)
        return Batch(encoder.encode(masked), targets)

    def _choose_shrinkage(self, truth: Tracks, masked: list[Tracks], until: float) -> Shrinkage:
        """Change one setting at a time, on the middle block, and keep what lowers the tuning error over all bins."""
        columns, block = self.frame.blocks[len(self.frame.blocks) // 2]
        covariance = SampleCovariance(self._training.shares[:, columns], self._cm[columns])
        top = np.float32(class_count(self._design.unphased) - 1)
        wanted = truth[:, columns][:, block]

        def error(shrinkage: Shrinkage) -> float:
            gaussian, total = covariance.shrink(shrinkage), 0.0
            for tracks in masked:
                share = gaussian.predict(tracks[:, columns] / top, tracks[:, columns] != UNKNOWN).share[:, block]
                total += np.log(np.square(share.clip(0, 1) - wanted / top)[wanted != UNKNOWN].sum() + 1e-3)
            return total

        best = Shrinkage()
        least = error(best)
        for setting, values in _SHRINKAGES.items():
            for value in values:
                if time.monotonic() < until and (found := error(trial := best._replace(**{setting: value}))) < least:
                    best, least = trial, found
        return best
