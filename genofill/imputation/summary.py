"""Add what the regions measured to what QC found."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from genofill.imputation import tally
from genofill.imputation.coverage import coverage_findings, region_flags
from genofill.imputation.hidden_check import COUNT, MAJOR, N_MOMENTS, RIGHT, Moments, r2_of
from genofill.imputation.outputs import version_of
from genofill.imputation.parts import Done
from genofill.imputation.workspace import Workspace
from genofill.quality import Accuracy, GenomePoint, MafBin, MeasuredAccuracy, Quality, RegionQuality
from genofill_core.models.bins import MAF_EDGES
from genofill_core.writers.settle import ratio
from models_store.bundles import MANIFEST_FILE, get_bundle
from models_store.choice import FREQUENCIES
from models_store.files import sha256_of

_FEWEST_ERRORS, _TIMES_THE_MEDIAN, _QUARTILE_RANGES = 8, 3, 6  # an outlier must pass all three


def summarise(quality: Quality, work: Workspace, done: Sequence[Done]) -> None:
    modelled = [one for one in done if one.region.method != "none"]
    by_maf = np.sum([one.tally.sites.sum(axis=0) for one in modelled], axis=0)
    measured_by_maf = np.sum([one.tally.measured_by_maf for one in modelled], axis=0)
    sites, summary = by_maf.sum(axis=0), quality.summary
    quality.outcome = "imputed"
    summary.typed_sites, summary.imputed_sites = int(sites[tally.TYPED]), int(sites[tally.IMPUTED])
    summary.sites_r2_03, summary.sites_r2_08 = int(sites[tally.R2_03]), int(sites[tally.R2_08])
    summary.mean_r2 = _mean(sites, tally.R2, tally.WITH_R2)
    summary.passed_through_sites = sum(int(one.tally.passed) for one in done)
    summary.filtered_sites = sum(int(one.tally.filtered) for one in done)
    summary.written_sites = sum(int(one.tally.written) for one in done)
    summary.filled_genotypes = sum(int(one.tally.filled) for one in done)
    summary.pure_lines = len(work.plan.pure_lines)
    summary.phased_by_us = any(
        one.region.has_first_pass and work.cohort.chromosomes[one.region.chromosome].has_unphased for one in done
    )
    if measured_by_maf[:, COUNT].any():
        quality.accuracy = MeasuredAccuracy(**_accuracy(measured_by_maf.sum(axis=0)).model_dump())
    quality.maf_bins = [_maf_bin(number, by_maf[number], measured_by_maf[number]) for number in range(len(by_maf))]
    quality.regions = [_region(one, flags) for one, flags in zip(modelled, region_flags(modelled), strict=True)]
    quality.findings += coverage_findings(done)
    quality.plots.genome = list(_genome(modelled, work.plan.point_bases))
    quality.plots.r2_histogram = np.sum([one.tally.histogram for one in modelled], axis=0).tolist()
    _add_models(quality, work, modelled)
    _add_samples(quality, modelled)


def _figure(value: NDArray[np.float64] | float) -> float | None:
    return None if value != value else round(float(value), 5)


def _mean(sums: NDArray[np.float64], total: int, count: int) -> float | None:
    return _figure(sums[total] / sums[count]) if sums[count] else None


def _accuracy(moments: Moments) -> Accuracy:
    return Accuracy(
        genotypes=int(moments[COUNT]),
        concordance=_mean(moments, RIGHT, COUNT),
        r2=_figure(r2_of(moments)),
        baseline_concordance=_mean(moments, MAJOR, COUNT),
    )


def _maf_bin(number: int, sites: NDArray[np.float64], moments: Moments) -> MafBin:
    return MafBin(
        low=MAF_EDGES[number],
        high=MAF_EDGES[number + 1],
        imputed_sites=int(sites[tally.IMPUTED]),
        mean_r2=_mean(sites, tally.R2, tally.WITH_R2),
        share_r2_08=_mean(sites, tally.R2_08, tally.WITH_R2),
        held_out_r2=_mean(sites, tally.HELD_OUT, tally.WITH_HELD_OUT),
        typed_sites=int(sites[tally.TYPED]),
        mean_er2=_mean(sites, tally.ER2, tally.WITH_ER2),
        measured=_accuracy(moments),
    )


def _region(done: Done, flags: list[str]) -> RegionQuality:
    sites = done.tally.sites.sum(axis=(0, 1))
    return RegionQuality(
        chromosome=done.chromosome,
        start=done.region.start,
        end=done.region.end,
        typed_sites=int(sites[tally.TYPED]),
        imputed_sites=int(sites[tally.IMPUTED]),
        mean_r2=_mean(sites, tally.R2, tally.WITH_R2),
        concordance=_mean(done.tally.measured_by_maf.sum(axis=0), RIGHT, COUNT),
        flags=flags,
    )


def _genome(modelled: Sequence[Done], width: int) -> Iterator[GenomePoint]:
    for chromosome, group in groupby(modelled, lambda one: one.chromosome):
        own = list(group)
        start, end = own[0].region.start, own[-1].region.end
        places = np.concatenate([one.region.start // width + np.arange(len(one.tally.sites)) for one in own])
        points, which = np.unique(places, return_inverse=True)
        by_maf = np.zeros((len(points), tally.N_MAF_BINS, tally.N_FIGURES))
        np.add.at(by_maf, which, np.concatenate([one.tally.sites for one in own]))
        for point, sites, common in zip(points.tolist(), by_maf.sum(axis=1), by_maf[:, -1], strict=True):
            if sites[tally.TYPED] or sites[tally.IMPUTED]:
                yield GenomePoint(
                    chromosome=chromosome,
                    start=max(start, point * width),
                    end=min(end, (point + 1) * width - 1),
                    typed_sites=int(sites[tally.TYPED]),
                    imputed_sites=int(sites[tally.IMPUTED]),
                    mean_r2=_mean(sites, tally.R2, tally.WITH_R2),
                    mean_r2_common=_mean(common, tally.R2, tally.WITH_R2),
                )


def _add_models(quality: Quality, work: Workspace, modelled: Sequence[Done]) -> None:
    quality.models = work.plan.models
    for choice in (choice for one in modelled for choice in one.region.choices if choice.model_id != FREQUENCIES):
        assert work.panel is not None
        bundle = get_bundle(work.panel, choice.chromosome, choice.model_id)
        quality.provenance.model_sha256[choice.model_id] = sha256_of(bundle.path / MANIFEST_FILE)
    if any(one.region.needs_keras for one in modelled):
        quality.provenance.versions["keras"] = version_of("keras")


def _add_samples(quality: Quality, modelled: Sequence[Done]) -> None:
    moments, agreement = np.zeros((len(quality.samples), N_MOMENTS)), np.zeros((len(quality.samples), 2))
    for one in modelled:
        moments += one.tally.measured_by_sample
        agreement += one.tally.agreement
    hidden, (compared, agreed) = moments[:, COUNT], agreement.T
    is_outlier = _outliers(compared, agreed) if compared.sum() > hidden.sum() else _outliers(hidden, moments[:, RIGHT])
    figures = np.stack([ratio(moments[:, RIGHT], hidden), r2_of(moments), ratio(agreed, compared)], axis=1).tolist()
    for sample, count, own, flagged in zip(quality.samples, hidden.tolist(), figures, is_outlier, strict=True):
        sample.hidden_genotypes = int(count)
        sample.concordance, sample.r2, sample.left_out_concordance = map(_figure, own)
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
