"""Gradient descent on one region: the schedule, early stopping and checkpoints."""

import itertools
import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from genofill_core.compiled.threads import thread_map
from genofill_core.errors import InputError
from genofill_core.neural import losses
from genofill_core.neural.calibration import Calibration, Logits
from genofill_core.neural.examples import Batch, Examples
from genofill_core.neural.hardware import device
from genofill_core.neural.layers import keras
from genofill_core.neural.network import BatchSize, Body, Network, Weights
from genofill_core.neural.options import Design
from genofill_core.neural.tracks import Floats

_WARM_UP_STEPS = 10
_MOST_UNSAVED_SECONDS = 120
_FLAT_EPOCHS_PER_HALVING = 3
_LEAST_GAIN = 1e-3  # a smaller relative fall in the tuning error leaves an epoch flat


@dataclass
class TrainingState:
    step: int = 0
    seconds: float = 0
    best_error: float = math.inf  # the mean over bins of the log of the tuning error
    best_step: int = 0
    flat_epochs: int = 0
    halvings: int = 0


def learning_rate(design: Design, state: TrainingState, share_done: float) -> float:
    cosine, warm_up = (1 + math.cos(math.pi * min(1, share_done))) / 2, min(1, (state.step + 1) / _WARM_UP_STEPS)
    rate = design.learning_rate if design.published else design.learning_rate * warm_up * cosine
    return rate / 2.0**state.halvings if design.halve_rate else rate


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str  # of the work, so that other work is never resumed from it

    def save(self, state: TrainingState, arrays: Weights) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".draft")
        save_file(arrays, draft, {"fingerprint": self.fingerprint, "state": json.dumps(asdict(state))})
        draft.replace(self.path)

    def load(self) -> tuple[TrainingState, Weights] | None:
        if not self.path.exists():
            return None
        with safe_open(self.path, "numpy") as file:
            notes = file.metadata()
        if notes["fingerprint"] != self.fingerprint:
            return None
        return TrainingState(**json.loads(notes["state"])), load_file(self.path)


class Trainer:
    """Holds one compiled step, for all the regions of one length."""

    def __init__(self, body: Body, design: Design, length: int, seed: int) -> None:
        keras.utils.set_random_seed(seed)
        self.design, self.network, self.batch = design, Network(body, design, length), BatchSize(design.batch)
        model = self.network.model
        kind = {"adam": keras.optimizers.Adam, "lamb": keras.optimizers.Lamb}[design.optimizer]
        optimizer = kind(design.learning_rate, global_clipnorm=None if design.published else 1.0)
        if device().precision == "mixed_float16":  # Keras does this only where the whole model has that policy
            optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
        loss = losses.stici_loss if design.architecture == "stici" else losses.cross_entropy
        model.compile(optimizer, losses.stici_rsq_loss if design.rsq_loss else loss, jit_compile=model.jit_compile)
        model.optimizer.build(model.trainable_variables)
        self._variables = [*model.variables, *model.optimizer.variables]  # dropout's seeds too
        self._fresh = self._snapshot()
        self._latest = self._fresh

    def fit(
        self,
        examples: Examples,
        *,
        inherited: Weights,
        seconds: float | None,
        checkpoint: Checkpoint | None,
        report: Callable[[float, str], None],
    ) -> tuple[TrainingState, Weights]:
        """Return the best weights, which are left assigned. `report` gets the share done and a line for the log."""
        state, best = self._start(inherited, checkpoint, report)
        design, started = self.design, time.monotonic() - state.seconds
        steps_per_epoch = -(-design.epoch_size // design.batch)

        def share_done() -> float:
            if seconds is None:
                return state.step / (design.epochs * steps_per_epoch)
            return (time.monotonic() - started) / max(seconds, 1e-9)

        def save() -> None:
            state.seconds, self._latest = time.monotonic() - started, self._snapshot()
            if checkpoint:
                checkpoint.save(state, self._latest | best)

        batches = thread_map(examples.batch, itertools.count(state.step))
        while state.flat_epochs < design.patience and (share_done() < 1 or not state.best_step):
            for batch in itertools.islice(batches, steps_per_epoch - state.step % steps_per_epoch):
                self.step(batch, learning_rate(design, state, share_done()))
                state.step += 1
                if share_done() >= 1:
                    break
                if time.monotonic() - started > state.seconds + _MOST_UNSAVED_SECONDS and state.step % steps_per_epoch:
                    save()
                report(share_done(), "")
            weights = self.network.weights()
            errors = [Calibration().error(*pair) for pair in self.tuning_logits(examples, weights)]
            error = float(np.mean(np.log(np.array(errors) + 1e-9)))
            if math.isnan(error) and not state.best_step:
                raise InputError(f"Training diverged by step {state.step}. Lower the setting learning_rate.")
            state.flat_epochs = 0 if error < state.best_error - _LEAST_GAIN else state.flat_epochs + 1
            state.halvings += state.flat_epochs > 0 and state.flat_epochs % _FLAT_EPOCHS_PER_HALVING == 0
            if error < state.best_error:
                state.best_error, state.best_step, best = error, state.step, weights
            save()
            report(min(1, share_done()), f"step {state.step}: tuning error {math.exp(error):.5f}")
        self.network.assign(best)
        return state, best

    def step(self, batch: Batch, learning_rate: float) -> None:
        model = self.network.model

        def in_parts(size: int) -> None:
            model.optimizer.learning_rate = learning_rate
            for start in range(0, len(batch) - size + 1, size):
                part = slice(start, start + size)
                model.train_on_batch({name: x[part] for name, x in batch.inputs.items()}, batch.targets[part])

        self.batch.run(in_parts, lambda: self._restore(self._latest))

    def tuning_logits(self, examples: Examples, weights: Weights) -> list[tuple[Logits, Floats]]:
        """Return each bin's logits and targets where it is hidden, each (examples, classes)."""
        by_bin = []
        for batch in examples.tuning:
            hidden = batch.targets.any(axis=2)
            stages = examples.frequency_logits, batch.inputs["prior"], self.network.logits(batch.inputs, weights)
            logits = Logits(*(np.broadcast_to(stage, batch.targets.shape)[hidden] for stage in stages))
            by_bin.append((logits, batch.targets[hidden]))
        return by_bin

    def _start(
        self, inherited: Weights, checkpoint: Checkpoint | None, report: Callable[[float, str], None]
    ) -> tuple[TrainingState, Weights]:
        if checkpoint and (saved := checkpoint.load()):
            state, arrays = saved
            self._latest = {name: arrays.pop(name) for name in self._fresh}
            self._restore(self._latest)
            report(0, f"resuming at step {state.step}")
            return state, arrays
        self._restore(self._fresh)
        # Most of what the last region taught holds here too, except for what belongs to its sites.
        general = {name: array for name, array in inherited.items() if not name.startswith("network.site_")}
        self.network.assign(self.network.weights() | general)
        self._latest = self._snapshot()
        return TrainingState(), self.network.weights()

    def _snapshot(self) -> Weights:
        return {f"variable.{i}": np.array(variable.numpy()) for i, variable in enumerate(self._variables)}

    def _restore(self, snapshot: Weights) -> None:
        for i, variable in enumerate(self._variables):
            variable.assign(snapshot[f"variable.{i}"])
