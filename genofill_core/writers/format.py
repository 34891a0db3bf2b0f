"""What a format must do, and the files that it leaves."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from genofill_core.writers.index import RUN, Runs
from genofill_core.writers.records import Records


@dataclass(frozen=True, eq=False)
class Piece:
    """Encoded records. Pieces that are written one after another make a chunk's file."""

    data: bytes
    runs: Runs = field(default_factory=lambda: np.empty(0, RUN))


class ChunkFile(NamedTuple):
    chromosome: str
    path: Path
    runs: Runs
    n_records: int


class Written(NamedTuple):
    name: str
    size: int
    sha256: str


class Format(Protocol):
    def encode(self, records: Records) -> Piece:
        """Safe to call from several threads."""

    def join(self, chunks: Sequence[ChunkFile], folder: Path, stem: str) -> list[Written]:
        """Write the finished files, whose names begin with `stem`."""


def write_file(path: Path, blocks: Iterable[bytes]) -> Written:
    """Hash on the way out, so that nobody has to read a large result again."""
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for block in blocks:
            digest.update(block)
            file.write(block)
        return Written(path.name, file.tell(), digest.hexdigest())


def describe_file(path: Path) -> Written:
    with path.open("rb") as file:
        return Written(path.name, path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())


def contents_of(paths: Iterable[Path]) -> Iterable[bytes]:
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 19):
                yield block
