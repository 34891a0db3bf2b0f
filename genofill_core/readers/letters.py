"""Genotypes that are written as letters, such as AG, in consumer files, HapMap and tables."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import ABSENT, ALT, MISSING, REF, Calls, encode
from genofill_core.data.genotypes import NO_ALT

SYMBOLS = "ACGTDI"
UNKNOWN, NO_COPY = 6, 7  # the symbols of a missing allele and of a haploid call's second
PHASED = 64
# A pair is a genotype in one byte: first symbol + 8 x second symbol + PHASED.
NO_PAIR = UNKNOWN + 8 * UNKNOWN
IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}

_PAIRS = np.arange(2 * PHASED)
FIRST, SECOND = _PAIRS & 7, _PAIRS >> 3 & 7
_SEEN = ((1 << FIRST | 1 << SECOND) & (1 << UNKNOWN) - 1).astype(np.uint8)
IS_OPEN = (FIRST == UNKNOWN) | (SECOND == UNKNOWN)
_COMPLEMENT = np.array([3, 2, 1, 0, 4, 5, UNKNOWN], np.uint8)
_SPELLING = re.compile(r"([ACGTDIN0.?-])(?:([/|:_ ]?)([ACGTDIN0.?-]))?")


def _is_alt(symbols: NDArray[np.int64]) -> NDArray[np.int64]:
    alt = np.arange(UNKNOWN + 1)[:, None]
    return np.select([symbols == UNKNOWN, symbols == NO_COPY, symbols == alt], [MISSING, ABSENT, ALT], REF)


_CALLS = encode(_is_alt(FIRST), _is_alt(SECOND), _PAIRS >= PHASED)  # by ALT symbol (UNKNOWN for none) and pair


def symbol(letter: str) -> int:
    return SYMBOLS.index(letter) if len(letter) == 1 and letter in SYMBOLS else UNKNOWN


def pair(text: str, lone_is_haploid: bool = False) -> int | None:
    """Return None if the text is no genotype. In tables, a lone letter is a homozygote or an IUPAC code."""
    text = text.strip().upper()
    if not (match := _SPELLING.fullmatch(IUPAC.get(text, text))):
        return None
    first = symbol(match[1])
    second = symbol(match[3]) if match[3] else NO_COPY if lone_is_haploid else first
    return first + 8 * second + PHASED * (match[2] == "|")


def on_strand_of(pairs: NDArray[np.uint8], named: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the alleles that a manifest names on the strand of the calls, or UNKNOWN where they fit neither."""
    seen, found = np.bitwise_or.reduce(_SEEN[pairs], axis=1), np.full_like(named, UNKNOWN)
    for alleles in (_COMPLEMENT[named], named):
        fits = seen & ~_SEEN[alleles[:, 0] + 8 * alleles[:, 1]] == 0
        found[fits] = alleles[fits]
    return np.sort(found, axis=1)  # as alleles that only the calls show are


def without_dashes(text: str, other: str) -> str:
    """Respell a call at a HapMap marker that has - and `other` as alleles. TASSEL writes their heterozygote as 0."""
    return (f"{other}-" if text.strip() == "0" else text).replace("-", "D").replace("+", "I")


def with_dashes(texts: list[str]) -> list[str]:
    is_short = any(text.strip().upper() in tuple(SYMBOLS) for text in texts)
    dashed = [text.replace("D", "-").replace("I", "+") if pair(text) is not None else text for text in texts]
    return ["0" if is_short and len(new) == 2 and new != old else new for old, new in zip(texts, dashed, strict=True)]


def letter_calls(pairs: NDArray[np.uint8], named: NDArray[np.uint8]) -> tuple[pl.DataFrame, Calls]:
    """Return each marker's "ref" and "alt", and a row of calls for each ALT.

    `pairs` is (markers, samples). `named` is (markers, 2): the symbols that the file gives as its alleles, or UNKNOWN.
    """
    seen = np.bitwise_or.reduce(_SEEN[pairs], axis=1) | _SEEN[named[:, 0] + 8 * named[:, 1]]
    present = (seen[:, None] >> np.arange(UNKNOWN + 1) & 1).astype(bool)
    ref = np.where(named[:, 0] != UNKNOWN, named[:, 0], np.where(seen > 0, present.argmax(axis=1), UNKNOWN))
    present[np.arange(len(ref)), ref] = False
    others = present @ (1 << np.arange(UNKNOWN + 1))
    present[:, UNKNOWN] = others == 0
    marker, alt = np.nonzero(present)
    alts = [",".join(s for bit, s in enumerate(SYMBOLS) if mask >> bit & 1) or NO_ALT for mask in range(1 << UNKNOWN)]
    alleles = pl.DataFrame({"ref": pl.Series([*SYMBOLS, "N"]).gather(ref), "alt": pl.Series(alts).gather(others)})
    return alleles, _CALLS[alt[:, None], pairs[marker]]


def spell_genotypes(alleles: pl.DataFrame, texts: list[str]) -> pl.DataFrame:
    """Return TableLayout's "text_" columns for each "ref" and "alt". `texts` gains the spellings that it lacks."""
    return pl.DataFrame(
        spell(alleles[first] + alleles[second], texts).alias(f"text_{count}")
        for count, (first, second) in enumerate([("ref", "ref"), ("ref", "alt"), ("alt", "alt")])
    )


def spell(genotypes: pl.Series, texts: list[str]) -> pl.Series:
    model = next((text.strip() for text in texts if (one := pair(text)) is not None and not IS_OPEN[one]), "NN")
    codes = {bases: code for code, bases in IUPAC.items()}
    indexes = {}
    for bases in genotypes.drop_nulls().unique().sort():
        if len(bases) == 2 and set(bases) <= set(SYMBOLS):
            same = {pair(bases), pair(bases[::-1])}
            if same.isdisjoint(map(pair, texts)):
                short = bases[0] if bases[0] == bases[1] else codes.get("".join(sorted(bases)), bases)
                new = short if len(model) == 1 else model[1:-1].replace("|", "/").join(bases)
                texts.append(new.lower() if model.islower() else new)
            indexes[bases] = next(index for index, text in enumerate(texts) if pair(text) in same)
    return genotypes.replace_strict(indexes, default=None, return_dtype=pl.UInt8)
