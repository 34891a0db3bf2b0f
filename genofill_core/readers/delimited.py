"""Delimited text of every kind: which layout each file has, and which files belong together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from genofill_core.data.genotypes import Sex
from genofill_core.errors import InputError
from genofill_core.options import ReadOptions
from genofill_core.progress import Report
from genofill_core.readers.consumer import consumer_grid, read_consumer, sample_name
from genofill_core.readers.grid import Grid, open_grid
from genofill_core.readers.headings import KNOWN, ROLE, look_like_markers
from genofill_core.readers.layouts import axiom, dart, fimpute, final_report, illumina, qtl2, rqtl
from genofill_core.readers.marker_map import MarkerMap, map_columns, one_map, read_marker_map
from genofill_core.readers.matrix import Matrix, Reading
from genofill_core.readers.not_genotypes import map_alone
from genofill_core.readers.parsed_file import ParsedFile, shown
from genofill_core.readers.sample_sheet import has_sex_column, read_sample_sheet
from genofill_core.readers.sources import Source
from genofill_core.readers.table import holds_calls, read_table
from genofill_core.readers.table_calls import parse

# What services deliver beside their calls, and what qtl2 and the breeders' tools keep beside theirs.
_DELIVERED = re.compile(
    r"(?i).*(DNAReport|LocusSummary|LocusXDNA|Reproducibility.and.Heritability|GT1\.(confidences|summary|snp-)).*"
)
_KEPT_BESIDE = re.compile(r"(?i).*(pheno|_phe\b|_phe_|covar|cross_?info|pedigree|traits).*")
_MOST_SHEET_COLUMNS = 30


@dataclass
class Delimited:
    parsed_files: list[ParsedFile] = field(default_factory=list)
    sheets: list[tuple[str, dict[str, Sex]]] = field(default_factory=list)  # each with its file's name
    notes: list[str] = field(default_factory=list)

    def pass_over(self, source: Source) -> None:
        self.notes.append(f"{source.name} holds no genotypes to fill, and was not read.")


def read_delimited(
    sources: Sequence[Source], scratch: Path, options: ReadOptions, report: Report, *, beside_genotypes: bool
) -> Delimited:
    """Read the text files that no other reader claimed. `beside_genotypes` says that another reader found some."""
    found, reading = Delimited(), Reading(scratch, options, report)
    is_alone = len(sources) == 1 and not beside_genotypes
    control = _control(sources)
    maps: list[MarkerMap] = []
    grids = []
    for source in sources:
        role = control.role_of(source) if control else None
        if source.suffix in qtl2.SUFFIXES:
            continue
        if control and role not in (None, "geno"):
            _read_part_of_cross(source, role, control, maps, found, options)
        elif not is_alone and _DELIVERED.fullmatch(source.plain_name.name):
            found.pass_over(source)
        else:
            grids.append(open_grid(source))

    has_chips = any(map(fimpute.is_packed, grids))
    with_calls, map_grids = [], []
    for grid in grids:
        if (control and control.role_of(grid.source)) or consumer_grid(grid) or _is_named_layout(grid, options):
            with_calls.append(grid)
        elif roles := map_columns(grid, options, has_chips):
            map_grids.append((grid, roles))
        elif _is_sheet(grid, is_alone, options):
            found.sheets.append((grid.name, read_sample_sheet(grid)))
        elif not is_alone and _KEPT_BESIDE.fullmatch(grid.source.plain_name.name) and not _is_table(grid, options):
            found.pass_over(grid.source)
        else:
            with_calls.append(grid)
    if map_grids and all(map(consumer_grid, with_calls)):
        raise map_alone(map_grids[0][0])
    marker_map = one_map(maps + [read_marker_map(grid, roles) for grid, roles in map_grids])

    for grid in with_calls:
        if person := consumer_grid(grid):
            found.parsed_files.append(read_consumer(person, sample_name(grid.source, sources), scratch))
        elif fimpute.is_packed(grid):
            found.parsed_files.append(parse(*fimpute.read_packed(grid, marker_map, reading), reading))
        else:
            found.parsed_files.append(parse(_read_matrix(grid, marker_map, control, reading), marker_map, reading))
    if found.sheets and not found.parsed_files and not beside_genotypes:
        raise InputError(f"{found.sheets[0][0]} is a sample sheet, and holds no genotypes. Send it together with them.")
    _fit_sheets(found)
    return found


def _fit_sheets(found: Delimited) -> None:
    for parsed in found.parsed_files:
        listed = {sample: sex for _, sheet in found.sheets for sample, sex in sheet.items()}
        if parsed.kind == "Axiom":
            found.sheets = [
                (name, {axiom.CEL.sub("", one): sex for one, sex in sheet.items()}) for name, sheet in found.sheets
            ]
        elif parsed.kind in ("R/qtl", "qtl2") and rqtl.males_are_coded_as_diploid(parsed, parsed.declared_sex | listed):
            parsed.declared_sex, found.sheets = {}, []
            parsed.notes.append("Its males have the code of a heterozygote on X, so the declared sexes were not used.")


def _is_named_layout(grid: Grid, options: ReadOptions) -> bool:
    tests = (
        *(final_report.is_long_report, illumina.is_matrix_report, illumina.is_full_data_table),
        *(dart.is_dart, fimpute.is_packed, rqtl.is_csv, rqtl.is_csvr),
    )
    return any(test(grid) for test in tests) or axiom.is_axiom(grid, options)


def _read_matrix(grid: Grid, marker_map: MarkerMap | None, control: qtl2.Control | None, reading: Reading) -> Matrix:
    if control and control.role_of(grid.source):
        return read_table(grid, marker_map, reading, "columns" if control.is_transposed else "rows", control.codes)
    if final_report.is_long_report(grid):
        return final_report.read_long_report(grid, marker_map, reading)
    if illumina.is_matrix_report(grid):
        return illumina.read_matrix_report(grid, reading)
    if illumina.is_full_data_table(grid):
        return illumina.read_full_data_table(grid, marker_map, reading)
    if axiom.is_axiom(grid, reading.options):
        return axiom.read_axiom(grid, reading)
    if dart.is_dart(grid):
        return dart.read_dart(grid, reading)
    if rqtl.is_csv(grid):
        return rqtl.read_csv(grid, reading)
    if rqtl.is_csvr(grid):
        return rqtl.read_csvr(grid, reading)
    return read_table(grid, marker_map, reading)


def _is_table(grid: Grid, options: ReadOptions) -> bool:
    """A few columns of small numbers may be facts about the samples, unless they are named as markers are."""
    unknown = [name for name, heading in zip(grid.header, grid.headings, strict=True) if heading not in KNOWN]
    is_plinks = grid.headings[2:6] == ["pat", "mat", "sex", "phenotype"]
    are_markers = len(unknown) > _MOST_SHEET_COLUMNS or is_plinks or look_like_markers(unknown)
    return (are_markers or grid.headings[0] in ROLE) and holds_calls(grid, options)


def _is_sheet(grid: Grid, is_alone: bool, options: ReadOptions) -> bool:
    return has_sex_column(grid) and not (holds_calls(grid, options) if is_alone else _is_table(grid, options))


def _control(sources: Sequence[Source]) -> qtl2.Control | None:
    controls = [qtl2.read_control(one) for one in sources if one.suffix in qtl2.SUFFIXES]
    if not controls:
        return None
    control, sent = controls[0], {source.plain_name.name for source in sources}
    if len(controls) > 1:
        raise InputError(f"Both {control.name} and {controls[1].name} are control files of qtl2. Send one of them.")
    if lacking := [name for name, role in control.roles.items() if role == "geno" and name not in sent]:
        raise InputError(f"{control.name} names the genotypes {shown(lacking[0])}, which were not sent. Send them too.")
    return control


def _read_part_of_cross(
    source: Source,
    role: str | None,
    control: qtl2.Control,
    maps: list[MarkerMap],
    found: Delimited,
    options: ReadOptions,
) -> None:
    if role in ("pmap", "gmap"):
        grid = open_grid(source)
        if len(grid.header) < 3:
            raise InputError(
                f"{grid.name} should have the columns marker, chr and pos, as {control.name} names it a map."
            )
        roles = {"id": 0, "chromosome": 1, "position": 2} | (map_columns(grid, options) or {})
        maps.append(read_marker_map(grid, roles, "mb" if role == "pmap" else "cm"))
    elif role == "sex" or (role == "covar" and control.sex_heading):
        grid = open_grid(source)
        heading = grid.header[-1] if role == "sex" else control.sex_heading
        found.sheets.append((source.name, read_sample_sheet(grid, heading, control.sex_codes)))
    else:
        found.pass_over(source)
