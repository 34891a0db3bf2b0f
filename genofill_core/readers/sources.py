"""From the files that were sent to streams of their plain content: zip, gzip, and damage to either."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast
from uuid import uuid4

import zstandard
from isal import igzip, isal_zlib

from genofill_core.errors import InputError
from genofill_core.readers import limits

_GZIP, _ZSTD, _ZIPS = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", (b"PK\x03\x04", b"PK\x05\x06")
_BGZF_FIELD = b"BC\x02\x00"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_DAMAGE = (igzip.BadGzipFile, isal_zlib.error, zlib.error, zipfile.BadZipFile, zstandard.ZstdError)
_BLANK = ' \t,;|"\n\xa0'  # a spreadsheet pads an empty row with separators
_HEAD_BYTES = 1 << 14
COPY_AGAIN = "Copy or export it again, and send the whole file."


@dataclass(frozen=True)
class Source:
    path: Path
    name: str  # the user's, after that of its archive if it came in one
    layers: int = 0  # the archives around it

    @property
    def plain_name(self) -> PurePosixPath:
        """Its name without the suffix of its compression."""
        name = PurePosixPath(self.name.replace("\\", "/"))
        return name.with_suffix("") if name.suffix.lower() in (".gz", ".bgz", ".zst") else name

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with ExitStack() as stack, _explaining_damage(self.name):
            stream: BinaryIO = stack.enter_context(self.path.open("rb"))
            layers = self.layers
            # A cut zstd stream ends without an error, so it is taken only where PLINK's own count would show the cut.
            if _peek(stream, 4) == _ZSTD and self.plain_name.suffix.lower() in (".pvar", ".bim"):
                unpacked = zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
                stream = stack.enter_context(io.BufferedReader(cast(io.RawIOBase, unpacked)))
            while _peek(stream, 2) == _GZIP:
                layers += 1
                limits.NESTING.check(layers, self.name)
                stream = stack.enter_context(cast(BinaryIO, igzip.IGzipFile(mode="rb", fileobj=stream)))  # type: ignore[no-untyped-call]
            yield stream

    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(_HEAD_BYTES)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield the number and text of each line that isn't blank, with its newline if it has one."""
        with self.open() as stream:
            text = io.TextIOWrapper(stream, "utf-8-sig")
            size = n_blank = 0
            longest, largest = limits.LINE.most, limits.UNPACKED.most
            for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
                size += len(line)
                if len(line) > longest or size > largest:  # two calls a line would double the time
                    limits.LINE.check(len(line), self.name)
                    limits.UNPACKED.check(size, self.name)
                if line.strip(_BLANK):
                    yield number, line
                else:
                    n_blank += 1
                    limits.FILLER.check(n_blank, self.name)

    def unpacked_path(self, scratch: Path) -> Path:
        """For libraries that read only plain files."""
        with self.path.open("rb") as file:
            if _peek(file, 2) != _GZIP:
                return self.path
        path = new_path(scratch)
        with self.open() as stream, path.open("wb") as copy:
            while block := stream.read(1 << 22):
                copy.write(block)
                limits.SIZE.check(copy.tell(), self.name)
        return path

    def require_bgzf_end(self) -> None:
        """Cut between two blocks, a bgzipped file is still valid gzip. Only its end marker tells."""
        with self.path.open("rb") as file:
            start = file.read(16)
            file.seek(max(0, self.path.stat().st_size - len(_BGZF_END)))
            if start.startswith(_GZIP) and start.endswith(_BGZF_FIELD) and file.read() != _BGZF_END:
                raise InputError(f"{self.name} is truncated: it lacks the marker that ends a bgzip file. {COPY_AGAIN}")


def new_path(scratch: Path) -> Path:
    return scratch / uuid4().hex


def unpack(files: Sequence[tuple[Path, str]], scratch: Path) -> list[Source]:
    """Replace each zip by the files in it."""
    pending = [Source(path, name) for path, name in reversed(files)]
    sources = []
    count = size = 0
    while pending:
        source = pending.pop()
        if not source.path.is_file():
            raise InputError(f"{source.name} is not a file. Check its path.")
        if not source.layers:
            count, size = count + 1, size + source.path.stat().st_size
            limits.FILES.check(count, source.name)
            limits.SIZE.check(size, source.name)
        source.require_bgzf_end()
        if not source.head().startswith(_ZIPS):
            sources.append(source)
            continue
        limits.NESTING.check(source.layers + 1, source.name)
        with _explaining_damage(source.name), zipfile.ZipFile(source.unpacked_path(scratch)) as archive:
            members = _members(archive, source.name)
            count, size = count + len(members), size + sum(member.file_size for member in members)
            limits.FILES.check(count, source.name)
            limits.SIZE.check(size, source.name)  # zipfile never gives more than a member declares
            for member in members:
                if member.file_size > limits.EXPANSION_FROM:
                    limits.EXPANSION.check(member.file_size // max(1, member.compress_size), source.name)
            pending += [_extract(archive, member, source, scratch) for member in reversed(members)]
    return sources


def _members(archive: zipfile.ZipFile, name: str) -> list[zipfile.ZipInfo]:
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise InputError(f"{name} is a spreadsheet or another office document. Save it as CSV and send that.")
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir()
        and "__MACOSX" not in member.filename
        and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if not members:
        raise InputError(f"{name} is an empty zip. Send one that holds the genotype files.")
    return members


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, parent: Source, scratch: Path) -> Source:
    source = Source(new_path(scratch), f"{parent.name}/{member.filename}", parent.layers + 1)
    try:
        packed = archive.open(member)
    except RuntimeError as error:
        raise InputError(
            f"{source.name} is encrypted, or packed in a way that we can't read. Unzip it and send the files inside."
        ) from error
    with packed, source.path.open("wb") as copy:
        shutil.copyfileobj(packed, copy, 1 << 20)
    return source


def _peek(stream: BinaryIO, size: int) -> bytes:
    return cast(io.BufferedReader, stream).peek(size)[:size]


@contextmanager
def _explaining_damage(name: str) -> Iterator[None]:
    try:
        yield
    except EOFError as error:
        raise InputError(f"{name} is truncated: its compressed data stops early. {COPY_AGAIN}") from error
    except _DAMAGE as error:  # type: ignore[misc]  # isal's stub calls its error class an instance
        raise InputError(f"{name} is truncated or damaged ({error}). {COPY_AGAIN}") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not UTF-8 text: it holds the byte 0x{error.object[error.start]:02x}. "
            "Save it as UTF-8 (in Excel, 'CSV UTF-8') and send it again."
        ) from error
