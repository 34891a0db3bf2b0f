"""Checksums, zips, and writes that a crash can't leave half done."""

import hashlib
import io
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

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


def zip_stream(members: Mapping[str, Path | bytes], compress: bool) -> Iterator[bytes]:
    """Yield a zip piece by piece, so that it needs no room on disk."""
    pipe = _Pipe()
    with ZipFile(pipe, "w", ZIP_DEFLATED if compress else ZIP_STORED, compresslevel=1) as archive:
        for name, content in members.items():
            if isinstance(content, bytes):
                archive.writestr(name, content)
                continue
            entry = name if compress else ZipInfo.from_file(content, name)  # only a name takes the archive's level
            large = content.stat().st_size > 1 << 30
            with content.open("rb") as source, archive.open(entry, "w", force_zip64=large) as member:
                while block := source.read(1 << 20):
                    member.write(block)
                    yield pipe.drain()
    yield pipe.drain()


class _Pipe(io.BytesIO):
    def tell(self) -> int:
        raise io.UnsupportedOperation  # zipfile then never goes back to what it has written

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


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
