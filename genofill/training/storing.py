"""Give a trained and scored model its manifest, and publish it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from genofill.training.plan import Core, Run
from genofill.training.scoring import Totals, summarise
from genofill_core.models.bins import MissingRateBin
from genofill_core.models.contract import Trained
from models_store.bundles import Bundle, list_bundles, publish_bundle
from models_store.manifests import Contig, ModelManifest
from models_store.panels import Panel
from models_store.row_scores import Packed

Scores = Mapping[str, Sequence[tuple[Totals, Packed]]]  # by the name of the bin, for each region


def stored_ids(panel: Panel, chromosome: str, recipe: str) -> dict[tuple[range, MissingRateBin], str]:
    bundles = (bundle for bundle in list_bundles(panel, chromosome) if bundle.manifest.recipe == recipe)
    return {(bundle.manifest.core, bundle.manifest.missing_rate_bin): bundle.id for bundle in bundles}


def ids_of(panel: Panel, cores: Sequence[Core]) -> list[dict[MissingRateBin, str]]:
    """Return the models that have been stored for each core so far."""
    places = {(core.chromosomes[0], core.recipe.digest) for core in cores}
    stored, found = {place: stored_ids(panel, *place) for place in places}, []
    for core in cores:
        name = core.chromosomes[0]
        rows = core.rows if len(core.chromosomes) == 1 else range(panel.chromosomes[name].n_rows)
        own = stored[name, core.recipe.digest]
        found.append({bin_: own[rows, bin_] for bin_ in core.bins if (rows, bin_) in own})
    return found


@contextmanager
def alone_on(panel: Panel, core: Core) -> Iterator[Path]:
    """Wait for any other run that makes the same models. Yield a name for a folder that is the core's own."""
    name = f"{core.recipe.digest}-{panel.chromosomes[core.chromosomes[0]].folder}-{core.start_row}"
    with FileLock(panel.path / "checkpoints" / f"{name}.lock"):
        yield panel.path / "checkpoints" / name


def store(
    run: Run, core: Core, trained: Trained, scores: Scores, sibling: Bundle | None = None, **details: Any
) -> Bundle:
    """`details` are further fields of the manifest."""
    first = run.panel.chromosomes[core.chromosomes[0]]
    if len(core.chromosomes) > 1:
        entries = (run.panel.chromosomes[name] for name in core.chromosomes)
        details["contigs"] = {one.name: Contig(one.n_rows, one.first_position, one.last_position) for one in entries}
    rows, ends = range(first.n_rows), [first.first_position, first.last_position]
    if len(core.chromosomes) == 1 and core.rows != rows:
        rows, positions = core.rows, run.panel.reference(first.name).variants["position"]
        ends = [positions[rows[0]], positions[rows[-1]]]
    manifest = ModelManifest(
        architecture=core.recipe.architecture,
        chromosome=first.name,
        start_row=rows.start,
        stop_row=rows.stop,
        first_position=ends[0],
        last_position=ends[1],
        missing_rate_bin=trained.bin,
        scores={name: summarise(sum((one for one, _ in rest), start)) for name, ((start, _), *rest) in scores.items()},
        config=trained.config,
        recipe=core.recipe.digest,
        options=core.recipe.options,
        created=datetime.now(UTC),
        genofill_version=version("genofill"),
        borders=core.borders,
        **{"seed": run.job.options.seed} | details,
    )
    packed = {name: [one for _, one in regions] for name, regions in scores.items()}
    return publish_bundle(run.panel, manifest, trained.weights, packed, sibling)


def describe(bundle: Bundle) -> str:
    manifest = bundle.manifest
    scores = [
        f"mse {score.mse:.3g} (frequencies {score.baseline_mse:.3g})" if score.hidden else "no score"
        for score in manifest.scores.values()
    ]
    return f"{bundle.id} for {manifest.region}, missing rate {manifest.missing_rate_bin}: {', '.join(scores)}"
