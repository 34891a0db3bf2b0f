"""Write one chromosome of a panel, without ever holding all its genotypes."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from genofill.training.completion import completed_calls
from genofill_core.compiled.threads import thread_map
from genofill_core.data.block_building import ALT_BITS, MISSING_BITS, bits_of, to_blocks
from genofill_core.data.calls import ABSENT, UNPHASED, Calls
from genofill_core.data.cohort import CohortChromosome
from genofill_core.data.genotypes import VARIANT_SCHEMA
from genofill_core.harmonise.call_counts import count_by_row
from genofill_core.progress import Progress, Report
from models_store.allele_file import write_alleles
from models_store.files import checksums_in
from models_store.manifests import ChromosomeManifest
from models_store.panels import ALT_FILE, ARRAYS_FILE, MISSING_FILE, SITES_FILE, write_sites

_CALLS_AT_ONCE = 1 << 23


@dataclass(frozen=True, eq=False)
class Survey:
    """What one pass over the calls finds."""

    digest: str
    counts: NDArray[np.int64]  # (4, rows): ALT alleles and known alleles, of all samples and then of the scoring ones
    n_missing: int  # alleles
    unphased: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class SourceChromosome:
    """A chromosome of a reference file, with its samples in the panel's order."""

    read: CohortChromosome
    columns: NDArray[np.intp]  # for each of the panel's samples, its column in the file, or -1
    scoring: list[int]

    @property
    def n_rows(self) -> int:
        return len(self.read.typed)

    @cached_property
    def batches(self) -> list[range]:
        step = _CALLS_AT_ONCE // len(self.columns) + 1
        return [range(start, min(start + step, self.n_rows)) for start in range(0, self.n_rows, step)]

    def calls(self, start: int, stop: int) -> Calls:
        calls = self.read.calls(start, stop)
        if np.array_equal(self.columns, np.arange(calls.shape[1])):
            return calls
        return np.where(self.columns >= 0, calls[:, self.columns], np.uint8(ABSENT | ABSENT << 2))

    @cached_property
    def survey(self) -> Survey:
        sites = self.read.typed.select("position", "ref", "alt", "end", "site")
        digest = hashlib.sha256(sites.write_csv().encode())
        counts, n_missing, unphased = [], 0, False
        for calls, part, missing in thread_map(self._count, self.batches):
            digest.update(np.ascontiguousarray(calls).data)
            counts.append(part)
            n_missing += missing
            unphased |= bool(calls.max() >= UNPHASED)
        return Survey(digest.hexdigest(), np.hstack(counts), n_missing, unphased)

    def _count(self, rows: range) -> tuple[Calls, NDArray[np.int64], int]:
        calls = self.calls(rows.start, rows.stop)
        everyone, scoring = count_by_row(calls), count_by_row(calls[:, self.scoring])
        counts = np.stack([everyone["alt"], everyone["known"], scoring["alt"], scoring["known"]], dtype=np.int64)
        return calls, counts, int(everyone["missing"].sum())


def map_digest(cm: NDArray[np.float64]) -> str:
    return hashlib.sha256(np.round(cm * 1e6).astype("<i8").tobytes()).hexdigest()


def write_chromosome(
    source: SourceChromosome, cm: NDArray[np.float64], has_map: bool, folder: Path, report: Report
) -> ChromosomeManifest:
    survey, name = source.survey, source.read.name
    alt, known, scoring_alt, scoring_known = survey.counts
    variants = source.read.typed.select(*VARIANT_SCHEMA).with_columns(cm=cm, frequency=_share(alt, known))
    write_sites(folder / SITES_FILE, variants)
    copies = source.read.ploidy.copies[np.unique(source.read.ploidy.stretch_of(variants["position"].to_numpy()))]
    ploidy = np.where(source.columns >= 0, copies.max(axis=0)[source.columns], 0).astype(np.uint8)
    learning_frequency = _share(alt - scoring_alt, known - scoring_known)
    (folder / ARRAYS_FILE).write_bytes(save({"ploidy": ploidy, "learning_frequency": learning_frequency}))

    def given() -> Iterator[Calls]:
        return thread_map(lambda rows: source.calls(rows.start, rows.stop), source.batches)

    def write(file_name: str, stage: str, batches: Iterator[Calls], table: NDArray[np.bool_]) -> None:
        def bits() -> Iterator[NDArray[np.uint8]]:
            done = 0
            for calls in batches:
                report(Progress(stage, done := done + len(calls), source.n_rows, "sites"))
                yield bits_of(calls, table)

        report(Progress(stage, 0, source.n_rows, "sites"))
        write_alleles(folder / file_name, to_blocks(bits(), 2 * len(ploidy)))

    if survey.n_missing:
        write(MISSING_FILE, "Noting the reference's gaps", given(), MISSING_BITS)
    if survey.unphased or survey.n_missing:
        stage = "Phasing the reference" if survey.unphased else "Filling the reference's gaps"
        whole = completed_calls(source.calls, cm, variants["site"].to_numpy(), len(ploidy), survey.unphased)
    else:
        stage, whole = "Packing the reference", given()
    write(ALT_FILE, stage, whole, ALT_BITS)

    return ChromosomeManifest(
        name=name,
        folder=hashlib.sha256(name.encode()).hexdigest()[:16],  # a chromosome's name may hold any character
        n_rows=source.n_rows,
        first_position=variants["position"][0],
        last_position=variants["position"][-1],
        has_map=has_map,
        phased_by_us=survey.unphased,
        filled_share=survey.n_missing / max(1, survey.n_missing + int(known.sum())),
        reference_sha256=survey.digest,
        map_sha256=map_digest(cm),
        files=checksums_in(folder),
    )


def _share(part: NDArray[np.int64], whole: NDArray[np.int64]) -> NDArray[np.float32]:
    return (part / np.maximum(whole, 1)).astype(np.float32)
