"""An upload once it has been matched to a panel. It lives in a folder, so that any worker can open it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.call_file import CallFile
from genofill_core.data.calls import Calls
from genofill_core.data.contig_pack import ContigPack
from genofill_core.data.genotypes import Chromosome, Sex, TableLayout
from genofill_core.data.reference import Reference

FORMAT_VERSION = 1
TYPED_CALLS, PASSED_CALLS, TABLE_CELLS = "typed.calls", "passed.calls", "table.cells"

# The upload's sites that were not simply used as they came, in the upload's own spelling and alleles.
SITE_LIST_SCHEMA = pl.Schema(
    {
        "chromosome": pl.String,
        "position": pl.Int32,
        "id": pl.String,
        "ref": pl.String,
        "alt": pl.String,
        "action": pl.String,  # "repaired", "excluded" or "passed through"
        "reason": pl.String,  # one of a few fixed phrases; a site that was repaired in two ways has two lines
    }
)


@dataclass(frozen=True, eq=False)
class Ploidy:
    """Each sample's number of copies, in stretches that cover a chromosome."""

    starts: NDArray[np.int64]  # (stretches,): the first position of each; starts[0] is 0
    copies: NDArray[np.uint8]  # (stretches, samples): 0, 1 or 2

    def stretch_of(self, positions: NDArray[np.integer]) -> NDArray[np.intp]:
        return np.searchsorted(self.starts, positions, "right") - 1

    def at(self, positions: NDArray[np.integer]) -> NDArray[np.uint8]:
        """Return (positions, samples)."""
        return self.copies[self.stretch_of(positions)]


@dataclass(frozen=True, kw_only=True, eq=False)
class CohortChromosome:
    name: str  # as the upload spells it, and so the output
    panel_name: str | None  # as the panel spells it; None if nothing is typed, and then there is nothing to impute
    # A line for each typed panel row, ascending: "row" (Int32), "position" and "id" (the upload's, or null).
    # With no panel, rows count up from 0, and the rest of VARIANT_SCHEMA, "cm" and "frequency" are here too.
    typed: pl.DataFrame
    stored: CallFile
    first_stored_row: int
    passed: Chromosome  # the sites that the panel lacks, to be written as they are
    ploidy: Ploidy
    is_x: bool = False  # whatever its name
    has_unphased: bool = False  # at a typed row
    pack: ContigPack | None = None  # if it stands for several contigs, whose own positions are then shifted

    @cached_property
    def rows(self) -> NDArray[np.int32]:
        return self.typed["row"].to_numpy()

    def calls(self, start: int, stop: int) -> Calls:
        """Return the calls of rows[start:stop] in the panel's alleles, with ABSENT just where `ploidy` says."""
        return self.stored.read(self.first_stored_row + start, self.first_stored_row + min(stop, len(self.typed)))

    @property
    def contigs(self) -> list[str]:
        return self.pack.names if self.pack else [self.name]

    def place(self, start: int, end: int) -> tuple[str, int, int]:
        """A stretch, as the user knows it."""
        return self.pack.place(start, end) if self.pack else (self.name, int(start), int(end))

    def own_reference(self) -> Reference:
        """With no panel, the upload's own sites stand in for one."""
        return Reference(chromosome=self.name, variants=self.typed.drop("row"), haplotypes=None)


@dataclass(frozen=True, kw_only=True, eq=False)
class Cohort:
    folder: Path
    samples: list[str]
    sex: list[Sex]  # declared, else inferred; but a sample with two copies of X is no male
    chromosomes: list[CohortChromosome]  # in the panel's order, then those that it lacks
    table: TableLayout | None = None
    pedigree: pl.DataFrame | None = None  # as in Genotypes
    chromosome_set: str | None = None  # likewise

    def unpaired_x(self) -> dict[str, tuple[int, int]]:
        """Return, under the name of X, the first position at which males have one copy and the first after that."""
        male, found = np.array([sex is Sex.MALE for sex in self.sex]), {}
        for one in self.chromosomes:
            if one.is_x and len(single := np.flatnonzero((one.ploidy.copies[:, male] == 1).any(axis=1))):
                borders = [*one.ploidy.starts.tolist(), 2**31]
                found[one.name] = borders[single[0]], borders[single[-1] + 1]
        return found

    def save(self) -> None:
        """Write what `open` needs. The calls are in the folder already."""
        facts: dict[str, Any] = {"version": FORMAT_VERSION, "samples": self.samples, "sex": self.sex}
        facts["chromosome_set"] = self.chromosome_set
        facts["chromosomes"] = [
            {
                "name": one.name,
                "panel_name": one.panel_name,
                "first_stored_row": one.first_stored_row,
                "is_x": one.is_x,
                "has_unphased": one.has_unphased,
                "pack": one.pack and vars(one.pack),
                "sizes": (len(one.typed), len(one.passed.variants)),
                "starts": one.ploidy.starts.tolist(),
                "copies": one.ploidy.copies.tobytes().hex(),
            }
            for one in self.chromosomes
        ]
        if self.chromosomes:
            pl.concat(one.typed for one in self.chromosomes).write_ipc(self.folder / "typed.arrow")
            pl.concat(one.passed.variants for one in self.chromosomes).write_ipc(self.folder / "passed.arrow")
        if self.pedigree is not None:
            facts["pedigree"] = self.pedigree.to_dict(as_series=False)
        if self.table:
            self.table.labels.write_ipc(self.folder / "labels.arrow")
            self.table.markers.write_ipc(self.folder / "markers.arrow")
            facts["table"] = {k: v for k, v in vars(self.table).items() if k not in ("labels", "markers", "cells")}
        (self.folder / "cohort.json").write_text(json.dumps(facts))

    @classmethod
    def open(cls, folder: Path) -> Self:
        facts = json.loads((folder / "cohort.json").read_text())
        if facts["version"] != FORMAT_VERSION:
            raise ValueError(f"cohort format {facts['version']}, expected {FORMAT_VERSION}")
        n_samples = len(facts["samples"])
        table = None
        if "table" in facts:
            labels, markers = _read_frame(folder / "labels.arrow"), _read_frame(folder / "markers.arrow")
            cells = CallFile(folder / TABLE_CELLS, n_samples)
            table = TableLayout(**facts["table"], labels=labels, markers=markers, cells=cells)
        return cls(
            folder=folder,
            samples=facts["samples"],
            sex=[Sex(sex) for sex in facts["sex"]],
            chromosomes=_open_chromosomes(folder, facts["chromosomes"], n_samples) if facts["chromosomes"] else [],
            table=table,
            pedigree=pl.DataFrame(facts["pedigree"]) if "pedigree" in facts else None,
            chromosome_set=facts["chromosome_set"],
        )


def _read_frame(path: Path) -> pl.DataFrame:
    with path.open("rb") as file:  # polars would take a path for a pattern
        return pl.read_ipc(file)


def _open_chromosomes(folder: Path, entries: list[dict[str, Any]], n_samples: int) -> list[CohortChromosome]:
    typed, passed = _read_frame(folder / "typed.arrow"), _read_frame(folder / "passed.arrow")
    passed_calls = CallFile(folder / PASSED_CALLS, n_samples)
    chromosomes = []
    for entry in entries:
        n_typed, n_passed = entry["sizes"]
        copies = np.frombuffer(bytes.fromhex(entry["copies"]), np.uint8).reshape(-1, n_samples)
        chromosomes.append(
            CohortChromosome(
                name=entry["name"],
                panel_name=entry["panel_name"],
                typed=typed[:n_typed],
                stored=CallFile(folder / TYPED_CALLS, n_samples),
                first_stored_row=entry["first_stored_row"],
                passed=Chromosome(name=entry["name"], variants=passed[:n_passed], stored=passed_calls),
                ploidy=Ploidy(np.array(entry["starts"]), copies),
                is_x=entry["is_x"],
                has_unphased=entry["has_unphased"],
                pack=ContigPack(**entry["pack"]) if entry.get("pack") else None,
            )
        )
        typed, passed = typed[n_typed:], passed[n_passed:]
    return chromosomes
