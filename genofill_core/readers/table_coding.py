"""What the cells of a genotype table mean. Where they could mean two things, we ask."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import ABSENT, ALT, MISSING, NO_CALL, REF, encode
from genofill_core.errors import AmbiguousInput, Answer, InputError
from genofill_core.options import ReadOptions
from genofill_core.readers import letters
from genofill_core.readers.parsed_file import shown

_GAPS = {
    "",
    "NA",
    "N/A",
    "#N/A",
    "NAN",
    "NULL",
    "NONE",
    "<NA>",
    ".",
    "?",
    "-",
    "--",
    "./.",
    ".|.",
    "N",
    "NN",
    "NC",
    "U",
}
_NUMERIC_GAPS = {"-9", "9", "5", "-99", "99", "-999", "999"}
_NUMERIC_CODES = {"-1", "0", "1", "2", "3"}
_NAMED_CODINGS = (["AA", "AB", "BB"], ["A", "H", "B"])
_VCF_CALL = re.compile(r"([01.])([/|])([01.])")
_ENOUGH_CALLS = 200  # of each of two codes, to trust that a third is not merely rare
_HOW = (
    "Give the option table_coding (--table-coding): the codes for no, one and two copies of ALT, such as 0,1,2, or "
    "for the two alleles of haploid samples, such as 1,2. Give the code for a missing call as table_missing "
    "(--table-missing)."
)


@dataclass(frozen=True, eq=False)
class Coding:
    meaning: NDArray[np.uint8]  # for each spelling: its call, or its pair of letters
    is_letters: bool
    gaps: list[int]  # the spellings of a missing call
    codes: list[str]  # for each number of ALTs, unless these are letters
    note: str


def normal(text: str) -> str:
    """Spreadsheets and pandas turn 1 into 1.0, and people type in either case."""
    text = re.sub(r"^\+?(-?\d+)[.,]0+$", r"\1", text.strip().upper().replace("\u2212", "-"))
    return "AB" if text == "BA" else text


def infer_coding(
    texts: list[str], counts: NDArray[np.int64], first_place: list[str], options: ReadOptions, name: str
) -> Coding:
    values = [normal(text) for text in texts]
    codes = [normal(code) for code in re.split(r"\s*[,;]\s*", options.table_coding or "") if code]
    declared = {normal(options.table_missing)} if options.table_missing is not None else set()
    if options.table_coding and (len(set(codes)) != len(codes) or len(codes) not in (2, 3) or declared & set(codes)):
        raise InputError(f"{shown(options.table_coding)} should be two or three codes, none of them missing's. {_HOW}")
    gaps = (_GAPS | declared) - set(codes)
    called = set(values) - gaps
    if not called:
        raise InputError(f"{name} has no genotypes: every cell is missing. Check the export.")

    meaning: list[int | None]
    is_letters = False
    if not codes and all(map(_VCF_CALL.fullmatch, called)):
        meaning = [NO_CALL if value in gaps else _vcf_call(value) for value in values]
        codes = ["0/0", "0/1", "1/1"]
    elif not codes and _are_letters(called, values, counts):
        meaning = [letters.NO_PAIR if value in gaps else letters.pair(value) for value in values]
        is_letters = True
    else:
        if not codes:
            totals = {value: sum(counts[[other == value for other in values]]) for value in called}
            codes, numeric_gap = _infer(totals, declared | gaps & set(values), name)
            gaps |= numeric_gap
        diploid = encode([REF, REF, ALT, MISSING], [REF, ALT, ALT, MISSING], False)
        *calls, gap = (diploid if len(codes) == 3 else encode([REF, ALT, MISSING], ABSENT)).tolist()
        by_value = dict(zip(codes, calls, strict=True)) | dict.fromkeys(gaps, gap)
        meaning = [by_value.get(value) for value in values]

    if None in meaning:
        index = meaning.index(None)
        kind = "a pair of bases" if is_letters else f"one of the codes {', '.join(codes)}"
        raise InputError(
            f"{name}, {first_place[index]}: {shown(texts[index])} is not {kind}. Correct it, remove what is not "
            "a genotype, or, if it marks a missing call, give it as the option table_missing (--table-missing)."
        )
    gap_indexes = [
        index
        for index, value in enumerate(values)
        if value in gaps or (is_letters and meaning[index] == letters.NO_PAIR)
    ]
    kind = "bases" if is_letters else f"{'diploid' if len(codes) == 3 else 'haploid'} codes {', '.join(codes)}"
    missing = " or ".join(shown(texts[index]) for index in gap_indexes)
    note = f"Its cells were read as {kind}" + (f", with {missing} for a missing call." if missing else ".")
    return Coding(np.array(meaning, np.uint8), is_letters, gap_indexes, codes, note)


def _vcf_call(value: str) -> int:
    return int(encode("01.".index(value[0]), "01.".index(value[2]), value[1] == "|"))


def _are_letters(called: set[str], values: list[str], counts: NDArray[np.int64]) -> bool:
    if any(called <= set(codes) for codes in _NAMED_CODINGS) and not called <= {"A", "AA"}:
        return False
    is_pair = [value in called and letters.pair(value) not in (None, letters.NO_PAIR) for value in values]
    return bool(2 * counts[is_pair].sum() > counts[[value in called for value in values]].sum())


def _infer(totals: dict[str, int], gaps: set[str], name: str) -> tuple[list[str], set[str]]:
    """Return the codes, and any number that marks a missing call."""
    most = max(totals, key=totals.__getitem__)
    for codes in _NAMED_CODINGS:
        if most in codes:
            return codes, set()
    # Words and other numbers among these are faults, which the caller points out by their place.
    found = totals.keys() & (_NUMERIC_CODES | _NUMERIC_GAPS) if most in _NUMERIC_CODES else set(totals)
    gap = found & _NUMERIC_GAPS or ({"-1"} if found >= {"-1", "0", "2"} else set())
    gap = gap if len(gap) == 1 else set()
    found, has_gap_code = found - gap, bool(gaps or gap)
    if found == {"1", "2"} and "0" in gaps:
        return ["1", "2"], gap
    if found in ({"0", "1"}, {"1", "2"}) and min(totals[code] for code in found) >= _ENOUGH_CALLS:
        return sorted(found), gap
    if found == {"0", "1", "2"} and has_gap_code:
        return ["0", "1", "2"], gap
    if found == {"0", "2"}:
        return ["0", "1", "2"], gap
    if found == {"-1", "0", "1"} and has_gap_code:
        return ["-1", "0", "1"], gap
    if found == {"0", "1", "2"}:
        raise AmbiguousInput(
            f"{name} holds 0, 1 and 2, which is ambiguous: is 0 missing? If 0, 1 and 2 count ALT alleles, give the "
            "option table_coding=0,1,2 (--table-coding 0,1,2). If 1 and 2 are the alleles of haploid samples and 0 is "
            "missing, give table_coding=1,2 and table_missing=0 (--table-coding 1,2 --table-missing 0).",
            f"What do 0, 1 and 2 mean in {name}?",
            [
                Answer("They count the copies of one allele", {"table_coding": "0,1,2"}),
                Answer("1 and 2 are haploid alleles, and 0 is missing", {"table_coding": "1,2", "table_missing": "0"}),
            ],
        )
    listed = ", ".join(map(shown, sorted(totals, key=lambda value: -totals[value])[:8]))
    raise InputError(f"{name} holds the values {listed}, and their coding is ambiguous. {_HOW}")
