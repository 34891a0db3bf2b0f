"""Fill a cohort's gaps with no reference: each sample copies from the others."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.alleles import pack
from genofill_core.data.calls import (
    ABSENT,
    ALT,
    ALT_COUNT,
    CERTAIN,
    IS_COMPLETE,
    KNOWN_COUNT,
    MISSING,
    NO_HAPLOTYPE,
    PLOIDY,
    UNPHASED,
    Calls,
    Dosages,
    encode,
    haplotype_alleles,
    hide,
)
from genofill_core.data.reference import Haplotypes, Reference
from genofill_core.models.contract import Window
from genofill_core.mosaic.learning import MaskedBatch, collect_examples, learn_network, learn_passes
from genofill_core.mosaic.model import PackedWindow, Passes, impute_window
from genofill_core.mosaic.network import Network
from genofill_core.mosaic.words import WORD
from genofill_core.phasing.averaging import Average
from genofill_core.phasing.donor_tiers import Tier, donor_tiers
from genofill_core.phasing.ordering import conform, observed_in_order
from genofill_core.phasing.phaser import Phaser, TypedSites
from genofill_core.phasing.pure_lines import find_pure_lines, homozygous_sites

_BURN_IN_ITERATIONS, _AVERAGED_ITERATIONS = 7, 4
_HIDDEN_SHARE = 0.1
_SEARCH_SITES, _EXAMPLES = 500_000, 200_000  # less than a panel gets, because a user is waiting


def complete(
    calls: Calls,
    cm: NDArray[np.float64],
    site: NDArray[np.int32] | None = None,
    is_pure: NDArray[np.bool_] | None = None,
) -> Dosages:
    """Return every allele's dosage, phased. Observed alleles are kept, and absent ones are NO_HAPLOTYPE.

    `is_pure` names the pure lines. Without it, they are found from these calls alone.
    """
    frequency = _frequency(calls)
    if is_pure is None:
        is_pure = find_pure_lines([(calls, frequency)], float(np.ptp(cm)))
    sites = TypedSites(np.asarray(cm), frequency, np.arange(len(calls), dtype=np.int32) if site is None else site)
    dosages = np.tile(np.rint(CERTAIN * frequency).astype(np.uint8)[:, None, None], (1, calls.shape[1], 2))
    ordered = calls & ~np.uint8(UNPHASED)
    typed = np.flatnonzero(KNOWN_COUNT[calls].any(axis=0))
    if len(typed) > 1 and ((calls >= UNPHASED) | (KNOWN_COUNT[calls] < PLOIDY[calls])).any():
        ordered[:, typed], dosages[:, typed] = _infer_lines(sites, calls[:, typed], is_pure[typed])
    alleles = haplotype_alleles(ordered)
    observed = np.array([0, CERTAIN, 0, NO_HAPLOTYPE], np.uint8)[alleles]
    return np.where(alleles == MISSING, dosages.reshape(alleles.shape), observed)


def _frequency(calls: Calls) -> NDArray[np.float32]:
    return np.asarray(ALT_COUNT[calls].sum(axis=1) / np.maximum(KNOWN_COUNT[calls].sum(axis=1), 1), np.float32)


def _infer_lines(sites: TypedSites, calls: Calls, is_pure: NDArray[np.bool_]) -> tuple[Calls, NDArray[np.uint8]]:
    """As `_infer`, but a pure line counts as one haplotype, unless it has a heterozygous stretch here."""
    if not is_pure.any():
        return _infer(sites, calls)
    homozygous = homozygous_sites(calls, sites.cm, sites.frequency, is_pure)
    is_single = homozygous.all(axis=0)
    heterozygous = (KNOWN_COUNT[calls] == 2) & (ALT_COUNT[calls] == 1)
    allele = np.where((KNOWN_COUNT[calls] > 0) & ~heterozygous, ALT_COUNT[calls] > 0, MISSING)
    ordered, dosages = _infer(sites, np.where(is_single, encode(allele, ABSENT), calls))
    dosages[:, is_single, 1] = dosages[:, is_single, 0]
    both = homozygous & ~is_single & (PLOIDY[calls] == 2)
    dosages[both] = np.rint(dosages[both].mean(axis=1, keepdims=True))
    return np.where(is_single, _any_order(calls, sites.site), ordered), dosages


def _any_order(calls: Calls, site: NDArray[np.int32]) -> Calls:
    """For a pure line's stray heterozygous calls, whose phase nothing can tell."""
    by_sample = np.ascontiguousarray(calls.T)
    estimates = np.zeros_like(by_sample)
    for sample, estimate in zip(by_sample, estimates, strict=True):
        conform(sample, np.array(site), estimate)
    return observed_in_order(calls, estimates.T)


def _infer(sites: TypedSites, calls: Calls) -> tuple[Calls, NDArray[np.uint8]]:
    """Return the calls in order, and the (sites, samples, 2) dosages that the other samples suggest."""
    phaser = Phaser(sites, calls, np.empty((-(-len(calls) // WORD), 0), np.uint16), 0)
    if (KNOWN_COUNT[calls] == PLOIDY[calls]).all():
        for _ in range(_BURN_IN_ITERATIONS + _AVERAGED_ITERATIONS):
            phaser.improve(refit=phaser.iteration < _BURN_IN_ITERATIONS)
        return phaser.best(), np.zeros((*calls.shape, 2), np.uint8)

    main, *other_tiers = donor_tiers(KNOWN_COUNT[phaser.calls[:, : len(calls)]] > 0)
    sites, passes, network = _burn_in_and_learn(sites, phaser, main)
    results = []
    for _ in range(_AVERAGED_ITERATIONS):
        phaser.improve()
        dosages = impute_window(_cohort_window(sites, phaser, main), passes, network)
        for tier in other_tiers:
            dosages[tier.sites] = impute_window(_cohort_window(sites, phaser, tier), passes, network)[tier.sites]
        results.append((_ordered(phaser), dosages))
        _refill(phaser, dosages)
    average = Average(range(len(calls)), np.arange(len(calls), dtype=np.int32), _ordered(phaser))
    for phasing, dosages in results:
        average.add(phasing, dosages)
    return phaser.best(), average.result().reshape(len(calls), -1, 2)[:, np.argsort(phaser.order)]


def _burn_in_and_learn(sites: TypedSites, phaser: Phaser, tier: Tier) -> tuple[TypedSites, Passes, Network]:
    """Work with a few calls hidden, because nothing may have seen a call that we learn from, then give them back."""
    observed, n_sites = phaser.calls, phaser.n_sites
    hidden = (np.random.default_rng(0).random(observed.shape, np.float32) < _HIDDEN_SHARE) & IS_COMPLETE[observed]
    hidden[:, :n_sites] &= ~tier.guessed
    phaser.restart(np.where(hidden, hide(observed), observed))
    for _ in range(_BURN_IN_ITERATIONS):
        phaser.improve(fill=True, refit=True)
    sites = replace(sites, frequency=_frequency(phaser.calls[:, :n_sites].T))
    practice, practised = _cohort_window(sites, phaser, tier), observed_in_order(phaser.calls, phaser.estimate)

    phaser.observe(observed)
    phaser.improve(fill=True)
    answers = phaser.estimate.copy()
    for given, answer in zip(practised, answers, strict=True):  # each iteration names the two haplotypes afresh
        conform(given, phaser.site, answer)
    alleles = haplotype_alleles(np.where(hidden, answers, hide(observed))[:, :n_sites].T)
    truth = np.where(haplotype_alleles(observed[:, :n_sites].T) == ABSENT, np.uint8(ABSENT), alleles)
    batch = MaskedBatch(practice, np.ascontiguousarray(truth.T))
    passes = learn_passes([batch], price_of_state=0, search_sites=_SEARCH_SITES)
    return sites, passes, learn_network(*collect_examples(batch, passes, _EXAMPLES, 0), len(passes.mismatch), 0)


def _refill(phaser: Phaser, dosages: Dosages) -> None:
    """Put the likelier allele in each gap, for the next iteration's donors."""
    likelier, n_sites = dosages.T > CERTAIN // 2, phaser.n_sites
    gaps = KNOWN_COUNT[phaser.calls[:, :n_sites]] == 0
    phaser.estimate[:, :n_sites][gaps] = encode(likelier[0::2], likelier[1::2])[gaps]
    phaser.observe(phaser.calls)


def _ordered(phaser: Phaser) -> Calls:
    return np.ascontiguousarray(observed_in_order(phaser.calls, phaser.estimate)[:, : phaser.n_sites].T)


def _cohort_window(sites: TypedSites, phaser: Phaser, tier: Tier) -> PackedWindow:
    """The cohort as targets, with its own estimate as the reference."""
    n_samples, n_sites = len(phaser.calls), phaser.n_sites
    samples = np.arange(n_samples, dtype=np.int32)
    panel = Haplotypes(
        alt=pack(haplotype_alleles(phaser.estimate[:, :n_sites].T) == ALT),
        missing=None,
        ploidy=np.where((PLOIDY[phaser.calls[:, :n_sites]] == 2).any(axis=1), 2, 1).astype(np.uint8),
        phased=True,
        samples=tier.donors,
    )
    variants = pl.DataFrame({"cm": sites.cm, "frequency": sites.frequency})
    calls = _ordered(phaser)
    calls[tier.guessed] = hide(calls[tier.guessed])
    window = Window(core=range(n_sites), rows=np.arange(n_sites, dtype=np.int32), calls=calls)
    return PackedWindow.of(Reference(chromosome="", variants=variants, haplotypes=panel), window, samples)
