"""Tiny networks, trained on a simulated population."""

import numpy as np

from genofill_core.data.calls import ALT_COUNT, CERTAIN, PLOIDY, hide
from genofill_core.models.bins import MissingRateBin
from genofill_core.models.contract import TrainingTask, Window, architecture

SCATTERED, ARRAY = MissingRateBin(0, 0.5), MissingRateBin(0.8, 0.9)
# Tests that keep these sizes share one compiled step.
TINY = {"preset": "compact", "chunk": 16, "flank": 4, "width": 8, "dense_path": 8, "xla": False, "batch": 16}
BRIEF = TINY | {"epoch_size": 128, "epochs": 3}


def task_for(reference, name, options, bins=(SCATTERED,), rows=None, **changes):
    samples = reference.haplotypes.samples
    cores = architecture(name).cores(reference, rows or range(len(reference.variants)), options)
    splits = {"training": samples[len(samples) // 5 :], "tuning": samples[: len(samples) // 5]}
    return TrainingTask(reference=reference, wanted=dict.fromkeys(cores, bins), options=options, **splits | changes)


def train(reference, name, options, **changes):
    return list(architecture(name).train(task_for(reference, name, options, **changes)))


def gaps_in(calls, rate=0.2):
    return np.random.default_rng(5).random(calls.shape) < rate


def impute(name, trained, reference, calls, hidden):
    model = architecture(name).load(trained, reference)
    rows = np.flatnonzero(~hidden.all(axis=1)).astype(np.int32)
    return model.impute(Window(core=trained.core, rows=rows, calls=np.where(hidden, hide(calls), calls)[rows]))


def alt_dosage(dosages, calls):
    first, second = dosages[:, 0::2] / CERTAIN, dosages[:, 1::2] / CERTAIN
    return first + second * (PLOIDY[calls] == 2)


def relative_error(name, trained, reference, calls, hidden):
    """The squared error on hidden genotypes, as a share of that of allele frequencies."""
    core = slice(trained.core.start, trained.core.stop)
    dosage = alt_dosage(impute(name, trained, reference, calls, hidden), calls[core])
    guess = reference.frequency[core, None] * PLOIDY[calls[core]]
    ours, theirs = (np.square(each - ALT_COUNT[calls[core]])[hidden[core]].mean() for each in (dosage, guess))
    return ours / theirs
