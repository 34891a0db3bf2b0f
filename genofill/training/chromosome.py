"""Write one chromosome of a panel, without ever holding all its genotypes."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

from genofill.training.completion import alt_bits, completed_calls, missing_bits, windows
from genofill_core.compiled.threads import thread_map
from genofill_core.data.calls import ABSENT, ALT, MISSING, UNPHASED, Calls, first_allele, second_allele
from genofill_core.data.cohort import CohortChromosome
from genofill_core.data.genotypes import VARIANT_SCHEMA
from genofill_core.data.reference import pack
from genofill_core.progress import Progress, Report
from models_store.files import checksums_in
from models_store.manifests import ChromosomeManifest
from models_store.panels import ALT_FILE, ARRAYS_FILE, MISSING_FILE, VARIANTS_FILE

_BATCH_ROWS = 1 << 15  # a job reads the sites a batch at a time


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
    def windows(self) -> list[range]:
        return windows(self.n_rows, len(self.columns))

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
        for calls, part, missing in thread_map(self._count, self.windows):
            digest.update(calls.tobytes())
            counts.append(part)
            n_missing += missing
            unphased |= bool(calls.max() >= UNPHASED)
        return Survey(digest.hexdigest(), np.hstack(counts), n_missing, unphased)

    def _count(self, rows: range) -> tuple[Calls, NDArray[np.int64], int]:
        calls = self.calls(rows.start, rows.stop)
        counts, n_missing = np.zeros((4, len(rows)), np.int64), 0
        for alleles in (first_allele(calls), second_allele(calls)):
            n_missing += int(np.count_nonzero(alleles == MISSING))
            for index, flags in enumerate([alleles == ALT, alleles < MISSING]):
                counts[index] += flags.sum(axis=1, dtype=np.int32)
                counts[index + 2] += flags[:, self.scoring].sum(axis=1)
        return calls, counts, n_missing


def map_digest(cm: NDArray[np.float64]) -> str:
    return hashlib.sha256(np.round(cm * 1e6).astype("<i8").tobytes()).hexdigest()


def write_chromosome(
    source: SourceChromosome, cm: NDArray[np.float64], has_map: bool, folder: Path, report: Report
) -> ChromosomeManifest:
    survey, name = source.survey, source.read.name
    alt, known, scoring_alt, scoring_known = survey.counts
    variants = source.read.typed.select(*VARIANT_SCHEMA).with_columns(cm=cm, frequency=_share(alt, known))
    with (folder / VARIANTS_FILE).open("wb") as file:
        variants.rechunk().write_ipc(file, compression="uncompressed", record_batch_size=_BATCH_ROWS)
    copies = source.read.ploidy.copies[np.unique(source.read.ploidy.stretch_of(variants["position"].to_numpy()))]
    ploidy = np.where(source.columns >= 0, copies.max(axis=0)[source.columns], 0).astype(np.uint8)
    learning_frequency = _share(alt - scoring_alt, known - scoring_known)
    (folder / ARRAYS_FILE).write_bytes(save({"ploidy": ploidy, "learning_frequency": learning_frequency}))

    def given() -> Iterator[Calls]:
        return (source.calls(rows.start, rows.stop) for rows in source.windows)

    if survey.n_missing:
        with (folder / MISSING_FILE).open("wb") as file:
            file.writelines(thread_map(lambda calls: pack(missing_bits(calls)).data, given()))
    if survey.unphased or survey.n_missing:
        stage = "Phasing the reference" if survey.unphased else "Filling the reference's gaps"
        whole = completed_calls(source.calls, cm, variants["site"].to_numpy(), len(ploidy), survey.unphased)
    else:
        stage, whole = "Packing the reference", given()
    report(Progress(stage, 0, source.n_rows, "sites"))
    with (folder / ALT_FILE).open("wb") as file:
        for rows, tiles in zip(source.windows, thread_map(lambda calls: pack(alt_bits(calls)), whole), strict=True):
            file.write(tiles.data)
            report(Progress(stage, rows.stop, source.n_rows, "sites"))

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
