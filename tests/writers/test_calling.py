import itertools

import numpy as np
import pytest

from genofill_core.data.calls import ABSENT, ALT, MISSING, NO_CALL, NO_HAPLOTYPE, REF, encode, haplotype_alleles
from genofill_core.data.cohort import Ploidy
from genofill_core.writers import calling
from genofill_core.writers.records import CALLED


def run(dosages, calls=None, site=None, phased=True, copies=None):
    """Every row is typed if `calls` are given. Returns dosages and calls by (row, sample, copy), and sums."""
    dosages = np.array(dosages, np.uint8).reshape(len(dosages), -1)
    n_rows, n_samples = len(dosages), dosages.shape[1] // 2
    rows = calling.Rows(
        site=np.arange(n_rows) if site is None else np.array(site),
        position=np.arange(n_rows),
        typed=np.full(n_rows, -1) if calls is None else np.arange(n_rows),
        phased=phased,
    )
    calls = np.empty((0, n_samples)) if calls is None else calls
    ploidy = Ploidy(np.array([0]), np.array([[2] * n_samples if copies is None else copies], np.uint8))
    packed, sums, _ = calling.call_genotypes(dosages, rows, np.array(calls, np.uint8), ploidy)
    pairs = packed.view(np.uint8).reshape(n_rows, n_samples, 2)
    return (pairs % CALLED).astype(int), pairs >= CALLED, sums


@pytest.mark.parametrize("phased", [True, False])
def test_gt_is_the_most_probable_genotype_for_every_pair_of_dosages(phased):
    pairs = [pair for pair in itertools.product(range(101), repeat=2) if phased or pair[0] >= pair[1]]
    dosages, called, _ = run([pairs], phased=phased)
    assert dosages[0].tolist() == [list(pair) for pair in pairs]
    for (p, q), genotype in zip(pairs, called[0].tolist(), strict=True):
        chances = [(100 - p) * (100 - q), p * (100 - q) + q * (100 - p), p * q] if phased else [100 - p, p - q, q]
        assert chances[sum(genotype)] == max(chances)
        if sum(genotype) == 1:
            assert genotype == [p >= q, p < q]


def test_observed_alleles_win_and_the_sums_match_plain_formulas():
    rng = np.random.default_rng(0)
    copies = rng.choice([0, 1, 2], 60, p=[0.1, 0.3, 0.6])
    present = np.arange(2) < copies[:, None]
    alleles = np.where(present, rng.choice([REF, ALT, MISSING], (30, 60, 2)), ABSENT)
    predicted = rng.integers(0, 101, alleles.shape)
    dosages, called, sums = run(predicted, encode(alleles[..., 0], alleles[..., 1]), copies=copies)

    known = alleles < MISSING
    assert np.array_equal(dosages, np.select([known, alleles == MISSING], [100 * alleles, predicted], NO_HAPLOTYPE))
    assert np.array_equal(called[known], alleles[known] == ALT)
    assert sums[:, calling.FILLED].tolist() == (alleles == MISSING).any(axis=2).sum(axis=1).tolist()
    shares = dosages[:, present] / 100
    mean = shares.mean(axis=1)
    assert calling.frequency(sums) == pytest.approx(mean)
    assert calling.estimated_r2(sums, True) == pytest.approx(shares.var(axis=1) / (mean * (1 - mean)))
    left_out = [np.corrcoef(a[k], p[k])[0, 1] ** 2 for a, p, k in zip(alleles, predicted, known, strict=True)]
    assert calling.left_out_r2(sums) == pytest.approx(left_out)


def test_r2_is_undefined_for_one_sample_and_without_variation():
    assert np.isnan(calling.estimated_r2(run([[(90, 10)]])[2], True)).all()
    assert np.isnan(calling.estimated_r2(run([[(0, 0)] * 5, [(100, 100)] * 5])[2], True)).all()


def test_unphased_r2_is_nought_without_information_and_one_with_certainty():
    sums = run([[(75, 25)] * 4, [(0, 0), (100, 0), (100, 0), (100, 100)]], phased=False)[2]
    assert calling.estimated_r2(sums, False) == pytest.approx([0, 1])


def test_an_unphased_half_call_conditions_the_chances():
    calls = [[encode(ALT, MISSING, False), encode(MISSING, REF, False), encode(REF, ALT, False), NO_CALL]]
    dosages, called, _ = run([[(80, 20)] * 4], calls, phased=False)
    assert dosages[0].tolist() == [[100, 25], [75, 0], [0, 100], [80, 20]]
    assert called[0].sum(axis=1).tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("phased", [True, False])
def test_the_alts_of_a_site_never_exceed_the_ploidy(phased):
    rng = np.random.default_rng(1)
    copies = rng.choice([0, 1, 2], 400)
    carried = rng.integers(0, 4, (400, 2))  # each haplotype's allele at a site with three ALTs
    alleles = (carried == np.arange(1, 4)[:, None, None]).astype(np.uint8)
    alleles[rng.random((3, 400, 2)) < 0.6] = MISSING
    alleles[:, np.arange(2) >= copies[:, None]] = ABSENT
    calls = encode(alleles[..., 0], alleles[..., 1], phased)
    predicted = rng.integers(0, 101, (3, 400, 2))
    dosages, called, _ = run(predicted if phased else np.sort(predicted)[..., ::-1], calls, [0] * 3, phased, copies)

    dosages[dosages == NO_HAPLOTYPE] = 0
    assert (dosages.sum(axis=(0, 2)) <= 100 * copies).all()
    assert (called.sum(axis=(0, 2)) <= copies).all()
    assert (called.sum(axis=2) >= (alleles == ALT).sum(axis=2)).all()
    assert (called.sum(axis=2) <= copies - (alleles == REF).sum(axis=2)).all()
    if phased:
        known = haplotype_alleles(calls).reshape(alleles.shape) < MISSING
        assert np.array_equal(dosages[known], 100 * alleles[known])
        assert dosages.sum(axis=0).max() == 100 and called.sum(axis=0).max() == 1


def test_a_haplotype_takes_its_likeliest_allele_even_below_a_half():
    _, called, _ = run([[(45, 30)], [(40, 20)]], site=[0, 0])
    assert called[:, 0].tolist() == [[True, False], [False, False]]
