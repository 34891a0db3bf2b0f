"""Which device Keras will use, found without loading Keras into this process."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

_FIRST_CAPABILITY_WITH_BFLOAT16 = 8.0
_EXIT_0_IF_GPU = {
    "tensorflow": "import tensorflow as tf; raise SystemExit(not tf.config.list_physical_devices('GPU'))",
    "jax": "import jax; raise SystemExit(jax.default_backend() != 'gpu')",
}


@dataclass(frozen=True)
class Device:
    name: str
    backend: str
    is_gpu: bool = False
    precision: str = "float32"  # a Keras dtype policy

    def __str__(self) -> str:
        return f"{self.name} ({self.backend}, {self.precision})"


@cache
def device() -> Device:
    """A card counts only if the installed backend can use it, which tensorflow-cpu can't."""
    backend = os.environ["KERAS_BACKEND"]
    if not shutil.which("nvidia-smi") or _run(sys.executable, "-c", _EXIT_0_IF_GPU[backend]).returncode:
        return Device("CPU", backend)
    cards = _run("nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader").stdout
    name, capability = cards.splitlines()[0].rsplit(", ", 1)
    precision = "mixed_bfloat16" if float(capability) >= _FIRST_CAPABILITY_WITH_BFLOAT16 else "mixed_float16"
    return Device(name, backend, is_gpu=True, precision=precision)


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)
