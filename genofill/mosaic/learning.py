"""Learn the passes and the network from samples whose hidden alleles are known."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from genofill.calls import ALT, CERTAIN, MISSING
from genofill.mosaic.copying import COPIED, MAF, PER_PASS, Floats
from genofill.mosaic.model import Copier, Passes, Scene, in_shares
from genofill.mosaic.network import HIDDEN, Network, input_count, to_inputs
from genofill.simd import LANES

_SWITCH_RATES = (0.1 * 2.0 ** np.arange(13)).astype(np.float32)
_MISMATCHES = np.array(eval(os.environ.get("MIS", "[1e-4, 2e-3, 3e-2]")), np.float32)
_MEMORIES = np.array(
    eval(os.environ.get("MEM", "[1 / 8, 1, 5]")), np.float32
)  # each pass's switch rate, as a multiple of the best single one
_SLOT_COUNTS = eval(os.environ.get("SLOTS", "(64, 128, 256)"))
_WORTH_MORE_SLOTS = 0.99  # twice the slots take nearly twice the time
_FEWEST_CELLS = 2000
_EPOCHS = int(os.environ.get("EPOCHS", 12))


@dataclass(frozen=True, eq=False)
class Exercise:
    scene: Scene
    truth: NDArray[np.uint8]  # (haplotypes, core rows): REF or ALT where it was hidden, else MISSING or ABSENT


def _squared_errors(exercise: Exercise, passes: Passes, targets: range) -> NDArray[np.float64]:
    """Return each pass's summed error, uncalibrated."""
    scene, errors = exercise.scene, np.zeros(len(passes.mismatch))
    copier = Copier(scene, passes)
    out = np.empty(copier.width, np.uint8)
    for target in targets:
        rows, truth = copier.copy(target, out), exercise.truth[target]
        copied = _by_cell(copier, len(rows))[:, COPIED : PER_PASS * len(errors) : PER_PASS]
        hidden, minor = _answers(scene, truth, rows)
        errors += np.square(copied[hidden] - minor[:, None]).sum(axis=0)
        wrong = out[scene.core.start - copier.origin :][: len(truth)] == CERTAIN * (truth != ALT)
        wrong[rows - scene.core.start] = False
        errors += np.count_nonzero(wrong & (truth < MISSING))
    return errors


def _by_cell(copier: Copier, n_cells: int) -> Floats:
    blocks = copier.features[: -(-n_cells // LANES)]
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:n_cells]


def _answers(
    scene: Scene, truth: NDArray[np.uint8], rows: NDArray[np.int32]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which cells were hidden, and which of those hold the minor allele."""
    alleles = truth[rows - scene.core.start]
    hidden = alleles < MISSING
    return hidden, ((alleles == ALT) == (scene.frequency[rows] <= 0.5))[hidden]


def learn_passes(exercises: Sequence[Exercise], most_haplotypes: int) -> Passes:
    def errors(rates: Floats, n_slots: int) -> NDArray[np.float64]:
        passes = Passes(rates, np.full(len(rates), _MISMATCHES[len(_MISMATCHES) // 2]), n_slots)
        shares = [
            share
            for exercise in exercises
            for share in in_shares(
                partial(_squared_errors, exercise, passes), min(len(exercise.truth), most_haplotypes)
            )
        ]
        return np.asarray(np.sum(shares, axis=0))

    by_rate = errors(_SWITCH_RATES, _SLOT_COUNTS[0])
    best = _SWITCH_RATES[[np.argmin(by_rate)]]
    n_slots, error = _SLOT_COUNTS[0], errors(best, _SLOT_COUNTS[0])[0]
    for more in _SLOT_COUNTS[1:]:
        with_more = errors(best, more)[0]
        if os.environ.get("V"):
            print(best, more, with_more / error)
        if with_more >= _WORTH_MORE_SLOTS * error:
            break
        n_slots, error = more, with_more
    return Passes(best * _MEMORIES, _MISMATCHES, n_slots)


def collect_cells(exercise: Exercise, passes: Passes, most: int, seed: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the network's inputs and answers for up to about `most` hidden cells."""
    quota = -(-most // len(exercise.truth))

    def collect(targets: range) -> list[tuple[Floats, NDArray[np.bool_]]]:
        copier, cells = Copier(exercise.scene, passes), []
        out = np.empty(copier.width, np.uint8)
        for target in targets:
            rows = copier.copy(target, out)
            to_inputs(copier.features, len(rows), len(passes.mismatch))
            hidden, minor = _answers(exercise.scene, exercise.truth[target], rows)
            kept = np.random.default_rng([seed, target]).permutation(len(minor))[:quota]
            cells.append((_by_cell(copier, len(rows))[np.flatnonzero(hidden)[kept]], minor[kept]))
        return cells

    inputs, answers = zip(*(cell for share in in_shares(collect, len(exercise.truth)) for cell in share), strict=True)
    return np.concatenate(inputs), np.concatenate(answers)


def _plain_network(n_passes: int) -> Network:
    """Gives the middle pass's own probability."""
    first = np.zeros((input_count(n_passes) + 1, HIDDEN[0]), np.float32)
    second, last = np.eye(HIDDEN[0] + 1, HIDDEN[1], dtype=np.float32), np.zeros((HIDDEN[1] + 1, 1), np.float32)
    first[PER_PASS * (n_passes // 2) + COPIED, :2] = 1, -1
    last[:2, 0] = np.log(2), -np.log(2)
    return Network(first, second, last)


def learn_network(inputs: Floats, answers: NDArray[np.bool_], n_passes: int, seed: int) -> Network:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    if len(answers) < _FEWEST_CELLS or answers.all() or not answers.any():
        return _plain_network(n_passes)
    mean, spread = inputs.mean(axis=0, dtype=np.float64), inputs.std(axis=0, dtype=np.float64) + 0.05
    scaled = ((inputs - mean) / spread).astype(np.float32)
    classifier = MLPClassifier(HIDDEN, random_state=seed, warm_start=True, tol=0, n_iter_no_change=_EPOCHS)
    batch = int(np.clip(len(answers) // 300, 32, 1024))
    for learning_rate, epochs in ((1e-2, _EPOCHS // 2), (2e-3, _EPOCHS // 3), (3e-4, _EPOCHS // 6)):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            classifier.set_params(learning_rate_init=learning_rate, max_iter=epochs, batch_size=batch).fit(
                scaled, answers
            )
    layers = [np.vstack(layer) for layer in zip(classifier.coefs_, classifier.intercepts_, strict=True)]
    layers[0][:-1] /= spread[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return Network(*(np.ascontiguousarray(layer, np.float32) for layer in layers))
