"""The GPU code, with stand-ins for the driver and the backends, and with float16 on the CPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from genofill_core.errors import InputError
from genofill_core.neural import hardware, network, scda, trainer
from genofill_core.neural.examples import Batch
from genofill_core.neural.options import design
from tests.neural.lab import TINY

TWO_CARDS = """
import os
from types import SimpleNamespace as Part

ALL = {"0": ("NVIDIA H100", (9, 0)), "1": ("Tesla T4", (7, 5))}
CARDS = [ALL[number] for number in os.environ.get("CUDA_VISIBLE_DEVICES", "0,1").split(",") if number in ALL]
details = lambda card: {"device_name": card[0], "compute_capability": card[1]}
config = Part(list_physical_devices=lambda kind: CARDS, experimental=Part(get_device_details=details))
test = Part(is_built_with_cuda=lambda: True)
default_backend = lambda: "gpu"
devices = lambda kind: [Part(device_kind=name, compute_capability="%d.%d" % version) for name, version in CARDS]
"""


@pytest.fixture
def driver(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA H100, 9.0'\necho 'Tesla T4, 7.5'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    for name in ("PATH", "PYTHONPATH"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"):
        monkeypatch.setenv(name, "")  # so that what `use_card` sets is undone
        monkeypatch.delenv(name)
    hardware.device.cache_clear()
    yield tmp_path
    hardware.device.cache_clear()


@pytest.fixture(params=["tensorflow", "jax"])
def two_cards(driver, request, monkeypatch):
    (driver / f"{request.param}.py").write_text(TWO_CARDS)
    monkeypatch.setenv("KERAS_BACKEND", request.param)


@pytest.mark.parametrize(
    ("visible", "expected"), [("0,1", ("NVIDIA H100", "mixed_bfloat16")), ("1", ("Tesla T4", "mixed_float16"))]
)
def test_the_card_is_the_one_that_the_backend_will_use(two_cards, visible, expected, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert hardware.device().is_gpu
    assert (hardware.device().name, hardware.device().precision) == expected


@pytest.mark.parametrize(
    ("allowed", "number", "name"),
    [(None, 1, "Tesla T4"), ("1,0", 1, "NVIDIA H100"), (None, None, "CPU"), (None, 2, "CPU")],
)
def test_a_process_is_kept_to_one_of_the_cards_that_it_may_use(two_cards, allowed, number, name, monkeypatch):
    if allowed:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert hardware.device().is_gpu
    hardware.use_card(number)
    assert (hardware.device().name, hardware.device().is_gpu) == (name, name != "CPU")
    with pytest.raises(InputError, match="no GPU 1 among"):
        hardware.use_card(1)


def test_a_card_that_the_backend_cannot_use_does_not_count_and_the_reason_is_kept(driver):
    (driver / "tensorflow.py").write_text("raise ImportError('libcudnn.so.9 is missing')")
    assert (hardware.device().is_gpu, hardware.device().precision) == (False, "float32")
    assert "libcudnn.so.9 is missing" in hardware.device().why_no_gpu


def test_a_backend_that_is_set_for_other_work_is_left_alone_until_keras_is_needed(driver):
    (driver / "tensorflow.py").write_text(TWO_CARDS)
    (driver / "keras.py").write_text("import os; layers = ops = type; print(os.environ['KERAS_BACKEND']); exit()")
    code = """
import os
from genofill_core.neural.hardware import device
print(device(), os.environ["KERAS_BACKEND"])
import genofill_core.neural.scda
"""
    environment = os.environ | {"KERAS_BACKEND": "torch"}
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=root, text=True)
    assert printed.splitlines() == ["NVIDIA H100 (tensorflow, mixed_bfloat16) torch", "tensorflow"]


def test_gradients_too_small_for_float16_still_train_the_network(monkeypatch):
    """Faint targets give each logit the gradient that it has among the thousands of rows of the paper's size."""
    plan, rng, changes = (
        design("scda", TINY | {"l1": 0, "dropout": 0, "linear_path": False}),
        np.random.default_rng(0),
        [],
    )
    inputs = {"sites": rng.random((16, 24, 3), np.float32), "prior": np.zeros((16, 16, 2), np.float32)}
    batch = Batch(inputs, np.broadcast_to(np.float32([1e-7, 0]), (16, 16, 2)))
    for precision in ("float32", "mixed_float16"):
        for module in (network, trainer):
            card = hardware.Device("T4", "tensorflow", precision=precision)
            monkeypatch.setattr(module, "device", lambda card=card: card, raising=False)
        learner = trainer.Trainer(scda.body, plan, 16, seed=0)
        before = learner.network.weights()["network.output.kernel"]
        learner.step(batch, 1e-2)
        changes.append(learner.network.weights()["network.output.kernel"] - before)
    assert np.linalg.norm(changes[1] - changes[0]) < 0.05 * np.linalg.norm(changes[0])
