"""Learn the passes and the network from samples whose hidden alleles are known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, combinations, product

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.simd import LANES
from genofill_core.data.calls import ALT, CERTAIN, MISSING
from genofill_core.mosaic.copying import COPIED, MAF, PER_PASS
from genofill_core.mosaic.fitting import fit
from genofill_core.mosaic.messages import Floats
from genofill_core.mosaic.model import Copier, PackedWindow, Passes, among_threads, mean_gap
from genofill_core.mosaic.network import HIDDEN, Network, input_count, to_inputs

_MISMATCHES = (1e-7, 1e-4, 5e-3, 4e-2, 0.15)
_HORIZONS, STATE_COUNTS = (5, 10, 20, 40, 80, 160, 320), (64, 96, 128, 192, 256)
_N_PASSES = 3
_SEARCH_SITES, _SITES_OF_OVERHEAD = 1_200_000, 1500  # haplotypes x typed sites for each setting that is tried
# States cost time at each typed site. With a tenth of the sites typed, 64 more must cut the error by 1.4%.
_PRICE_OF_STATE, _HIGHEST_TYPED_SHARE = 2.2e-3, 0.12
_SPARSE, _FEWEST_SPARSE_STATES = 0.03, 128  # there, states cost so little that the search's noise would decide
_FEWEST_TO_FIT, _FEWEST_FOR_NETWORK = 100, 6000  # examples
_DOUBT = 10  # in squared errors: with little evidence, passes must blend well at nearly equal weights


@dataclass(frozen=True, eq=False)
class MaskedBatch:
    """Samples with some alleles hidden, and the answers."""

    window: PackedWindow
    truth: NDArray[np.uint8]  # (haplotypes, core rows): REF or ALT where it was hidden, else MISSING or ABSENT
    in_frequency: bool = False  # whether the reference's frequencies count the hidden alleles

    @cached_property
    def targets(self) -> list[int]:
        """The haplotypes that exist and have something to copy by."""
        return list(np.flatnonzero(self.window.targets.known.any(axis=1)).tolist())


def _error_products(batch: MaskedBatch, passes: Passes, part: range) -> NDArray[np.float64]:
    """Return (passes, passes): the summed products of their uncalibrated errors."""
    window, n_passes = batch.window, len(passes.mismatch)
    copier, products = Copier(window, passes), np.zeros((n_passes, n_passes))
    out = np.empty(copier.width, np.uint8)
    for target in batch.targets[part.start : part.stop]:
        rows, truth = copier.copy(target, out), batch.truth[target]
        hidden, minor = _answers(window, truth, rows)
        errors = _by_allele(copier.features[:, COPIED : PER_PASS * n_passes : PER_PASS], np.flatnonzero(hidden))
        errors -= minor[:, None]
        wrong = out[window.core.start - copier.origin :][: len(truth)] == CERTAIN * (truth != ALT)
        wrong[rows - window.core.start] = False
        products += errors.T @ errors + np.count_nonzero(wrong & (truth < MISSING))
    return products


def _blended_error(products: NDArray[np.float64]) -> NDArray[np.float64]:
    """The squared error of the best weighted mean of the passes, for each (..., passes, passes)."""
    steadied = products + np.eye(products.shape[-1]) * (1e-3 * products.max(axis=(-1, -2), keepdims=True) + _DOUBT)
    return np.asarray(1 / np.linalg.inv(steadied).sum(axis=(-1, -2)))


def _by_allele(features: Floats, places: NDArray[np.intp]) -> Floats:
    """Return (places, features) for some of the uncertain alleles."""
    return features[places // LANES, :, places % LANES]


def _answers(
    window: PackedWindow, truth: NDArray[np.uint8], rows: NDArray[np.int32]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which of these rows' alleles were hidden, and which of those hold the minor allele."""
    alleles = truth[rows - window.core.start]
    hidden = alleles < MISSING
    return hidden, ((alleles == ALT) == (window.panel.frequency[rows] <= 0.5))[hidden]


def _switch_rates(window: PackedWindow) -> NDArray[np.float64]:
    """The range that human maps need, widened for markers whose positions say little, such as 1, 2, 3."""
    gap = mean_gap(window.typed_cm)
    return np.geomspace(min(0.3, 0.003 / gap), max(656, 0.2 / gap), 8)


def learn_passes(
    batches: Sequence[MaskedBatch], price_of_state: float = _PRICE_OF_STATE, search_sites: int = _SEARCH_SITES
) -> Passes:
    """Take the passes that blend best out of a grid, then the best horizon, then as many states as pay their way."""
    n_typed = sum(len(batch.window.rows.typed) for batch in batches)
    most = max(4, search_sites // (n_typed + _SITES_OF_OVERHEAD * len(batches)))
    counts = [min(len(batch.targets), most) for batch in batches]
    typed_share = min(_HIGHEST_TYPED_SHARE, n_typed / sum(len(batch.window.core) for batch in batches))

    def products(passes: Passes) -> NDArray[np.float64]:
        work = [partial(_error_products, batch, passes) for batch in batches]
        return sum(chain(*map(among_threads, work, counts)), np.zeros(2 * passes.mismatch.shape))

    def error(passes: Passes) -> float:
        return float(_blended_error(products(passes)))

    rates, mismatches = np.array(list(product(_switch_rates(batches[0].window), _MISMATCHES)), np.float32).T
    grid = Passes(rates.copy(), mismatches.copy(), STATE_COUNTS[1], _HORIZONS[len(_HORIZONS) // 2])
    on_grid = products(grid)
    sets = np.array(list(combinations(range(len(rates)), _N_PASSES)))
    chosen = sets[np.argmin(_blended_error(on_grid[sets[:, :, None], sets[:, None, :]]))]
    passes = replace(grid, switch_rate=rates[chosen], mismatch=mismatches[chosen])
    passes = min((replace(passes, horizon=horizon) for horizon in _HORIZONS), key=error)
    fewest = _FEWEST_SPARSE_STATES if typed_share < _SPARSE else 0
    sizes = [replace(passes, n_states=n_states) for n_states in STATE_COUNTS if n_states >= fewest]
    return min(sizes, key=lambda sized: error(sized) * np.exp(price_of_state * typed_share * sized.n_states))


def _leave_out_of_maf(batch: MaskedBatch, target: int, rows: NDArray[np.int32], copier: Copier) -> None:
    """Or the network would learn that nobody shares a singleton with its carrier."""
    window, first = batch.window, target // 2 * 2
    own = (batch.truth[first : first + 2, rows - window.core.start] == ALT).sum(axis=0)
    n_haplotypes, n_own = len(window.panel.haplotypes), len(window.excluded(target))
    others = (window.panel.frequency[rows] * n_haplotypes - own) / (n_haplotypes - n_own)
    column, index = PER_PASS * len(copier.passes.mismatch) + MAF, np.arange(len(rows))
    copier.features[index // LANES, column, index % LANES] = np.minimum(others, 1 - others)


def collect_examples(batch: MaskedBatch, passes: Passes, most: int, seed: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the network's inputs and answers for up to about `most` hidden, uncertain alleles."""
    quota = most // max(len(batch.targets), 1) + 1

    def collect(part: range) -> list[tuple[Floats, NDArray[np.bool_]]]:
        copier, examples = Copier(batch.window, passes), []
        out = np.empty(copier.width, np.uint8)
        for target in batch.targets[part.start : part.stop]:
            rows = copier.copy(target, out)
            if batch.in_frequency:
                _leave_out_of_maf(batch, target, rows, copier)
            to_inputs(copier.features, len(rows), len(passes.mismatch))
            hidden, minor = _answers(batch.window, batch.truth[target], rows)
            kept = np.random.default_rng([seed, target]).permutation(len(minor))[:quota]
            examples.append((_by_allele(copier.features, np.flatnonzero(hidden)[kept]), minor[kept]))
        return examples

    nothing = np.empty((0, input_count(len(passes.mismatch))), np.float32), np.empty(0, bool)
    inputs, answers = zip(nothing, *chain(*among_threads(collect, len(batch.targets))), strict=True)
    return np.concatenate(inputs), np.concatenate(answers)


def _linear_network(weights: NDArray[np.floating], bias: float) -> Network:
    """Two hidden units carry the positive and the negative part of a weighted sum."""
    first = np.zeros((len(weights) + 1, HIDDEN[0]), np.float32)
    second, last = np.eye(HIDDEN[0] + 1, HIDDEN[1], dtype=np.float32), np.zeros((HIDDEN[1] + 1, 1), np.float32)
    first[:, :2] = np.outer([*weights, bias], [1, -1])
    last[:2, 0] = 1, -1
    return Network(first, second, last)


def learn_network(inputs: Floats, answers: NDArray[np.bool_], n_passes: int, seed: int) -> Network:
    """With few examples, fit a logistic regression instead. With hardly any, take the mean of the passes' logits."""
    if len(answers) < _FEWEST_TO_FIT or answers.all() or not answers.any():
        weights = np.zeros(input_count(n_passes))
        weights[COPIED : PER_PASS * n_passes : PER_PASS] = np.log(2) / n_passes  # the inputs' logarithms are binary
        return _linear_network(weights, 0)
    mean, spread = inputs.mean(axis=0, dtype=np.float64), inputs.std(axis=0, dtype=np.float64) + 0.05
    scaled = ((inputs - mean) / spread).astype(np.float32)
    if len(answers) < _FEWEST_FOR_NETWORK:
        from sklearn.linear_model import LogisticRegression  # which takes a second or two
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):
            regression = LogisticRegression(C=0.3, solver="newton-cholesky").fit(scaled.astype(np.float64), answers)
        weights = regression.coef_[0] / spread
        return _linear_network(weights, regression.intercept_[0] - mean @ weights)
    network = fit(scaled, answers, seed)
    network.first[:-1] /= spread[:, None]
    network.first[-1] -= mean @ network.first[:-1]
    return network
