"""The alleles of PLINK text: one byte each while the file is read, and calls once its coding is known."""

import re
import string
from collections import defaultdict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genofill_core.data.calls import MISSING, Calls, encode
from genofill_core.data.genotypes import NO_ALT
from genofill_core.errors import InputError
from genofill_core.readers.parsed_file import shown
from genofill_core.readers.words import Words

Symbols = NDArray[np.uint8]  # an allele of one character is that character; longer ones are numbered within their site

_GAP, _FIRST_LONG, _NO_SYMBOL = 0, 128, 255
_ZERO, _ONE, _TWO, _NINE, _DASH = b"0129-"
_GAPS, _LONG_GAPS = set(b"0N-.?"), ("NA", "-9", "00", "--")
_CAPITALS = np.full(256, _NO_SYMBOL, np.uint8)
for _character in string.ascii_letters + string.digits + "-+*.?":
    _CAPITALS[ord(_character)] = ord(_character.upper())
_ALLELE = re.compile(r"[A-Z0-9<][A-Z0-9_:.>]*")


class Alleles:
    def __init__(self, name: str) -> None:
        self._name = name
        self._long: dict[int, list[str]] = defaultdict(list)
        self._pairs = np.zeros(1 << 16, bool)

    def symbols(self, words: Words, number: int, site: int | None = None) -> Symbols:
        """Without `site`, the words are one sample's, two for each site."""
        symbols = _CAPITALS.take(words.initials)
        for index, text in words.longer():
            symbols[index] = self._long_symbol(text.upper(), index // 2 if site is None else site, number)
        return self._checked(symbols, words.initials, number)

    def compound_symbols(self, characters: NDArray[np.uint8], number: int) -> Symbols:
        return self._checked(_CAPITALS.take(characters), characters, number)

    def _long_symbol(self, text: str, site: int, number: int) -> int:
        if text in _LONG_GAPS:
            return ord("?")
        known = self._long[site]
        if text not in known:
            if not _ALLELE.fullmatch(text):
                raise self._no_allele(text, number)
            if _FIRST_LONG + len(known) == _NO_SYMBOL:
                raise InputError(
                    f"{self._name}, line {number}: marker {site + 1} has over {len(known)} alleles, so it holds no "
                    "genotypes. Remove columns of other data."
                )
            known.append(text)
        return _FIRST_LONG + known.index(text)

    def _checked(self, symbols: Symbols, characters: NDArray[np.uint8], number: int) -> Symbols:
        if symbols.max() == _NO_SYMBOL:
            raise self._no_allele(chr(characters[symbols.argmax()]), number)
        self._pairs[symbols.view("<u2")] = True
        return symbols

    def _no_allele(self, text: str, number: int) -> InputError:
        return InputError(
            f"{self._name}, line {number}: {shown(text)} is not an allele such as A, AT or 1, nor 0 for a missing "
            "one. Correct that line, or export the file again."
        )

    def is_numeric(self) -> bool:
        pairs = np.flatnonzero(self._pairs)
        return not any(chr(one).isalpha() for one in {*pairs >> 8, *pairs & 255} - _GAPS if one < _FIRST_LONG)

    def coding(self) -> "Coding":
        """Decide, from all the genotypes seen, which symbols mean a missing allele."""
        pairs = self._pairs.reshape(256, 256)
        pairs = pairs | pairs.T
        seen = set(np.flatnonzero(pairs.any(axis=0)).tolist())
        real, meaning = seen - _GAPS, np.arange(256, dtype=np.uint8)
        meaning[list(_GAPS)] = _GAP
        if real <= {_ONE, _TWO, _NINE}:
            real, meaning[_NINE] = real - {_NINE}, _GAP
            if real == {_ONE} and _ZERO in seen:  # PLINK's --recode 01
                real, meaning[[_ZERO, _ONE]] = {_ONE, _TWO}, (_ONE, _TWO)
            elif pairs[_ZERO, list(real)].any():
                raise InputError(
                    f"{self._name} pairs the allele 0 with 1 or 2, so 0 may be an allele or a missing one. Write the "
                    "alleles as 1 and 2, and a missing call as 0 0."
                )
        elif _ZERO in seen or pairs[_DASH, list(real)].any():
            meaning[_DASH] = _DASH  # something else stands for a gap, so this is a deletion
        codes = next((pair for pair in (b"12", b"AB") if real == set(pair)), None)
        return Coding(meaning, sorted(set(meaning[list(seen)].tolist()) - {_GAP}), codes, self._long)


class Coding:
    def __init__(self, meaning: Symbols, symbols: list[int], codes: bytes | None, long: dict[int, list[str]]) -> None:
        self._meaning, self._codes, self._long = meaning, codes, long
        self._symbols = np.array([*symbols, _NO_SYMBOL, _NO_SYMBOL], np.uint8)

    def calls(self, symbols: Symbols, first_site: int) -> tuple[pl.DataFrame, Calls]:
        """From (sites, 2 x samples), return "ref" and "alt", and a row of calls for each ALT."""
        symbols = self._meaning.take(symbols)
        ranked = self._ranked(symbols)
        listed = ranked != _NO_SYMBOL
        names = [
            [chr(one) if one < _FIRST_LONG else self._long[site][one - _FIRST_LONG] for one in own[:count]]
            for site, (own, count) in enumerate(zip(ranked.tolist(), listed.sum(axis=1), strict=True), first_site)
        ]
        alleles = {
            "ref": [own[0] if own else NO_ALT for own in names],
            "alt": [",".join(own[1:]) or NO_ALT for own in names],
        }
        listed[:, 0], listed[:, 1] = False, True
        sites, ranks = np.nonzero(listed)
        rows = symbols[sites]
        is_alt = (rows == ranked[sites, ranks, None]).view(np.uint8) + (rows == _GAP) * np.uint8(MISSING)
        return pl.DataFrame(alleles), encode(is_alt[:, 0::2], is_alt[:, 1::2], False)

    def _ranked(self, symbols: Symbols) -> Symbols:
        """Return each site's alleles, the commonest first as in PLINK. Codes such as 1 and 2 keep their own order."""
        if self._codes:
            return np.tile(np.frombuffer(self._codes, np.uint8), (len(symbols), 1))
        counts = np.zeros((len(symbols), len(self._symbols)), np.int32)
        for index, symbol in enumerate(self._symbols[:-2]):
            counts[:, index] = (symbols == symbol).view(np.uint8).sum(axis=1, dtype=np.int32)
        if _DASH in self._symbols:  # beside two other alleles, it is a gap after all
            crowded = (counts > 0).sum(axis=1) > 2
            symbols[crowded[:, None] & (symbols == _DASH)] = _GAP
            counts[crowded[:, None] & (self._symbols == _DASH)] = 0
        order = np.argsort(-counts, axis=1, kind="stable")
        return np.where(np.take_along_axis(counts, order, axis=1) > 0, self._symbols[order], np.uint8(_NO_SYMBOL))
