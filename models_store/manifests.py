"""The JSON files that describe panels and models."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Final, Literal, NamedTuple, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError

from genofill_core.errors import InputError
from genofill_core.models.bins import DEFAULT_BINS, MissingRateBin
from genofill_core.models.registry import ArchitectureName

PANEL_FORMAT: Final = 2

Checksums = dict[str, Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]]  # file name: SHA-256


def check_panel_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name) or name.lower() == "self":
        raise ValueError("a panel's name has up to 64 letters, digits, dots, dashes and underscores, and is not 'self'")
    return name


PanelName = Annotated[str, AfterValidator(check_panel_name)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Document(Record):
    """The top of a stored file. Each kind begins with its `format_version`."""

    @classmethod
    def parse(cls, text: bytes, source: str | Path) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("format_version",):
                raise InputError(f"{source} was written by a later version of genofill. Upgrade to read it.") from None
            raise InputError(f"{source} is damaged or cut short. Restore it from a copy.") from None

    def serialise(self) -> bytes:
        return self.model_dump_json(indent=1).encode()


AnyDocument = TypeVar("AnyDocument", bound=Document)


def read_document(kind: type[AnyDocument], path: Path) -> AnyDocument:
    return kind.parse(path.read_bytes(), path.name)


class ChromosomeManifest(Record):
    name: str  # as the reference spells it
    folder: str = Field(pattern=r"^[0-9a-f]{16}$")
    n_rows: PositiveInt  # ALT alleles
    first_position: int
    last_position: int
    has_map: bool  # False: 1 cM per Mb
    phased_by_us: bool  # the reference was unphased
    filled_share: float  # of alleles, which were missing in the reference
    reference_sha256: str  # of the samples, sites and calls, whatever format they came in
    map_sha256: str  # of the sites' genetic positions
    files: Checksums


class Origin(Record):
    """The catalogue's entry that a panel was installed from."""

    entry: str
    credit: str
    public: bool
    files: Checksums  # all that it was built from


class PanelManifest(Document):
    format_version: Literal[1, 2] = PANEL_FORMAT  # each chromosome's files say which of the two it is in
    name: PanelName
    species: str | None
    build: str | None
    created: datetime
    n_samples: PositiveInt
    samples_sha256: str  # of their names
    seed: NonNegativeInt  # of the split and of the scoring masks
    has_haplotypes: bool = True  # False: it holds weights only
    chromosomes: list[ChromosomeManifest] = []
    # The chromosomes in each set of files that it was built from, by a digest, so that these need not be read again.
    sources: dict[str, list[str]] = {}
    origin: Origin | None = None

    @property
    def n_rows(self) -> int:
        return sum(chromosome.n_rows for chromosome in self.chromosomes)


class Samples(Document):
    """The panel's samples, and their one split. Those that neither list holds are for training."""

    format_version: Literal[1] = 1
    names: list[str]
    tuning: list[NonNegativeInt]
    scoring: list[NonNegativeInt]


class Score(Record):
    """Accuracy on the hidden genotypes of the scoring samples, at sites that vary among the other samples."""

    hidden: int
    mse: float | None  # of the ALT dosage; None if nothing was hidden
    baseline_mse: float | None  # of allele frequencies
    error_rate: float | None
    r2: float | None  # of the minor allele's dosage

    @property
    def loses_to_frequencies(self) -> bool:
        return self.mse is not None and self.baseline_mse is not None and self.mse >= self.baseline_mse


class BinScore(Score):
    by_maf: dict[str, Score]


def scored_bins(bin_: MissingRateBin) -> list[MissingRateBin]:
    """A model for any bin is scored on the default bins that it overlaps, where it meets its rivals."""
    return [other for other in DEFAULT_BINS if other.low < bin_.high and bin_.low < other.high]


class Contig(NamedTuple):
    n_rows: PositiveInt
    first_position: int
    last_position: int


class ModelManifest(Document):
    format_version: Literal[1, 2] = 2  # in 1, a model has one region, and its scores are not packed
    architecture: ArchitectureName
    chromosome: str
    start_row: NonNegativeInt
    stop_row: PositiveInt
    first_position: int
    last_position: int
    missing_rate_bin: MissingRateBin
    phased: bool  # False: it was trained on genotypes whose order is unknown
    scores: dict[str, BinScore]  # for each of its `scored_bins`, by name
    config: dict[str, Any]  # the architecture's own
    recipe: str  # a digest of the training options, by which a repeated command knows its finished work
    seed: int
    options: dict[str, Any]
    created: datetime
    genofill_version: str
    files: Checksums = {}
    # A model for many short contigs lists them all, in the order of its rows. The place above is that of the first.
    contigs: dict[str, Contig] = {}
    borders: list[int] = []  # between its regions
    # If not all, the rows that were scored on the masks on which any other model would be. The rest were sampled.
    compared: list[tuple[int, int]] | None = None
    r2_bin: str | None = None  # outside `compared`, each row's r2 is the one that was measured in this bin

    @property
    def core(self) -> range:
        return range(self.start_row, self.stop_row)

    @property
    def region(self) -> str:
        place = f"{self.chromosome}:{self.first_position}-{self.last_position}"
        return f"{place} and {len(self.contigs) - 1:,} more contigs" if len(self.contigs) > 1 else place

    def is_compared(self, rows: range) -> bool:
        return self.compared is None or any(start <= rows.start and rows.stop <= stop for start, stop in self.compared)
