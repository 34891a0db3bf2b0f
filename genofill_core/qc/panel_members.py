"""Which uploaded samples are in the panel too, whatever they are called."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.compiled.simd import count_bits
from genofill_core.data.calls import ALT_COUNT, IS_COMPLETE, PLOIDY
from genofill_core.data.cohort import Cohort, CohortChromosome
from genofill_core.data.reference import Reference
from genofill_core.harmonise import PanelView
from genofill_core.mosaic.arrays import round_up
from genofill_core.mosaic.words import WORD, Words, typed_words

Prints = NDArray[np.uint64]  # (samples, 3, words): a bit for each site that is called, has an ALT, and has no REF

_MOST_SITES, _FEWEST_SITES = 256, 50
_MOST_STRETCHES, _STRETCH_ROWS = 24, 512
_COMMON_MAF = 0.05
_SHORTEST_CM = 2.5
_ERRORS = 0.015
_PROBES, _TOLERATED_TWINS = 200, 1


def panel_members(cohort: Cohort, panel: PanelView) -> NDArray[np.bool_]:
    """Nobody is flagged over a short region, where strangers can have the same genotypes.

    Names are never compared, because a flag would then tell anyone who is in the panel.
    """
    nobody = np.zeros(len(cohort.samples), bool)
    chromosome = max(cohort.chromosomes, key=lambda one: len(one.typed))
    if chromosome.panel_name is None:
        return nobody
    reference = panel.reference(chromosome.panel_name)
    chosen = _telling_sites(chromosome, reference)
    if reference.haplotypes is None or len(chosen) < _FEWEST_SITES:
        return nobody
    if np.ptp(reference.cm[chromosome.rows[chosen]]) < _SHORTEST_CM:
        return nobody

    alleles = reference.haplotypes.alt
    words = typed_words(alleles, np.arange(alleles.n_haplotypes, dtype=np.int32), chromosome.rows[chosen])
    theirs = _panel_prints(words[:, : alleles.n_haplotypes], len(chosen))
    calls = chromosome.stored.take(chromosome.first_stored_row + chosen).T
    bits = np.zeros((len(calls), 3, 64 * theirs.shape[2]), bool)
    for plane, table in enumerate((IS_COMPLETE, ALT_COUNT > 0, ALT_COUNT == PLOIDY)):
        bits[:, plane, : len(chosen)] = table[calls]
    ours = np.packbits(bits, axis=2, bitorder="little").view(np.uint64)

    probes = np.ascontiguousarray(theirs[:: len(theirs) // _PROBES + 1])
    if (_count_twins(probes, theirs) > 1).sum() <= _TOLERATED_TWINS:
        return _count_twins(ours, theirs) > 0
    return nobody


def _telling_sites(chromosome: CohortChromosome, reference: Reference) -> NDArray[np.int64]:
    """Return indexes of common typed rows, from few stretches, so that little of a large panel is read."""
    frequency = reference.frequency[chromosome.rows]
    common = np.flatnonzero(np.minimum(frequency, 1 - frequency) > _COMMON_MAF)
    stretch = chromosome.rows[common] // _STRETCH_ROWS
    stretches = np.unique(stretch)
    step = max(1, min(len(stretches) // _MOST_STRETCHES, len(common) // _MOST_SITES))
    common = common[np.isin(stretch, stretches[::step])]
    return common[np.unique(np.linspace(0, len(common) - 1, min(len(common), _MOST_SITES)).astype(np.int64))]


def warm_up() -> None:
    prints = np.zeros((1, 3, 1), np.uint64)
    _count_twins(prints, prints)


def _panel_prints(words: Words, n_sites: int) -> Prints:
    prints = np.zeros((words.shape[1] // 2, 3, round_up(n_sites, 64) // WORD), np.uint16)
    prints[:, 0] = np.packbits(np.arange(WORD * prints.shape[2]) < n_sites, bitorder="little").view(np.uint16)
    prints[:, 1, : len(words)] = (words[:, 0::2] | words[:, 1::2]).T
    prints[:, 2, : len(words)] = (words[:, 0::2] & words[:, 1::2]).T
    return prints.view(np.uint64)


@kernel
def _count_twins(ours: Prints, theirs: Prints) -> NDArray[np.int64]:
    twins = np.zeros(len(ours), np.int64)
    for sample in range(len(ours)):
        own, n_called = ours[sample], np.int64(0)
        for word in range(own.shape[1]):
            n_called += np.int64(count_bits(own[0, word]))
        if n_called < _FEWEST_SITES:
            continue
        for other in range(len(theirs)):
            allowed = np.int64(_ERRORS * n_called)
            for word in range(own.shape[1]):
                differs = (own[1, word] ^ theirs[other, 1, word]) | (own[2, word] ^ theirs[other, 2, word])
                allowed -= np.int64(count_bits(differs & own[0, word]))
                if allowed < 0:
                    break
            twins[sample] += allowed >= 0
    return twins
