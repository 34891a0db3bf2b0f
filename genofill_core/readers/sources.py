"""From a file that was sent to a stream of its plain content: compression, and damage to it."""

import bz2
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, cast
from uuid import uuid4

from isal import igzip, isal_zlib

from genofill_core.errors import InputError
from genofill_core.readers import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_GZIP = b"\x1f\x8b"
_OPENERS: dict[bytes, Callable[..., Any]] = {  # by a pattern for the first bytes
    _GZIP: igzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\(\xb5/\xfd|[P-_]\*M\x18": zstd.open,
}
_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst")
_BGZF_FIELD = b"BC\x02\x00"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_DAMAGE = (OSError, isal_zlib.error, zlib.error, lzma.LZMAError, zstd.ZstdError)
# White space of every kind, the mark that ends a DOS file, and the separators with which a spreadsheet pads a row.
_BLANK = "".join(filter(str.isspace, map(chr, range(0x3001)))) + '\x1a,;|"'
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
        return name.with_suffix("") if name.suffix.lower() in _SUFFIXES else name

    @property
    def suffix(self) -> str:
        return self.plain_name.suffix.lower()

    @property
    def stem(self) -> str:
        """What the files of one set have in common: their folder, and their name up to the suffix."""
        return str(self.plain_name.parent / self.plain_name.stem)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with ExitStack() as stack:
            stream: BinaryIO = stack.enter_context(self.path.open("rb"))
            stack.enter_context(explaining_damage(self.name))
            layers = self.layers
            while opener := _opener(stream):
                layers += 1
                limits.NESTING.check(layers, self.name)
                stream = stack.enter_context(opener(stream, "rb"))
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
            if not _opener(file):
                return self.path
        path = new_path(scratch)
        with self.open() as stream, path.open("wb") as copy:
            while block := stream.read(1 << 22):
                copy.write(block)
                limits.SIZE.check(copy.tell(), self.name)
        return path

    def is_bgzf(self) -> bool:
        with self.path.open("rb") as file:
            start = file.read(16)
        return start.startswith(_GZIP) and start.endswith(_BGZF_FIELD)

    def require_bgzf_end(self) -> None:
        """Cut between two blocks, a bgzipped file is still valid gzip. Only its end marker tells."""
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - len(_BGZF_END)))
            if self.is_bgzf() and file.read() != _BGZF_END:
                raise InputError(f"{self.name} is truncated: it lacks the marker that ends a bgzip file. {COPY_AGAIN}")


def new_path(scratch: Path) -> Path:
    return scratch / uuid4().hex


def _opener(stream: BinaryIO) -> Callable[..., Any] | None:
    start = cast(io.BufferedReader, stream).peek(10)
    return next((opener for magic, opener in _OPENERS.items() if re.match(magic, start)), None)


@contextmanager
def explaining_damage(name: str) -> Iterator[None]:
    try:
        yield
    except EOFError as error:
        raise InputError(f"{name} is truncated: its compressed data stops early. {COPY_AGAIN}") from error
    except _DAMAGE as error:  # type: ignore[misc]  # isal's stub calls its error class an instance
        if getattr(error, "errno", None):  # the disk's fault, where gzip and bzip2 give no number
            raise
        raise InputError(f"{name} is truncated or damaged ({error}). {COPY_AGAIN}") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not UTF-8 text: it holds the byte 0x{error.object[error.start]:02x}. "
            "Save it as UTF-8 (in Excel, 'CSV UTF-8') and send it again."
        ) from error
