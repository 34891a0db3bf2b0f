"""The checks of each sample and each site. They flag, and never remove."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.genotypes import Sex
from genofill_core.harmonise import Harmonised, evidence
from genofill_core.harmonise.call_counts import CallCounts
from genofill_core.harmonise.counted import SEX_CHROMOSOMES
from genofill_core.harmonise.outcome import ChromosomeFacts
from genofill_core.harmonise.sex import LONGEST_RUN
from genofill_core.qc.hardy_weinberg import exact_p
from genofill_core.qc.panel_members import panel_members

LOW_CALL_RATE = "low call rate"
HIGH_HETEROZYGOSITY, LOW_HETEROZYGOSITY = "high heterozygosity", "low heterozygosity"
SEX_MISMATCH = "declared sex differs from the calls"
IN_PANEL = "also in the panel"
ODD_FREQUENCY = "frequency differs from the panel's"
NOT_IN_EQUILIBRIUM = "out of Hardy-Weinberg equilibrium"

_CALL_RATE_MARGIN = 0.1
_OUTLYING = 5  # robust standard deviations
_ENOUGH_SAMPLES, _ENOUGH_CALLS = 10, 100
_HWE_P = 1e-6
_INBRED = 0.3  # an inbreeding coefficient above which no site is expected to be in equilibrium
_ODD_FIT, _ODD_GAP = -12.5, 0.2  # five standard deviations, and this much in frequency


def _column(values: NDArray[np.floating]) -> pl.Series:
    return pl.Series(values, dtype=pl.Float64, nan_to_null=True)


def _spread(values: NDArray[np.float64]) -> tuple[float, float]:
    """Return the median and a robust standard deviation."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.nan, np.nan
    middle = float(np.median(known))
    return middle, 1.4826 * float(np.median(np.abs(known - middle)))


def _is_poorly_called(counts: CallCounts) -> NDArray[np.bool_]:
    """Sequencing leaves gaps everywhere, so a call rate is judged against the others', and by chance too."""
    rate = counts.share("complete", "possible")
    middle, _ = _spread(rate)
    possible = np.maximum(counts["possible"], 1)
    noise = np.sqrt((middle * (1 - middle) + 1 / possible) / possible)
    return np.asarray((rate < middle / 2) | (rate < middle - np.maximum(_CALL_RATE_MARGIN, _OUTLYING * noise)))


def sample_table(harmonised: Harmonised) -> pl.DataFrame:
    cohort, none = harmonised.cohort, CallCounts.zeros(len(harmonised.cohort.samples))
    counts = sum((one.by_sample for one in harmonised.facts), none)
    autosomes = sum((one.by_sample for one in harmonised.facts if one.key not in SEX_CHROMOSOMES), none)
    diploid = autosomes if autosomes["diploid"].any() else counts
    heterozygosity = diploid.share("het", "diploid")
    covered = sum(
        int(np.ptp(one.typed["position"].to_numpy()))
        for one, facts in zip(cohort.chromosomes, harmonised.facts, strict=True)
        if len(one.typed) and facts.key not in SEX_CHROMOSOMES
    )
    comparable = np.where((autosomes["diploid"] >= _ENOUGH_CALLS) & (covered >= LONGEST_RUN), heterozygosity, np.nan)
    middle, deviation = _spread(comparable)
    margin = max(_OUTLYING * deviation, 0.3 * middle, 0.02) if (comparable >= 0).sum() >= _ENOUGH_SAMPLES else np.inf

    declared = np.array([harmonised.genotypes.declared_sex.get(name, Sex.UNKNOWN).value for name in cohort.samples])
    inferred = np.array([sex.value for sex in harmonised.inferred_sex])
    used = np.array([sex.value for sex in cohort.sex])
    differs = (declared != used) | ((declared != inferred) & (inferred != Sex.UNKNOWN.value))
    masks = {
        LOW_CALL_RATE: _is_poorly_called(counts),
        HIGH_HETEROZYGOSITY: comparable > middle + margin,
        LOW_HETEROZYGOSITY: comparable < middle - margin,
        SEX_MISMATCH: differs & (declared != Sex.UNKNOWN.value),
    }
    if harmonised.panel and cohort.chromosomes:
        masks[IN_PANEL] = panel_members(cohort, harmonised.panel)
    flags: list[list[str]] = [[] for _ in cohort.samples]
    for flag, mask in masks.items():
        for sample in np.flatnonzero(mask):
            flags[sample].append(flag)
    return pl.DataFrame(
        {
            "name": cohort.samples,
            "call_rate": _column(counts.share("complete", "possible")),
            "heterozygosity": _column(heterozygosity),
            "sex": used.tolist(),
            "declared_sex": declared.tolist(),
            "inferred_sex": inferred.tolist(),
            "flags": pl.Series(flags, dtype=pl.List(pl.String)),
        }
    )


def is_inbred(facts: list[ChromosomeFacts]) -> bool:
    observed = expected = 0.0
    for one in facts:
        frequency = np.nan_to_num(one.by_row.share("alt", "known"))
        observed += float(one.by_row["het"].sum())
        expected += float((2 * frequency * (1 - frequency) * one.by_row["diploid"]).sum())
    return observed < (1 - _INBRED) * expected


def site_table(facts: ChromosomeFacts, is_inbred: bool) -> pl.DataFrame:
    counts = facts.by_row
    frequency = counts.share("alt", "known")
    p_values = exact_p(counts["diploid"], counts["het"], counts["hom_alt"])
    panel_frequency = np.full(len(frequency), np.nan) if facts.panel_frequency is None else facts.panel_frequency
    drift = evidence.drift(frequency, counts["known"], panel_frequency)
    fit = evidence.frequency_fit(frequency, counts["known"], panel_frequency, drift)
    masks = {
        ODD_FREQUENCY: (fit < _ODD_FIT) & (np.abs(frequency - panel_frequency) > _ODD_GAP),
        NOT_IN_EQUILIBRIUM: (p_values < _HWE_P) & (not is_inbred),
        LOW_CALL_RATE: _is_poorly_called(counts) & (counts["possible"] >= _ENOUGH_SAMPLES),
    }
    return pl.DataFrame(
        {
            "call_rate": _column(counts.share("complete", "possible")),
            "frequency": _column(frequency),
            "panel_frequency": _column(panel_frequency),
            "hwe_p": _column(p_values),
            "flag": pl.Series([None, *masks]).gather(np.select(list(masks.values()), [1, 2, 3], 0)),
        }
    )
