"""Phase a window by iteration: choose donors for the present estimate, then find a better one with them.

The donors are the reference's haplotypes and the other samples' estimates.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.simd import SHORT_LANES
from genofill_core.data.calls import (
    ALT_COUNT,
    IS_COMPLETE,
    KNOWN_COUNT,
    N_CODES,
    NO_CALL,
    PLOIDY,
    UNPHASED,
    Calls,
    encode,
)
from genofill_core.mosaic.arrays import aligned, round_up
from genofill_core.mosaic.model import among_threads, mean_gap
from genofill_core.mosaic.selection import LARGEST_UNPOOLED, Donors
from genofill_core.mosaic.words import WORD, Targets, Words
from genofill_core.phasing.ordering import conform, follow_votes, observed_in_order
from genofill_core.phasing.sampler import IS_OPEN, Conditions, Rates, Sampler

_UNFINISHED = (np.arange(N_CODES) >= UNPHASED) | (KNOWN_COUNT < PLOIDY)
_MOST_SCANNED = 2 * LARGEST_UNPOOLED  # of the reference's haplotypes, in the first iteration
_SURE = 0.95  # a heterozygous call that is less sure of its order doesn't help to choose donors
_MEMORY = 0.8  # of a vote, from one iteration to the next
_MOST_PROBES, _SAMPLES_PER_PROBE = 8, 16  # or a small cohort would spend most of its time on the probes
_SWITCHES = np.geomspace(1e-4, 0.1, 7)  # for each typed site
_MISMATCHES = (1e-4, 1e-3, 1e-2)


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
        self.estimate, self.iteration = np.empty_like(calls), 0
        self.votes, self.in_doubt = np.zeros(calls.shape, np.float32), calls >= UNPHASED
        self.rates: Rates | None = None
        for sample, seed in enumerate(self.seeds):
            unordered = calls[sample] >= UNPHASED
            first = np.where(unordered, np.random.default_rng(seed).random(len(unordered)) < 0.5, self.major)
            self.estimate[sample] = encode(first, first ^ unordered)
        self.observe(calls)

    def observe(self, calls: NDArray[np.uint8]) -> None:
        """Take these calls from now on, and bring the estimate into line with them."""
        if self.iteration and calls is not self.calls:
            self.votes[:] = 0  # each was on two heterozygous calls that may no longer be neighbours
        self.calls: NDArray[np.uint8] = calls
        for sample, estimate in zip(calls, self.estimate, strict=True):
            conform(sample, self.site, estimate)

    def in_given_order(self, by_sample: NDArray[np.uint8]) -> Calls:
        return np.ascontiguousarray(by_sample[np.argsort(self.order), : self.n_sites].T)

    def improve(self, n_draws: int = 0, fill: bool = False, refit: bool = False) -> list[Calls]:
        """Run one iteration. Return that many phasings drawn at random, as the observed calls in order.

        With `fill`, samples that have nothing to phase take part too, so that they are better donors at their gaps.
        """
        wanting = _UNFINISHED.take(self.calls) if fill else self.calls >= UNPHASED
        active = np.flatnonzero(wanting[:, : self.n_sites].any(axis=1)).tolist()
        if not active:
            return [self.best()] * n_draws
        conditions, with_cohort = self._conditions()
        is_haploid = ~(PLOIDY.take(self.calls[:, : self.n_sites]) == 2).any(axis=1)
        backward, draws = self.iteration % 2 == 1, np.repeat(self.estimate[None], n_draws, axis=0)

        def selected(samples: list[int]) -> Iterator[tuple[int, Sampler]]:
            sampler_for = cache(partial(Sampler, conditions))
            for sample in samples:
                own, sampler = self.n_reference + 2 * sample, sampler_for(is_haploid[sample])
                sampler.select(sample, range(own, own + 2) if with_cohort else range(0))
                yield sample, sampler

        # Lines whose gaps were filled from each other would seem easier to copy than they are.
        if self.rates is None or (refit and is_haploid.mean() < 0.5):
            n_probes = min(_MOST_PROBES, len(active) // _SAMPLES_PER_PROBE + 1)
            self.rates = self._fit_rates(selected, active[:: len(active) // n_probes][:n_probes])
        rates = self.rates
        self.votes *= _MEMORY if self.iteration > 1 else 0  # the first iteration's donors were chosen half blind

        def improve_samples(part: range) -> None:
            hmm_of = cache(lambda sampler: sampler.hmm(rates))
            for sample, sampler in selected(active[part.start : part.stop]):
                hmm, calls, estimate = hmm_of(sampler), self.calls[sample], self.estimate[sample]
                seed = self.seeds[sample] + 16 * self.iteration
                sampler.phase(hmm, calls, estimate, self.votes[sample], backward, seed % 2**32)
                self.in_doubt[sample] = (sampler.chances < _SURE) & (calls >= UNPHASED)
                for number, draw in enumerate(draws[:, sample], 1):
                    sampler.draw(hmm, calls, draw, backward, (seed + number) % 2**32)
                    conform(calls, self.site, draw)
                follow_votes(calls, self.votes[sample], estimate)
                conform(calls, self.site, estimate)

        among_threads(improve_samples, len(active))
        self.iteration += 1
        return [self.in_given_order(observed_in_order(self.calls, draw)) for draw in draws]

    def _conditions(self) -> tuple[Conditions, bool]:
        """Also return whether the cohort's own estimates are among the donors."""
        n_samples, is_first = len(self.calls), self.iteration == 0
        ordered = np.where(self.in_doubt, np.uint8(NO_CALL), observed_in_order(self.calls, self.estimate))
        with_cohort = n_samples > 1 and not (is_first and self.n_reference)
        reference = self.reference[:, : self.n_reference]
        if is_first and self.n_reference > _MOST_SCANNED:
            reference = reference[:, np.linspace(0, self.n_reference - 1, _MOST_SCANNED).astype(int)]
        n_donors = reference.shape[1] + 2 * n_samples * with_cohort
        words = aligned((len(reference), round_up(n_donors, SHORT_LANES)), np.uint16)
        words[:, : reference.shape[1]] = reference
        if with_cohort:
            words[:, self.n_reference : n_donors] = Targets.from_calls(self.estimate.T).alleles.T
        # Homozygous calls alone are too few to place a sample in the PBWT.
        donors = Donors(words, n_donors, self.maf, may_pool=not is_first)
        most_open = int(IS_OPEN.take(self.calls).sum(axis=1).max())
        return Conditions(words, donors, Targets.from_calls(ordered.T), not is_first, self.cm, most_open), with_cohort

    def _fit_rates(self, selected: Callable[[list[int]], Iterator[tuple[int, Sampler]]], probes: list[int]) -> Rates:
        """Take the rates under which a few of the samples are likeliest: at first from a grid, later from nearby."""
        switches = _SWITCHES / mean_gap(self.cm)
        candidates = [Rates(switch, _MISMATCHES[1]) for switch in switches]
        if self.rates:
            near = np.clip(self.rates.switch * np.array([0.3, 0.55, 1, 1.8]), switches[0], switches[-1])
            candidates = [self.rates._replace(switch=switch) for switch in near]
            candidates += [Rates(near[1], mismatch) for mismatch in _MISMATCHES if mismatch != self.rates.mismatch]

        def log_likelihoods(part: range) -> list[list[float]]:
            found, votes = [], np.zeros(len(self.cm), np.float32)
            for sample, sampler in selected(probes[part.start : part.stop]):
                calls, estimate = self.calls[sample], self.estimate[sample].copy()
                n_alleles = 2 * np.count_nonzero(IS_COMPLETE.take(calls))
                found.append(
                    [
                        sampler.phase(sampler.hmm(rates), calls, estimate, votes, False, 0)
                        - n_alleles * np.log1p(rates.mismatch)
                        for rates in candidates
                    ]
                )
            return found

        return candidates[int(np.sum([*chain(*among_threads(log_likelihoods, len(probes)))], axis=0).argmax())]

    def best(self) -> Calls:
        """The observed calls, in the order of the estimate."""
        return self.in_given_order(observed_in_order(self.calls, self.estimate))
