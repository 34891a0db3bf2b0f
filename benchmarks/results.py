"""What a benchmark run has measured so far. It is saved after every case."""

import platform
from datetime import UTC, date, datetime
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Self

import psutil
from pydantic import BaseModel, Field

from benchmarks.scores import Scores
from genofill_core.compiled.threads import thread_count


class Measured(BaseModel):
    """One tool on one case."""

    seconds: list[float] = []  # of each round
    peak_mb: float | None = None
    disk_mb: float | None = None  # of what it wrote: the genotypes, or the panel
    scores: Scores | None = None
    failure: str | None = None

    @property
    def median(self) -> float:
        return median(self.seconds)


class CaseResult(BaseModel):
    inputs: str  # a fingerprint of the case's files
    warm: Measured = Measured()  # upload to download
    cold: Measured = Measured()  # genofill impute
    training: Measured | None = None
    bref3: Measured | None = None  # the making of Beagle's panel
    peers: dict[str, Measured] = {}

    @property
    def finished_peers(self) -> dict[str, Measured]:
        return {name: peer for name, peer in self.peers.items() if peer.seconds and not peer.failure}

    def speed_up(self, ours: Measured, peer: str | None = None) -> float | None:
        """The median, over the rounds, of a peer's time divided by ours. By default the faster peer's."""
        rivals = [one for name, one in self.finished_peers.items() if peer in (None, name)]
        if not rivals or not ours.seconds:
            return None
        theirs = min(rivals, key=lambda rival: rival.median).seconds
        return median(their / our for our, their in zip(ours.seconds, cycle(theirs)))


class FeatureResult(BaseModel):
    feature: str
    interface: str
    small: Measured
    large: Measured | None = None  # on ten times the input, where the feature has one


def _describe_machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{thread_count()} cores, {memory:.0f} GB of memory, {system}, Python {platform.python_version()}"


class Results(BaseModel):
    machine: str = Field(default_factory=_describe_machine)
    day: date = Field(default_factory=lambda: datetime.now(UTC).date())
    trainings: dict[str, Measured] = {}  # by the name of the panel
    cases: dict[str, CaseResult] = {}
    features: dict[str, FeatureResult] = {}

    @classmethod
    def load(cls, work: Path) -> Self:
        """Earlier results stay, until their cases are run again."""
        path = work / "results.json"
        earlier = cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        return earlier if earlier.machine == _describe_machine() else cls()

    def save(self, work: Path) -> None:
        self.day = datetime.now(UTC).date()
        (work / "results.draft").write_text(self.model_dump_json(indent=1))
        (work / "results.draft").replace(work / "results.json")
