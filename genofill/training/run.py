"""The steps of a training run: build or open the panel, plan, and then train, score and store each model."""

import hashlib
import json
import math
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from genofill.training.build import ensure_panel
from genofill.training.meter import Meter
from genofill.training.scoring import Scorer
from genofill.training.spec import Suggestion, TrainJob, TrainOptions, TrainResult
from genofill_core.data.reference import Reference
from genofill_core.errors import InputError
from genofill_core.genome.regions import Region, parse_region
from genofill_core.genome.species import Genome
from genofill_core.models.bins import MissingRateBin
from genofill_core.models.contract import Trained, TrainingTask, architecture
from genofill_core.models.registry import ARCHITECTURES, DEFAULT_ARCHITECTURE, WANT_GPU, titles
from genofill_core.neural.hardware import device
from genofill_core.neural.options import design, estimate_seconds
from genofill_core.progress import Progress, Report
from models_store.bundles import Bundle, RowScores, bundle_paths, list_bundles, publish_bundle
from models_store.lifecycle import in_training
from models_store.manifests import ModelManifest, scored_bins
from models_store.panels import Panel

_CPU_MODEL_COST = 0.05  # of a row, where that of a model that wants a GPU is 1
_SCORING_SHARE, _MOST_SCORING_SECONDS = 0.15, 30  # of a budget, kept back to score the last models


@dataclass(frozen=True, kw_only=True)
class _Task:
    """What is left to do for one architecture on one chromosome."""

    architecture: str
    chromosome: str
    options: dict[str, Any]
    recipe: str
    wanted: dict[range, list[MissingRateBin]]
    finished: list[str]  # ids

    @property
    def cost(self) -> float:
        rows = sum(map(len, self.wanted))
        return rows if self.architecture in WANT_GPU else rows * _CPU_MODEL_COST


def run(job: TrainJob, report: Report) -> TrainResult:
    options = job.options
    budget = math.inf if options.minutes is None else 60 * options.minutes
    deadline = time.monotonic() + budget - min(_SCORING_SHARE * budget, _MOST_SCORING_SECONDS)
    architectures = _architectures(options)
    region = parse_region(options.region) if options.region else None

    panel, names = ensure_panel(job, report)
    with in_training(panel):
        return _train_all(panel, _wanted_rows(panel, names, region), architectures, options, deadline, report)


def _train_all(
    panel: Panel,
    rows: dict[str, range],
    architectures: list[str],
    options: TrainOptions,
    deadline: float,
    report: Report,
) -> TrainResult:
    tasks = [_plan(panel, name, *place, options) for name in architectures for place in rows.items()]
    finished = [id_ for task in tasks for id_ in task.finished]
    if finished:
        report(Progress("Training", message=f"An earlier run of this command made {len(finished)} of the models."))

    trained: list[str] = []
    left = sum(task.cost for task in tasks)
    meter = Meter(report, left)
    for task in filter(lambda task: task.wanted, tasks):
        seconds = max(0, deadline - time.monotonic()) * task.cost / left if options.minutes else None
        meter.begin(task.cost)
        trained += _train(panel, task, options.seed, seconds, meter)
        left -= task.cost

    left_out = [] if options.architecture else [name for name in ARCHITECTURES if name not in architectures]
    n_rows = sum(map(len, rows.values()))
    suggestions = [Suggestion(architecture=name, minutes=estimate_seconds(name, n_rows) / 60) for name in left_out]
    ids = finished + trained
    is_new = bool(trained) and set(ids) == bundle_paths(panel).keys()
    return TrainResult(panel=panel.name, model_ids=ids, n_trained=len(trained), is_new=is_new, suggestions=suggestions)


def _trains_all(options: TrainOptions) -> bool:
    return options.architecture is None and device().is_gpu


def _architectures(options: TrainOptions) -> list[str]:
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


def _wanted_rows(panel: Panel, names: list[str], region: Region | None) -> dict[str, range]:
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


def _plan(panel: Panel, name: str, chromosome: str, rows: range, options: TrainOptions) -> _Task:
    own_options = options.architecture_options if name in WANT_GPU or not _trains_all(options) else {}
    asked = json.dumps([name, own_options, options.seed, options.minutes, version("genofill")], sort_keys=True)
    recipe = hashlib.sha256(asked.encode()).hexdigest()[:16]
    stored = {
        (bundle.manifest.core, bundle.manifest.missing_rate_bin): bundle.id
        for bundle in list_bundles(panel, chromosome)
        if bundle.manifest.recipe == recipe
    }
    cores = architecture(name).cores(panel.learning_reference(chromosome), rows, own_options)
    wanted = {core: [bin_ for bin_ in options.bins if (core, bin_) not in stored] for core in cores}
    return _Task(
        architecture=name,
        chromosome=chromosome,
        options=own_options,
        recipe=recipe,
        wanted={core: bins for core, bins in wanted.items() if bins},
        finished=[stored[core, bin_] for core in cores for bin_ in options.bins if (core, bin_) in stored],
    )


def _train(panel: Panel, task: _Task, seed: int, seconds: float | None, meter: Meter) -> list[str]:
    reference, split = panel.learning_reference(task.chromosome), panel.split(task.chromosome)
    scorer = Scorer(reference, split.scoring, panel.manifest.seed)
    count = sum(map(len, task.wanted.values()))
    bundles: list[Bundle] = []
    with _checkpoints(panel, task) as checkpoints:
        training = TrainingTask(
            reference=reference,
            training=split.training,
            tuning=split.tuning,
            wanted=task.wanted,
            seed=seed,
            seconds=seconds,
            checkpoints=checkpoints,
            options=task.options,
            report=meter,
        )
        for trained in architecture(task.architecture).train(training):
            manifest, scores = _score(task, trained, reference, scorer, seed)
            bundles.append(publish_bundle(panel, manifest, trained.weights, scores, bundles[-1] if bundles else None))
            meter(Progress("", len(bundles), count, message=_describe(bundles[-1])))
    return [bundle.id for bundle in bundles]


@contextmanager
def _checkpoints(panel: Panel, task: _Task) -> Iterator[Path]:
    """Yield a folder that an interruption leaves in place."""
    name = f"{task.recipe}-{panel.chromosomes[task.chromosome].folder}"
    folder = panel.path / "checkpoints" / name
    try:
        held = FileLock(folder.parent / f"{name}.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is training {task.architecture} on chromosome {task.chromosome} of panel {panel.name}, with "
            "the same options. Wait for it to end."
        ) from None
    with held:
        folder.mkdir(exist_ok=True)
        yield folder
        shutil.rmtree(folder)


def _score(
    task: _Task, trained: Trained, reference: Reference, scorer: Scorer, seed: int
) -> tuple[ModelManifest, dict[str, RowScores]]:
    model = architecture(task.architecture).load(trained, reference)
    scores = {str(bin_): scorer.score(model, trained.core, bin_) for bin_ in scored_bins(trained.bin)}
    positions = reference.variants["position"]
    manifest = ModelManifest(
        architecture=task.architecture,
        chromosome=task.chromosome,
        start_row=trained.core.start,
        stop_row=trained.core.stop,
        first_position=positions[trained.core.start],
        last_position=positions[trained.core.stop - 1],
        missing_rate_bin=trained.bin,
        phased=model.phased,
        scores={name: summary for name, (summary, _) in scores.items()},
        config=trained.config,
        recipe=task.recipe,
        seed=seed,
        options=task.options,
        created=datetime.now(UTC),
        genofill_version=version("genofill"),
    )
    return manifest, {name: rows for name, (_, rows) in scores.items()}


def _describe(bundle: Bundle) -> str:
    manifest = bundle.manifest
    scores = [
        f"mse {score.mse:.3g} (frequencies {score.baseline_mse:.3g})" if score.hidden else "no score"
        for score in manifest.scores.values()
    ]
    return f"{bundle.id} for {manifest.region}, missing rate {manifest.missing_rate_bin}: {', '.join(scores)}"
