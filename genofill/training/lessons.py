"""The steps of an architecture that copies haplotypes. Its weights belong to no site, so it learns once for a bin.

The same weights are then scored on every region, and stored for each chromosome. Steps pass files to one another in
the job's work folder.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save

from genofill.training.plan import SCORE, Core, Run, Work
from genofill.training.scoring import Scored
from genofill.training.storing import alone_on, describe, ids_of, store
from genofill_core.models.contract import Trained, architecture
from genofill_core.progress import Progress, Report
from models_store.files import replace_file
from models_store.manifests import scored_bins

LEARNED_ON = "learned_on"  # in a model's config: the `Traits` of the rows that its weights come from

SAMPLED_ROWS = 8192  # in the middle of one region in so many:
_SAMPLE_SPACING = 16


def _lesson_file(work_dir: Path, lesson: int) -> Path:
    return work_dir / f"lesson-{lesson}.safetensors"


def _scores_file(run: Run, core: int, region: int) -> Path:
    return run.job.work_dir / SCORE / f"{core}-{region}.safetensors"


def save_lesson(work_dir: Path, lesson: int, trained: Trained) -> None:
    weights = {name: np.asarray(array, order="C") for name, array in trained.weights.items()}
    replace_file(_lesson_file(work_dir, lesson), save(weights, {"config": json.dumps(trained.config)}))


def _learned(run: Run, core: Core) -> list[Trained]:
    learned = []
    for bin_, lesson in zip(core.bins, core.lessons, strict=True):
        with safe_open(path := _lesson_file(run.job.work_dir, lesson), "numpy") as file:
            config = json.loads(file.metadata()["config"])
        learned.append(Trained(core=core.rows, bin=bin_, config=config, weights=load_file(path)))
    return learned


def learn(run: Run, work: Work, report: Report) -> None:
    assert work.lesson is not None
    lesson = run.plan.lessons[work.lesson]
    core = lesson.teacher
    task = run.task(run.reference(core.chromosomes), core.recipe, wanted={core.rows: core.bins}, report=report)
    (trained,) = architecture(core.recipe.architecture).train(task)
    origin = {LEARNED_ON: lesson.traits._asdict()} if lesson.is_reusable else {}
    save_lesson(run.job.work_dir, work.lesson, replace(trained, config=trained.config | origin))


def score(run: Run, work: Work, report: Report) -> None:
    (number,) = work.cores
    core = run.plan.cores[number]
    reference, regions, learned = run.reference(core.chromosomes), core.regions, _learned(run, core)
    scorer, load = run.scorer(reference), architecture(core.recipe.architecture).load
    for done, index in enumerate(work.regions):
        report(Progress(SCORE, done, len(work.regions), "regions"))
        scored: dict[str, Scored] = {}
        for trained in reversed(learned):  # so that the bin whose r2 is borrowed comes before those that borrow it
            model, is_sampled = load(trained, reference), core.is_sampled(trained.bin) and index not in core.contested
            for bin_ in scored_bins(trained.bin):
                one = scorer.score(model, regions[index], bin_, _sample(core, index) if is_sampled else None)
                if is_sampled:
                    one = replace(one, rows=replace(one.rows, r2=scored[f"{core.r2_bin}/{core.r2_bin}"].rows.r2))
                scored[f"{trained.bin}/{bin_}"] = one
        totals = {f"{name}/totals": np.ascontiguousarray(one.totals) for name, one in scored.items()}
        rows = {f"{name}/rows": one.rows.pack() for name, one in scored.items()}
        replace_file(_scores_file(run, number, index), save({**totals, **rows}))


def _sample(core: Core, index: int) -> range:
    """Return the rows of a region that stand for the core. Most regions have none."""
    regions = core.regions
    count = -(-len(regions) // _SAMPLE_SPACING)
    if index not in [(2 * step + 1) * len(regions) // (2 * count) for step in range(count)]:
        return range(0)
    return regions[index][max(0, len(regions[index]) - SAMPLED_ROWS) // 2 :][:SAMPLED_ROWS]


def publish(run: Run, work: Work, report: Report) -> None:
    (number,) = work.cores
    core = run.plan.cores[number]
    files = [load_file(_scores_file(run, number, index)) for index in range(len(core.regions))]
    with alone_on(run.panel, core):
        (stored,) = ids_of(run.panel, [core])
        for done, trained in enumerate(_learned(run, core), 1):
            if trained.bin in stored:
                continue
            scores = {
                name: [(file[f"{trained.bin}/{name}/totals"], file[f"{trained.bin}/{name}/rows"]) for file in files]
                for name in map(str, scored_bins(trained.bin))
            }
            bundle = store(run, core, trained, scores, phased=True, **_coverage(core, trained))
            report(Progress("", done, len(core.bins), message=describe(bundle)))


def _coverage(core: Core, trained: Trained) -> dict[str, Any]:
    if len(core.chromosomes) > 1:  # the masks were drawn along the joined contigs, and a rival's are drawn along one
        return {"compared": []}
    if not core.is_sampled(trained.bin):
        return {}
    regions = core.regions
    compared = [(regions[index].start, regions[index].stop) for index in core.contested]
    return {"compared": compared, "r2_bin": str(core.r2_bin)}
