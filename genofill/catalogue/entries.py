"""The catalogue's entries. Each is a TOML file, of ours or in the data directory's folder `catalogue`."""

import tomllib
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from genofill_core.errors import InputError
from models_store.manifests import Checksums, PanelName

_OURS = Path(__file__).with_name("public")
_CHROMOSOME = "{chromosome}"


class Entry(BaseModel):
    """An address is a URL or a path, in which {chromosome} stands for each one's name."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: PanelName
    title: str
    description: str = ""
    species: str = Field(max_length=64)
    build: str = Field(max_length=64)
    credit: str = Field(max_length=500)  # completes "The panel's data are from"
    public: bool = False  # then it starts shared with everyone

    n_samples: PositiveInt
    million_sites: PositiveFloat
    download_gb: PositiveFloat
    # Each one's share of those, in any unit. A list gives them equal shares.
    chromosomes: dict[Annotated[str, Field(pattern=r"^\w[\w.]*$")], PositiveFloat] = Field(min_length=1)

    reference: str
    references: dict[str, str] = {}  # for the chromosomes whose address is another
    samples: str | None = None  # a table of sexes, and perhaps of families and parents
    maps: str | None = None  # a zip of genetic maps, a map of all chromosomes, or a map for each
    sha256: Checksums = {}  # of the files for which it is known

    @field_validator("chromosomes", mode="before")
    @classmethod
    def _with_equal_shares(cls, given: Any) -> Any:
        return dict.fromkeys(map(str, given), 1) if isinstance(given, list) else given

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len({file_name(self.reference_of(one)) for one in self.chromosomes}) < len(self.chromosomes):
            raise ValueError(f"each chromosome needs a file of its own name, so put {_CHROMOSOME} in the reference's")
        if not all(file_name(address).strip(".") for one in self.chromosomes for address in self.addresses_of(one)):
            raise ValueError("an address must end in a file's name")
        return self

    def reference_of(self, chromosome: str) -> str:
        return self.references.get(chromosome, self.reference).replace(_CHROMOSOME, chromosome)

    def maps_of(self, chromosome: str) -> str | None:
        return self.maps and self.maps.replace(_CHROMOSOME, chromosome)

    def addresses_of(self, chromosome: str) -> list[str]:
        """The small files come first, so that a fault in one shows before gigabytes are fetched."""
        return [one for one in (self.samples, self.maps_of(chromosome), self.reference_of(chromosome)) if one]

    def share_of(self, chromosome: str) -> float:
        return self.chromosomes[chromosome] / sum(self.chromosomes.values())


def is_url(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def file_name(address: str) -> str:
    return PurePosixPath(unquote(urlsplit(address).path) if is_url(address) else address).name


def list_entries(panels_dir: Path) -> list[Entry]:
    return [_read(path) for path in _paths(panels_dir).values()]


def find_entry(panels_dir: Path, name: str) -> Entry:
    paths = _paths(panels_dir)
    if name not in paths:
        raise InputError(f"The catalogue has no panel {name!r}. Choose one of {', '.join(paths)}.")
    return _read(paths[name])


def _paths(panels_dir: Path) -> dict[str, Path]:
    """A lab's entry replaces ours of the same name."""
    folders = (_OURS, panels_dir.parent / "catalogue")
    return {path.stem: path for folder in folders for path in sorted(folder.glob("[!.]*.toml"))}


def _read(path: Path) -> Entry:
    try:
        return Entry.model_validate(tomllib.loads(path.read_text("utf-8-sig")) | {"name": path.stem})
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"][:1]), first["msg"].removeprefix("Value error, ")])
    except (ValueError, OSError) as error:
        cause = str(error)
    raise InputError(f"The catalogue's entry {path.name} can't be used ({cause}). Correct or remove it.")
