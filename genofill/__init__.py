"""Genotype imputation: `impute`, `train` and `evaluate`. docs/library.md has examples."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "DosageMatrix",
    "Evaluation",
    "ImputeResult",
    "InputError",
    "Progress",
    "Quality",
    "TrainResult",
    "evaluate",
    "impute",
    "train",
]

if TYPE_CHECKING:
    from genofill.evaluation.runs import Evaluation
    from genofill.library.dosages import DosageMatrix
    from genofill.library.evaluating import evaluate
    from genofill.library.imputing import ImputeResult, impute
    from genofill.library.training import train
    from genofill.quality import Quality
    from genofill.training.spec import TrainResult
    from genofill_core.errors import InputError
    from genofill_core.progress import Progress
else:
    # Each is loaded on first use, because the API's process imports this package and must stay free of Numba.
    _MODULES = {
        "DosageMatrix": "genofill.library.dosages",
        "Evaluation": "genofill.evaluation.runs",
        "ImputeResult": "genofill.library.imputing",
        "InputError": "genofill_core.errors",
        "Progress": "genofill_core.progress",
        "Quality": "genofill.quality",
        "TrainResult": "genofill.training.spec",
        "evaluate": "genofill.library.evaluating",
        "impute": "genofill.library.imputing",
        "train": "genofill.library.training",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'genofill' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__
