"""Checksums, and writes that a crash can't leave half done."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from genofill_core.errors import InputError
from models_store.manifests import Checksums


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksums_in(folder: Path) -> Checksums:
    return {path.name: sha256_of(path) for path in sorted(folder.iterdir())}


def verify(folder: Path, checksums: Checksums, owner: str) -> None:
    for name, expected in checksums.items():
        if not (folder / name).is_file() or sha256_of(folder / name) != expected:
            raise InputError(f"{name} of {owner} is missing or fails its checksum. Restore it from a copy.")


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Yield a hidden folder that is removed at the end, unless it has been published."""
    draft = parent / f".draft-{uuid.uuid4().hex}"
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def publish(draft: Path, final: Path) -> None:
    """Give a finished file or folder its name, once its bytes are on disk."""
    for path in [*draft.rglob("*"), draft]:
        sync(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(final)
    sync(final.parent)


def replace_file(path: Path, content: bytes) -> None:
    with draft_folder(path.parent) as draft:
        (draft / path.name).write_bytes(content)
        publish(draft / path.name, path)


def link_or_copy(source: Path, destination: Path) -> None:
    try:
        destination.hardlink_to(source)
    except OSError:  # not every shared volume has hard links
        shutil.copyfile(source, destination)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
