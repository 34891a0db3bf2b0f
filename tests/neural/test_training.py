import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from genofill_core.data.alleles import pack
from genofill_core.data.calls import ABSENT, ALT_COUNT, encode
from genofill_core.errors import InputError
from genofill_core.models.contract import Window, architecture
from genofill_core.neural import scda
from genofill_core.neural.layers import keras
from genofill_core.neural.options import design
from genofill_core.neural.trainer import Trainer
from tests.neural.lab import ARRAY, BRIEF, SCATTERED, TINY, alt_dosage, gaps_in, impute, relative_error, train
from tests.simulate import simulate

KNOWN, TARGETS = simulate(400, 96, seed=3).split(150)
REFERENCE = KNOWN.reference()
GAPS = gaps_in(TARGETS.calls)
OFF_ARRAY = np.tile((np.arange(96) % 6 > 0)[:, None], 150)


@pytest.fixture(scope="module", params=["stici", "scda"])
def models(request):
    """Two cores, each with two bins."""
    return request.param, train(REFERENCE, request.param, BRIEF | {"rows_per_model": 48}, bins=[SCATTERED, ARRAY])


def test_every_core_and_bin_beats_frequencies(models):
    name, trained = models
    assert [(one.core, one.bin) for one in trained] == [
        (core, bin_) for core in (range(48), range(48, 96)) for bin_ in (SCATTERED, ARRAY)
    ]
    for one in trained:
        stored = replace(one, config=json.loads(json.dumps(one.config)))
        hidden, most = (GAPS, 0.25) if one.bin == SCATTERED else (OFF_ARRAY, 0.6)
        assert relative_error(name, stored, replace(REFERENCE, haplotypes=None), TARGETS.calls, hidden) < most


def test_a_sample_does_not_depend_on_the_others_or_on_the_rows_asked_for(models):
    name, (first, _, second, _) = models
    together = impute(name, second, REFERENCE, TARGETS.calls, GAPS)
    impute(name, first, REFERENCE, TARGETS.calls, GAPS)  # takes over the network that they share
    assert_array_equal(impute(name, second, REFERENCE, TARGETS.calls[:, 77:78], GAPS[:, 77:78]), together[:, 154:156])
    calls = TARGETS.with_gaps(0.2, seed=5).calls
    window = Window(core=range(60, 70), rows=np.arange(96, dtype=np.int32), calls=np.tile(calls, 2))
    assert_array_equal(architecture(name).load(second, REFERENCE).impute(window), np.tile(together[12:22], 2))


def test_with_nothing_typed_it_gives_the_frequencies(models):
    name, (_, model, *_) = models
    dosages = impute(name, model, REFERENCE, TARGETS.calls[:, :1], np.ones((96, 1), bool))
    assert np.abs(dosages / 100 - REFERENCE.frequency[:48, None]).max() < 0.006


def test_the_flanks_serve_the_rows_at_a_border(models):
    name, (left, _, right, _) = models
    lone = np.isin(np.arange(96), range(24, 72))[:, None] & np.ones(150, bool)
    for model, unseen in ((left, lone & (np.arange(96) < 48)[:, None]), (right, lone & (np.arange(96) >= 48)[:, None])):
        beyond = np.ones((96, 150), bool)
        beyond[model.core.start : model.core.stop] = False
        with_flanks = relative_error(name, model, REFERENCE, TARGETS.calls, unseen)
        assert with_flanks < 0.9 * relative_error(name, model, REFERENCE, TARGETS.calls, unseen | beyond)


def test_estimated_r2_tracks_the_true_r2(models):
    name, (_, model, *_) = models
    dosage = alt_dosage(impute(name, model, REFERENCE, TARGETS.calls, OFF_ARRAY), TARGETS.calls[:48])
    rows = OFF_ARRAY[:48, 0] & (REFERENCE.maf[:48] > 0.05)
    pairs = list(zip(dosage[rows], ALT_COUNT[TARGETS.calls[:48]][rows], strict=True))
    estimated = [ours.var() / (ours.mean() * (1 - ours.mean() / 2)) for ours, _ in pairs]
    true = [np.corrcoef(ours, truth)[0, 1] ** 2 for ours, truth in pairs]
    assert np.mean(estimated) == pytest.approx(np.mean(true), abs=0.08)
    assert np.corrcoef(estimated, true)[0, 1] > 0.8


def test_an_unknown_format_is_refused(models):
    name, (model, *_) = models
    with pytest.raises(InputError, match="format 2"):
        architecture(name).load(replace(model, config=model.config | {"format": 2}), REFERENCE)


def test_published_stici_learns_which_sites_are_linked():
    options = {"published": True, "rsq_loss": True, "learning_rate": 0.01, "batch": 4, "epoch_size": 1000}
    (model,) = train(REFERENCE, "stici", TINY | options | {"epochs": 2}, rows=range(16))
    assert relative_error("stici", model, REFERENCE, TARGETS.calls, GAPS) < 0.8
    assert model.config["calibration"] == {"prior": 1, "network": 1}


@pytest.mark.parametrize(("published", "limit"), [(False, 1), (True, None)])
def test_only_the_improved_forms_clip_their_gradients(published, limit):
    trainer = Trainer(scda.body, design("scda", TINY | {"published": published}), 16, seed=0)
    assert trainer.network.model.optimizer.global_clipnorm == limit


@pytest.mark.parametrize("form", [{"published": True}, {"linear_path": False}])
def test_scda_learns_a_cross_without_the_linear_path(form):
    crossovers = np.random.default_rng(0).random((96, 400)) < np.r_[0.5, np.full(95, 0.01)][:, None]
    calls = encode(np.cumsum(crossovers, axis=0) % 2, ABSENT)
    reference = replace(KNOWN, calls=calls[:, :250]).reference()
    (model,) = train(reference, "scda", TINY | form | {"epoch_size": 800, "epochs": 2, "learning_rate": 0.01})
    assert relative_error("scda", model, reference, calls[:, 250:], GAPS) < 0.3


@pytest.mark.parametrize("kind", ["haploid", "unphased", "missing", "multi-allelic", "no tuning"])
def test_other_kinds_of_reference(kind):
    reference, calls, options, changes = REFERENCE, TARGETS.calls, BRIEF | {"rows_per_model": 48}, {}
    hidden = GAPS
    if kind == "haploid":
        reference, calls = KNOWN.haploid().reference(), TARGETS.haploid().calls
    elif kind == "unphased":
        reference, calls = KNOWN.unphased().reference(), TARGETS.unphased().calls
        reference = replace(reference, haplotypes=replace(reference.haplotypes, phased=False))
    elif kind == "missing":
        missing = pack(np.repeat(gaps_in(KNOWN.calls), 2, axis=1))
        reference = replace(reference, haplotypes=replace(reference.haplotypes, missing=missing))
    elif kind == "multi-allelic":
        reference = replace(reference, variants=reference.variants.with_columns(site=np.arange(96) // 2))
        hidden = np.repeat(GAPS[::2], 2, axis=0)
    else:
        changes = {"tuning": np.empty(0, np.int32)}
    (model,) = train(reference, "scda", options, rows=range(48), **changes)
    assert scda.load(model, reference).phased == (kind != "unphased")
    assert relative_error("scda", model, reference, calls, hidden) < 0.3
    if kind == "unphased":
        dosages = impute("scda", model, reference, calls, hidden)
        assert (dosages[:, 0::2] >= dosages[:, 1::2]).all()
        right = np.rint(alt_dosage(dosages, calls[:48])) == ALT_COUNT[calls[:48]]
        assert right[hidden[:48]].mean() > 0.9


def train_one(**changes):
    options = BRIEF | {"rows_per_model": 48} | changes.pop("options", {})
    return train(REFERENCE, "scda", options, rows=range(48), **changes)[0]


def same_weights(one, other):
    return all(np.allclose(array, other.weights[name], atol=1e-6) for name, array in one.weights.items())


def test_an_interrupted_run_resumes_and_ends_as_an_unbroken_one_does(tmp_path):
    def interrupt(progress):
        if "step 16" in progress.message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_one(checkpoints=tmp_path, report=interrupt)
    unbroken, log = train_one(), []
    resumed = train_one(checkpoints=tmp_path, report=log.append)
    messages = [progress.message.split(", ")[-1].split(":")[0] for progress in log if progress.message]
    assert messages == ["resuming at step 16", "step 24"]
    assert same_weights(resumed, unbroken)

    log.clear()
    assert not same_weights(train_one(checkpoints=tmp_path, seed=1, report=log.append), unbroken)
    assert not any("resuming" in progress.message for progress in log)


def test_training_stops_when_the_tuning_error_is_flat():
    model = train_one(options={"learning_rate": 1e-12, "patience": 2, "epochs": 50})
    assert model.config["training"]["steps"] == 3 * 8


def test_a_run_that_diverges_gives_no_model():
    with pytest.raises(InputError, match="diverged"):
        train_one(options={"learning_rate": 1e30})


def test_a_spent_budget_still_gives_a_useful_model():
    model = train_one(seconds=0)
    assert model.config["training"]["steps"] == 1
    assert relative_error("scda", model, REFERENCE, TARGETS.calls, GAPS) < 0.3


def test_a_device_that_runs_out_of_memory_gets_smaller_batches(monkeypatch):
    import tensorflow as tf

    fitted = set()

    def with_little_memory(step):
        def limited(model, inputs, *rest):
            if len(inputs["sites"]) > 8:
                raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")
            fitted.add((step.__name__, len(inputs["sites"])))
            return step(model, inputs, *rest)

        return limited

    for name in ("train_on_batch", "predict_on_batch"):
        monkeypatch.setattr(keras.Model, name, with_little_memory(getattr(keras.Model, name)))
    model = train_one(options={"epochs": 1})
    assert relative_error("scda", model, REFERENCE, TARGETS.calls, GAPS) < 0.3
    assert fitted == {("train_on_batch", 8), ("predict_on_batch", 8)}
