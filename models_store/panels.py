"""Panels on disk.

NAME/panel.json
     id                                    see `models_store.lifecycle`; never exported
     samples.json                          absent if the panel holds weights only
     chromosomes/FOLDER/sites.arrow
                        alt.blocks         see `allele_file`; this and the next two are absent if it holds weights only
                        missing.blocks     only if the reference had missing calls
                        samples.safetensors
     models/FOLDER/ID/                     see `models_store.bundles`
     retired/ID                            an empty file
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from filelock import BaseFileLock, FileLock
from numpy.typing import NDArray
from safetensors import safe_open

from genofill_core.data.alleles import Alleles
from genofill_core.data.reference import NUMBER_COLUMNS, Haplotypes, Reference
from genofill_core.errors import InputError
from models_store.allele_file import open_alleles, open_tiles
from models_store.manifests import ChromosomeManifest, PanelManifest, Samples, check_panel_name, read_document

PANEL_FILE, SAMPLES_FILE, ID_FILE = "panel.json", "samples.json", "id"
SITES_FILE, ALT_FILE, MISSING_FILE, ARRAYS_FILE = "sites.arrow", "alt.blocks", "missing.blocks", "samples.safetensors"
FIRST_FORMAT = {SITES_FILE: "variants.arrow", ALT_FILE: "alt.bits", MISSING_FILE: "missing.bits"}  # their names in it

_BATCH_ROWS = 1 << 15  # a job reads the sites a batch at a time
_MOST_HELD_ROWS = 1 << 17  # a smaller table is kept in memory


@dataclass(frozen=True, eq=False)
class Split:
    training: NDArray[np.int32]
    tuning: NDArray[np.int32]  # for early stopping and calibration
    scoring: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Panel:
    path: Path
    manifest: PanelManifest

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def chromosomes(self) -> dict[str, ChromosomeManifest]:
        return {chromosome.name: chromosome for chromosome in self.manifest.chromosomes}

    @property
    def samples(self) -> list[str]:
        """The reference's sample names, or none if the panel holds weights only."""
        return self.sample_split.names if self.manifest.has_haplotypes else []

    @cached_property
    def sample_split(self) -> Samples:
        return read_document(Samples, self.path / SAMPLES_FILE)

    def chromosome_folder(self, chromosome: str) -> Path:
        return self.path / "chromosomes" / self.chromosomes[chromosome].folder

    def models_folder(self, chromosome: str) -> Path:
        return self.path / "models" / self.chromosomes[chromosome].folder

    @property
    def retired_folder(self) -> Path:
        return self.path / "retired"

    def has_first_format(self, chromosome: str) -> bool:
        return FIRST_FORMAT[SITES_FILE] in self.chromosomes[chromosome].files

    def file_name(self, chromosome: str, name: str) -> str:
        """Return what a file of format 2 is called in this chromosome's format."""
        return FIRST_FORMAT.get(name, name) if self.has_first_format(chromosome) else name

    def reference(self, chromosome: str) -> Reference:
        entry, sites = self.chromosomes[chromosome], self.file_name(chromosome, SITES_FILE)
        path = self.chromosome_folder(chromosome) / sites
        if self.has_first_format(chromosome) and path.with_name(SITES_FILE).exists():
            upgraded = open_panel(self.path.parent, self.name)  # since this job began
            if not upgraded.has_first_format(chromosome):
                return upgraded.reference(chromosome)
        on_disk, variants = _open_sites(path, entry.files[sites], entry.n_rows)
        if not self.manifest.has_haplotypes:
            return Reference(chromosome=chromosome, variants=variants, haplotypes=None, on_disk=on_disk)
        ploidy = self.ploidy(chromosome)
        has_missing = self.file_name(chromosome, MISSING_FILE) in entry.files
        haplotypes = Haplotypes(
            alt=self._alleles(chromosome, ALT_FILE),
            missing=self._alleles(chromosome, MISSING_FILE) if has_missing else None,
            ploidy=ploidy,
            phased=True,
            samples=np.flatnonzero(ploidy).astype(np.int32),
        )
        return Reference(chromosome=chromosome, variants=variants, haplotypes=haplotypes, on_disk=on_disk)

    def ploidy(self, chromosome: str) -> NDArray[np.uint8]:
        return self._array(chromosome, "ploidy").astype(np.uint8)

    def split(self, chromosome: str) -> Split:
        """Return the panel's split, less the samples that lack this chromosome."""
        present = np.flatnonzero(self.ploidy(chromosome))
        tuning, scoring = np.isin(present, self.sample_split.tuning), np.isin(present, self.sample_split.scoring)
        if np.count_nonzero(~tuning & ~scoring) < 2:  # too few have it to hold any out
            tuning[:] = scoring[:] = False
        return Split(*(present[chosen].astype(np.int32) for chosen in (~tuning & ~scoring, tuning, scoring)))

    def learning_reference(self, chromosome: str) -> Reference:
        """Return the reference as models see it until they are scored: without a trace of the scoring samples."""
        whole, split = self.reference(chromosome), self.split(chromosome)
        assert whole.haplotypes is not None
        return replace(
            whole,
            variants=whole.variants.with_columns(frequency=self._array(chromosome, "learning_frequency")),
            haplotypes=whole.haplotypes.only(np.concatenate([split.training, split.tuning])),
        )

    def _array(self, chromosome: str, name: str) -> NDArray[np.generic]:
        with safe_open(self.chromosome_folder(chromosome) / ARRAYS_FILE, "numpy") as file:
            return np.asarray(file.get_tensor(name))

    def _alleles(self, chromosome: str, name: str) -> Alleles:
        entry, path = (
            self.chromosomes[chromosome],
            self.chromosome_folder(chromosome) / self.file_name(chromosome, name),
        )
        facts = entry.n_rows, 2 * self.manifest.n_samples, f"panel {self.name}"
        return (
            open_tiles(path, *facts)
            if self.has_first_format(chromosome)
            else open_alleles(path, entry.files[name], *facts)
        )


def write_sites(path: Path, variants: pl.DataFrame) -> None:
    with path.open("wb") as file:
        variants.rechunk().write_ipc(file, compression="zstd", record_batch_size=_BATCH_ROWS)


@lru_cache(maxsize=2)
def _open_sites(path: Path, checksum: str, n_rows: int) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """The checksum keeps a rebuilt panel from being served its predecessor's sites."""
    table = pl.scan_ipc(path.absolute(), glob=False, hive_partitioning=False)
    table = table.collect().rechunk().lazy() if n_rows <= _MOST_HELD_ROWS else table
    return table, table.select(NUMBER_COLUMNS).collect().rechunk()


def panels_dir_in(data_dir: Path) -> Path:
    return data_dir / "panels"


def panel_names(panels_dir: Path) -> list[str]:
    return sorted(path.parent.name for path in panels_dir.glob(f"[!.]*/{PANEL_FILE}"))


def list_panels(panels_dir: Path) -> list[Panel]:
    """A damaged panel is left out, so that it takes no other with it."""
    return [panel for name in panel_names(panels_dir) if (panel := sound_panel(panels_dir, name))]


def folder_names(panels_dir: Path) -> list[str]:
    """Unlike `panel_names`, this counts what has no manifest."""
    return sorted(path.name for path in panels_dir.glob("[!.]*/"))


def sound_panel(panels_dir: Path, name: str) -> Panel | None:
    try:
        return find_panel(panels_dir, name)
    except (InputError, OSError):
        return None


def find_panel(panels_dir: Path, name: str) -> Panel | None:
    """`name` may be any text that a user gave."""
    try:
        path = panels_dir / check_panel_name(name)
    except ValueError:
        return None
    if not (path / PANEL_FILE).is_file():
        return None
    stat = (path / PANEL_FILE).stat()
    return Panel(path, _manifest(path, stat.st_ino, stat.st_mtime_ns, stat.st_size))


@lru_cache(maxsize=64)
def _manifest(folder: Path, *version: int) -> PanelManifest:
    """Every submission reads it, and with thousands of contigs it is megabytes long."""
    return PanelManifest.parse((folder / PANEL_FILE).read_bytes(), f"{PANEL_FILE} of panel {folder.name}")


def open_panel(panels_dir: Path, name: str) -> Panel:
    if (panel := find_panel(panels_dir, name)) is None:
        raise InputError(
            f"There is no panel named {name!r}. `genofill panels` lists them; `genofill train` builds one."
        )
    return panel


def panel_lock(panels_dir: Path, name: str) -> BaseFileLock:
    """Held by whoever changes a panel's manifest. Readers need no lock."""
    return FileLock(panels_dir / ".locks" / name)
