"""Build a panel from reference files, or check that they are the reference of a panel that exists."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genofill.training.chromosome import SourceChromosome, map_digest, write_chromosome
from genofill.training.genetic_map import GeneticMap, maps_of, read_maps
from genofill.training.reference import STAGE, read_reference
from genofill.training.spec import TrainJob
from genofill_core.data.cohort import Cohort, CohortChromosome
from genofill_core.errors import InputError
from genofill_core.genome import chromosomes
from genofill_core.genome.species import Genome
from genofill_core.progress import Progress, Report
from models_store.files import publish, replace_file, sha256_of
from models_store.lifecycle import discard_unfinished, give_id
from models_store.manifests import ChromosomeManifest, Origin, PanelManifest, Samples
from models_store.panels import PANEL_FILE, SAMPLES_FILE, Panel, find_panel, open_panel, panel_lock
from models_store.upgrade import upgrade

HELD_OUT_SHARE = 0.1  # of the samples for tuning, and as many for scoring
MAX_HELD_OUT = 200  # more would slow the training of a large panel, and tell little more
MIN_SAMPLES_TO_SCORE = 10
_ROWS_BETWEEN_MANIFESTS = 100_000  # one for each of a thousand contigs would cost more than they do

_OTHER_NAME = "Give the new panel another name, or leave out the reference to add models to this one."


class _OtherReference(InputError):
    """The panel of that name was built from something else."""


def ensure_panel(job: TrainJob, report: Report) -> tuple[Panel, list[str]]:
    """Return the panel, with the names of the chromosomes that the job's files hold (all, if it has no files)."""
    name = job.options.panel
    if not job.inputs:
        panel = open_panel(job.panels_dir, name)
        _check_can_grow(panel, job)
        if job.genetic_maps:
            raise InputError("A map is read together with its reference. Name the reference too, or leave out --map.")
        return panel, list(panel.chromosomes)

    maps = read_maps(job.genetic_maps)
    source = _source_digest(job)
    with panel_lock(job.panels_dir, name):
        try:
            return _build(job, source, maps, report)
        except _OtherReference:
            if not discard_unfinished(job.panels_dir, name):
                raise
        report(Progress(STAGE, message=f"Panel {name} was unfinished and had another reference, so it is replaced."))
        return _build(job, source, maps, report)


def _build(job: TrainJob, source: str, maps: dict[str, GeneticMap], report: Report) -> tuple[Panel, list[str]]:
    existing = find_panel(job.panels_dir, job.options.panel)
    if existing:
        _check_can_grow(existing, job)
        existing = upgrade(existing, report)
        if source in existing.manifest.sources:
            return existing, existing.manifest.sources[source]
    with own_folder(job.work_dir / f"reference-{job.options.panel}") as scratch:
        cohort = read_reference(job, scratch, report, **_facts(existing, job))
        return _Builder(existing, job, cohort, maps, report).build(source)


@contextmanager
def own_folder(path: Path) -> Iterator[Path]:
    """The caller's lock makes it ours, so the gigabytes that a killed run may have left in it can go."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def split_samples(names: list[str], seed: int, families: Mapping[str, int] | None = None) -> Samples:
    """A relative among the donors would flatter a held-out sample's score, so each family stays on one side."""
    count = min(MAX_HELD_OUT, round(HELD_OUT_SHARE * len(names))) if len(names) >= MIN_SAMPLES_TO_SCORE else 0
    groups: dict[int | str, list[int]] = {}
    for index in np.random.default_rng(seed).permutation(len(names)).tolist():
        groups.setdefault((families or {}).get(names[index], names[index]), []).append(index)
    scoring: list[int] = []
    tuning: list[int] = []
    for group in sorted(groups.values(), key=lambda group: len(group) > count):
        for side in (scoring, tuning):
            if len(side) + len(group) <= count or (count and not side and 3 * len(group) <= len(names)):
                side += group
                break
    return Samples(names=names, scoring=sorted(scoring), tuning=sorted(tuning))


def _check_can_grow(panel: Panel, job: TrainJob) -> None:
    if not panel.manifest.has_haplotypes:
        raise InputError(f"Panel {panel.name} holds weights only, so it has nothing to train on. Use another name.")
    for fact in ("species", "build"):
        stored, given = getattr(panel.manifest, fact), getattr(job.options, fact)
        if stored and given and stored.casefold() != given.casefold():
            raise _OtherReference(f"The {fact} of panel {panel.name} is {stored}, not {given}. Use another name.")


def _facts(existing: Panel | None, job: TrainJob) -> dict[str, Any]:
    stored = existing.manifest if existing else job.options
    return {"species": stored.species or job.options.species, "build": stored.build or job.options.build}


def _source_digest(job: TrainJob) -> str:
    files = [[sha256_of(file.path) for file in group] for group in (job.inputs, job.genetic_maps)]
    reading = job.options.model_dump(include={"table_coding", "table_missing", "table_samples", "species", "build"})
    if job.options.keep_weak_calls:  # only then, so that the digests in older panels hold
        reading["keep_weak_calls"] = True
    return hashlib.sha256(json.dumps([files, reading], sort_keys=True).encode()).hexdigest()


@dataclass
class _Builder:
    existing: Panel | None
    job: TrainJob
    cohort: Cohort
    maps: dict[str, GeneticMap]
    report: Report

    def build(self, source_digest: str) -> tuple[Panel, list[str]]:
        """Check everything first. Then publish a chromosome at a time, so that an interruption loses little."""
        options = self.job.options
        if self.existing:
            samples = self.existing.sample_split
        else:
            samples = split_samples(self.cohort.samples, options.seed, self.job.families)
        manifest = self.existing.manifest if self.existing else self._new_manifest(samples)
        manifest = manifest.model_copy(
            update=_facts(self.existing, self.job) | {"origin": self._origin(manifest.origin)}
        )
        present = [chromosome for chromosome in self.cohort.chromosomes if len(chromosome.typed)]
        genome = Genome.of(manifest.species, manifest.build, [chromosome.name for chromosome in present], self.maps)
        genetic = self._genetic_positions(present, genome)
        columns = self._columns(samples)

        names, added, known = [], [], [one.name for one in manifest.chromosomes]
        for read, cm in zip(present, genetic, strict=True):
            source = SourceChromosome(read=read, columns=columns, scoring=samples.scoring)
            if stored := genome.find(read.name, known):
                self._check_same(stored, source, cm)
            else:
                added.append((source, cm))
            names.append(stored or read.name)

        panel = Panel(self.job.panels_dir / options.panel, manifest)
        unlisted: list[ChromosomeManifest] = []
        n_unlisted_rows = 0
        for source, cm in added:
            if n_unlisted_rows >= _ROWS_BETWEEN_MANIFESTS:
                panel, unlisted, n_unlisted_rows = self._list(panel, unlisted, samples), [], 0
            unlisted.append(self._add(panel, source, cm))
            n_unlisted_rows += unlisted[-1].n_rows
        return self._list(panel, unlisted, samples, sources=manifest.sources | {source_digest: names}), names

    def _origin(self, known: Origin | None) -> Origin | None:
        given = self.job.origin
        return known.model_copy(update={"files": known.files | given.files}) if known and given else known or given

    def _new_manifest(self, samples: Samples) -> PanelManifest:
        if not samples.scoring:
            note = f"With under {MIN_SAMPLES_TO_SCORE} samples none can be held out, so the models will have no scores."
            self.report(Progress(STAGE, message=note))
        return PanelManifest(
            name=self.job.options.panel,
            species=None,
            build=None,
            created=datetime.now(UTC),
            n_samples=len(samples.names),
            samples_sha256=hashlib.sha256(json.dumps(samples.names).encode()).hexdigest(),
            seed=self.job.options.seed,
        )

    def _columns(self, samples: Samples) -> NDArray[np.intp]:
        if strangers := set(self.cohort.samples) - set(samples.names):
            raise _OtherReference(
                f"Panel {self.job.options.panel} was built from another reference: it lacks {len(strangers):,} of "
                f"these samples, such as {min(strangers)!r}. {_OTHER_NAME}"
            )
        column_of = {name: column for column, name in enumerate(self.cohort.samples)}
        return np.array([column_of.get(name, -1) for name in samples.names])

    def _genetic_positions(self, present: list[CohortChromosome], genome: Genome) -> list[NDArray[np.float64] | None]:
        maps = maps_of(self.maps, [chromosome.name for chromosome in present], genome)
        return [
            own.at(chromosome.typed["position"].to_numpy(), genome.is_human) if own else None
            for chromosome, own in zip(present, maps, strict=True)
        ]

    def _check_same(self, name: str, source: SourceChromosome, cm: NDArray[np.float64] | None) -> None:
        assert self.existing
        stored = self.existing.chromosomes[name]
        if stored.reference_sha256 != source.survey.digest:
            difference = f"{stored.n_rows:,} sites, not {source.n_rows:,}"
            raise _OtherReference(
                f"Panel {self.existing.name} was built from another reference: on chromosome {name} it has "
                f"{difference if stored.n_rows != source.n_rows else 'other sites or genotypes'}. {_OTHER_NAME}"
            )
        if cm is not None and stored.map_sha256 != map_digest(cm):
            raise _OtherReference(
                f"Panel {self.existing.name} was built with {'another' if stored.has_map else 'no'} genetic map for "
                f"chromosome {name}, and its models depend on that. Use another name, or leave out --map."
            )

    def _add(self, panel: Panel, source: SourceChromosome, cm: NDArray[np.float64] | None) -> ChromosomeManifest:
        if cm is None and self.maps:
            note = f"The map lacks chromosome {source.read.name}, so 1 cM per Mb is assumed there."
            self.report(Progress(STAGE, message=note))
        with own_folder(self.job.panels_dir / f".building-{panel.name}") as draft:
            positions = source.read.typed["cm"].to_numpy() if cm is None else cm
            entry = write_chromosome(source, positions, cm is not None, draft, self.report)
            alone = Panel(panel.path, panel.manifest.model_copy(update={"chromosomes": [entry]}))
            final = alone.chromosome_folder(entry.name)
            shutil.rmtree(final, ignore_errors=True)  # left by an interrupted run
            publish(draft, final)
        summary = f"Chromosome {entry.name}: {entry.n_rows:,} sites of {len(source.columns):,} samples."
        self.report(Progress(STAGE, message=summary))
        return entry

    def _list(self, panel: Panel, added: list[ChromosomeManifest], samples: Samples, **changes: Any) -> Panel:
        """Write the manifest, by which the chromosomes that were added become part of the panel."""
        listed = [*panel.manifest.chromosomes, *added]
        if any(chromosomes.key(one.name).isdecimal() for one in listed):  # Roman numerals keep the file's order
            listed.sort(key=lambda one: chromosomes.natural_order(one.name))
        if not panel.manifest.chromosomes:
            give_id(self.job.panels_dir, panel.name, panel.path)
            replace_file(panel.path / SAMPLES_FILE, samples.serialise())
        grown = Panel(panel.path, panel.manifest.model_copy(update={"chromosomes": listed, **changes}))
        replace_file(panel.path / PANEL_FILE, grown.manifest.serialise())
        return grown
