"""Move a panel and its models between servers, as one zip file.

An import trusts nothing: it takes only the files that the manifests name, and checks each one's checksum and shape.
None of the formats can hold code.
"""

import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise, starmap
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from genofill_core.data.genotypes import VARIANT_SCHEMA
from genofill_core.errors import InputError
from genofill_core.models.registry import NEED_HAPLOTYPES, WANT_GPU, titles
from models_store.bundles import (
    MANIFEST_FILE,
    SCORES_FILE,
    WEIGHTS_FILE,
    Bundle,
    contigs_folder,
    folder_for,
    list_bundles,
    read_bundle,
    require_models,
)
from models_store.files import draft_folder, link_or_copy, publish, replace_file, verify, zip_stream
from models_store.lifecycle import discard_unfinished, give_id
from models_store.manifests import PanelManifest, check_panel_name, read_document, scored_bins
from models_store.panels import (
    ALT_FILE,
    ARRAYS_FILE,
    MISSING_FILE,
    PANEL_FILE,
    SAMPLES_FILE,
    SITES_FILE,
    Panel,
    find_panel,
    open_panel,
    panel_lock,
)
from models_store.upgrade import upgrade

_WEIGHTS_FOLDER = "weights"
_OWN_FILES = (MANIFEST_FILE, SCORES_FILE)  # of a bundle. Its weights may be those of other bins too.


def export_panel(
    panel: Panel, destination: Path, model_ids: Sequence[str] | None = None, weights_only: bool = False
) -> list[Bundle]:
    """Write the named models, or all that are not retired, with their chromosomes. Return the models."""
    pieces = export_stream(panel, model_ids, weights_only)
    with draft_folder(destination.parent) as draft:
        with (draft / "archive").open("wb") as file:
            file.writelines(pieces)
        publish(draft / "archive", destination)
    return _exported_bundles(panel, model_ids, weights_only)


def export_stream(panel: Panel, model_ids: Sequence[str] | None, weights_only: bool) -> Iterator[bytes]:
    """What is wrong is raised now, and not once the first bytes have gone."""
    bundles = _exported_bundles(panel, model_ids, weights_only)
    modelled = {name for one in bundles for name in (one.manifest.chromosome, *one.manifest.contigs)}
    chromosomes = [one for one in panel.manifest.chromosomes if one.name in modelled or not (model_ids or weights_only)]
    manifest = panel.manifest.model_copy(update={"chromosomes": chromosomes, "sources": {}})
    if weights_only:
        names = [panel.file_name(one.name, SITES_FILE) for one in chromosomes]
        bare = [
            one.model_copy(update={"files": {name: one.files[name]}})
            for one, name in zip(chromosomes, names, strict=True)
        ]
        manifest = manifest.model_copy(update={"chromosomes": bare, "has_haplotypes": False})

    paths = [*_panel_files(Panel(panel.path, manifest)), *(one.path / name for one in bundles for name in _OWN_FILES)]
    members = {path.relative_to(panel.path).as_posix(): path for path in paths}
    members |= {_weights_member(bundle): bundle.path / WEIGHTS_FILE for bundle in bundles}
    if lost := [name for name, path in members.items() if not path.is_file()]:
        raise InputError(f"Panel {panel.name} has lost its file {lost[0]}. Restore it from a copy.")
    return zip_stream({PANEL_FILE: manifest.serialise(), **members}, compress=True)


def import_panel(panels_dir: Path, archive_path: Path, name: str | None = None) -> Panel:
    """Install an exported panel, or add its models to the installed panel that has the same reference."""
    with draft_folder(panels_dir) as draft:
        with _explained_errors(), ZipFile(archive_path) as archive:
            incoming = _unpack(archive, draft, name)
            _check_panel(incoming)
            incoming = upgrade(incoming)
            bundles = [_unpack_bundle(archive, incoming, path) for path in _bundle_folders(archive, incoming)]
        shutil.rmtree(draft / _WEIGHTS_FOLDER, ignore_errors=True)
        name = incoming.manifest.name
        with panel_lock(panels_dir, name):
            installed = find_panel(panels_dir, name)
            if installed and _can_merge(installed, incoming):
                _merge(upgrade(installed), incoming, bundles)
            elif not (panels_dir / name).exists() or discard_unfinished(panels_dir, name):
                give_id(panels_dir, name, draft)
                publish(draft, panels_dir / name)
            else:
                raise InputError(
                    f"The installed panel {name} has another reference, map or split than the archive, or holds "
                    "weights where the other holds haplotypes. Import it under another name (--panel)."
                )
    return open_panel(panels_dir, name)


def _exported_bundles(panel: Panel, model_ids: Sequence[str] | None, weights_only: bool) -> list[Bundle]:
    require_models(panel, list(model_ids or []))
    bundles = [one for one in list_bundles(panel, with_retired=bool(model_ids)) if not model_ids or one.id in model_ids]
    if not weights_only:
        return bundles
    portable = [bundle for bundle in bundles if bundle.manifest.architecture not in NEED_HAPLOTYPES]
    if not portable or (model_ids and len(portable) < len(bundles)):
        raise InputError(
            f"Only {titles(WANT_GPU)} models can be exported as weights alone, because {titles(NEED_HAPLOTYPES)} "
            "copies the reference's haplotypes. Train or name one of those, or export the whole panel."
        )
    return portable


def _weights_member(bundle: Bundle) -> str:
    return f"{_WEIGHTS_FOLDER}/{bundle.manifest.files[WEIGHTS_FILE]}.safetensors"


def _panel_files(panel: Panel) -> Iterator[Path]:
    if panel.manifest.has_haplotypes:
        yield panel.path / SAMPLES_FILE
    for chromosome in panel.manifest.chromosomes:
        yield from (panel.chromosome_folder(chromosome.name) / name for name in chromosome.files)


@contextmanager
def _explained_errors() -> Iterator[None]:
    try:
        yield
    except (
        BadZipFile,
        EOFError,
        zlib.error,
        KeyError,
        RuntimeError,  # zipfile's word for a password or an unknown compression
        ValueError,
        SafetensorError,
        pl.exceptions.PolarsError,
    ) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"The file is not a whole genofill archive ({cause}). Export the panel again.") from None


def _unpack(archive: ZipFile, draft: Path, name: str | None) -> Panel:
    size, free = sum(member.file_size for member in archive.infolist()), shutil.disk_usage(draft).free
    if size > free:
        raise InputError(f"The archive unpacks to {size / 1e9:.1f} GB, and only {free / 1e9:.1f} GB of disk is free.")
    manifest = read_document(PanelManifest, Path(archive.extract(PANEL_FILE, draft)))
    if name is not None:
        try:
            manifest = manifest.model_copy(update={"name": check_panel_name(name)})
        except ValueError as error:
            raise InputError(f"{name!r} won't do: {error}.") from None
    (draft / PANEL_FILE).write_bytes(manifest.serialise())

    panel = Panel(draft, manifest)
    for one in manifest.chromosomes:
        required = [SITES_FILE, ALT_FILE, ARRAYS_FILE] if manifest.has_haplotypes else [SITES_FILE]
        if one.files.keys() - {panel.file_name(one.name, MISSING_FILE)} != {
            panel.file_name(one.name, name) for name in required
        }:
            raise ValueError("a chromosome has the wrong files")
    for path in _panel_files(panel):
        archive.extract(path.relative_to(draft).as_posix(), draft)
    return panel


def _check_panel(panel: Panel) -> None:
    """Kernels check no bounds, so every shape that they rely on is checked here."""
    schema = {**VARIANT_SCHEMA, "cm": pl.Float64, "frequency": pl.Float32}
    for name, chromosome in panel.chromosomes.items():
        verify(panel.chromosome_folder(name), chromosome.files, f"chromosome {name} in the archive")
        reference = panel.reference(name)
        variants, haplotypes = reference.table().collect(), reference.haplotypes
        if len(variants) != chromosome.n_rows or any(variants.schema.get(key) != kind for key, kind in schema.items()):
            raise ValueError(f"the sites of chromosome {name} don't match the manifest")
        in_order = all(variants[column].is_sorted() for column in ("position", "cm", "site"))
        if not (in_order and np.isfinite(reference.cm).all() and np.all(reference.maf >= 0)):
            raise ValueError(f"the sites of chromosome {name} are out of order or range")
        if haplotypes is not None:
            count = panel.manifest.n_samples
            if len(panel.samples) != count or haplotypes.ploidy.shape != (count,) or haplotypes.ploidy.max() > 2:
                raise ValueError(f"the samples of chromosome {name} don't match the manifest")
            for alleles in filter(None, (haplotypes.alt, haplotypes.missing)):
                for index in range(len(alleles.borders) - 1):
                    alleles.block(index)  # which refuses a damaged one


def _bundle_folders(archive: ZipFile, panel: Panel) -> list[Path]:
    folders = {contigs_folder(panel), *map(panel.models_folder, panel.chromosomes)}
    paths = (panel.path / member for member in archive.namelist())
    return [path.parent for path in paths if path.name == MANIFEST_FILE and path.parent.parent in folders]


def _unpack_bundle(archive: ZipFile, panel: Panel, path: Path) -> Bundle:
    for name in _OWN_FILES:
        archive.extract((path / name).relative_to(panel.path).as_posix(), panel.path)
    bundle = read_bundle(path)
    manifest = bundle.manifest
    if not (shared := panel.path / _weights_member(bundle)).exists():
        archive.extract(_weights_member(bundle), panel.path)
    link_or_copy(shared, path / WEIGHTS_FILE)
    verify(path, {name: manifest.files[name] for name in (WEIGHTS_FILE, SCORES_FILE)}, f"model {bundle.id}")
    with safe_open(path / WEIGHTS_FILE, "numpy"):
        pass
    regions = list(starmap(range, pairwise(bundle.edges)))
    fits = (
        path.parent == folder_for(panel, manifest)
        and all(one.n_rows == panel.chromosomes[name].n_rows for name, one in manifest.contigs.items())
        and not (manifest.contigs and manifest.start_row)
        and bundle.edges == sorted(set(bundle.edges))
        and manifest.start_row < manifest.stop_row <= panel.chromosomes[manifest.chromosome].n_rows
        and (panel.manifest.has_haplotypes or manifest.architecture not in NEED_HAPLOTYPES)
        and manifest.scores.keys() == set(map(str, scored_bins(manifest.missing_rate_bin)))
        and all(len(bundle.row_scores(name, rows).r2) == len(rows) for name in manifest.scores for rows in regions)
    )
    if not fits:
        raise ValueError(f"model {bundle.id} does not fit its panel")
    return bundle


def _can_merge(installed: Panel, incoming: Panel) -> bool:
    ours, theirs = installed.manifest, incoming.manifest
    added = incoming.chromosomes.keys() - installed.chromosomes.keys()
    same_sites = all(
        (one.reference_sha256, one.map_sha256) == (other.reference_sha256, other.map_sha256)
        for one in theirs.chromosomes
        if (other := installed.chromosomes.get(one.name))
    )
    same_panel = same_sites and (ours.seed, ours.samples_sha256) == (theirs.seed, theirs.samples_sha256)
    # Weights alone can join a whole panel, but only on chromosomes that it has.
    same_kind = ours.has_haplotypes == theirs.has_haplotypes or (ours.has_haplotypes and not added)
    return same_panel and same_kind


def _merge(installed: Panel, incoming: Panel, bundles: list[Bundle]) -> None:
    ours = installed.manifest
    added = [one for one in incoming.manifest.chromosomes if one.name not in installed.chromosomes]
    merged = Panel(installed.path, ours.model_copy(update={"chromosomes": [*ours.chromosomes, *added]}))
    for chromosome in added:
        shutil.rmtree(merged.chromosome_folder(chromosome.name), ignore_errors=True)  # left by an interrupted run
        publish(incoming.chromosome_folder(chromosome.name), merged.chromosome_folder(chromosome.name))
    replace_file(merged.path / PANEL_FILE, merged.manifest.serialise())
    for bundle in bundles:
        if not (final := folder_for(merged, bundle.manifest) / bundle.id).exists():
            publish(bundle.path, final)
