"""The FORMAT and sample columns of any VCF record: each sample's GT, and the evidence beside it."""

import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import inlined, kernel
from genofill_core.data.calls import ABSENT, ALT, MISSING, REF, UNPHASED, Calls
from genofill_core.data.genotypes import Weakness
from genofill_core.readers.weak_calls import LEAST_GC_SCORE, LEAST_QUALITY, LEAST_READS

Text = NDArray[np.uint8]

# What a FORMAT field tells.
OTHER, GENOTYPE, PHASE_SET, FILTER, DEPTH, ALLELE_DEPTHS = range(6)
QUALITY, PHRED_LIKELIHOODS, LOG_LIKELIHOODS, GC_SCORE, GC_PHRED = range(6, 11)
_ROLES = {"GT": GENOTYPE, "PS": PHASE_SET, "PID": PHASE_SET, "PSL": PHASE_SET}
_EVIDENCE = {
    "FT": FILTER,
    **dict.fromkeys(["DP", "LAD"], DEPTH),
    "AD": ALLELE_DEPTHS,
    **dict.fromkeys(["GQ", "RGQ"], QUALITY),
    **dict.fromkeys(["PL", "LPL"], PHRED_LIKELIHOODS),
    "GL": LOG_LIKELIHOODS,
    "IGC": GC_SCORE,
}
_GENCALL_TAG = re.compile(r"(?i)^##FORMAT=<ID=(\w+),.*Description=.*GenCall (confidence )?score", re.MULTILINE)

# The columns of a record, as `read_samples` takes it. FIRST and STOP are offsets into the text.
FIRST, STOP, LAYOUT, N_LISTED, N_REAL, ROW = range(6)
# What is counted: the calls that are kept, and then those that are hidden.
WEAKNESSES = (Weakness.FAILED_FILTER, Weakness.NO_READS, Weakness.LOW_QUALITY, Weakness.LOW_GC_SCORE)
TRUSTED, _FAILED, _NO_READS, _LOW_QUALITY, _LOW_GC_SCORE = range(5)
NOT_CALLED, NO_SUCH_COPY = -1, -2  # allele numbers, as cyvcf2 has them

_TAB, _COLON, _COMMA, _DOT, _SLASH, _BAR, _ZERO, _NINE, _MINUS, _PLUS, _E, _P, _A, _S = b"\t:,./|09-+ePAS"
_MOST_DIGITS = 6


class Fault(IntEnum):
    NONE = 0
    SURPLUS_FIELDS = 1
    MALFORMED = 2
    POLYPLOID = 3
    NO_SUCH_ALLELE = 4


class Layouts(NamedTuple):
    """The distinct FORMAT columns of some records."""

    roles: NDArray[np.uint8]  # (layouts, fields)
    n_fields: NDArray[np.int64]
    keeps_phase: NDArray[np.bool_]  # False where the phase holds only within phase sets


def tag_roles(header: str, keep_weak_calls: bool) -> dict[str, int]:
    """Illumina's tools write the GenCall score under several names, GQ among them, where 8 is then a good value."""
    gencall = {found[1]: GC_PHRED if found[1] == "GQ" else GC_SCORE for found in _GENCALL_TAG.finditer(header)}
    return _ROLES if keep_weak_calls else _EVIDENCE | gencall | _ROLES


def layouts_of(formats: list[list[str]], roles: dict[str, int]) -> Layouts:
    table = np.zeros((len(formats), max(map(len, formats))), np.uint8)
    for row, tags in zip(table, formats, strict=True):
        row[: len(tags)] = [roles.get(tag, OTHER) for tag in tags]
        if GC_SCORE in row:
            row[row == QUALITY] = OTHER  # it is the same score, on the phred scale
    return Layouts(table, np.array([len(tags) for tags in formats]), ~(table == PHASE_SET).any(axis=1))


@kernel
def read_samples(
    text: Text, records: NDArray[np.int64], layouts: Layouts, calls: Calls, counts: NDArray[np.int64]
) -> tuple[int, int, int]:
    """Fill each record's rows of `calls`, and add to `counts`. Return the first fault, with its record and sample.

    A record's text is a cell for each sample, with tabs between them. The byte at its STOP must exist.
    """
    for index in range(len(records)):
        at, stop, layout, n_listed, n_real, first_row = records[index]
        for sample in range(calls.shape[1]):
            one, two, ordered, fault, end = NOT_CALLED, NO_SUCH_COPY, False, 0, at
            depth = quality = gc_score = np.inf
            passes = True
            for field in range(layouts.n_fields[layout]):
                end = _next(text, at, stop, _COLON)
                role = layouts.roles[layout, field]
                if role == GENOTYPE:
                    one, two, ordered, fault = _genotype(text, at, end)
                elif role == FILTER:
                    passes = _passes(text, at, end)
                elif role == DEPTH or (role == ALLELE_DEPTHS and _next(text, at, end, _COMMA) < end):
                    # An AD of one value, such as VarScan's, counts only the reads of ALT.
                    depth = np.fmin(depth, _total(text, at, end))
                elif role == QUALITY:
                    quality = np.fmin(quality, _number(text, at, end))
                elif role == PHRED_LIKELIHOODS or role == LOG_LIKELIHOODS:  # noqa: SIM109
                    scale = 1.0 if role == PHRED_LIKELIHOODS else -10.0
                    quality = np.fmin(quality, _margin(text, at, end, scale, one, two, n_listed))
                elif role == GC_SCORE:
                    gc_score = np.fmin(gc_score, _number(text, at, end))
                elif role == GC_PHRED:
                    gc_score = np.fmin(gc_score, 1 - 10 ** (-_number(text, at, end) / 10))
                at = end + 1
                if end >= stop or text[end] == _TAB:
                    break
            if end < stop and text[end] != _TAB:
                fault = Fault.SURPLUS_FIELDS.value
            elif not fault and max(one, two) > n_listed:
                fault = Fault.NO_SUCH_ALLELE.value
            if fault:
                return fault, index, sample
            if max(one, two) >= 0:
                weakness = _weakness(passes, depth, quality, gc_score, one == two)
                counts[weakness] += 1
                if weakness != TRUSTED:
                    one, two = NOT_CALLED, min(two, NOT_CALLED)
            for row in range(max(1, n_real)):
                calls[first_row + row, sample] = call_of(
                    one, two, ordered and layouts.keeps_phase[layout], row + 1, n_real
                )
    return 0, 0, 0


@inlined
def call_of(one: int, two: int, ordered: bool, alt: int, n_real: int) -> int:
    """Return the call on the row of allele number `alt`. Numbers past `n_real` are placeholders such as <NON_REF>."""
    first = MISSING if one < 0 or one > n_real else ALT if one == alt else REF
    second = ABSENT if two == NO_SUCH_COPY else MISSING if two < 0 or two > n_real else ALT if two == alt else REF
    return first | second << 2 | (UNPHASED if not ordered and first != second and second != ABSENT else 0)


@inlined
def _weakness(passes: bool, depth: float, quality: float, gc_score: float, is_homozygous: bool) -> int:
    """What the file doesn't give is infinite."""
    if not passes:
        return _FAILED
    if depth == 0:
        return _NO_READS
    if quality < LEAST_QUALITY or (quality == np.inf and is_homozygous and depth < LEAST_READS):
        return _LOW_QUALITY
    return _LOW_GC_SCORE if gc_score < LEAST_GC_SCORE else TRUSTED


@inlined
def _next(text: Text, at: int, stop: int, separator: int) -> int:
    while at < stop and text[at] != separator and text[at] != _TAB:
        at += 1
    return at


@inlined
def _genotype(text: Text, at: int, end: int) -> tuple[int, int, bool, int]:
    """Return two allele numbers, whether they are in order, and any fault. In VCF 4.4, a | or / may come first."""
    one, two, ploidy, ordered = NOT_CALLED, NO_SUCH_COPY, 0, False
    if at >= end:
        return one, two, ordered, Fault.MALFORMED.value
    while at < end:
        if text[at] == _BAR or text[at] == _SLASH:
            ordered = text[at] == _BAR
            at += 1
        elif ploidy:
            return one, two, ordered, Fault.MALFORMED.value
        allele, start = 0, at
        if at < end and text[at] == _DOT:
            allele, at = NOT_CALLED, at + 1
        while allele >= 0 and at < end and _ZERO <= text[at] <= _NINE:
            allele = min(10 * allele + int(text[at] & 15), 10**_MOST_DIGITS)
            at += 1
        if at == start:
            return one, two, ordered, Fault.MALFORMED.value
        one, two = (one, allele) if ploidy else (allele, two)
        ploidy += 1
    return one, two, ordered, Fault.POLYPLOID.value if ploidy > 2 else 0


@inlined
def _passes(text: Text, at: int, end: int) -> bool:
    if end - at == 4:
        return bool(text[at] == _P and text[at + 1] == _A and text[at + 2] == _S and text[at + 3] == _S)
    return end <= at or (end - at == 1 and bool(text[at] == _DOT or text[at] == _ZERO))


@inlined
def _number(text: Text, at: int, end: int) -> float:
    """Return NaN for "." and for what is no number."""
    sign = -1.0 if at < end and text[at] == _MINUS else 1.0
    at += sign < 0
    value, divisor, n_digits, is_fraction = 0.0, 1.0, 0, False
    while at < end and (_ZERO <= text[at] <= _NINE or (text[at] == _DOT and not is_fraction)):
        if text[at] == _DOT:
            is_fraction = True
        else:
            value, n_digits = 10 * value + (text[at] & 15), n_digits + 1
            divisor *= 10 if is_fraction else 1
        at += 1
    if at + 1 < end and text[at] | 32 == _E:
        direction, exponent = -1.0 if text[at + 1] == _MINUS else 1.0, 0.0
        at += 2 if text[at + 1] == _MINUS or text[at + 1] == _PLUS else 1
        while at < end and _ZERO <= text[at] <= _NINE:
            exponent, at = 10 * exponent + (text[at] & 15), at + 1
        value *= 10 ** (direction * exponent)
    return sign * value / divisor if n_digits and at == end else np.nan


@inlined
def _total(text: Text, at: int, end: int) -> float:
    """Add up the values that aren't missing. Return NaN if all are."""
    total = np.nan
    while at <= end:
        comma = _next(text, at, end, _COMMA)
        value = _number(text, at, comma)
        if value >= 0:
            total = value + (total if total >= 0 else 0.0)
        at = comma + 1
    return total


@inlined
def _margin(text: Text, at: int, end: int, scale: float, one: int, two: int, n_listed: int) -> float:
    """Return by how much, in phred, the likelihoods favour the called genotype over the next.

    Where they don't list every genotype of its ploidy, as with local alleles, it is taken to be the likeliest.
    """
    is_haploid = two == NO_SUCH_COPY
    called = one if is_haploid else max(one, two) * (max(one, two) + 1) // 2 + min(one, two)
    best = second = np.inf
    own, count = np.nan, 0
    while at <= end:
        comma = _next(text, at, end, _COMMA)
        value = scale * _number(text, at, comma)
        if value < second:
            best, second = min(best, value), max(best, value)
        if count == called:
            own = value
        count, at = count + 1, comma + 1
    n_genotypes = n_listed + 1 if is_haploid else (n_listed + 1) * (n_listed + 2) // 2
    if count == n_genotypes and one >= 0 and two != NOT_CALLED and own > best:
        return best - own
    return second - best
