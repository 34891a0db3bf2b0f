"""From what a model predicts to finished pairs: observed alleles win, a site's ALTs fit together, GT is called."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.compiled.threads import thread_map
from genofill_core.data.calls import ABSENT, ALT, CERTAIN, MISSING, NO_CALL, NO_HAPLOTYPE, REF, UNPHASED, Calls, Dosages
from genofill_core.data.cohort import Ploidy
from genofill_core.evaluation.moments import Moments, ratio
from genofill_core.writers.records import ALT_IN_PHASE, CALLED, SAME_AS_FIRST, Pairs

# The columns of a row's sums. They are whole numbers, so batches of samples add up exactly. The last five compare
# observed alleles with what the model gave for them.
HAPLOTYPES, SAMPLES, PURE_LINES, TOTAL, SQUARES, FILLED = range(6)
OBSERVED, OBSERVED_ALT, PREDICTED, PRODUCTS, PREDICTED_SQUARES = range(6, N_SUMS := 11)
Sums = NDArray[np.int64]  # (rows, N_SUMS)

_PAIRS_AT_ONCE = 1 << 20
_DOSAGE = CALLED - 1  # masks a byte's dosage


@dataclass(frozen=True, kw_only=True, eq=False)
class Rows:
    site: NDArray[np.int32]  # the rows of a multi-allelic site share it
    position: NDArray[np.int32]
    typed: NDArray[np.int64]  # each row's line in the calls, or -1
    phased: bool  # False: a diploid sample's dosages are the chances of at least one ALT and of two


class _Observed(NamedTuple):
    typed: NDArray[np.int64]  # as in Rows
    calls: Calls
    phased: bool


class _Absent(NamedTuple):
    stretch: NDArray[np.int64]  # each row's, or -1 where every sample is diploid
    dosages: NDArray[np.uint8]  # (stretches, haplotypes): NO_HAPLOTYPE or 0


class Called(NamedTuple):
    pairs: Pairs
    sums: Sums
    agreement: NDArray[np.int64]  # (samples, 2): complete calls, and those that the model's dosage rounded to


def call_genotypes(
    dosages: Dosages, rows: Rows, calls: Calls, ploidy: Ploidy, homozygous: NDArray[np.bool_] | None = None
) -> Called:
    """Work in place. Where the rows are phased, the calls must be in the same phase.

    `homozygous` is (rows, samples), and says where a genotype that is not observed can't be heterozygous.
    """
    n_samples = calls.shape[1]
    if dosages.shape != (len(rows.site), 2 * n_samples) or rows.typed.max(initial=-1) >= len(calls):
        raise ValueError(f"{dosages.shape} dosages and {calls.shape} calls for {len(rows.site)} rows")
    if homozygous is not None and homozygous.shape != (len(dosages), n_samples):
        raise ValueError(f"{homozygous.shape} homozygous genotypes for {dosages.shape} dosages")
    dosages, calls = np.require(dosages, np.uint8, ["C", "W"]), np.require(calls, np.uint8, ["C", "W"])
    pairs, sums = dosages.view(np.uint16), np.zeros((len(dosages), N_SUMS), np.int64)
    lacking = (np.arange(2) >= ploidy.copies[:, :, None]).reshape(len(ploidy.copies), -1)
    stretch = np.where(lacking.any(axis=1), np.arange(len(lacking)), -1)[ploidy.stretch_of(rows.position)]
    absent = _Absent(stretch, np.where(lacking, NO_HAPLOTYPE, 0).astype(np.uint8))
    observed = _Observed(rows.typed, calls, rows.phased)
    site_starts = np.flatnonzero(np.diff(rows.site, prepend=-1, append=-1))
    step = max(1, _PAIRS_AT_ONCE // n_samples)

    def call_sites(first: int) -> NDArray[np.int64]:
        starts, agreement = site_starts[first : first + step + 1], np.zeros((n_samples, 2), np.int64)
        _restore(dosages, starts, observed, absent, sums, agreement)
        if homozygous is not None:
            _equalise(dosages, starts, observed, homozygous)
        _share_out(dosages, starts, observed)
        _call(pairs, starts, rows.phased, sums)
        if homozygous is not None:
            _call_homozygotes(dosages, starts, homozygous, sums)
        return agreement

    shares = thread_map(call_sites, range(0, len(site_starts) - 1, step))
    return Called(pairs, sums, sum(shares, np.zeros((n_samples, 2), np.int64)))


@kernel
def _restore(
    dosages: Dosages,
    site_starts: NDArray[np.int64],
    given: _Observed,
    absent: _Absent,
    sums: Sums,
    agreement: NDArray[np.int64],
) -> None:
    typed, calls, phased = given
    for row in range(site_starts[0], site_starts[-1]):
        line = dosages[row]
        if typed[row] >= 0:
            own = calls[typed[row]]
            filled = observed = alts = predicted = products = squares = 0
            for sample in range(len(own)):
                one, two = own[sample] & 3, own[sample] >> 2 & 3
                p, q = int(line[2 * sample]), int(line[2 * sample + 1])
                known_p, known_q = p * (one < MISSING), q * (two < MISSING)
                filled += (one == MISSING) | (two == MISSING)
                observed += np.int64(one < MISSING) + (two < MISSING)
                alts += np.int64(one == ALT) + (two == ALT)
                predicted += known_p + known_q
                products += p * (one == ALT) + q * (two == ALT)
                squares += known_p * known_p + known_q * known_q
                is_complete = (one < MISSING) & (two != MISSING)
                error = known_p + known_q - CERTAIN * (np.int64(one == ALT) + (two == ALT))
                agreement[sample, 0] += is_complete
                agreement[sample, 1] += is_complete & (abs(error) < CERTAIN // 2)
                if phased or two == ABSENT or max(one, two) < MISSING:
                    certain = ALT_IN_PHASE if not phased and one + two == 1 and own[sample] < UNPHASED else CERTAIN
                    p = certain * one if one < MISSING else p
                    q = certain * two if two < MISSING else q
                elif min(one, two) == ALT:
                    p, q = CERTAIN, CERTAIN * min(p, q) // max(p, 1)
                elif min(one, two) == REF:
                    p, q = CERTAIN * max(p - q, 0) // max(CERTAIN - q, 1), 0
                line[2 * sample], line[2 * sample + 1] = p, q
            sums[row, FILLED], sums[row, OBSERVED], sums[row, OBSERVED_ALT] = filled, observed, alts
            sums[row, PREDICTED], sums[row, PRODUCTS], sums[row, PREDICTED_SQUARES] = predicted, products, squares
        if absent.stretch[row] >= 0:
            lacking = absent.dosages[absent.stretch[row]]
            for haplotype in range(len(line)):
                line[haplotype] = lacking[haplotype] if lacking[haplotype] else line[haplotype]


@kernel
def _equalise(
    dosages: Dosages, site_starts: NDArray[np.int64], given: _Observed, homozygous: NDArray[np.bool_]
) -> None:
    """Give both haplotypes their mean dosage, or the one allele of a half call."""
    typed, calls, _ = given
    for row in range(site_starts[0], site_starts[-1]):
        for sample in range(homozygous.shape[1]):
            call = calls[typed[row], sample] if typed[row] >= 0 else NO_CALL
            one, two = call & 3, call >> 2 & 3
            p, q = int(dosages[row, 2 * sample]), int(dosages[row, 2 * sample + 1])
            if homozygous[row, sample] and q != NO_HAPLOTYPE and max(one, two) == MISSING:
                mean = CERTAIN * min(one, two) if min(one, two) < MISSING else round((p + q) / 2)
                dosages[row, 2 * sample] = dosages[row, 2 * sample + 1] = mean


@kernel
def _call_homozygotes(
    dosages: Dosages, site_starts: NDArray[np.int64], homozygous: NDArray[np.bool_], sums: Sums
) -> None:
    """Call the site's likeliest allele twice, unless an observed heterozygote has left the haplotypes unequal."""
    for site in range(len(site_starts) - 1):
        start, stop = site_starts[site], site_starts[site + 1]
        for sample in range(homozygous.shape[1]):
            is_equal, reference, best, best_row = homozygous[start, sample], CERTAIN, 0, -1
            for row in range(start, stop):
                p, q = dosages[row, 2 * sample] & _DOSAGE, dosages[row, 2 * sample + 1] & _DOSAGE
                is_equal &= p == q and p != NO_HAPLOTYPE
                reference -= p
                if p > best:
                    best, best_row = p, row
            for row in range(start, stop if is_equal else start):
                mark = CALLED if row == best_row and best > reference else 0
                dosages[row, 2 * sample] = dosages[row, 2 * sample] & _DOSAGE | mark
                dosages[row, 2 * sample + 1] = SAME_AS_FIRST
                sums[row, PURE_LINES] += 1


@kernel
def _share_out(dosages: Dosages, site_starts: NDArray[np.int64], given: _Observed) -> None:
    """At multi-allelic sites, shrink the imputed dosages to fit beside the observed ones, and call the alleles."""
    typed, calls, phased = given
    for site in range(len(site_starts) - 1):
        start, stop = site_starts[site], site_starts[site + 1]
        if stop - start < 2:
            continue
        is_free = np.empty((stop - start, 2), np.bool_)
        for sample in range(dosages.shape[1] // 2):
            left, right = 2 * sample, 2 * sample + 1
            anything = 0
            for row in range(start, stop):
                anything |= dosages[row, left] | dosages[row, right]
            if anything == 0:
                continue
            block = dosages[start:stop, left : right + 1]
            ploidy = np.int64(block[0, 0] != NO_HAPLOTYPE) + (block[0, 1] != NO_HAPLOTYPE)
            for row in range(len(block)):
                call = calls[typed[start + row], sample] if typed[start + row] >= 0 else NO_CALL
                is_free[row, 0], is_free[row, 1] = call & 3 == MISSING, call >> 2 & 3 == MISSING
                if not phased and ploidy == 2 and is_free[row, 0] != is_free[row, 1]:
                    is_free[row, 0] = min(call & 3, call >> 2 & 3) == REF
                    is_free[row, 1] = not is_free[row, 0]
            if phased:
                for copy in range(ploidy):
                    _shrink(block, is_free, copy, copy + 1)
            _shrink(block, is_free, 0, ploidy)
            if phased:
                for copy in range(ploidy):
                    _call_alleles(block, is_free, copy, copy + 1)
            else:
                _call_alleles(block, is_free, 0, ploidy)


@kernel
def _shrink(block: Dosages, is_free: NDArray[np.bool_], first_copy: int, stop_copy: int) -> None:
    room, wanted = CERTAIN * (stop_copy - first_copy), 0
    for row in range(len(block)):
        for copy in range(first_copy, stop_copy):
            if is_free[row, copy]:
                wanted += block[row, copy]
            else:
                room -= min(block[row, copy], CERTAIN)
    room = max(room, 0)
    if wanted > room:
        for row in range(len(block)):
            for copy in range(first_copy, stop_copy):
                if is_free[row, copy]:
                    block[row, copy] = block[row, copy] * room // wanted


@kernel
def _call_alleles(block: Dosages, is_free: NDArray[np.bool_], first_copy: int, stop_copy: int) -> None:
    """Hand out these copies of the site one by one, each to the allele with the most dosage that is still uncalled."""
    to_call = stop_copy - first_copy
    reference = CERTAIN * to_call
    for row in range(len(block)):
        for copy in range(first_copy, stop_copy):
            reference -= min(block[row, copy], CERTAIN)
            if block[row, copy] and not is_free[row, copy]:
                block[row, copy] |= CALLED
                to_call -= 1
    for _ in range(to_call):
        best, best_row = reference, -1
        for row in range(len(block)):
            uncalled = 0
            for copy in range(first_copy, stop_copy):
                uncalled += min(block[row, copy] & _DOSAGE, CERTAIN) - CERTAIN * (block[row, copy] >= CALLED)
            if uncalled > max(best, 0):
                best, best_row = uncalled, row
        if best_row < 0:
            reference -= CERTAIN
        else:
            block[best_row, first_copy + (block[best_row, first_copy] >= CALLED)] |= CALLED


@kernel
def _call(pairs: Pairs, site_starts: NDArray[np.int64], phased: bool, sums: Sums) -> None:
    """Take every row's sums, and call the most probable genotype at sites with one ALT."""
    for site in range(len(site_starts) - 1):
        mark = CALLED if site_starts[site + 1] - site_starts[site] == 1 else 0
        for row in range(site_starts[site], site_starts[site + 1]):
            line = pairs[row]
            haplotypes = samples = total = squares = 0
            for sample in range(len(line)):
                pair = line[sample]
                p, q = pair & _DOSAGE, pair >> 8 & _DOSAGE
                has_p, has_q = p != NO_HAPLOTYPE, q != NO_HAPLOTYPE
                p, q = min(p, CERTAIN) if has_p else 0, min(q, CERTAIN) if has_q else 0
                two = np.int16(p * q if phased else min(p, q) * CERTAIN)
                one = np.int16((p + q) * CERTAIN - 2 * two)
                none = np.int16(CERTAIN * CERTAIN - one - two)
                is_two = two > max(one, none)
                is_one = one > none
                first = mark if is_two | (is_one & (p >= q)) else 0
                second = mark << 8 if is_two | (is_one & (p < q)) else 0
                line[sample] = pair | first | second
                samples += has_p
                haplotypes += has_q
                total += p + q
                squares += int(np.uint16(2 * (p * p + q * q) if phased | (not has_q) else (p + q) * (p + q)))
            sums[row, HAPLOTYPES], sums[row, SAMPLES] = samples + haplotypes, samples
            sums[row, TOTAL], sums[row, SQUARES] = total, squares


def frequency(sums: Sums) -> NDArray[np.float64]:
    return ratio(sums[:, TOTAL] / CERTAIN, sums[:, HAPLOTYPES])


def estimated_r2(sums: Sums, phased: bool) -> NDArray[np.float64]:
    """The variance of the dosages, over that of alleles that are known. NaN with one sample, or with no variation."""
    share = frequency(sums)
    spread = sums[:, SQUARES] / (2 * CERTAIN**2) - sums[:, HAPLOTYPES] * share**2
    full_spread = (sums[:, HAPLOTYPES] if phased else sums[:, SAMPLES] + sums[:, PURE_LINES]) * share * (1 - share)
    return np.clip(ratio(spread, full_spread * (sums[:, SAMPLES] > 1)), 0, 1)


def left_out_r2(sums: Sums) -> NDArray[np.float64]:
    """ER2, if the model predicts each observed allele without it."""
    n, alts, predicted, products, squares = sums[:, OBSERVED:].T.astype(np.float64)
    return Moments(n, alts, predicted, alts, squares, products).r2()
