"""How well hidden genotypes were imputed: ways to hide them, simple rivals, and the scores."""

from typing import Literal

Scheme = Literal["random", "maf", "ld", "array"]  # see hiding.py
BaselineName = Literal["mode", "knn", "svd", "nearest", "nearest-order"]  # see baselines.py
