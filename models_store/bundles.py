"""Models on disk.

A bundle is a folder that never changes: manifest.json, weights.safetensors and scores.safetensors. The manifest
holds the other two's checksums, and the folder's name, which is the model's id, holds the manifest's.
The scores are packed by bin and region. A bundle that serves many short contigs lies in models/contigs/.
"""

import hashlib
import os
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from genofill_core.errors import InputError
from models_store.files import checksums_in, draft_folder, link_or_copy, publish
from models_store.manifests import ModelManifest
from models_store.panels import Panel
from models_store.row_scores import Packed, RowScores

MANIFEST_FILE, WEIGHTS_FILE, SCORES_FILE = "manifest.json", "weights.safetensors", "scores.safetensors"


@dataclass(frozen=True, eq=False)
class Bundle:
    id: str
    path: Path
    manifest: ModelManifest
    # A bundle of many contigs is seen from one at a time. Then these say what it is a part of, and from which row on.
    whole: "Bundle | None" = None
    first_row: int = 0

    @cached_property
    def edges(self) -> list[int]:
        """Of its regions, from its first row to its stop."""
        manifest = self.manifest
        stop = sum(contig.n_rows for contig in manifest.contigs.values()) or manifest.stop_row
        return [manifest.start_row, *manifest.borders, stop]

    def on(self, chromosome: str) -> "Bundle":
        if not (contig := self.manifest.contigs.get(chromosome)):
            return self
        place = {"chromosome": chromosome, "stop_row": contig.n_rows, "contigs": {}, "borders": []}
        place |= {"first_position": contig.first_position, "last_position": contig.last_position}
        return Bundle(self.id, self.path, self.manifest.model_copy(update=place), self, self._first_rows[chromosome])

    @cached_property
    def _first_rows(self) -> dict[str, int]:
        contigs = self.manifest.contigs
        return dict(zip(contigs, accumulate((one.n_rows for one in contigs.values()), initial=0), strict=False))

    def region_at(self, row: int) -> range:
        index = bisect_right(self.edges, row)
        return range(self.edges[index - 1], self.edges[index])

    def row_scores(self, bin_name: str, rows: range) -> RowScores:
        """`rows` are the panel's, within the model's core."""
        if self.whole:
            return self.whole.row_scores(bin_name, range(rows.start + self.first_row, rows.stop + self.first_row))
        first, stop = bisect_right(self.edges, rows.start) - 1, bisect_left(self.edges, rows.stop)
        regions = [(_region_scores(self, bin_name, index), self.edges[index]) for index in range(first, stop)]
        return RowScores.joined([scores[max(0, rows.start - start) : rows.stop - start] for scores, start in regions])


@lru_cache(maxsize=16)
def _region_scores(bundle: Bundle, bin_name: str, index: int) -> RowScores:
    try:
        with safe_open(bundle.path / SCORES_FILE, "numpy") as file:
            if bundle.manifest.format_version == 1:
                return RowScores(**{one.name: file.get_tensor(f"{bin_name}/{one.name}") for one in fields(RowScores)})
            packed = file.get_tensor(f"{bin_name}/{index}")
        return RowScores.unpack(packed, bundle.edges[index + 1] - bundle.edges[index])
    except (SafetensorError, ValueError):
        raise InputError(f"{SCORES_FILE} of model {bundle.id} is damaged. Restore it, or retire the model.") from None


def model_id(manifest: ModelManifest, stored: bytes) -> str:
    return f"{manifest.architecture}-{hashlib.sha256(stored).hexdigest()[:12]}"


def read_bundle(path: Path) -> Bundle:
    stored = (path / MANIFEST_FILE).read_bytes()
    manifest = ModelManifest.parse(stored, f"The manifest of model {path.name}")
    if model_id(manifest, stored) != path.name:
        raise InputError(f"The manifest of model {path.name} fails its checksum. Restore it, or retire the model.")
    return Bundle(path.name, path, manifest)


@lru_cache(maxsize=16384)  # safe because bundles never change; a genome has 9,200 of format 1
def _cached_bundle(folder: str, name: str) -> Bundle:
    return read_bundle(Path(folder, name))


def _names_in(folder: Path) -> list[str]:
    return sorted(os.listdir(folder)) if folder.is_dir() else []  # noqa: PTH208 (a Path each costs more than the choice)


def retired_ids(panel: Panel) -> frozenset[str]:
    return frozenset(_names_in(panel.retired_folder))


def contigs_folder(panel: Panel) -> Path:
    return panel.path / "models" / "contigs"


def folder_for(panel: Panel, manifest: ModelManifest) -> Path:
    return contigs_folder(panel) if manifest.contigs else panel.models_folder(manifest.chromosome)


def list_bundles(panel: Panel, chromosome: str | None = None, *, with_retired: bool = False) -> list[Bundle]:
    """List one chromosome's models, or each of the panel's once, along the genome."""
    left_out = frozenset() if with_retired else retired_ids(panel)

    def inside(folder: Path) -> list[Bundle]:
        return [_cached_bundle(str(folder), id_) for id_ in _names_in(folder) if id_ not in left_out]

    def in_order(bundles: list[Bundle]) -> list[Bundle]:
        return sorted(bundles, key=lambda bundle: (bundle.manifest.start_row, bundle.manifest.missing_rate_bin))

    shared = inside(contigs_folder(panel))
    if chromosome is not None:
        own = inside(panel.models_folder(chromosome))
        return in_order(own + [bundle.on(chromosome) for bundle in shared if chromosome in bundle.manifest.contigs])
    folders = set(_names_in(panel.path / "models"))
    names = [name for name, entry in panel.chromosomes.items() if entry.folder in folders]
    listed = [bundle for name in names for bundle in in_order(inside(panel.models_folder(name)))]
    return listed + sorted(shared, key=lambda bundle: (bundle.manifest.chromosome, bundle.manifest.missing_rate_bin))


def bundle_paths(panel: Panel) -> dict[str, Path]:
    """Return every model's folder by its id, retired ones included, without reading any."""
    return {path.name: path for path in panel.path.glob("models/*/*")}


def require_models(panel: Panel, ids: list[str]) -> None:
    if unknown := sorted(set(ids) - bundle_paths(panel).keys()):
        raise InputError(f"Panel {panel.name} has no model {unknown[0]!r}. `genofill models` lists the ids.")


def get_bundle(panel: Panel, chromosome: str, id_: str) -> Bundle:
    if (contigs_folder(panel) / id_).exists():
        return _cached_bundle(str(contigs_folder(panel)), id_).on(chromosome)
    return _cached_bundle(str(panel.models_folder(chromosome)), id_)


def publish_bundle(
    panel: Panel,
    manifest: ModelManifest,
    weights: Mapping[str, NDArray[Any]],
    scores: Mapping[str, Sequence[Packed]],
    sibling: Bundle | None = None,
) -> Bundle:
    """`scores` has each bin's regions. A core's bins often have the same weights, so `sibling` may share its own."""
    by_region = {f"{name}/{index}": packed for name, regions in scores.items() for index, packed in enumerate(regions)}
    with draft_folder(panel.path) as draft:
        for file_name, arrays in {WEIGHTS_FILE: weights, SCORES_FILE: by_region}.items():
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
        publish(draft, folder_for(panel, manifest) / id_)
    return _cached_bundle(str(folder_for(panel, manifest)), id_)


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
