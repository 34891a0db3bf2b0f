"""The step of an architecture whose weights belong to their sites: train, score and store some neighbouring cores."""

import shutil

from genofill.training.plan import Core, Recipe, Run, Work
from genofill.training.scoring import Scorer
from genofill.training.storing import Scores, alone_on, describe, ids_of, store
from genofill_core.data.reference import Reference
from genofill_core.models.bins import MissingRateBin
from genofill_core.models.contract import Model, architecture
from genofill_core.progress import Progress, Report
from models_store.bundles import Bundle, list_bundles
from models_store.loading import read_trained
from models_store.manifests import scored_bins

REGION_ROWS = 1 << 15  # scored at a time; a job chooses the bin and the model anew for each


def train(run: Run, work: Work, report: Report) -> None:
    cores = {(core := run.plan.cores[index]).rows: core for index in work.cores}
    first = next(iter(cores.values()))
    reference, kind = run.panel.learning_reference(first.chromosomes[0]), architecture(first.recipe.architecture)
    scorer = run.scorer(reference)
    with alone_on(run.panel, first) as checkpoints:
        rows = range(first.start_row, max(rows.stop for rows in cores))
        _score_rivals(run, reference, scorer, rows, run.job.options.bins)
        stored = dict(zip(cores, ids_of(run.panel, list(cores.values())), strict=True))
        left = {rows: [bin_ for bin_ in core.bins if bin_ not in stored[rows]] for rows, core in cores.items()}
        wanted = {rows: bins for rows, bins in left.items() if bins}
        checkpoints.mkdir(exist_ok=True)
        task = run.task(
            reference, first.recipe, wanted=wanted, seconds=work.seconds, checkpoints=checkpoints, report=report
        )
        bundle: Bundle | None = None
        for done, trained in enumerate(kind.train(task) if wanted else (), 1):
            core, model = cores[trained.core], kind.load(trained, reference)
            bundle = store(run, core, trained, _scores(scorer, model, core, trained.bin), bundle, phased=model.phased)
            report(Progress("", done, sum(map(len, wanted.values())), message=describe(bundle)))
        shutil.rmtree(checkpoints)


def _scores(scorer: Scorer, model: Model, core: Core, trained_bin: MissingRateBin) -> Scores:
    scored = {bin_: scorer.score(model, core.regions, bin_) for bin_ in scored_bins(trained_bin)}
    return {str(bin_): [(one.totals, one.rows.pack()) for one in regions] for bin_, regions in scored.items()}


def _score_rivals(run: Run, reference: Reference, scorer: Scorer, rows: range, bins: list[MissingRateBin]) -> None:
    """A model that was only sampled on these rows is scored on them all, and stored again for just them."""
    contested = {str(other) for bin_ in bins for other in scored_bins(bin_)}
    bundles = list_bundles(run.panel, reference.chromosome)
    for bundle in [
        one for one in bundles if one.manifest.compared is not None and contested & set(one.manifest.scores)
    ]:
        old = bundle.manifest
        shared = range(max(rows.start, old.start_row), min(rows.stop, old.stop_row))
        if not shared or any(_is_scored_like(other, bundle, shared) for other in bundles):
            continue
        core = Core(
            recipe=Recipe(architecture=old.architecture, options=old.options, digest=bundle.id),
            chromosomes=[old.chromosome],
            start_row=shared.start,
            stop_row=shared.stop,
            bins=[old.missing_rate_bin],
            borders=[region.start for region in reference.cut(shared, REGION_ROWS)[1:]],
        )
        trained = read_trained(bundle)
        scores = _scores(scorer, architecture(old.architecture).load(trained, reference), core, trained.bin)
        store(run, core, trained, scores, bundle, phased=old.phased, seed=old.seed)


def _is_scored_like(one: Bundle, other: Bundle, rows: range) -> bool:
    """Whether `one` has the other's weights, and is fully scored on these rows."""
    ours, theirs = one.manifest, other.manifest
    covers = ours.start_row <= rows.start and rows.stop <= ours.stop_row and ours.is_compared(rows)
    return covers and (one is other or ours.recipe == other.id) and ours.missing_rate_bin == theirs.missing_rate_bin
