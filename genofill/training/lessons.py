"""The steps of an architecture that copies haplotypes. Its weights belong to no site, so it learns once for a bin.

The same weights are then scored on every region, and stored for each chromosome. Steps pass files to one another in
the job's work folder.
"""

import json
from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from itertools import accumulate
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

_SAMPLE_SPACING, _SAMPLED_SAMPLES = 16, 25  # a sample is one region in so many, and so many of the scoring samples

ByRegion = dict[int, dict[str, Scored]]  # and then by the model's bin and the masks'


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
    first, *others = map(run.panel.learning_reference, core.chromosomes)
    wanted = {range(len(first.cm)) if others else core.rows: core.bins}
    task = run.task(first, core.recipe, wanted=wanted, more_contigs=others, report=report)
    (trained,) = architecture(core.recipe.architecture).train(task)
    origin = {LEARNED_ON: lesson.traits._asdict()} if lesson.is_reusable else {}
    save_lesson(run.job.work_dir, work.lesson, replace(trained, config=trained.config | origin))


def score(run: Run, work: Work, report: Report) -> None:
    (number,) = work.cores
    core = run.plan.cores[number]
    for index, by_name in (_score_contigs if len(core.chromosomes) > 1 else _score_regions)(
        run, core, work, report
    ).items():
        totals = {f"{name}/totals": np.ascontiguousarray(one.totals) for name, one in by_name.items()}
        rows = {f"{name}/rows": one.rows.pack() for name, one in by_name.items()}
        replace_file(_scores_file(run, number, index), save({**totals, **rows}))


def _score_contigs(run: Run, core: Core, work: Work, report: Report) -> ByRegion:
    """Each is imputed alone, as a job would do it."""
    learned, load = _learned(run, core), architecture(core.recipe.architecture).load
    found: dict[int, dict[str, list[Scored]]] = {index: defaultdict(list) for index in work.regions}
    starts = accumulate((run.panel.chromosomes[name].n_rows for name in core.chromosomes), initial=0)
    regions = {name: bisect_right(core.borders, start) for name, start in zip(core.chromosomes, starts, strict=False)}
    own = [name for name, index in regions.items() if index in found]
    for done, contig in enumerate(own):
        report(Progress(SCORE, done, len(own), "contigs"))
        reference = run.panel.learning_reference(contig)
        scorer, rows = run.scorer(reference), range(len(reference.cm))
        for trained in learned:
            for bin_ in scored_bins(trained.bin):
                found[regions[contig]][f"{trained.bin}/{bin_}"] += scorer.score(load(trained, reference), [rows], bin_)
    return {index: {name: Scored.joined(parts) for name, parts in found[index].items()} for index in found}


def _score_regions(run: Run, core: Core, work: Work, report: Report) -> ByRegion:
    reference, regions = run.panel.learning_reference(core.chromosomes[0]), core.regions
    load = architecture(core.recipe.architecture).load
    scorer, sampler = run.scorer(reference), run.scorer(reference, _SAMPLED_SAMPLES)
    scored: ByRegion = {index: {} for index in work.regions}
    for done, trained in enumerate(reversed(_learned(run, core))):  # the bin that lends its r2 before those that borrow
        report(Progress(SCORE, done, len(core.bins), "bins"))
        model = load(trained, reference)
        whole = [index for index in work.regions if not core.is_sampled(trained.bin) or index in core.contested]
        for bin_ in scored_bins(trained.bin):
            found = dict(zip(whole, scorer.score(model, [regions[index] for index in whole], bin_), strict=True))
            for index in set(work.regions) - set(whole):
                region, r2 = regions[index], scored[index][f"{core.r2_bin}/{core.r2_bin}"].rows.r2
                one = sampler.score(model, [region], bin_)[0] if index in _sample(core) else sampler.unscored(region)
                found[index] = replace(one, rows=replace(one.rows, r2=r2))
            for index, one in found.items():
                scored[index][f"{trained.bin}/{bin_}"] = one
    return scored


def _sample(core: Core) -> list[int]:
    """Return the regions that stand for the core, evenly spread."""
    count = -(-len(core.regions) // _SAMPLE_SPACING)
    return [(2 * step + 1) * len(core.regions) // (2 * count) for step in range(count)]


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
    if not core.is_sampled(trained.bin):
        return {}
    regions = core.regions
    compared = [(regions[index].start, regions[index].stop) for index in core.contested]
    return {"compared": compared, "r2_bin": str(core.r2_bin)}
