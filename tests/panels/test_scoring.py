from dataclasses import dataclass, field

import numpy as np
import pytest

from genofill.training import scoring
from genofill.training.scoring import Scorer, summarise
from genofill_core.data.calls import ALT_COUNT, IS_COMPLETE, MISSING, haplotype_alleles
from genofill_core.models.bins import DEFAULT_BINS
from models_store.loading import FrequencyModel
from tests.simulate import simulate

SAMPLES = np.arange(20, dtype=np.int32)
POPULATION = simulate(60, 1000)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(scoring, "BLOCK_SITES", 400)


@dataclass
class NearestCopier:
    """Copies the typed allele before each row, and remembers what it was shown and what it answered."""

    phased = True
    seen: list = field(default_factory=list)

    def reach(self, core, typed_rows):
        return range(1000)

    def impute(self, window):
        before = np.searchsorted(window.rows, window.core, "right") - 1
        alleles = haplotype_alleles(window.calls)[before]
        dosages = np.where(alleles >= MISSING, 30, 10 + 80 * alleles).astype(np.uint8)
        self.seen.append((window, dosages))
        return dosages


def score(model, core, bin_, population=POPULATION):
    (scored,) = Scorer(population.reference(), SAMPLES, seed=3).score(model, [core], bin_)
    return summarise(scored.totals), scored.rows


@pytest.mark.parametrize("bin_", DEFAULT_BINS, ids=str)
def test_masks_do_not_depend_on_the_core(bin_):
    _, whole = score(NearestCopier(), range(1000), bin_)
    _, part = score(NearestCopier(), range(333, 801), bin_)
    for name, values in vars(part).items():
        np.testing.assert_array_equal(values, getattr(whole, name)[333:801])


@pytest.mark.parametrize("bin_", DEFAULT_BINS, ids=str)
def test_masks_lie_in_their_bin_and_hide_every_site(bin_):
    model = NearestCopier()
    _, rows = score(model, range(1000), bin_)
    assert (rows.hidden[POPULATION.reference().maf > 0] > 0).mean() > (0.98 if bin_.is_scattered else 0.9999)
    rates = np.concatenate([1 - IS_COMPLETE[window.calls].sum(axis=0) / 1000 for window, _ in model.seen])
    margin = 0.05 if bin_.is_scattered else 0.002
    assert bin_.low - margin <= rates.min() < np.mean(bin_) < rates.max() <= bin_.high + margin


@pytest.mark.parametrize("population", [POPULATION, POPULATION.haploid()], ids=["diploid", "haploid"])
def test_scores_equal_a_plain_count_over_the_hidden_genotypes(population):
    model, frequency = NearestCopier(), population.reference().frequency
    ploidy = 2 if population is POPULATION else 1
    summary, _ = score(model, range(1000), DEFAULT_BINS[0], population)
    genotypes = []
    for window, dosages in model.seen:
        for row in window.core:
            for sample in SAMPLES:
                if not IS_COMPLETE[window.calls[row, sample]] and 0 < frequency[row] < 1:
                    dosage = int(dosages[row - window.core.start, 2 * sample :][:ploidy].sum()) / 100
                    counts = np.array([dosage, ALT_COUNT[population.calls[row, sample]], ploidy * frequency[row]])
                    genotypes.append(ploidy - counts if frequency[row] > 0.5 else counts)
    dosage, truth, guess = np.transpose(genotypes)
    assert summary.hidden == len(genotypes) == sum(part.hidden for part in summary.by_maf.values())
    assert summary.mse == pytest.approx(np.mean((dosage - truth) ** 2), rel=1e-4)
    assert summary.baseline_mse == pytest.approx(np.mean((guess - truth) ** 2), rel=1e-4)
    assert summary.error_rate == pytest.approx(np.mean(np.rint(dosage) != truth))
    assert summary.r2 == pytest.approx(np.corrcoef(dosage, truth)[0, 1] ** 2, rel=1e-3)


def test_frequencies_score_as_the_baseline():
    summary, rows = score(FrequencyModel(POPULATION.reference().frequency), range(1000), DEFAULT_BINS[3])
    assert summary.mse == pytest.approx(summary.baseline_mse, rel=0.01)
    assert np.nanmax(rows.r2) < 1e-6


def test_a_faint_dosage_that_merely_correlates_earns_a_site_little():
    class Faint(NearestCopier):
        def impute(self, window):
            return 5 * POPULATION.take(window.core, SAMPLES).alleles

    _, rows = score(Faint(), range(1000), DEFAULT_BINS[0])
    rare = POPULATION.reference().frequency < 0.1
    assert np.nanmax(rows.r2[rare]) < 0.1


@pytest.mark.parametrize("bin_", [DEFAULT_BINS[0], DEFAULT_BINS[3]], ids=str)
def test_each_region_is_scored_in_a_window_of_its_own(bin_):
    model, regions = NearestCopier(), [range(300), range(300, 450), range(700, 1000)]
    together = Scorer(POPULATION.reference(), SAMPLES, seed=3).score(model, regions, bin_)
    assert {window.core for window, _ in model.seen} == set(regions)
    for region, scored in zip(regions, together, strict=True):
        summary, rows = score(NearestCopier(), region, bin_)
        assert summarise(scored.totals) == summary
        np.testing.assert_array_equal(scored.rows.error, rows.error)
