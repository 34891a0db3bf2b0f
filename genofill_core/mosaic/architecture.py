"""mosaic behind the architectures' contract."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from genofill_core.data.calls import MISSING, Calls, encode, haplotype_alleles, hide
from genofill_core.data.reference import Reference
from genofill_core.errors import InputError
from genofill_core.models.bins import MissingRateBin
from genofill_core.models.contract import Trained, TrainingTask, Window
from genofill_core.models.masks import draw_mask
from genofill_core.mosaic.learning import STATE_COUNTS, MaskedBatch, collect_examples, learn_network, learn_passes
from genofill_core.mosaic.model import Mosaic, PackedWindow, Passes, flanked
from genofill_core.mosaic.network import HIDDEN, Network, input_count
from genofill_core.progress import Progress

_STATES_KEY = "slots"  # as stored models name it
_BATCH_ROWS = 32768
_BATCHES, _SAMPLES_PER_BATCH = 12, 24
_ERROR_RATES = (0, 0, 0, 2e-3)
_MOST_TYPED, _MOST_EXAMPLES = 5000, 600_000
_HELD_ALLELES = 1 << 32  # typed ones, in all the batches together; each takes under half a byte
_FEWEST_BATCHES, _MOST_BATCHES, _SHORT_CONTIG_ROWS = 3, 48, 2048


class Region(NamedTuple):
    reference: Reference
    core: range


def cores(reference: Reference, rows: range, options: Mapping[str, Any]) -> list[range]:
    if unknown := set(options) - {"core_rows"}:
        raise InputError(f"mosaic has no option {min(unknown)!r}. Its only option is core_rows.")
    most = options.get("core_rows", len(rows))
    if not isinstance(most, int) or most < 1:
        raise InputError(f"core_rows is {most!r}. Give a whole number of sites, such as {_BATCH_ROWS}.")
    return reference.cut(rows, most)


def _with_errors(calls: Calls, rng: np.random.Generator) -> Calls:
    """Miscall a few alleles in some samples, as real uploads do, so that the model learns to allow for it."""
    alleles = haplotype_alleles(calls)
    rates = rng.choice(_ERROR_RATES, calls.shape[1]).repeat(2)
    alleles ^= (rng.random(alleles.shape, np.float32) < rates) & (alleles < MISSING)
    return encode(alleles[:, 0::2], alleles[:, 1::2])


def _batch_shape(regions: Sequence[Region], bin_: MissingRateBin) -> tuple[int, int, int]:
    """Return the number of batches, the most rows in the core of one, and its samples.

    Dense calls take much memory, and a stretch of them holds plenty to learn from. Too short a one teaches the wrong
    reach, so a large panel first gets fewer batches with more samples. Short contigs get more batches.
    """
    panel = regions[0].reference.haplotypes
    assert panel is not None
    held, typed_share = _HELD_ALLELES / panel.alt.n_haplotypes, 1 - bin_.low + 1e-9
    length = int(min(_MOST_TYPED, held / (2 * _FEWEST_BATCHES)) / typed_share)
    longest = max(min(2 * len(core), 2 * length, len(reference.cm)) for reference, core in regions)  # with its flanks
    wanted = _BATCHES
    if regions[0].reference is not regions[-1].reference:
        wanted = int(np.clip(_BATCHES * _SHORT_CONTIG_ROWS / longest, _BATCHES, _MOST_BATCHES))
    count = int(np.clip(held / (longest * typed_share), _FEWEST_BATCHES, wanted))
    return count, length, _SAMPLES_PER_BATCH * _BATCHES // min(count, _BATCHES)


def _draw_batch(
    region: Region, bin_: MissingRateBin, length: int, n_samples: int, rng: np.random.Generator
) -> MaskedBatch:
    """Make some reference samples look like an upload of this bin. Each is left out of its own donors."""
    reference, core = region
    panel = reference.haplotypes
    assert panel is not None
    present = panel.samples[panel.ploidy[panel.samples] > 0]
    length = min(len(core), length)
    core = core[int(rng.integers(len(core) - length + 1)) :][:length]
    # A short core needs more samples to give as many examples, but a sample drawn over and over teaches nothing new.
    n_samples *= int(np.clip(8192 // len(core), 1, 8))
    samples = rng.permutation(present)[: min(n_samples, len(present) // 4 + 1)]
    span = range(max(0, core.start - len(core) // 2), min(len(reference.cm), core.stop + len(core) // 2))
    calls = panel.calls(span, samples, filled=True)
    hidden = draw_mask(
        bin_, reference.maf[span.start : span.stop], reference.site[span.start : span.stop], len(samples), rng
    )
    typed = (span.start + np.flatnonzero(~hidden.all(axis=1))).astype(np.int32)
    reach = flanked(reference, core, typed)
    typed = typed[(typed >= reach.start) & (typed < reach.stop)]
    given = _with_errors(np.where(hidden, hide(calls), calls)[typed - span.start], rng)
    in_core = hidden[core.start - span.start : core.stop - span.start].repeat(2, axis=1)
    truth = np.where(in_core, haplotype_alleles(panel.calls(core, samples)), MISSING).astype(np.uint8)
    return MaskedBatch(
        PackedWindow.of(reference, Window(core=core, rows=typed, calls=given), samples),
        np.ascontiguousarray(truth.T),
        in_frequency=True,
    )


def _learn(regions: Sequence[Region], bin_: MissingRateBin, seed: int) -> tuple[Passes, Network]:
    rng = np.random.default_rng([seed, round(1000 * bin_.low), round(1000 * bin_.high)])
    count, length, n_samples = _batch_shape(regions, bin_)
    spread = [regions[step * len(regions) // count] for step in range(count)]
    batches = [_draw_batch(region, bin_, length, n_samples, rng) for region in spread]
    passes = learn_passes(batches)
    n_alleles = sum(len(region.core) for region in regions) * len(batches[0].window.panel.haplotypes)
    n_examples = min(_MOST_EXAMPLES, n_alleles // 8) // count + 1
    inputs, answers = zip(*(collect_examples(batch, passes, n_examples, seed) for batch in batches), strict=True)
    return passes, learn_network(np.concatenate(inputs), np.concatenate(answers), len(passes.mismatch), seed)


def train(task: TrainingTask) -> Iterator[Trained]:
    """The cores share what is learned for a bin: it has few parameters, and more data sets them better."""
    panel = task.reference.haplotypes
    if panel is None or np.count_nonzero(panel.ploidy[panel.samples]) < 2:
        raise InputError(
            f"mosaic needs the haplotypes of at least two samples on chromosome {task.reference.chromosome}. "
            "Train from a larger reference."
        )
    bins = sorted({bin_ for wanted in task.wanted.values() for bin_ in wanted})
    for done, bin_ in enumerate(bins):
        task.report(Progress("train", done, len(bins), "bins"))
        served = [core for core, wanted in task.wanted.items() if bin_ in wanted]
        stretches = [(task.reference, core) for core in served] + [
            (one, range(len(one.cm))) for one in task.more_contigs
        ]
        regions = [Region(one, part) for one, rows in stretches for part in one.cut(rows, _BATCH_ROWS)]
        passes, network = _learn(regions, bin_, task.seed)
        weights = {"switch_rate": passes.switch_rate, "mismatch": passes.mismatch, **network._asdict()}
        for core in served:
            yield Trained(
                core=core, bin=bin_, config={_STATES_KEY: passes.n_states, "horizon": passes.horizon}, weights=weights
            )


def load(trained: Trained, reference: Reference) -> Mosaic:
    weights = {name: np.array(values, np.float32) for name, values in trained.weights.items()}
    n_passes = weights["mismatch"].size
    shapes = {
        "switch_rate": (n_passes,),
        "mismatch": (n_passes,),
        "first": (input_count(n_passes) + 1, HIDDEN[0]),
        "second": (HIDDEN[0] + 1, HIDDEN[1]),
        "last": (HIDDEN[1] + 1, 1),
    }
    n_states, horizon = trained.config.get(_STATES_KEY), trained.config.get("horizon")
    fits = n_passes > 0 and {name: values.shape for name, values in weights.items()} == shapes
    # The kernels check no bounds, and a bundle may come from elsewhere.
    if not (
        fits and isinstance(n_states, int) and n_states in STATE_COUNTS and isinstance(horizon, int) and horizon > 0
    ):
        raise InputError("This mosaic model's weights or settings are damaged. Train it again.")
    passes = Passes(weights.pop("switch_rate"), weights.pop("mismatch"), n_states, horizon)
    return Mosaic(reference, passes, Network(**weights))
