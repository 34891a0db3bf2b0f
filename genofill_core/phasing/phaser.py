"""Phase a window by iteration: choose donors for the present estimate, then draw a better one from them.

The donors are the reference's haplotypes and the other samples' estimates.
"""

import math
import zlib
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.simd import SHORT_LANES
from genofill_core.data.calls import ALT_COUNT, KNOWN_COUNT, N_CODES, NO_CALL, PLOIDY, UNPHASED, Calls, encode
from genofill_core.mosaic.arrays import aligned, round_up
from genofill_core.mosaic.model import among_threads, mean_gap
from genofill_core.mosaic.selection import LARGEST_UNPOOLED, Donors
from genofill_core.mosaic.words import WORD, Targets, Words, to_bits
from genofill_core.phasing.ordering import conform, consensus, observed_in_order
from genofill_core.phasing.sampler import Sampler

_UNFINISHED = (np.arange(N_CODES) >= UNPHASED) | (KNOWN_COUNT < PLOIDY)
_FEWEST_PROBES, _MOST_PROBES, _PROBE_ROUNDS = 2, 8, 3
_SAMPLES_PER_PROBE = 4  # or a small cohort would spend most of its time on the probes
_MOST_PAIRS = 1 << 24  # saved for one sample; dense calls make long windows, but need fewer states
_MOST_SCANNED = 2 * LARGEST_UNPOOLED  # of the reference's haplotypes, in the first iteration
_FIRST_SWITCHES, _MOST_SWITCHES = 0.02, 0.1  # for each typed site


@dataclass(frozen=True, eq=False)
class TypedSites:
    cm: NDArray[np.float64]
    frequency: NDArray[np.float32]
    site: NDArray[np.int32]


class Phaser:
    """`estimate` is (samples, sites) complete phased calls. Samples go in the order of their calls' checksums, which
    also seed their draws, so that neither their order in the file nor the threads can change a result."""

    def __init__(self, sites: TypedSites, calls: Calls, reference: Words, n_reference: int) -> None:
        padding = -len(calls) % WORD
        self.n_sites, self.reference, self.n_reference = len(calls), reference, n_reference
        self.cm, self.site = np.pad(sites.cm, (0, padding), "edge"), np.pad(sites.site, (0, padding), "edge")
        self.maf = np.pad(np.minimum(sites.frequency, 1 - sites.frequency), (0, padding))
        padded = np.pad(calls, ((0, padding), (0, 0)), constant_values=NO_CALL)
        by_sample = np.ascontiguousarray(padded.T)
        seeds = np.array([zlib.crc32(ALT_COUNT[row] + 3 * KNOWN_COUNT[row]) for row in by_sample])
        self.order = np.argsort(seeds, kind="stable")
        self.seeds, self.major = seeds[self.order].tolist(), np.pad(sites.frequency > 0.5, (0, padding))
        self.restart(by_sample[self.order])

    def restart(self, calls: NDArray[np.uint8]) -> None:
        """Begin from major alleles in the gaps, and a random order wherever it is unknown."""
        self.estimate, self.iteration, self.switch_rate = np.empty_like(calls), 0, 0.0
        for sample, seed in enumerate(self.seeds):
            unordered = calls[sample] >= UNPHASED
            first = np.where(unordered, np.random.default_rng(seed).random(len(unordered)) < 0.5, self.major)
            self.estimate[sample] = encode(first, first ^ unordered)
        self.observe(calls)

    def observe(self, calls: NDArray[np.uint8]) -> None:
        """Take these calls from now on, and bring the estimate into line with them."""
        self.calls = calls
        for sample, estimate in zip(calls, self.estimate, strict=True):
            conform(sample, self.site, estimate)

    def in_given_order(self, by_sample: NDArray[np.uint8]) -> Calls:
        return np.ascontiguousarray(by_sample[np.argsort(self.order), : self.n_sites].T)

    def _learn_switch_rate(self, donors: Words, n_donors: int, n_states: int) -> None:
        """Count the switches that it takes to copy a few of the donors' own samples (stochastic EM)."""
        n_probes = int(np.clip(len(self.calls) // _SAMPLES_PER_PROBE, _FEWEST_PROBES, _MOST_PROBES))
        firsts = np.unique(np.linspace(0, n_donors // 2 - 1, n_probes).astype(int)) * 2
        alleles = np.ascontiguousarray(donors[:, (firsts[:, None] + np.arange(2)).ravel()].T)
        known = np.tile(
            np.packbits(np.arange(len(self.cm)) < self.n_sites, bitorder="little").view(np.uint16), (len(alleles), 1)
        )
        bits = to_bits(alleles, len(self.cm))
        calls = encode(bits[0::2], bits[1::2])
        gap = mean_gap(self.cm)
        rate = self.switch_rate or _FIRST_SWITCHES / gap
        matched, targets = Donors(donors, n_donors, self.maf), Targets(alleles, known)

        def count_switches(rate: float, seed: int, probes: range) -> tuple[int, float]:
            """Return the switches drawn for these probes, and the number that the rate expects of one."""
            sampler, n_switches = Sampler(matched, targets, self.cm, n_states, rate), 0
            for probe in probes:
                sampler.select(probe, range(firsts[probe], firsts[probe] + 2))
                n_switches += sampler.draw(calls[probe], seed)
            return n_switches, float(sampler.hmm.switch[1:-1].sum()) * 2 * len(sampler.paths)

        for round_ in range(_PROBE_ROUNDS):
            drawn, expected = zip(*among_threads(partial(count_switches, rate, round_), len(firsts)), strict=True)
            rate = min(rate * (sum(drawn) + 1) / (expected[0] * len(firsts) + 1), _MOST_SWITCHES / gap)
        self.switch_rate = rate

    def improve(self, n_states: int, n_draws: int = 0, fill: bool = False) -> list[Calls]:
        """Run one iteration. Return that many phasings drawn at random, as the observed calls in order.

        With `fill`, samples that have nothing to phase take part too, so that they are better donors at their gaps.
        """
        n_states = min(n_states, max(64, math.isqrt(_MOST_PAIRS * WORD // len(self.cm)) // 32 * 32))
        n_samples, is_first = len(self.calls), self.iteration == 0
        wanting = _UNFINISHED.take(self.calls) if fill else self.calls >= UNPHASED
        active = np.flatnonzero(wanting[:, : self.n_sites].any(axis=1)).tolist()
        if not active:
            return [self.best()] * n_draws
        ordered = observed_in_order(self.calls, self.estimate)
        if is_first:  # the estimate's order is still random, so match on the calls that need none
            ordered = np.where(self.calls >= UNPHASED, np.uint8(NO_CALL), ordered)
        targets = Targets.from_calls(ordered.T)
        with_cohort = n_samples > 1 and not (is_first and self.n_reference)
        n_donors = self.n_reference + 2 * n_samples * with_cohort
        donors = aligned((len(self.reference), round_up(n_donors, SHORT_LANES)), np.uint16)
        donors[:, : self.n_reference] = self.reference[:, : self.n_reference]
        if with_cohort:
            donors[:, self.n_reference : n_donors] = Targets.from_calls(self.estimate.T).alleles.T
        if self.n_reference < 4 or is_first:
            self._learn_switch_rate(donors, self.n_reference if self.n_reference >= 4 else n_donors, n_states)
        if is_first and not with_cohort and n_donors > _MOST_SCANNED:
            spread = np.linspace(0, n_donors - 1, _MOST_SCANNED).astype(int)
            donors, n_donors = (
                donors.take(spread, axis=1, out=aligned((len(donors), _MOST_SCANNED), np.uint16)),
                _MOST_SCANNED,
            )
        # Homozygous calls alone are too few to place a sample in the PBWT.
        matched = Donors(donors, n_donors, self.maf, may_pool=not is_first)
        draws = np.repeat(self.estimate[None], n_draws, axis=0)

        def improve_samples(part: range) -> None:
            diploid = Sampler(matched, targets, self.cm, n_states, self.switch_rate, ordered=not is_first)
            haploid = Sampler(matched, targets, self.cm, n_states, self.switch_rate, haploid=True)
            for sample in active[part.start : part.stop]:
                sampler = diploid if (PLOIDY[self.calls[sample, : self.n_sites]] == 2).any() else haploid
                own, calls = self.n_reference + 2 * sample, self.calls[sample]
                sampler.select(sample, range(own, own + 2) if with_cohort else range(0))
                sampler.draw(calls, (self.seeds[sample] + self.iteration) % 2**32)
                consensus(sampler.paths, self.estimate[sample])
                draws[:, sample] = sampler.paths[:n_draws]
                for estimate in (self.estimate[sample], *draws[:, sample]):
                    conform(calls, self.site, estimate)

        among_threads(improve_samples, len(active))
        self.iteration += 1
        return [self.in_given_order(observed_in_order(self.calls, draw)) for draw in draws]

    def best(self) -> Calls:
        """The observed calls, in the order of the estimate."""
        return self.in_given_order(observed_in_order(self.calls, self.estimate))
