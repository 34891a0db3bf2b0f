"""Models on disk.

A bundle is a folder that never changes: manifest.json, weights.safetensors and scores.safetensors. The manifest
holds the other two's checksums, and the folder's name, which is the model's id, holds the manifest's.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from genofill_core.errors import InputError
from models_store.files import checksums_in, draft_folder, link_or_copy, publish
from models_store.manifests import ModelManifest
from models_store.panels import Panel

MANIFEST_FILE, WEIGHTS_FILE, SCORES_FILE = "manifest.json", "weights.safetensors", "scores.safetensors"


@dataclass(frozen=True, kw_only=True, eq=False)
class RowScores:
    """Held-out results in one bin, with one value for each row."""

    hidden: NDArray[np.uint16]  # genotypes scored
    error: NDArray[np.float32]  # their summed squared error
    baseline_error: NDArray[np.float32]  # the same for allele frequencies
    r2: NDArray[np.float16]  # the share of their variance that is explained; NaN where they don't vary


@dataclass(frozen=True, eq=False)
class Bundle:
    id: str
    path: Path
    manifest: ModelManifest

    def row_scores(self, bin_name: str, rows: range) -> RowScores:
        """`rows` are the panel's, within the model's core."""
        wanted = slice(rows.start - self.manifest.start_row, rows.stop - self.manifest.start_row)
        with safe_open(self.path / SCORES_FILE, "numpy") as file:
            return RowScores(
                **{part.name: file.get_slice(f"{bin_name}/{part.name}")[wanted] for part in fields(RowScores)}
            )


def model_id(manifest: ModelManifest, stored: bytes) -> str:
    return f"{manifest.architecture}-{hashlib.sha256(stored).hexdigest()[:12]}"


def read_bundle(path: Path) -> Bundle:
    stored = (path / MANIFEST_FILE).read_bytes()
    manifest = ModelManifest.parse(stored, f"The manifest of model {path.name}")
    if model_id(manifest, stored) != path.name:
        raise InputError(f"The manifest of model {path.name} fails its checksum. Restore it, or retire the model.")
    return Bundle(path.name, path, manifest)


@lru_cache(maxsize=8192)  # safe because bundles never change
def _cached_bundle(folder: str, name: str) -> Bundle:
    return read_bundle(Path(folder, name))


def _names_in(folder: Path) -> list[str]:
    return sorted(os.listdir(folder)) if folder.is_dir() else []  # noqa: PTH208 (a Path each costs more than the choice)


def retired_ids(panel: Panel) -> frozenset[str]:
    return frozenset(_names_in(panel.retired_folder))


def list_bundles(panel: Panel, chromosome: str | None = None, *, with_retired: bool = False) -> list[Bundle]:
    """List one chromosome's models or all, along the genome."""
    left_out = frozenset() if with_retired else retired_ids(panel)
    listed = []
    for name in panel.chromosomes if chromosome is None else [chromosome]:
        folder = panel.models_folder(name)
        found = [_cached_bundle(str(folder), id_) for id_ in _names_in(folder) if id_ not in left_out]
        listed += sorted(found, key=lambda bundle: (bundle.manifest.start_row, bundle.manifest.missing_rate_bin))
    return listed


def bundle_paths(panel: Panel) -> dict[str, Path]:
    """Return every model's folder by its id, retired ones included, without reading any."""
    return {path.name: path for path in panel.path.glob("models/*/*")}


def require_models(panel: Panel, ids: list[str]) -> None:
    if unknown := sorted(set(ids) - bundle_paths(panel).keys()):
        raise InputError(f"Panel {panel.name} has no model {unknown[0]!r}. `genofill models` lists the ids.")


def get_bundle(panel: Panel, chromosome: str, id_: str) -> Bundle:
    return _cached_bundle(str(panel.models_folder(chromosome)), id_)


def publish_bundle(
    panel: Panel,
    manifest: ModelManifest,
    weights: Mapping[str, NDArray[Any]],
    scores: Mapping[str, RowScores],
    sibling: Bundle | None = None,
) -> Bundle:
    """The bins of one core often have the same weights. If `sibling` has them, they take no more disk."""
    by_row = {f"{name}/{part}": values for name, rows in scores.items() for part, values in vars(rows).items()}
    with draft_folder(panel.path) as draft:
        for file_name, arrays in {WEIGHTS_FILE: weights, SCORES_FILE: by_row}.items():
            # safetensors writes an array's memory as it lies, so a transposed view would be scrambled.
            (draft / file_name).write_bytes(
                save({name: np.asarray(array, order="C") for name, array in arrays.items()})
            )
        files = checksums_in(draft)
        if sibling and sibling.manifest.files[WEIGHTS_FILE] == files[WEIGHTS_FILE]:
            (draft / WEIGHTS_FILE).unlink()
            link_or_copy(sibling.path / WEIGHTS_FILE, draft / WEIGHTS_FILE)
        stored = manifest.model_copy(update={"files": files}).serialise()
        (draft / MANIFEST_FILE).write_bytes(stored)
        id_ = model_id(manifest, stored)
        publish(draft, panel.models_folder(manifest.chromosome) / id_)
    return get_bundle(panel, manifest.chromosome, id_)


def set_retired(panel: Panel, ids: list[str], retired: bool = True) -> None:
    """A retired model is never chosen. Its bundle stays, so that old and running jobs still find it."""
    require_models(panel, ids)
    panel.retired_folder.mkdir(exist_ok=True)
    for id_ in ids:
        if retired:
            (panel.retired_folder / id_).touch()
        else:
            (panel.retired_folder / id_).unlink(missing_ok=True)


def count_models(panel: Panel) -> dict[str, int]:
    """Count the models that are not retired, by architecture, without reading any."""
    return dict(Counter(id_.partition("-")[0] for id_ in sorted(bundle_paths(panel).keys() - retired_ids(panel))))
