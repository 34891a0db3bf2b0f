import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr, softmax

from genofill_core.errors import InputError
from genofill_core.neural import losses, scda, stici
from genofill_core.neural.layers import keras
from genofill_core.neural.network import BatchSize, build
from genofill_core.neural.options import Design, design, estimate_seconds
from genofill_core.neural.trainer import TrainingState, learning_rate
from tests.neural.forward import outputs
from tests.neural.lab import TINY

ROOT = Path(__file__).parents[2]


def test_tensorflow_and_jax_give_the_same_outputs(tmp_path):
    command = [sys.executable, "-m", "tests.neural.forward", tmp_path / "jax.npz"]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, cwd=ROOT, check=True)
    ours, theirs = outputs(), np.load(tmp_path / "jax.npz")
    assert (ours.pop("backend"), theirs["backend"]) == ("tensorflow", "jax")
    for name, values in ours.items():
        assert values.std() > 0
        assert_allclose(values, theirs[name], atol=2e-4)


def test_the_papers_stici_has_its_sizes_and_a_branch_for_each_chunk():
    model = build(stici.body, design("stici", {"preset": "paper", "published": True}), 4096, "float32")
    assert model.get_layer("site_embedding").vectors.shape == (4096 + 2 * 128, 128)
    for branch in ("branch0", "branch1"):
        assert model.get_layer(f"{branch}_self_query").output.shape == (None, 2048, 16 * 128)
        assert model.get_layer(f"{branch}_self_key").output.shape == (None, 2048 + 2 * 128, 16 * 128)
        assert model.get_layer(f"{branch}_cross_key").output.shape == (None, 2048, 8 * 128)
        assert model.get_layer(f"{branch}_conv4_wide2").kernel.shape == (15, 128, 128)
    assert model.get_layer("head").kernel.shape == (5, 256, 64)


def test_published_scda_is_six_convolutions_over_genotypes_and_scda_plus_adds_a_bias():
    published = build(scda.body, design("scda", {"published": True}), 64, "float32")
    kernels = [tuple(weight.shape) for weight in published.weights if weight.name != "bias"]
    assert kernels == [(5, 4, 32), (5, 32, 64), (5, 64, 128), (5, 128, 64), (5, 64, 32), (5, 32, 3)]
    plus = build(scda.body, design("scda", {"linear_path": False}), 64, "float32")
    assert plus.get_layer("site_bias").vectors.shape == (64, 2)


def test_published_scda_has_no_penalty_on_its_output_layer():
    model = build(scda.body, design("scda", {"published": True}), 64, "float32")
    hidden = [layer.kernel for layer in model.layers if hasattr(layer, "kernel") and layer.name != "output"]
    assert_allclose(sum(model.losses), 1e-4 * sum(np.abs(kernel).sum() for kernel in hidden), rtol=1e-4)


def attention_by_definition(model, name, queries, context, published):
    def dense(x, part):
        kernel, bias = model.get_layer(f"{name}_{part}").get_weights()
        return x @ kernel + bias

    def normal(x, part):
        scale, shift = model.get_layer(f"{name}_{part}").get_weights()
        epsilon = 1e-6 if published and name.endswith("self") else 1e-3
        return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + epsilon) * scale + shift

    def gelu(x):
        return x * ndtr(x)

    if inputs_first := published and name.endswith("cross"):
        queries, context = normal(queries, "query_norm"), normal(context, "context_norm")
    weights = softmax(dense(queries, "query") @ dense(context, "key").T / np.sqrt(8), axis=1)
    mixed = normal(queries + dense(weights @ dense(context, "value"), "merge"), "norm1")
    fed = dense(gelu(dense(mixed, "feed1")), "feed2")
    summed = mixed + (gelu(fed) if published else fed)
    return summed if inputs_first else normal(summed, "norm2")


@pytest.mark.parametrize("kind", ["self", "cross"])
@pytest.mark.parametrize("stored_before", [False, True])
def test_published_attention_is_the_authors_and_a_model_stored_before_it_keeps_its_own(kind, stored_before):
    settings = design("stici", TINY | {"published": True, "heads": 1})
    plan = Design.model_validate(settings.model_dump(exclude={"published_attention"} if stored_before else None))
    inputs, rng = [keras.Input((5, 8)), keras.Input((7, 8))], np.random.default_rng(0)
    model = keras.Model(inputs, stici._attention_block(*inputs, plan, "branch", kind))
    model.set_weights([rng.normal(0, 0.5, weight.shape) for weight in model.weights])
    values = [rng.normal(0, 0.1, (1, n, 8)).astype(np.float32) for n in (5, 7)]
    expected = attention_by_definition(model, f"branch_{kind}", values[0][0], values[1][0], not stored_before)
    assert_allclose(model(values)[0], expected, atol=1e-4)


def test_only_the_improved_forms_warm_up_and_follow_a_cosine():
    start, late = TrainingState(), TrainingState(step=100, halvings=1)
    rates = [
        [learning_rate(design(name, {"published": published}), *when) for when in [(start, 0), (late, 0.5)]]
        for name, published in [("stici", False), ("stici", True), ("scda", True)]
    ]
    assert_allclose(rates, [[3e-4, 7.5e-4], [5e-4, 2.5e-4], [1e-3, 1e-3]])


def random_inputs(model):
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=(2, *x.shape[1:])).astype(np.float32) for name, x in model.input.items()}


@pytest.mark.parametrize("options", [{"shared_branch": True}, {"embedding": False}])
def test_a_chunk_reads_its_flanks_and_nothing_beyond(options):
    model = build(stici.body, design("stici", TINY | {"published": True} | options), 32, "float32")
    inputs = random_inputs(model)
    before = np.array(model(inputs))
    inputs["sites"][0, 23] += 100  # in the first chunk's right flank
    inputs["sites"][1, 26] += 100  # past it
    change = np.abs(np.array(model(inputs)) - before)[:, :8].max(axis=(1, 2))
    assert change[0] > 0 == change[1]


def test_an_untrained_stici_gives_its_prior():
    model = build(stici.body, design("stici", TINY), 32, "float32")
    inputs = random_inputs(model)
    assert_allclose(model(inputs), inputs["prior"])


@pytest.mark.parametrize(("name", "body"), [("stici", stici.body), ("scda", scda.body)])
def test_mixed_precision_keeps_weights_and_logits_in_float32(name, body):
    plain, mixed = (build(body, design(name, TINY), 32, policy) for policy in ("float32", "mixed_bfloat16"))
    rng = np.random.default_rng(0)
    weights = [weight + np.abs(rng.normal(0, 0.02, weight.shape)) for weight in plain.get_weights()]
    plain.set_weights(weights)
    mixed.set_weights(weights)
    inputs = random_inputs(plain)
    assert mixed.get_layer("output").compute_dtype == "bfloat16"
    assert {weight.dtype for weight in mixed.weights} | {mixed.output.dtype, keras.config.dtype_policy().name} == {
        "float32"
    }
    assert_allclose(mixed(inputs), plain(inputs), atol=0.05, rtol=0.05)


def test_losses_match_their_definitions():
    rng = np.random.default_rng(0)
    truth, counted = rng.integers(2, size=(6, 9)), rng.random((6, 9)) < 0.7
    truth[:, 0] = 0
    logits = rng.normal(size=(6, 9, 2)).astype(np.float32)
    chances = softmax(logits, axis=2)
    entropy = [-np.log(chances[track, np.arange(9), truth[track]])[counted[track]].mean() for track in range(6)]
    rsq = []
    for row, tracks in enumerate(counted.T):
        if 0 < (frequency := truth[tracks, row].mean()) < 1:
            rsq.append(min(1, np.mean((chances[tracks, row, 1] - frequency) ** 2) / (frequency * (1 - frequency))))
    pair = list(map(keras.ops.convert_to_tensor, (np.eye(2, dtype=np.float32)[truth] * counted[:, :, None], logits)))
    assert_allclose(losses.stici_loss(*pair), entropy, rtol=1e-5)
    assert_allclose(losses.stici_rsq_loss(*pair), np.add(entropy, 0.1 * (1 - np.mean(rsq))), rtol=1e-5)


@pytest.mark.parametrize(
    ("error", "sizes"),
    [(RuntimeError("RESOURCE_EXHAUSTED: Out of memory"), [4, 2, 1]), (MemoryError(), [4, 2, 1]), (ValueError(), [4])],
)
def test_only_a_lack_of_memory_halves_the_batch_and_only_down_to_one(error, sizes):
    tried = []

    def work(size):
        tried.append(size)
        raise error

    with pytest.raises(type(error)):
        BatchSize(4).run(work, lambda: None)
    assert tried == sizes


def test_options_lie_over_the_preset():
    plan = design("stici", {"preset": "paper", "published": "true", "width": "64", "recombine": True})
    assert (plan.width, plan.heads, plan.linear_path, plan.recombine) == (64, 16, False, True)
    assert estimate_seconds("stici", 2000) == 2 * estimate_seconds("stici", 1000) > estimate_seconds("scda", 2000)


@pytest.mark.parametrize("options", [{"widht": 3}, {"chunk": 6}, {"preset": "huge"}, {"learning_rate": "inf"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=rf"\({next(iter(options))}: "):
        design("scda", options)


def test_options_and_the_device_need_no_keras():
    code = "import sys, genofill_core.neural.options as o; o.design('stici', {}); assert 'keras' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
