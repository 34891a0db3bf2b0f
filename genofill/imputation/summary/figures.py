"""Add what the chunks measured to what QC found."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from genofill.imputation.accuracy.measuring import CORRECT, HIDDEN, MAJOR, N_SCORES, WEIGHT, Scores
from genofill.imputation.accuracy.strata import N_MAF_BINS, STRATA, weights
from genofill.imputation.summary.chunk_sums import BinSums, BlockSums
from genofill.imputation.summary.coverage import coverage_findings
from genofill.imputation.summary.stretches import blocks_of, genome_points, stretches
from genofill.imputation.workspace import Workspace
from genofill.imputation.writing.chunk_files import Done, read_done
from genofill.imputation.writing.formats import version_of
from genofill.quality import FEW_SAMPLES, Accuracy, MafBin, MeasuredAccuracy, Quality, figure_of, mean_of
from genofill_core.evaluation.moments import Moments, ratio
from genofill_core.models.bins import MAF_EDGES
from models_store.bundles import MANIFEST_FILE, get_bundle
from models_store.choice import FREQUENCIES
from models_store.files import sha256_of

_FEWEST_ERRORS, _TIMES_THE_MEDIAN, _QUARTILE_RANGES = 8, 3, 6  # an outlier must pass all three
_FEWEST_FILLED = 100  # fewer would say little about a job that adds sites
_LIKE_THE_FILLED = (
    "Observed genotypes were hidden in the patterns of the upload's own gaps and imputed again, "
    "and weighted to resemble the calls that were filled."
)


def summarise(quality: Quality, work: Workspace) -> None:
    done = [read_done(work, chunk) for chunk in work.plan.chunks]
    modelled = [one for one in done if one.chunk.is_modelled]
    tracks, bins = blocks_of(modelled), np.sum([one.sums.bins for one in modelled], axis=0)
    blocks = BlockSums(*np.sum([track.sums.sum(axis=0, dtype=np.float64) for track in tracks], axis=0))
    sites, summary = BinSums(*bins.sum(axis=0)), quality.summary
    quality.outcome = "imputed"
    summary.typed_sites, summary.imputed_sites = int(sites.typed), int(sites.imputed)
    summary.sites_r2_03, summary.sites_r2_08 = int(sites.written_r2_03), int(sites.written_r2_08)
    summary.mean_r2 = mean_of(sites.r2, sites.with_r2)
    if summary.samples < FEW_SAMPLES and summary.imputed_sites:
        summary.local_r2 = mean_of(blocks.common_r2, blocks.common)
    summary.passed_through_sites = sum(int(one.sums.passed) for one in done)
    summary.filtered_sites = int(blocks.filtered_typed + blocks.filtered_imputed)
    summary.filtered_typed_sites = int(blocks.filtered_typed)
    summary.written_sites = sum(int(one.sums.written) for one in done)
    summary.filled_genotypes = sum(int(one.sums.filled.sum()) for one in done)
    summary.unfilled_genotypes = sum(int(one.sums.unfilled) for one in done)
    summary.pure_lines = len(work.plan.pure_lines)
    summary.phased_by_us = any(
        one.chunk.has_first_pass and work.cohort.chromosomes[one.chunk.chromosome].has_unphased for one in done
    )
    measured = _add_accuracy(quality, modelled)
    quality.maf_bins = [
        _maf_bin(number, BinSums(*bins[number]), measured[number], sites) for number in range(len(bins))
    ]
    quality.regions = list(stretches(tracks))
    quality.findings += coverage_findings(done)
    quality.plots.genome = list(genome_points(tracks))
    quality.plots.r2_histogram = np.sum([one.sums.histogram for one in modelled], axis=0).tolist()
    _add_models(quality, work, modelled)
    _add_samples(quality, modelled)


def _add_accuracy(quality: Quality, modelled: Sequence[Done]) -> Scores:
    """Return the scores behind `quality.accuracy` by MAF bin."""
    scores = np.sum([one.sums.at_random for one in modelled], axis=0)
    if scores.any():
        quality.typed_accuracy = _accuracy(scores.sum(axis=0))
        quality.accuracy = MeasuredAccuracy(**quality.typed_accuracy.model_dump())
        if quality.summary.filled_genotypes >= (_FEWEST_FILLED if quality.summary.imputed_sites else 1):
            scores = np.sum([one.sums.like_gaps for one in modelled], axis=0)
            filled = np.sum([one.sums.filled for one in modelled], axis=0)
            tables = (table.reshape(STRATA) for table in (scores[:, WEIGHT], scores[:, HIDDEN], filled))
            scores[:, :HIDDEN] *= weights(*tables).reshape(-1, 1)
            figures = _accuracy(scores.sum(axis=0)).model_dump()
            quality.accuracy = MeasuredAccuracy(**figures, covers="filled_calls", method=_LIKE_THE_FILLED)
    return np.asarray(scores.reshape(N_MAF_BINS, -1, N_SCORES).sum(axis=1))


def _accuracy(scores: Scores) -> Accuracy:
    return Accuracy(
        genotypes=int(scores[HIDDEN]),
        concordance=mean_of(scores[CORRECT], scores[WEIGHT]),
        r2=figure_of(float(Moments.from_columns(scores).r2())),
        baseline_concordance=mean_of(scores[MAJOR], scores[WEIGHT]),
    )


def _maf_bin(number: int, sites: BinSums, scores: Scores, every_bin: BinSums) -> MafBin:
    held_out = (sites.held_out_of_both, sites.with_both) if every_bin.with_r2 else (sites.held_out, sites.with_held_out)
    return MafBin(
        low=MAF_EDGES[number],
        high=MAF_EDGES[number + 1],
        imputed_sites=int(sites.imputed),
        mean_r2=mean_of(sites.r2, sites.with_r2),
        share_r2_08=mean_of(sites.r2_08, sites.with_r2),
        held_out_sites=int(held_out[1]),
        held_out_r2=mean_of(*held_out),
        r2_at_held_out_sites=mean_of(sites.r2_of_both, sites.with_both),
        typed_sites=int(sites.typed),
        mean_er2=mean_of(sites.er2, sites.with_er2),
        measured=_accuracy(scores),
    )


def _add_models(quality: Quality, work: Workspace, modelled: Sequence[Done]) -> None:
    quality.models = work.plan.models
    for choice in (choice for one in modelled for choice in one.chunk.choices if choice.model_id != FREQUENCIES):
        assert work.panel is not None
        bundle = get_bundle(work.panel, choice.chromosome, choice.model_id)
        quality.provenance.model_sha256[choice.model_id] = sha256_of(bundle.path / MANIFEST_FILE)
    if any(one.chunk.needs_keras for one in modelled):
        quality.provenance.versions["keras"] = version_of("keras")


def _add_samples(quality: Quality, modelled: Sequence[Done]) -> None:
    scores, agreement = np.zeros((len(quality.samples), N_SCORES)), np.zeros((len(quality.samples), 2))
    for one in modelled:
        scores += one.sums.by_sample
        agreement += one.sums.agreement
    hidden, (compared, agreed) = scores[:, HIDDEN], agreement.T
    is_outlier = _outliers(compared, agreed) if compared.sum() > hidden.sum() else _outliers(hidden, scores[:, CORRECT])
    figures = np.stack(
        [ratio(scores[:, CORRECT], hidden), Moments.from_columns(scores).r2(), ratio(agreed, compared)], axis=1
    ).tolist()
    for sample, count, own, flagged in zip(quality.samples, hidden.tolist(), figures, is_outlier, strict=True):
        sample.hidden_genotypes = int(count)
        sample.concordance, sample.r2, sample.left_out_concordance = map(figure_of, own)
        if flagged:
            sample.flags.append("low concordance")


def _outliers(compared: NDArray[np.float64], agreed: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Errors come in runs, so the limit goes by the samples' own spread, and not by counting statistics."""
    if not compared.any():
        return np.zeros(len(compared), bool)
    rate = ratio(compared - agreed, compared)
    low, median, high = np.quantile(rate[compared > 0], [0.25, 0.5, 0.75])
    limit = max(_TIMES_THE_MEDIAN * median, high + _QUARTILE_RANGES * (high - low))
    return np.asarray((compared - agreed >= _FEWEST_ERRORS) & (rate > limit))
