"""What comes beside a public reference: its table of samples, and its genetic maps."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from genofill.spec import InputFile
from genofill.training.genetic_map import read_maps
from genofill_core.errors import InputError
from genofill_core.genome.chromosomes import key
from genofill_core.readers.grid import open_grid
from genofill_core.readers.headings import EITHER_HEADINGS, SAMPLE_HEADINGS, first_of
from genofill_core.readers.sample_sheet import has_sex_column
from genofill_core.readers.sources import Source

_RELATIVES = {
    "family": ("familyid", "fid", "family"),
    "father": ("fatherid", "paternalid", "pat", "father", "sire"),
    "mother": ("motherid", "maternalid", "mat", "mother", "dam"),
}
_NOBODY = ("", "0", "NA", ".", "-")
# plink.chr21.GRCh38.map, plink.chrchr21.GRCh38.map, plink.chrX_par1.GRCh37.map, chr21.b38.gmap.gz
_MAP_NAME = re.compile(r"(?i)(?:^|[._-])(?:chr)+([a-z\d]+)(_par\d)?[._]")


def read_families(path: Path) -> dict[str, int]:
    """Give one number to the samples that a family's name or a parent links, even one who is no sample."""
    grid = open_grid(Source(path, path.name))
    name = first_of((*SAMPLE_HEADINGS, "individualid", *EITHER_HEADINGS), grid.headings)
    if name is None:
        raise InputError(f"{path.name} is no table of samples: it has no column 'sample'. Check its address.")
    found = {
        role: column for role, names in _RELATIVES.items() if (column := first_of(names, grid.headings)) is not None
    }
    if not found:
        return {}
    table = grid.frame({"sample": name, **found})
    nodes: dict[tuple[bool, str], int] = {}
    own = [nodes.setdefault((False, sample), len(nodes)) for sample in table["sample"]]
    links = [
        (node, nodes.setdefault((role == "family", other), len(nodes)))
        for role in found
        for node, other in zip(own, table[role], strict=True)
        if other not in _NOBODY
    ]
    ends = np.array(links, int).reshape(-1, 2).T
    _, family = connected_components(coo_array((np.ones(len(links)), tuple(ends)), (len(nodes),) * 2), directed=False)
    return {sample: int(family[node]) for (is_family, sample), node in nodes.items() if not is_family}


def gives_sex(path: Path) -> bool:
    return has_sex_column(open_grid(Source(path, path.name)))


def maps_in(path: Path, chromosome: str, folder: Path) -> list[InputFile]:
    """Return the chromosome's maps. A zip may hold each twice, in two folders that differ by the prefix chr."""
    if path.suffix.lower() != ".zip":
        return [InputFile(path=path, name=path.name)]
    try:
        with zipfile.ZipFile(path) as archive:
            by_part = {
                (found[2] or "").lower(): name
                for name in sorted(archive.namelist())
                if (found := _MAP_NAME.search(PurePosixPath(name).name))
                and key(found[1]) == key(chromosome)
                and not PurePosixPath(name).name.startswith(".")
            }
            if "" not in by_part:
                raise InputError(f"{path.name} has no map of chromosome {chromosome}. Check its address.")
            maps = []
            for index, (_, name) in enumerate(sorted(by_part.items())):
                maps.append(InputFile(path=folder / f"map-{index}", name=PurePosixPath(name).name))
                with archive.open(name) as packed, maps[-1].path.open("wb") as copy:
                    shutil.copyfileobj(packed, copy)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path.name} is damaged or is no zip ({error}). Fetch it again.") from error
    return maps if len(maps) == 1 or _fit_together(maps) else maps[:1]


def _fit_together(maps: list[InputFile]) -> bool:
    """A map of X that covers its PARs needs no others."""
    try:
        return len(read_maps(maps)) == 1
    except InputError:
        return False
