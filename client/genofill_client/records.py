"""What the client takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self, TypedDict

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Options(TypedDict, total=False):
    """What is left out has the server's default."""

    name: str
    architecture: Literal["auto", "mosaic", "stici", "scda"]
    mode: Literal["impute", "qc"]
    min_r2: float
    region: str
    fields: str
    output_format: Literal["auto", "vcf", "bcf", "pgen", "table"]
    split_chromosomes: bool
    models: str
    training_minutes: float
    species: str
    build: str
    keep_weak_calls: bool
    table_coding: str
    table_missing: str
    table_samples: Literal["rows", "columns"]


@dataclass(frozen=True)
class Reply:
    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Ignores fields that a later server adds."""
        return cls(**{field.name: data[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class ResultFile(Reply):
    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Answer(Reply):
    label: str
    options: Options  # for `Client.rerun`


@dataclass(frozen=True)
class Question(Reply):
    text: str
    choices: list[Answer]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(data["text"], [Answer.from_json(choice) for choice in data["choices"]])


@dataclass(frozen=True)
class OpenUpload(Reply):
    id: str
    name: str
    size: int
    arrived: int
    expires_at: str


@dataclass(frozen=True)
class Job(Reply):
    id: str
    name: str
    state: State
    stage: str
    progress: float  # from 0 to 1
    seconds_left: float | None
    queue_position: int | None
    held_by_quota: bool
    error: str | None
    question: Question | None  # if it failed because its files can be read in several ways
    options: dict[str, Any]
    files: list[ResultFile]
    created_at: str  # ISO 8601, in UTC
    ended_at: str | None
    expires_at: str | None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        files = [ResultFile.from_json(file) for file in data["files"]]
        question = data["question"] and Question.from_json(data["question"])
        return super().from_json(data | {"files": files, "question": question})

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


@dataclass(frozen=True)
class Panel(Reply):
    name: str
    species: str | None
    build: str | None
    samples: int
    sites: int
    chromosomes: list[str]
    architectures: list[str]


@dataclass(frozen=True)
class Result:
    job: Job
    files: dict[str, Path]  # by name; each matched its checksum
    quality: dict[str, Any]  # the contents of quality.json


@dataclass(frozen=True)
class Progress:
    text: str
    share: float | None = None  # None when there is no telling


Watcher = Callable[[Progress], None]
