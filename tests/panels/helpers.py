"""Panels built from simulated populations, and bundles with made-up scores."""

from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

from genofill.spec import InputFile
from genofill.training.build import ensure_panel
from genofill.training.spec import TrainJob, TrainOptions
from genofill_core.models.bins import MissingRateBin
from genofill_core.progress import ignore
from models_store.bundles import publish_bundle
from models_store.manifests import BinScore, ModelManifest, scored_bins
from models_store.row_scores import RowScores
from tests.simulate import write_vcf

BASELINE = 0.2


def job_for(folder, references=(), maps=(), panel="p", **options):
    return TrainJob(
        inputs=[InputFile(path=path, name=path.name) for path in references],
        genetic_maps=[InputFile(path=path, name=path.name) for path in maps],
        options=TrainOptions(panel=panel, **options),
        panels_dir=folder / "panels",
        work_dir=folder / "work",
    )


def build_panel(folder, *populations, report=ignore, **options):
    """Build a panel with no models, or add to it."""
    folder.mkdir(exist_ok=True)
    return ensure_panel(job_for(folder, [write_vcf(folder / "reference.vcf", *populations)], **options), report)[0]


def add_bundle(panel, architecture, core, bin_, error, phased=True, weights=None, sibling=None, borders=()):
    """`error` is the held-out mse of every row, or of each."""
    chromosome, bin_ = next(iter(panel.chromosomes)), MissingRateBin(*bin_)
    errors = np.broadcast_to(np.float32(error), len(core))
    rows = RowScores(
        hidden=np.ones(len(core), np.uint16),
        error=errors,
        baseline_error=np.full(len(core), BASELINE, np.float32),
        r2=(1 - errors / BASELINE).astype(np.float16),
    )
    score = BinScore(hidden=len(core), mse=float(errors.mean()), baseline_mse=BASELINE, error_rate=0, r2=0, by_maf={})
    manifest = ModelManifest(
        architecture=architecture,
        chromosome=chromosome,
        start_row=core.start,
        stop_row=core.stop,
        first_position=core.start,
        last_position=core.stop,
        missing_rate_bin=bin_,
        phased=phased,
        scores=dict.fromkeys(map(str, scored_bins(bin_)), score),
        config={},
        recipe="",
        seed=0,
        options={},
        created=datetime.now(UTC),
        genofill_version="0",
        borders=borders,
    )
    weights = weights or {"w": np.arange(3, dtype=np.float32)}
    edges = np.array([core.start, *borders, core.stop]) - core.start
    packed = [rows[start:stop].pack() for start, stop in pairwise(edges)]
    return publish_bundle(panel, manifest, weights, dict.fromkeys(manifest.scores, packed), sibling)
