"""The data directory. The server makes every name in it; no user's text becomes part of a path."""

import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path

from jobs_store.errors import DiskLow
from jobs_store.settings import GB, Settings
from models_store.files import sync

_flushers = ThreadPoolExecutor(16)


class Storage:
    def __init__(self, settings: Settings) -> None:
        self._reserve = settings.min_free_gb * GB
        self.root = settings.data_dir
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.panels, self.jobs, self.uploads, self.queue = (
            self.root / name for name in ("panels", "jobs", "uploads", "queue")
        )
        for folder in (self.panels, self.jobs, self.uploads, self.queue):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o700)  # `genofill train` may have made it first

    def input_path(self, job_id: str, number: int) -> Path:
        return self.jobs / job_id / f"input-{number}"

    def free_bytes(self) -> int:
        """What may still be written before the reserve, which keeps the database working, is touched."""
        return int(shutil.disk_usage(self.jobs).free - self._reserve)

    def is_nearly_full(self) -> bool:
        """Running jobs may use half the reserve. On a full disk, SQLite could not even record that they failed."""
        return self.free_bytes() < -self._reserve / 2

    def require_room(self, size: int) -> None:
        if size >= self.free_bytes():
            raise DiskLow

    def remove_job(self, job_id: str) -> None:
        shutil.rmtree(self.jobs / job_id, ignore_errors=True)

    def folders_of(self, job_id: str) -> set[str]:
        return {path.name for path in (self.jobs / job_id).glob("*/")}

    def remove_folders(self, job_id: str, names: Iterable[str]) -> None:
        for name in names:
            shutil.rmtree(self.jobs / job_id / name, ignore_errors=True)


def flush(paths: Iterable[Path], missing_ok: bool = False) -> None:
    """Make files, or the entries of folders, survive a power cut. Flushes that overlap share one wait for the disk."""
    for flushing in [_flushers.submit(sync, path) for path in paths]:
        with suppress(FileNotFoundError) if missing_ok else nullcontext():
            flushing.result()
