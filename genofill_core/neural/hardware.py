"""Which device Keras will use, found without loading Keras into this process."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from genofill_core.errors import InputError

_FIRST_CAPABILITY_WITH_BFLOAT16 = 8
_VISIBLE = "CUDA_VISIBLE_DEVICES"
# Each prints the major compute capability and the name of the card that its backend will use, or fails with the reason.
_PROBES = {
    "tensorflow": """
import tensorflow as tf
if not (cards := tf.config.list_physical_devices("GPU")):
    raise SystemExit("TensorFlow sees no GPU" + ("" if tf.test.is_built_with_cuda() else " (built without CUDA)"))
card = tf.config.experimental.get_device_details(cards[0])
print(card["compute_capability"][0], card["device_name"])
""",
    "jax": """
import jax
card = jax.devices("gpu")[0]
print(card.compute_capability.partition(".")[0], card.device_kind)
""",
}


@dataclass(frozen=True)
class Device:
    name: str
    backend: str
    precision: str = "float32"  # a Keras dtype policy
    why_no_gpu: str = ""

    @property
    def is_gpu(self) -> bool:
        return not self.why_no_gpu

    def __str__(self) -> str:
        return f"{self.name} ({self.backend}, {self.precision})"


def keras_environment() -> dict[str, str]:
    """The variables that a backend reads when it is first imported."""
    defaults = {
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "TF_ENABLE_ONEDNN_OPTS": "0",  # gains little here, and prints a notice at any log level
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # this and the next let several processes share a card
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    # Another backend, named here or in ~/.keras/keras.json, is meant for the user's other work.
    backend = asked if (asked := os.environ.get("KERAS_BACKEND", "")) in _PROBES else "tensorflow"
    return {name: os.environ.get(name, value) for name, value in defaults.items()} | {"KERAS_BACKEND": backend}


@cache
def device() -> Device:
    """A card counts only if the installed backend can use it, which tensorflow-cpu can't."""
    environment = os.environ | keras_environment()
    backend = environment["KERAS_BACKEND"]
    if not (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()):  # spares the probe's seconds
        return Device("CPU", backend, why_no_gpu="No NVIDIA driver was found")
    probe = subprocess.run([sys.executable, "-Pc", _PROBES[backend]], env=environment, capture_output=True, text=True)
    if probe.returncode:
        reason = " ".join(probe.stderr.splitlines()[-3:]) or f"{backend} ended with status {probe.returncode}"
        return Device("CPU", backend, why_no_gpu=reason)
    capability, name = probe.stdout.splitlines()[-1].split(" ", 1)
    has_bfloat16 = int(capability) >= _FIRST_CAPABILITY_WITH_BFLOAT16
    return Device(name, backend, "mixed_bfloat16" if has_bfloat16 else "mixed_float16")


def use_card(number: int | None) -> None:
    """Keep this process and its children to one of the cards that it may use, or with None to the CPU."""
    if number is None:
        os.environ[_VISIBLE] = ""
    elif _VISIBLE not in os.environ:
        os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # as nvidia-smi numbers them
        os.environ[_VISIBLE] = str(number)
    elif number < len(allowed := os.environ[_VISIBLE].split(",")):  # a scheduler has given us these
        os.environ[_VISIBLE] = allowed[number]
    else:
        raise InputError(f"There is no GPU {number} among {_VISIBLE}={os.environ[_VISIBLE]}. They count from 0.")
    device.cache_clear()
