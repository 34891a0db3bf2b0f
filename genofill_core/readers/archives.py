"""The files inside zip and tar archives."""

import errno
import re
import shutil
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO, cast

from genofill_core.errors import InputError
from genofill_core.readers import limits
from genofill_core.readers.foreign import SPREADSHEET
from genofill_core.readers.sources import COPY_AGAIN, Source, explaining_damage, new_path

_ZIP, _TAR = re.compile(rb"PK(\x03\x04|\x05\x06)"), re.compile(rb".{257}ustar(\0|  \0)", re.DOTALL)
_COPIED_BYTES = 1 << 20


@dataclass
class _Totals:
    count: int = 0
    size: int = 0

    def add(self, size: int, name: str, packed_size: int | None = None) -> None:
        self.count, self.size = self.count + 1, self.size + size
        limits.FILES.check(self.count, name)
        limits.SIZE.check(self.size, name)
        if packed_size is not None and size > limits.EXPANSION_FROM:
            limits.EXPANSION.check(size // max(1, packed_size), name)


def unpack(files: Sequence[tuple[Path, str]], scratch: Path) -> list[Source]:
    """Replace each archive by the files in it."""
    pending = [Source(path, name) for path, name in reversed(files)]
    sources, totals = [], _Totals()
    while pending:
        source = pending.pop()
        if not source.path.is_file():
            raise InputError(f"{source.name} is not a file. Check its path.")
        if not source.layers:
            totals.add(source.path.stat().st_size, source.name)
        source.require_bgzf_end()
        head = source.head()
        if not (_ZIP.match(head) or _TAR.match(head)):
            sources.append(source)
            continue
        limits.NESTING.check(source.layers + 1, source.name)
        kind, extract = ("zip", _unzip) if _ZIP.match(head) else ("tar archive", _untar)
        with _explaining_bad_headers(source.name):
            members = extract(source, scratch, totals)
        if not members:
            raise InputError(f"{source.name} is an empty {kind}. Send one that holds the genotype files.")
        pending += reversed(members)
    return sources


def _unzip(source: Source, scratch: Path, totals: _Totals) -> list[Source]:
    with zipfile.ZipFile(source.unpacked_path(scratch)) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise SPREADSHEET.refusal(source.name)
        members = [one for one in archive.infolist() if not (one.filename.endswith("/") or _is_hidden(one.filename))]
        for member in members:  # zipfile never gives more than a member declares
            totals.add(member.file_size, source.name, member.compress_size)
        try:
            return [_copy(archive.open(member), member.filename, source, scratch) for member in members]
        except RuntimeError as error:
            raise InputError(
                f"{source.name} is encrypted, or packed in a way that we can't read. Unzip it and send the files "
                "inside."
            ) from error


def _untar(source: Source, scratch: Path, totals: _Totals) -> list[Source]:
    found: dict[str, Source] = {}  # a later member replaces an earlier one of its name, as in tar itself
    with source.open() as stream, tarfile.TarFile(fileobj=cast(BinaryIO, _ShortReads(stream))) as archive:
        for member in archive:
            if member.size < 0:
                raise tarfile.ReadError("a size is negative")
            totals.add(member.size, source.name, source.path.stat().st_size)
            name = str(PurePosixPath(member.name))
            if member.isdir() or _is_hidden(name):
                continue
            if member.isreg():
                found[name] = _copy(cast(IO[bytes], archive.extractfile(member)), name, source, scratch)
            elif member.islnk() and (same := found.get(str(PurePosixPath(member.linkname)))):
                totals.add(same.path.stat().st_size, source.name)
                found[name] = replace(same, name=f"{source.name}/{name}")
            else:
                raise InputError(
                    f"{source.name}/{name} is a link, not the file itself. Pack the files with `tar -chzf`, which "
                    "follows links."
                )
        # tarfile takes a cut or damaged header for the end. Reading on also checks the compression's checksum.
        rest = stream.read(limits.LINE.most)
        if not rest or rest.strip(b"\0"):
            raise tarfile.ReadError("it lacks the empty blocks that end a tar archive")
    return list(found.values())


class _ShortReads:
    """tarfile reads a member's long name in one piece, at whatever size the archive declares."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.seek, self.tell = stream, stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= limits.LINE.most:
            raise tarfile.ReadError("a header is too long")
        return self._stream.read(size)


def _is_hidden(name: str) -> bool:
    return "__MACOSX" in name or PurePosixPath(name).name.startswith(".")


def _copy(packed: IO[bytes], name: str, archive: Source, scratch: Path) -> Source:
    name = name.encode(errors="replace").decode()  # tarfile keeps bytes that aren't UTF-8 as surrogates
    source = Source(new_path(scratch), f"{archive.name}/{name}", archive.layers + 1)
    with packed, source.path.open("wb") as copy:
        shutil.copyfileobj(packed, copy, _COPIED_BYTES)
    return source


@contextmanager
def _explaining_bad_headers(name: str) -> Iterator[None]:
    """zipfile and tarfile have errors of their own, but leave many a bad number to whatever trips over it."""
    try:
        with explaining_damage(name):
            yield
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        ValueError,
        IndexError,
        OverflowError,
        RuntimeError,
        OSError,
    ) as error:
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # that one is a seek to before the start
            raise
        raise InputError(f"{name} is truncated or damaged ({error}). {COPY_AGAIN}") from error
