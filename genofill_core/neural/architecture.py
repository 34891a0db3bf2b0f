"""The `Architecture` contract for any Keras body. One network is trained for a core, and calibrated for each bin."""

import hashlib
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from genofill_core.data.reference import Reference
from genofill_core.errors import InputError
from genofill_core.models.contract import Model, Trained, TrainingTask
from genofill_core.neural.calibration import Calibration
from genofill_core.neural.examples import Examples
from genofill_core.neural.frame import Frame, tile
from genofill_core.neural.hardware import device
from genofill_core.neural.network import Body, Weights
from genofill_core.neural.options import Design, design
from genofill_core.neural.serving import FORMAT, NeuralModel
from genofill_core.neural.trainer import Checkpoint, Trainer
from genofill_core.progress import Progress

_TUNING_TRACKS = (32, 256)  # in each bin: the fewest, for a small budget, and the most
_TUNING_TRACKS_PER_SECOND = 3
_SEARCH_SHARE = 0.3  # of a core's budget, at most, for choosing the linear path's shrinkage
_CLOSING_SHARE, _MOST_CLOSING_SECONDS = 0.2, 20  # kept back for the last look at the tuning split, and calibration

_trainer = lru_cache(maxsize=2)(Trainer)


@dataclass(frozen=True)
class NeuralArchitecture:
    name: str
    body: Body

    def cores(self, reference: Reference, rows: range, options: Mapping[str, Any]) -> list[range]:
        return tile(reference, rows, design(self.name, options))

    def load(self, trained: Trained, reference: Reference) -> Model:
        return NeuralModel(self.body, trained, reference)

    def train(self, task: TrainingTask) -> Iterator[Trained]:
        task = _with_usable_splits(task)
        plan = self._design_for(task)
        end = time.monotonic() + (math.inf if task.seconds is None else task.seconds)
        cores = [core for core, bins in task.wanted.items() if bins]
        inherited: Weights = {}
        pause = 0.0  # how long the caller took over the last core's models, which the budget has to cover too
        for index, core in enumerate(cores):
            seconds = max(0, (end - time.monotonic()) / (len(cores) - index) - pause)
            with threadpool_limits(1):
                models = self._train_core(task, Frame.around(core, plan, task.reference), seconds, inherited, cores)
            if not plan.published:
                inherited = {name: array for name, array in models[0].weights.items() if name.startswith("network.")}
            paused = time.monotonic()
            yield from models
            pause = time.monotonic() - paused

    def _design_for(self, task: TrainingTask) -> Design:
        plan, haplotypes = design(self.name, task.options), task.reference.haplotypes
        assert haplotypes is not None
        has_pairs = bool((haplotypes.ploidy[task.training] == 2).any())
        return plan.model_copy(update={"unphased": has_pairs and (plan.unphased or not haplotypes.phased)})

    def _train_core(
        self, task: TrainingTask, frame: Frame, seconds: float, inherited: Weights, cores: list[range]
    ) -> list[Trained]:
        started, report = time.monotonic(), partial(self._report, task, cores, frame.core)
        report(0, "")
        tuning_size = int(np.clip(seconds * _TUNING_TRACKS_PER_SECOND, *_TUNING_TRACKS))
        examples = Examples(task, frame, tuning_size, search_until=started + _SEARCH_SHARE * seconds)
        trainer = _trainer(self.body, frame.design, frame.length, task.seed)
        left = seconds - (time.monotonic() - started) - min(_CLOSING_SHARE * seconds, _MOST_CLOSING_SECONDS)
        checkpoint = _checkpoint(task, frame)
        state, network_weights = trainer.fit(
            examples,
            inherited=inherited,
            seconds=None if task.seconds is None else left,
            checkpoint=checkpoint,
            report=report,
        )
        weights = network_weights | examples.final_encoder().weights()
        models = []
        for bin_, (logits, targets) in zip(
            examples.bins, trainer.tuning_logits(examples, network_weights), strict=True
        ):
            calibration = Calibration() if frame.design.published else Calibration.fit(logits, targets)
            no_network = logits._replace(network=logits.prior)
            config = {
                "format": FORMAT,
                "design": frame.design.model_dump(),
                "calibration": calibration.model_dump(mode="json"),
                "training": {
                    "device": str(device()),
                    "steps": state.step,
                    "best_step": state.best_step,
                    "shrinkage": examples.shrinkage._asdict() if frame.blocks else None,
                    "tuning_error_without_network": Calibration.fit(no_network, targets).error(no_network, targets),
                    "tuning_error": calibration.error(logits, targets),
                },
            }
            models.append(Trained(core=frame.core, bin=bin_, config=config, weights=weights))
        return models

    def _report(self, task: TrainingTask, cores: list[range], core: range, share_done: float, line: str) -> None:
        index = cores.index(core)
        message = line and f"{self.name}, region {index + 1} of {len(cores)}, {line}"
        task.report(Progress("train", index + share_done, len(cores), "regions", message))


def _with_usable_splits(task: TrainingTask) -> TrainingTask:
    """Leave out samples that lack the chromosome, and borrow tuning samples if there are none."""
    assert task.reference.haplotypes is not None
    ploidy = task.reference.haplotypes.ploidy
    training, tuning = (samples[ploidy[samples] > 0] for samples in (task.training, task.tuning))
    if not len(tuning):
        tuning, training = np.split(training, [-(-len(training) // 5)])
    if not len(training):
        raise InputError(
            f"Too few samples have chromosome {task.reference.chromosome} to train a network on. Use mosaic there."
        )
    return replace(task, training=training, tuning=tuning)


def _checkpoint(task: TrainingTask, frame: Frame) -> Checkpoint | None:
    """Each core replaces the file of the one before, whose models are safe by then."""
    if task.checkpoints is None:
        return None
    work = (frame.design.model_dump(), task.seed, frame.core, task.training.tolist(), task.tuning.tolist())
    digest = hashlib.sha256(repr(work).encode() + task.reference.frequency[frame.rows].tobytes())
    return Checkpoint(task.checkpoints / f"{frame.design.architecture}.safetensors", digest.hexdigest())
