"""Oxford text: gen, with three probabilities for each sample, and haps, with two alleles and perhaps a legend."""

import re
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import ABSENT, ALT, MISSING, REF, Calls, encode
from genofill_core.errors import InputError
from genofill_core.progress import Progress, Report
from genofill_core.readers.oxford_sites import Site, Sites
from genofill_core.readers.parsed_file import ParsedFile, shown
from genofill_core.readers.pedigree import Samples
from genofill_core.readers.probabilities import MOST_SUM, Probabilities, genotype_calls
from genofill_core.readers.sources import Source
from genofill_core.readers.words import Words, data_lines, in_blocks, wrong_columns

GEN_SUFFIXES, HAPS_SUFFIXES = (".gen", ".impute2"), (".haps", ".hap")
POSITION = re.compile(r"\d[\d.e+]*")

_Row = tuple[Site, str, str]  # with the text of its genotypes, and the whole line
_NO_ALLELE = 255
_ALLELES = np.full(256, _NO_ALLELE, np.uint8)
_ALLELES[list(b"01?.-")] = REF, ALT, MISSING, MISSING, ABSENT
_LONG_ALLELES = {"0*": REF, "1*": ALT, "?*": MISSING, "-1": MISSING, "NA": MISSING}  # a star says unphased


def read_oxford(
    source: Source, samples: Samples, legend: Source | None, scratch: Path, report: Report, keep_weak_calls: bool
) -> ParsedFile:
    n_samples, lines = len(samples.names), data_lines(source)
    first = next(lines)
    n_leading, width = (0, 2) if legend else _layout(*first, n_samples, source)
    kind = "Oxford gen" if width == 3 else "Oxford haps"
    parsed = ParsedFile(source.name, kind, samples.names, scratch, names_reference=False)
    parsed.declared_sex, parsed.pedigree = samples.declared_sex, samples.pedigree
    lines = chain([first], lines)
    sites = Sites(parsed)
    for block in in_blocks(
        _with_legend(lines, legend, source.name) if legend else _rows(lines, n_leading), width * n_samples
    ):
        if width == 3:
            chances = _probabilities(block, n_samples, source.name)
            calls = genotype_calls(chances, np.full(chances.shape[:2], 2, np.uint8), 2, parsed, keep_weak_calls)
        else:
            calls = _haplotypes(block, n_samples, source.name)
        sites.add([site for site, _, _ in block], calls)
        report(Progress("read", sites.count, unit="sites"))
    return sites.finish()


def _layout(number: int, line: str, n_samples: int, source: Source) -> tuple[int, int]:
    """Return the number of leading columns, and of columns for each sample."""
    words = line.split()
    widths = (3,) if source.suffix in GEN_SUFFIXES else (2,) if source.suffix in HAPS_SUFFIXES else (3, 2)
    for n_leading in (5, 6):
        for width in widths:
            fits = len(words) == n_leading + width * n_samples and POSITION.fullmatch(words[n_leading - 3])
            if fits and (words[n_leading] == "NA" or not words[n_leading].isalpha()):
                return n_leading, width
    each = " or ".join(map(str, widths))
    reason = f"should have 5 or 6, and then {each} for each of the {n_samples:,} samples in its sample file"
    raise wrong_columns(source.name, number, line, reason)


def _rows(lines: Iterator[tuple[int, str]], n_leading: int) -> Iterator[_Row]:
    for number, line in lines:
        *leading, rest = line.split(None, n_leading)
        stated, label, name, position, ref, alt = [*[""] * 6, *leading][-6:]  # a short line fails by its calls
        yield (stated, label, name, position, ref, alt, number), rest, line


def _with_legend(lines: Iterator[tuple[int, str]], legend: Source, name: str) -> Iterator[_Row]:
    for row, site in zip_longest(lines, _legend_sites(legend)):
        if row is None or site is None:
            shorter, longer = (name, legend.name) if row is None else (legend.name, name)
            raise InputError(
                f"{shorter} has fewer sites than {longer}, so it is truncated or belongs to another set. Send the "
                "files that were written together."
            )
        (number, line), (identifier, position, ref, alt) = row, site
        yield ("", "", identifier, position, ref, alt, number), line, line


def _legend_sites(legend: Source) -> Iterator[tuple[str, str, str, str]]:
    for index, (number, line) in enumerate(data_lines(legend)):
        words = line.split()
        if len(words) >= 4 and POSITION.fullmatch(words[1]):
            yield words[0], words[1], words[2], words[3]
        elif index or len(words) < 4:
            raise wrong_columns(legend.name, number, line, "should start with an ID, a position and two alleles")


def _wrong_count(row: _Row, width: int, n_samples: int, name: str) -> InputError:
    return wrong_columns(name, row[0][-1], row[2], f"should end in {width} for each of the {n_samples:,} samples")


def _probabilities(block: list[_Row], n_samples: int, name: str) -> Probabilities:
    chances = np.empty((len(block), 3 * n_samples), np.float32)
    for own, row in zip(chances, block, strict=True):
        values = _numbers(row[1], len(own))
        if values is None or len(values) != len(own):
            if len(row[1].split()) != len(own):
                raise _wrong_count(row, 3, n_samples, name)
            raise _no_probabilities(row, name)
        own[:] = values
    by_sample = chances.reshape(len(block), n_samples, 3)
    sums = by_sample[..., 0] + by_sample[..., 1] + by_sample[..., 2]
    if (faulty := (sums > MOST_SUM).any(axis=1) | (chances < 0).any(axis=1)).any():
        raise _no_probabilities(block[faulty.argmax()], name)
    return by_sample


def _numbers(text: str, count: int) -> NDArray[np.uint8] | Probabilities | None:
    """Hard calls are all single digits, which need no parsing."""
    if len(text) <= 2 * count + 1:
        words = Words(text)
        digits = words.initials - np.uint8(ord("0"))
        if len(digits) == count and digits.max() <= 1 and next(words.longer(), None) is None:
            return digits
    try:
        return np.loadtxt([text.replace("NA", "0")], np.float32, comments=None, ndmin=1)
    except ValueError:
        return None


def _no_probabilities(row: _Row, name: str) -> InputError:
    return InputError(
        f"{name}, line {row[0][-1]}: each sample should have three probabilities, from 0 to 1, whose sum is at most 1. "
        "Check that the sample file belongs to it, and export it again."
    )


def _haplotypes(block: list[_Row], n_samples: int, name: str) -> Calls:
    alleles, phased = np.empty((len(block), 2 * n_samples), np.uint8), np.ones((len(block), n_samples), bool)
    for index, row in enumerate(block):
        words = Words(row[1])
        if len(words) != 2 * n_samples:
            raise _wrong_count(row, 2, n_samples, name)
        alleles[index] = _ALLELES.take(words.initials)
        for column, text in words.longer():
            alleles[index, column] = _LONG_ALLELES.get(text, _NO_ALLELE)
            phased[index, column // 2] &= not text.endswith("*")
    if alleles.max() == _NO_ALLELE:
        site, text, _ = block[alleles.max(axis=1).argmax()]
        word = next((one for one in text.split() if one not in (*"01?.-", *_LONG_ALLELES)), "")
        raise InputError(
            f"{name}, line {site[-1]}: {shown(word)} is not a haplotype's allele, which is 0, 1, ? or -. Correct that "
            "line, or export the file again."
        )
    first, second = alleles[:, 0::2], alleles[:, 1::2]
    lacks_first = first == ABSENT
    first = np.where(lacks_first, np.minimum(second, np.uint8(MISSING)), first)
    return encode(first, second | lacks_first * np.uint8(ABSENT), phased)
