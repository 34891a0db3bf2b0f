"""Fill a cohort's gaps with no reference: each sample copies from the others."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill.calls import (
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
    haplotype_alleles,
    hide,
)
from genofill.model import Window
from genofill.mosaic.learning import Exercise, collect_cells, learn_network, learn_passes
from genofill.mosaic.model import Passes, Scene, impute_scene
from genofill.mosaic.network import Network
from genofill.mosaic.words import WORD
from genofill.phasing.averaging import Average
from genofill.phasing.ordering import conform, observed_in_order
from genofill.phasing.phaser import Phaser, TypedSites
from genofill.reference import Haplotypes, Reference, pack

_BURN_IN, _AVERAGED = (64,) * 7, (64,) * 4  # each turn's slots
_HIDDEN_SHARE = 0.05
_CELLS = 100_000
_INBRED_HETEROZYGOSITY = 0.1  # as a share of what random mating would give


def complete(calls: Calls, cm: NDArray[np.float64], site: NDArray[np.int32] | None = None) -> Dosages:
    """Return every allele's dosage, phased. Observed alleles are kept, and absent ones are NO_HAPLOTYPE."""
    frequency = _frequency(calls)
    sites = TypedSites(np.asarray(cm), frequency, np.arange(len(calls), dtype=np.int32) if site is None else site)
    dosages = np.repeat(np.rint(CERTAIN * frequency).astype(np.uint8)[:, None], 2 * calls.shape[1], axis=1)
    ordered = calls & ~np.uint8(UNPHASED)
    typed = np.flatnonzero(KNOWN_COUNT[calls].any(axis=0))
    if len(typed) > 1 and ((calls >= UNPHASED) | (KNOWN_COUNT[calls] < PLOIDY[calls])).any():
        ordered[:, typed], dosages[:, (2 * typed[:, None] + np.arange(2)).ravel()] = _infer(sites, calls[:, typed])
    alleles = haplotype_alleles(ordered)
    return np.where(alleles == MISSING, dosages, np.array([0, CERTAIN, 0, NO_HAPLOTYPE], np.uint8)[alleles])


def _frequency(calls: Calls) -> NDArray[np.float32]:
    return np.asarray(ALT_COUNT[calls].sum(axis=1) / np.maximum(KNOWN_COUNT[calls].sum(axis=1), 1), np.float32)


def _infer(sites: TypedSites, calls: Calls) -> tuple[Calls, Dosages]:
    """Return the calls in order, and the dosages that the others suggest."""
    phaser = Phaser(sites, calls, np.empty((-(-len(calls) // WORD), 0), np.uint16), 0)
    if (KNOWN_COUNT[calls] == PLOIDY[calls]).all():
        for n_slots in _BURN_IN + _AVERAGED:
            phaser.improve(n_slots)
        return phaser.best(), np.zeros((len(calls), 2 * calls.shape[1]), np.uint8)

    sites, passes, network = _burn_in_and_learn(sites, phaser)
    results = []
    for n_slots in _AVERAGED:
        phaser.improve(n_slots)
        results.append((_ordered(phaser), impute_scene(_scene(sites, phaser), passes, network)))
    average = Average(range(len(calls)), np.arange(len(calls), dtype=np.int32), _ordered(phaser))
    for phasing, dosages in results:
        average.add(phasing, dosages)
    by_sample = average.result().reshape(len(calls), -1, 2)[:, np.argsort(phaser.order)]
    _keep_inbred_homozygous(by_sample, calls, sites.frequency)
    return phaser.best(), by_sample.reshape(len(calls), -1)


def _burn_in_and_learn(sites: TypedSites, phaser: Phaser) -> tuple[TypedSites, Passes, Network]:
    """Phase with a few calls hidden, because nothing may have seen a call that we learn from, then give them back."""
    observed, n_sites = phaser.calls, phaser.n_sites
    hidden = (np.random.default_rng(0).random(observed.shape, np.float32) < _HIDDEN_SHARE) & IS_COMPLETE[observed]
    phaser.restart(np.where(hidden, hide(observed), observed))
    for n_slots in _BURN_IN:
        phaser.improve(n_slots)
    sites = replace(sites, frequency=_frequency(phaser.calls[:, :n_sites].T))
    practice, practised = _scene(sites, phaser), observed_in_order(phaser.calls, phaser.estimate)

    phaser.calls = observed
    phaser.improve(_BURN_IN[-1])
    answers = phaser.estimate.copy()
    for given, answer in zip(practised, answers, strict=True):  # each turn names the two haplotypes afresh
        conform(given, phaser.site, answer)
    truth = haplotype_alleles(np.where(hidden, answers, hide(observed))[:, :n_sites].T)
    exercise = Exercise(practice, np.ascontiguousarray(truth.T))
    passes = learn_passes([exercise])
    return sites, passes, learn_network(*collect_cells(exercise, passes, _CELLS, 0), len(passes.mismatch), 0)


def _ordered(phaser: Phaser) -> Calls:
    return np.ascontiguousarray(observed_in_order(phaser.calls, phaser.estimate)[:, : phaser.n_sites].T)


def _scene(sites: TypedSites, phaser: Phaser) -> Scene:
    """The cohort as targets, with its own estimate as the reference."""
    n_samples, n_sites = len(phaser.calls), phaser.n_sites
    samples = np.arange(n_samples, dtype=np.int32)
    panel = Haplotypes(
        alt=pack(haplotype_alleles(phaser.estimate[:, :n_sites].T) == ALT),
        missing=None,
        ploidy=np.where((PLOIDY[phaser.calls[:, :n_sites]] == 2).any(axis=1), 2, 1).astype(np.uint8),
        phased=True,
        samples=samples,
    )
    variants = pl.DataFrame({"cm": sites.cm, "frequency": sites.frequency})
    window = Window(core=range(n_sites), rows=np.arange(n_sites, dtype=np.int32), calls=_ordered(phaser))
    return Scene(Reference(chromosome="", variants=variants, haplotypes=panel), window, samples)


def _keep_inbred_homozygous(dosages: NDArray[np.uint8], calls: Calls, frequency: NDArray[np.float32]) -> None:
    """An inbred line in doubt is 0/0 or 1/1, so its dosage must not round to the heterozygote that it isn't."""
    diploid = KNOWN_COUNT[calls] == 2
    expected = (2 * frequency * (1 - frequency)) @ diploid
    inbred = (diploid & (ALT_COUNT[calls] == 1)).sum(axis=0) < _INBRED_HETEROZYGOSITY * expected
    inbred &= inbred.mean() > 0.5  # among outbred samples, it is only a run of homozygosity
    pairs = dosages[:, inbred].astype(np.int16)
    mean, quarter = pairs.mean(axis=2, keepdims=True), CERTAIN // 4
    homozygous = np.where(mean > CERTAIN / 2, np.maximum(mean, CERTAIN - quarter + 1), np.minimum(mean, quarter - 1))
    surely_heterozygous = np.abs(np.diff(pairs, axis=2)) > CERTAIN // 2
    dosages[:, inbred] = np.where(surely_heterozygous, pairs, np.rint(homozygous))
