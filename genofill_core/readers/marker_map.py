"""Marker maps: files that say where a table's markers lie, and perhaps which alleles they have."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from genofill_core.errors import InputError
from genofill_core.options import ReadOptions
from genofill_core.readers.grid import Grid, numbers, whole_numbers
from genofill_core.readers.headings import EITHER_HEADINGS, KNOWN, PLACES, ROLE, first_of
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.table_coding import share_of_calls
from genofill_core.readers.table_markers import placed, with_array_alleles

_NO_SAMPLE = re.compile(r"chip.*|.*allele.*|major|minor|flank.*|.*sequence")
_WHOLE, _DESIGN = re.compile(r"-?\d+"), re.compile(r"\[\w+/\w+\]")
_ALLELES = ["ref", "alt", "allele_a", "allele_b", "is_plus", "first", "second"]
_LONGEST_MB = 2147


@dataclass(frozen=True, eq=False)
class MarkerMap:
    name: str
    markers: pl.DataFrame  # "id", "chromosome", a number in "position" or "cm", and any of _ALLELES
    chips: pl.DataFrame  # its other columns, in which FImpute says where each chip has the marker

    @property
    def is_physical(self) -> bool:
        return "position" in self.markers.columns

    def share_of(self, names: list[str]) -> float:
        """Return the share of the names that it lists."""
        listed = self.markers.select(_loosely(pl.col("id"))).to_series().implode()
        found = pl.DataFrame({"name": names}, {"name": pl.String}).select(_loosely(pl.col("name")).is_in(listed))
        return float(found.sum().item() / max(1, len(names)))


def marker_roles(grid: Grid, among: Sequence[int]) -> dict[str, int]:
    """Return the column of each thing that the headings say of a marker."""
    roles: dict[str, int] = {}
    for index in among:
        role = ROLE.get(grid.headings[index], "other")
        if role == "id" and (cells := grid.column(index)) and all(map(_DESIGN.fullmatch, cells)):
            role = "design"  # Illumina's column SNP, as in [A/G]
        roles[role] = index
    roles.pop("other", None)
    if (
        "id" not in roles
        and (named := first_of(["name", "id", ""], [grid.headings[index] for index in among])) is not None
    ):
        roles["id"] = among[named]
    return roles


def map_columns(grid: Grid, options: ReadOptions, has_chips: bool = False) -> dict[str, int] | None:
    """Return the columns of a file that places markers and holds no calls."""
    if not KNOWN.intersection(grid.headings):
        return _unnamed_columns(grid)
    roles = marker_roles(grid, range(len(grid.header)))
    if "probesetid" in grid.headings and "position" not in roles and "start" in grid.headings:
        roles["position"] = grid.headings.index("start")
    unknown = [index for index, heading in enumerate(grid.headings) if heading not in KNOWN]
    if "id" not in roles and unknown[:1] == [0]:
        roles["id"] = unknown.pop(0)
    if not {"id", "chromosome"} <= roles.keys() or PLACES.isdisjoint(roles):
        return None
    others = [
        index for index in unknown if index not in roles.values() and not _NO_SAMPLE.fullmatch(grid.headings[index])
    ]
    if has_chips or is_manifest(grid) or not share_of_calls(map(grid.column, others), options):
        return roles
    return None


def is_manifest(grid: Grid) -> bool:
    """Illumina's and Axiom's have columns of small numbers, which could pass for calls."""
    is_axioms = {"flank", "physicalposition"} <= set(grid.headings) and re.match("affy|dbsnp|chr", grid.headings[1])
    return "ilmnid" in grid.headings or bool(is_axioms)


def _unnamed_columns(grid: Grid) -> dict[str, int] | None:
    """PLINK's .map and .bim, or a name and a chromosome in either order and then a position."""
    rows = [row for row in [grid.header, *grid.sampled] if len(row) == len(grid.header)]
    columns = [[cell.strip() for cell in column] for column in zip(*rows, strict=True)]
    position = 2 if len(columns) == 3 else 3
    if len(columns) not in (3, 4, 6) or not all(map(_WHOLE.fullmatch, columns[position])):
        return None
    if max(map(len, columns[position])) < 2 and set(columns[2]) != {"0"}:
        return None  # these could be calls
    if len(columns) == 3:
        name = int(len(set(columns[1])) >= len(set(columns[0])))
        return {"id": name, "chromosome": 1 - name, "position": 2}
    if numbers(pl.Series(columns[2])).has_nulls():
        return None
    alleles = {"first": 4, "second": 5} if len(columns) == 6 else {}
    has_positions = set(columns[3]) != {"0"} or set(columns[2]) == {"0"}
    return {"chromosome": 0, "id": 1, **({"position": 3} if has_positions else {"cm": 2}), **alleles}


def read_marker_map(grid: Grid, roles: dict[str, int], unit: str | None = None) -> MarkerMap:
    """`unit` is "cm" or "mb" if a control file says so."""
    if not KNOWN.intersection(grid.headings):
        grid = grid.headerless()
    others = [index for index, heading in enumerate(grid.headings) if heading not in (*ROLE, *EITHER_HEADINGS)]
    chips = {f"chip {index}": index for index in others if index not in roles.values() and "design" not in roles}
    read = grid.frame(roles | (chips if len(chips) < len(roles) + 9 else {}))
    markers = with_array_alleles(read.select("line", *roles))
    if not unit and "position" in roles and grid.headings[roles["position"]] in ("pos", "position"):
        unit = None if "design" in roles else _unit(grid, markers["position"])
    if unit and "position" in roles:
        markers = markers.drop(unit, strict=False).rename({"position": unit})
    markers = placed(markers, grid.name)
    kept = [column for column in ("id", "chromosome", "position", "cm", *_ALLELES) if column in markers.columns]
    return MarkerMap(grid.name, markers[kept], read.select(pl.col("^chip .*$")))


def _unit(grid: Grid, positions: pl.Series) -> str | None:
    """qtl2 writes cM and Mb alike under "pos". Without its pmap in the name, fractions give only distances."""
    values = numbers(whole_numbers(positions)).drop_nulls()
    if not len(values) or (values > _LONGEST_MB).any():
        return None
    if found := re.search("[gp]map", grid.source.plain_name.name.lower()):
        return "mb" if found[0] == "pmap" else "cm"
    return "cm" if (values % 1 != 0).any() else None


def one_map(maps: list[MarkerMap]) -> MarkerMap | None:
    """Join the maps of several chromosomes or chips. A physical map says more than one in cM."""
    maps = [one for one in maps if one.is_physical] or maps
    if len(maps) < 2:
        return maps[0] if maps else None
    markers = pl.concat((one.markers for one in maps), how="diagonal")
    return replace(maps[0], name=f"{maps[0].name} and the other maps", markers=markers)


def with_map(markers: pl.DataFrame, marker_map: MarkerMap, name: str) -> tuple[pl.DataFrame, str]:
    """Add what the map says and the table doesn't, and return a note on that."""
    known = marker_map.markers
    if "id" not in markers.columns:
        if len(markers) != len(known):
            raise InputError(
                f"{name} has {len(markers):,} markers and doesn't name them, but {marker_map.name} lists "
                f"{len(known):,}. Send the map that has a line for each marker, in the same order."
            )
        found, n_found = known, len(known)
    else:
        found = _by_name(markers["id"], marker_map)
        n_found = found["id"].count()
    if not n_found:
        raise InputError(
            f"{marker_map.name} lists none of the markers of {name}: its first is {shown(known['id'][0])}, and the "
            f"table's is {shown(markers['id'][0])}. Send the map of this table, with the same names."
        )
    has_own_places = "chromosome" in markers.columns and not PLACES.isdisjoint(markers.columns)
    if has_own_places and ("position" in markers.columns or not marker_map.is_physical):
        found = found.drop("chromosome", *PLACES, strict=False)
        note = f"Its own positions were used, and not those of {marker_map.name}."
    else:
        markers = markers.drop("chromosome", *PLACES, strict=False)
        note = f"Its markers were placed by {marker_map.name}"
        note += f", which lacks {len(markers) - n_found:,} of them." if n_found < len(markers) else "."
    return markers.hstack(found.drop(markers.columns, strict=False)), note


def _by_name(names: pl.Series, marker_map: MarkerMap) -> pl.DataFrame:
    """Return the map's line for each name, and the "suffix" that PLINK adds to it: the counted allele."""
    known = marker_map.markers.filter(pl.col("id") != ".")
    place = pl.struct("chromosome", "position" if marker_map.is_physical else "cm")
    repeated = known.filter(pl.col("id").is_duplicated(), pl.col("id").is_in(names.implode()))
    if len(twice := repeated.filter(place.n_unique().over("id") > 1)):
        raise InputError(
            f"{marker_map.name} gives two places for the marker {shown(twice['id'][0])}. Send one map, with one line "
            "for each marker."
        )
    wanted = pl.DataFrame({"name": names, "suffix": names.str.extract(r"_([ACGT]+)$")})
    given, listed = pl.col("name"), pl.col("id")
    bare = given.str.replace(r"_[ACGT0]+$", "")
    tries = []
    for ours, theirs in ((given, listed), (bare, listed), (_loosely(given), _loosely(listed))):
        keyed = known.unique("id", keep="first").with_columns(key=theirs).unique("key", keep="none")
        tries.append(wanted.with_columns(key=ours).join(keyed, on="key", how="left", maintain_order="left"))
        if not tries[-1]["id"].has_nulls():
            break
    return max(tries, key=lambda found: found["id"].count()).drop("name", "key")


def _loosely(name: pl.Expr) -> pl.Expr:
    """R's read.csv makes dots of dashes and colons, and puts an X before a digit."""
    return name.str.to_lowercase().str.replace(r"^x(\d)", "$1").str.replace_all(r"\W", ".")
