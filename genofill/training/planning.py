"""Find what a training run has left to do, and cut that into steps of bounded work."""

import hashlib
import json
import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version

from genofill.spec import Step
from genofill.training.lessons import LEARNED_ON, save_lesson
from genofill.training.networks import REGION_ROWS
from genofill.training.plan import LEARN, SCORE, STAGES, STORE, TRAIN, Core, Lesson, Plan, Recipe, Traits, Work
from genofill.training.spec import Suggestion, TrainJob, TrainOptions
from genofill.training.storing import stored_ids
from genofill_core.errors import InputError
from genofill_core.genome.regions import Region
from genofill_core.genome.species import Genome
from genofill_core.models.bins import DEFAULT_BINS, MissingRateBin
from genofill_core.models.contract import architecture
from genofill_core.models.registry import ARCHITECTURES, DEFAULT_ARCHITECTURE, NEED_HAPLOTYPES, WANT_GPU, titles
from genofill_core.neural.hardware import device
from genofill_core.neural.options import design, estimate_seconds
from models_store.bundles import Bundle, list_bundles
from models_store.lifecycle import panel_id
from models_store.loading import read_trained
from models_store.panels import Panel

STEP_REGIONS, STEP_NETWORKS = 8, 16  # the most that one step scores, or trains
MOST_APART, SHORT_ROWS = 50, 8192  # with more chromosomes than this that are short, those are joined
_JOINED_ROWS, _JOINED_CONTIGS, _REGION_CONTIGS = 1 << 17, 2000, 32  # the most in one core, and in one of its regions
_TEACHING_CONTIGS = 48

_ALIKE_ROWS, _ALIKE_DENSITY, _ALIKE_HAPLOTYPES = 2, 2, 1.5  # how many times apart a teacher and a pupil may be
FEWEST_REGIONS_TO_SAMPLE = 3
DENSE_TYPED_PER_CM = 1000  # past this, more typed sites add little to a site's r2

# A step's weight is about the time that it takes to train a network on one row.
_ROW_WEIGHT, _CONTIG_WEIGHT, _LESSON_WEIGHT, _STORE_WEIGHT = 4e-5, 0.04, 7, 0.1
_SCORING_SHARE, _MOST_SCORING_SECONDS = 0.15, 30  # of a budget, kept back to score the last models


def deadline_of(options: TrainOptions) -> float:
    budget = math.inf if options.minutes is None else 60 * options.minutes
    return time.monotonic() + budget - min(_SCORING_SHARE * budget, _MOST_SCORING_SECONDS)


def _trains_all(options: TrainOptions) -> bool:
    return options.architecture is None and device().is_gpu


def architectures_of(options: TrainOptions) -> list[str]:
    """Check the options too, before any time is spent on the reference."""
    names: list[str] = [*ARCHITECTURES] if _trains_all(options) else [options.architecture or DEFAULT_ARCHITECTURE]
    networks = [name for name in names if name in WANT_GPU]
    if not networks and (options.preset or options.unphased):
        raise InputError(
            f"--preset and --unphased are for {titles(WANT_GPU)}. Add --architecture {' or '.join(WANT_GPU)}."
        )
    for name in networks:
        design(name, options.architecture_options)
    return names


def wanted_rows(panel: Panel, names: list[str], region: Region | None) -> dict[str, range]:
    if region is None:
        return {name: range(panel.chromosomes[name].n_rows) for name in names}
    genome = Genome.of(panel.manifest.species, panel.manifest.build, panel.chromosomes, [region.chromosome])
    if (name := genome.find(region.chromosome, panel.chromosomes)) is None:
        listed = ", ".join(list(panel.chromosomes)[:30])
        raise InputError(f"Panel {panel.name} has no chromosome {region.chromosome}. It has {listed}.")
    positions = panel.reference(name).variants["position"].to_numpy()
    if not (rows := region.rows(positions)):
        raise InputError(
            f"Panel {panel.name} has no site in that region. Its sites on chromosome {name} run from "
            f"{positions[0]:,} to {positions[-1]:,}."
        )
    return {name: rows}


def _recipe(name: str, options: TrainOptions) -> Recipe:
    own = options.architecture_options if name in WANT_GPU or not _trains_all(options) else {}
    asked = json.dumps([name, own, options.seed, options.minutes, version("genofill")], sort_keys=True)
    return Recipe(architecture=name, options=own, digest=hashlib.sha256(asked.encode()).hexdigest()[:16])


def suits(teacher: Traits, pupil: Traits) -> bool:
    def alike(one: float, other: float, times: float) -> bool:
        return one <= times * other and other <= times * one

    return (
        (teacher.has_map, teacher.is_joined) == (pupil.has_map, pupil.is_joined)
        and _ALIKE_ROWS * teacher.n_rows >= min(pupil.n_rows, 2 * REGION_ROWS)
        and alike(teacher.rows_per_mb, pupil.rows_per_mb, _ALIKE_DENSITY)
        and alike(teacher.n_haplotypes, pupil.n_haplotypes, _ALIKE_HAPLOTYPES)
    )


@dataclass
class Planner:
    job: TrainJob
    panel: Panel
    rows: dict[str, range]  # what is wanted of each chromosome
    architectures: list[str]
    _steps: list[Step] = field(default_factory=list)

    def plan(self, deadline: float) -> tuple[Plan, list[Step]]:
        """The lessons that earlier runs have learned are put into the work folder."""
        options, plan = self.job.options, self._plan
        for name in self.architectures:
            (self._add_lessons if name in NEED_HAPLOTYPES else self._add_networks)(_recipe(name, options))
        if options.minutes:
            seconds, total = max(0, deadline - time.monotonic()), sum(step.weight for step in self._steps)
            for step in self._steps:
                plan.work[step.name].seconds = seconds * step.weight / total
        n_rows = sum(map(len, self.rows.values()))
        left_out = [] if options.architecture else [name for name in ARCHITECTURES if name not in self.architectures]
        plan.suggestions = [
            Suggestion(architecture=one, minutes=estimate_seconds(one, n_rows) / 60) for one in left_out
        ]
        plan.finished = list(dict.fromkeys(plan.finished))
        return plan, self._steps

    @cached_property
    def _plan(self) -> Plan:
        return Plan(panel_id=panel_id(self.job.panels_dir, self.panel.name))

    @cached_property
    def _bundles(self) -> list[Bundle]:
        return list_bundles(self.panel)

    @cached_property
    def _rivals(self) -> dict[str, list[range]]:
        """The rows of each chromosome that have a network, or are about to."""
        if set(self.architectures) - set(NEED_HAPLOTYPES):
            return {name: [rows] for name, rows in self.rows.items()}
        rivals = defaultdict(list)
        for manifest in (bundle.manifest for bundle in self._bundles):
            if manifest.architecture not in NEED_HAPLOTYPES:
                rivals[manifest.chromosome].append(manifest.core)
        return dict(rivals)

    def _add_step(self, stage: str, weight: float, work: Work) -> None:
        name, wave = f"{stage}-{len(self._steps)}", STAGES.index(stage) + 1
        self._steps.append(Step(name=name, stage=stage, wave=wave, weight=weight, needs_keras=stage == TRAIN))
        self._plan.work[name] = work

    def _add_core(self, core: Core) -> int:
        self._plan.cores.append(core)
        return len(self._plan.cores) - 1

    def _cores(self, recipe: Recipe, name: str, tiles: list[range]) -> Iterator[Core]:
        stored, bins = stored_ids(self.panel, name, recipe.digest) if self._bundles else {}, self.job.options.bins
        for rows in tiles:
            self._plan.finished += [stored[rows, bin_] for bin_ in bins if (rows, bin_) in stored]
            left = [bin_ for bin_ in bins if (rows, bin_) not in stored]
            yield Core(recipe=recipe, chromosomes=[name], start_row=rows.start, stop_row=rows.stop, bins=left)

    def _own_cores(self, recipe: Recipe, name: str) -> Iterator[Core]:
        reference = self.panel.reference(name)
        tiles = architecture(recipe.architecture).cores(reference, self.rows[name], recipe.options)
        for core in self._cores(recipe, name, tiles):
            core.borders = [region.start for region in reference.cut(core.rows, REGION_ROWS)[1:]]
            yield core

    def _add_networks(self, recipe: Recipe) -> None:
        """A step keeps the cores that are finished, so that a repeated command finds the same checkpoint."""
        for name in self.rows:
            cores = list(self._own_cores(recipe, name))
            for first in range(0, len(cores), STEP_NETWORKS):
                own = cores[first : first + STEP_NETWORKS]
                if weight := sum(len(core.rows) for core in own if core.bins):
                    self._add_step(TRAIN, weight, Work(cores=list(map(self._add_core, own))))

    def _add_lessons(self, recipe: Recipe) -> None:
        may_join = not recipe.options and not self.job.options.region
        short = [name for name, rows in self.rows.items() if len(rows) < SHORT_ROWS]
        joined = dict.fromkeys(short if may_join and len(short) > MOST_APART else [])
        cores = [core for name in self.rows if name not in joined for core in self._own_cores(recipe, name)]
        cores = [core for core in [*cores, *self._joined_cores(recipe, list(joined))] if core.bins]
        for core in sorted(cores, key=lambda core: -len(core.rows)):  # the longest teach
            teacher = self._teacher(core)
            traits = self._traits(teacher)
            core.lessons = [self._lesson(teacher, traits, bin_) for bin_ in core.bins]
        for core in cores:
            self._thin_scoring(core)
            number, regions = self._add_core(core), core.regions
            for first in range(0, len(regions), STEP_REGIONS):
                own = list(range(len(regions))[first : first + STEP_REGIONS])
                weight = _ROW_WEIGHT * sum(len(regions[index]) for index in own)
                weight += _CONTIG_WEIGHT * len(core.chromosomes) * len(own) / len(regions)
                self._add_step(SCORE, weight, Work(cores=[number], regions=own))
            self._add_step(STORE, _STORE_WEIGHT, Work(cores=[number]))

    def _joined_cores(self, recipe: Recipe, names: list[str]) -> list[Core]:
        by_kind: dict[object, list[Core]] = defaultdict(list)
        for name in names:
            (core,) = self._cores(recipe, name, [self.rows[name]])
            alike = by_kind[self.panel.ploidy(name).tobytes(), self.panel.chromosomes[name].has_map, *core.bins]
            if alike and len(alike[-1].chromosomes) < _JOINED_CONTIGS and alike[-1].stop_row < _JOINED_ROWS:
                alike[-1].chromosomes.append(name)
                alike[-1].stop_row += core.stop_row
            else:
                alike.append(core)
        cores = [core for alike in by_kind.values() for core in alike]
        for core in cores:  # a region begins with a contig, so that no multi-allelic site is cut
            start = count = 0
            for name in core.chromosomes:
                if (
                    count == _REGION_CONTIGS
                    or start + len(self.rows[name]) - max(core.borders, default=0) > REGION_ROWS
                ):
                    core.borders.append(start)
                    count = 0
                count += 1
                start += len(self.rows[name])
        return cores

    def _teacher(self, core: Core) -> Core:
        """Return what a core would learn from: all that is wanted of its chromosome, or some of its contigs."""
        names = core.chromosomes[:: -(-len(core.chromosomes) // _TEACHING_CONTIGS)]
        rows = self.rows[names[0]] if len(names) == 1 else range(sum(len(self.rows[name]) for name in names))
        return core.model_copy(
            update={"chromosomes": names, "start_row": rows.start, "stop_row": rows.stop, "borders": []}
        )

    def _traits(self, core: Core) -> Traits:
        entries = [self.panel.chromosomes[name] for name in core.chromosomes]
        bases = sum(one.last_position - one.first_position + 1 for one in entries)
        return Traits(
            n_rows=len(core.rows),
            rows_per_mb=1e6 * sum(one.n_rows for one in entries) / bases,
            n_haplotypes=int(self.panel.ploidy(entries[0].name).sum()),
            has_map=entries[0].has_map,
            is_joined=len(entries) > 1,
        )

    def _lesson(self, teacher: Core, traits: Traits, bin_: MissingRateBin) -> int:
        """Return one of this run that suits, or take one from a stored model, or plan to learn one."""
        lessons, recipe = self._plan.lessons, teacher.recipe
        for number, lesson in enumerate(lessons):
            if (lesson.teacher.recipe, lesson.teacher.bins) == (recipe, [bin_]) and suits(lesson.traits, traits):
                return number
        is_whole = (
            len(teacher.chromosomes) > 1 or traits.n_rows == self.panel.chromosomes[teacher.chromosomes[0]].n_rows
        )
        for bundle in self._bundles if is_whole else []:
            manifest, origin = bundle.manifest, bundle.manifest.config.get(LEARNED_ON)
            is_same = (manifest.recipe, manifest.missing_rate_bin) == (recipe.digest, bin_)
            if is_same and origin and suits(Traits(**origin), traits):
                save_lesson(self.job.work_dir, len(lessons), read_trained(bundle))
                traits = Traits(**origin)
                break
        else:
            self._add_step(LEARN, _LESSON_WEIGHT, Work(lesson=len(lessons)))
        lessons.append(Lesson(teacher=teacher.model_copy(update={"bins": [bin_]}), traits=traits, is_reusable=is_whole))
        return len(lessons) - 1

    def _thin_scoring(self, core: Core) -> None:
        """Scoring costs by the typed sites. Where they are dense, it tells little that a sparser bin does not."""
        name, regions = core.chromosomes[0], core.regions
        if len(core.chromosomes) > 1 or len(regions) < FEWEST_REGIONS_TO_SAMPLE:
            return
        rivals = self._rivals.get(name, [])
        contested = [
            index
            for index, region in enumerate(regions)
            if any(rival.start < region.stop and region.start < rival.stop for rival in rivals)
        ]
        cm = self.panel.reference(name).cm
        fewest_typed = DENSE_TYPED_PER_CM * (cm[core.stop_row - 1] - cm[core.start_row])
        dense = [bin_ for bin_ in core.bins if len(core.rows) * (1 - sum(bin_) / 2) >= fewest_typed]
        if len(contested) < len(regions):
            core.contested, core.r2_bin = contested, max(set(dense) & set(DEFAULT_BINS), default=None)
