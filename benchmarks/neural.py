"""Haplotype-sites a second of STICI and SCDA, beside a plain float32 `fit` and `predict` of the same network.

python -m benchmarks.neural [--architecture stici] [--set preset=paper]
"""

import time

import click
import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from app.cli.options import settings_option
from genofill_core.data.reference import Reference
from genofill_core.models.contract import architecture
from genofill_core.models.registry import WANT_GPU
from genofill_core.neural import losses
from genofill_core.neural.encoder import Encoder
from genofill_core.neural.examples import Batch
from genofill_core.neural.frame import Frame
from genofill_core.neural.hardware import device
from genofill_core.neural.layers import keras
from genofill_core.neural.linear import Shrinkage
from genofill_core.neural.network import build
from genofill_core.neural.options import design
from genofill_core.neural.tracks import UNKNOWN, class_count
from genofill_core.neural.trainer import Trainer


def seconds_of(work, repeats):
    """The median, after one run that compiles."""
    work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return np.median(times)


def random_encoder(plan, rng):
    """Speed doesn't depend on what the alleles are."""
    n_rows = plan.rows_per_model
    variants = pl.DataFrame({"frequency": np.full(n_rows, 0.5, np.float32)})
    frame = Frame.around(range(n_rows), plan, Reference(chromosome="1", variants=variants, haplotypes=None))
    return Encoder.fit(frame, rng.random((500, n_rows), np.float32), np.arange(float(n_rows)), Shrinkage())


@click.command()
@click.option("--architecture", "names", type=click.Choice(WANT_GPU), multiple=True, default=WANT_GPU)
@click.option("--haplotypes", default=512, help="In each timed run.")
@click.option("--repeats", default=3)
@settings_option
def main(names, haplotypes, repeats, settings):
    click.echo(f"{device()}\n\n| Haplotype-sites a second | genofill | Plain Keras | Ratio |\n|---|---|---|---|")
    for name in names:
        measure(design(name, settings), haplotypes, repeats)


def measure(plan, haplotypes, repeats):
    rng, classes = np.random.default_rng(0), class_count(plan.unphased)
    haplotypes = max(1, haplotypes // plan.batch) * plan.batch
    encoder, body = random_encoder(plan, rng), architecture(plan.architecture).body
    length = encoder.frame.length
    tracks = rng.integers(classes, size=(haplotypes, plan.rows_per_model), dtype=np.int8)
    array = np.where(rng.random(plan.rows_per_model) < 0.9, np.int8(UNKNOWN), tracks)
    inputs = encoder.encode(array)
    targets = np.eye(classes, dtype=np.float32)[rng.integers(classes, size=(haplotypes, length))]
    parts = np.arange(haplotypes).reshape(-1, plan.batch)
    batches = [Batch({name: x[part] for name, x in inputs.items()}, targets[part]) for part in parts]

    ours, plain = Trainer(body, plan, length, 0), build(body, plan, length, "float32")
    plain.compile(keras.optimizers.get(plan.optimizer), losses.cross_entropy)
    weights = ours.network.weights()
    contests = {
        "training": (
            lambda: [ours.step(batch, 1e-3) for batch in batches],
            lambda: plain.fit(inputs, targets, batch_size=plan.batch, verbose=0),
        ),
        "inference": (lambda: ours.network.logits(inputs, weights), lambda: plain.predict(inputs, verbose=0)),
    }
    title = f"{plan.architecture} {plan.preset}"
    for task, contest in contests.items():
        fast, slow = (haplotypes * length / seconds_of(work, repeats) for work in contest)
        click.echo(f"| {title}, {task} | {fast:,.0f} | {slow:,.0f} | {fast / slow:.1f} |")
    gaps = np.where(np.repeat(rng.random(tracks.shape)[::2] < 0.2, 2, axis=0)[:haplotypes], np.int8(UNKNOWN), tracks)
    for kind, masked in {"an array": array, "20% gaps": gaps}.items():
        with threadpool_limits(1):
            speed = haplotypes * length / seconds_of(lambda masked=masked: encoder.encode(masked), repeats)
        click.echo(f"| {title}, encoding {kind} on one CPU core | {speed:,.0f} | | |")


if __name__ == "__main__":
    main()
