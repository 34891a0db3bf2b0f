"""Streams a form's files straight to where they will stay. Starlette would spool them through /tmp first."""

import asyncio
import hashlib
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool

from genofill_core.errors import InputError
from jobs_store.errors import TooLarge

MAX_FILES = 1000
MAX_TEXT_BYTES = 1 << 20  # of all the fields together
STALL_SECONDS = 60
INLINE_BYTES = 1 << 20  # a body this small is written without a trip to another thread


@dataclass
class FormFile:
    field: str
    name: str
    size: int = 0
    sha256: str | None = None


@dataclass
class Form:
    fields: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    files: list[FormFile] = field(default_factory=list)

    def take_one(self, name: str) -> str | None:
        values = self.fields.pop(name, [])
        if len(values) > 1:
            raise InputError(f"The field {name!r} was sent more than once.")
        return values[0] if values else None


def file_label(name: str) -> str:
    """What a user called a file, made fit to show. It is never part of a path."""
    return re.sub(r"[\x00-\x1f\x7f]", "\ufffd", name.rpartition("/")[2])[-255:] or "upload"


def declared_size(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


async def pour(request: Request, write: Callable[[bytes], object], limit: int, too_large: str) -> None:
    """Hand a body to `write`, piece by piece."""
    received, pieces = 0, request.stream()
    while piece := await _next_piece(pieces):
        received += len(piece)
        if received > limit:
            raise TooLarge(too_large)
        if received <= INLINE_BYTES:
            write(piece)
        else:
            request.app.state.context.store.files.require_room(len(piece))  # other uploads fill the disk too
            await run_in_threadpool(write, piece)


async def _next_piece(pieces: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            return await anext(pieces, b"")
    except TimeoutError:
        raise HTTPException(408, f"Nothing arrived for {STALL_SECONDS} seconds.") from None


async def read_fields(request: Request) -> Form:
    """Read a form that may hold no file."""

    def refuse(_: int) -> Path:
        raise InputError("This route takes the form's options, without its files.")

    return await read_form(request, refuse, MAX_TEXT_BYTES)


async def read_form(request: Request, path_of: Callable[[int], Path], limit: int) -> Form:
    """`path_of` says where the first, second and later files go."""
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    reader = _Reader(path_of)
    try:
        if media_type.lower() == b"multipart/form-data" and parameters.get(b"boundary"):
            over = "The upload passes your storage quota, the server's limit on size, or its free disk space."
            await pour(request, reader.parser(parameters[b"boundary"]).write, limit, over)
            if not reader.ended:
                raise InputError("The upload was cut short. Send it again.")
        elif media_type.lower() == b"application/x-www-form-urlencoded":
            body = bytearray()
            await pour(request, body.extend, MAX_TEXT_BYTES, "The form is too long. Send files as multipart/form-data.")
            for name, value in parse_qsl(body.decode(errors="replace")):
                reader.form.fields[name].append(value)
        else:
            raise HTTPException(415, "Send multipart/form-data, as `curl -F files=@FILE -F panel=NAME` does.")
    except FormParserError:
        raise InputError("The request is not valid multipart/form-data.") from None
    finally:
        reader.close_file()
    return reader.form


class _Reader:
    def __init__(self, path_of: Callable[[int], Path]) -> None:
        self.form, self.ended = Form(), False
        self._path_of = path_of
        self._file: BinaryIO | None = None
        self._hash = hashlib.sha256()
        self._text_bytes = 0
        self._field = ""
        self._text = bytearray()  # the part's headers, and then its value if it is no file

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_begin": lambda: self._text.extend(b"\n"),
                "on_header_field": self._add_text,
                "on_header_value": self._add_text,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
                "on_end": lambda: setattr(self, "ended", True),
            },
        )

    def _add_text(self, data: bytes, start: int, end: int) -> None:
        self._text_bytes += end - start
        if self._text_bytes > MAX_TEXT_BYTES:
            raise TooLarge("The form's fields are too long. With curl, put @ before a file's name.")
        self._text += data[start:end]

    def _begin_part(self) -> None:
        disposition = re.search(rb"(?im)^content-disposition(.*)", self._text)
        _, parameters = parse_options_header(bytes(disposition[1]) if disposition else None)
        self._text.clear()
        self._field = parameters.get(b"name", b"").decode(errors="replace")
        if name := parameters.get(b"filename"):
            if len(self.form.files) == MAX_FILES:
                raise TooLarge(f"A job takes up to {MAX_FILES} files. Put them in a zip.")
            self._file = self._path_of(len(self.form.files)).open("wb")
            self.form.files.append(FormFile(self._field, file_label(name.decode(errors="replace"))))

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if self._file is None:
            return self._add_text(data, start, end)
        piece = memoryview(data)[start:end]
        self.form.files[-1].size += self._file.write(piece)
        self._hash.update(piece)

    def _end_part(self) -> None:
        if self._file:
            self.form.files[-1].sha256, self._hash = self._hash.hexdigest(), hashlib.sha256()
        elif self._text:  # an empty field means the default
            self.form.fields[self._field].append(self._text.decode(errors="replace"))
        self._text.clear()
        self.close_file()

    def close_file(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()
