"""What the cells of a genotype table mean. Where they could mean two things, we ask."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from genofill_core.data.calls import ABSENT, ALT, KNOWN_COUNT, MISSING, NO_CALL, PLOIDY, REF, encode
from genofill_core.errors import AmbiguousInput, Answer, InputError
from genofill_core.options import ReadOptions
from genofill_core.readers import letters
from genofill_core.readers.parsed_file import shown

_GAP_WORDS = "NA N/A #N/A NAN NULL NONE <NA> . ? - -- --- ./. .|. N NN NC NOCALL U"
GAPS = {"", *_GAP_WORDS.split()}
_NUMERIC_GAPS = {"-9", "9", "5", "-99", "99", "-999", "999"}
_NUMERIC_CODES = {"-1", "0", "1", "2", "3"}
_NAMED_CODINGS = (("AA", "AB", "BB"), ("A", "H", "B"))
_VCF_CALL = re.compile(r"([01.])([/|])([01.])")
_ENOUGH_CALLS = 200  # of each of two codes, to trust that a third is not merely rare
_HOW = (
    "Give the option table_coding (--table-coding): the codes for no, one and two copies of ALT, such as 0,1,2, or "
    "for the two alleles of haploid samples, such as 1,2. Give the code for a missing call as table_missing "
    "(--table-missing)."
)


HOM_REF, HET, HOM_ALT, HAS_REF, HAS_ALT = encode(
    [REF, REF, ALT, REF, ALT], [REF, ALT, ALT, MISSING, MISSING], False
).tolist()


@dataclass(frozen=True, eq=False)
class Codes:
    by_count: tuple[str | None, ...]  # for each number of ALTs: three codes, or a haploid's two. None can't be written
    others: Mapping[str, int] = field(default_factory=dict)  # further codes, with their calls
    counts_b: bool = False  # ALT is what the array's maker calls allele B

    def calls(self) -> dict[str, int]:
        is_diploid = len(self.by_count) == 3
        calls = [HOM_REF, HET, HOM_ALT] if is_diploid else encode([REF, ALT], ABSENT).tolist()
        # Of two counts with one code, as a backcross has, the lower is meant.
        named = {code: call for code, call in reversed(list(zip(self.by_count, calls, strict=True))) if code}
        return {**self.others, **named}


A_AND_B = Codes(("AA", "AB", "BB"), counts_b=True)
_INTERCROSS = Codes(("A", "H", "B"), {"D": HAS_REF, "C": HAS_ALT})  # R/qtl's "not B" and "not A"


@dataclass(frozen=True, eq=False)
class Coding:
    meaning: NDArray[np.uint8]  # for each spelling: its call, or its pair of letters
    gaps: list[int]  # the spellings of a call that is missing, wholly or by half
    codes: Codes | None  # None for letters
    note: str


def normal(text: str) -> str:
    """Spreadsheets and pandas write 1 as 1.0, and people type in either case."""
    text = re.sub(r"^\+?(-?\d+)[.,]0+$", r"\1", text.strip().upper().replace("\u2212", "-"))
    return "AB" if text == "BA" else text


def are_calls(cells: Iterable[str], options: ReadOptions) -> bool:
    """Whether most of the different values could be calls. Cells that are all missing could."""
    values = {normal(cell) for cell in set(cells)} - GAPS - _NUMERIC_GAPS - {normal(options.table_missing or "")}
    known = {*_NUMERIC_CODES, *_NAMED_CODINGS[0], *_NAMED_CODINGS[1], *_declared_codes(options)}
    n_calls = sum(bool(one in known or letters.pair(one) is not None or _VCF_CALL.fullmatch(one)) for one in values)
    return 2 * n_calls > len(values) or not values or _two_parents(values) is not None


def share_of_calls(columns: Iterable[list[str]], options: ReadOptions) -> float:
    """Return the share of the columns that could hold calls. Those that show nothing count only if all do."""
    filled = [column for column in columns if any(column)]
    telling = [column for column in filled if {normal(cell) for cell in set(column)} - GAPS] or filled
    return sum(are_calls(column, options) for column in telling) / max(1, len(telling))


def infer_coding(
    texts: list[str],
    counts: NDArray[np.int64],
    first_place: Mapping[int, str],
    options: ReadOptions,
    name: str,
    codes: Codes | None,
    is_cross: bool,
) -> Coding:
    """`codes` are the layout's own, which the option overrules. `is_cross` allows R/qtl's partial codes."""
    values = [normal(text) for text in texts]
    declared = {normal(options.table_missing)} if options.table_missing is not None else set()
    if options.table_coding:
        given = _declared_codes(options)
        if len(set(given)) != len(given) or len(given) not in (2, 3) or declared & set(given):
            raise InputError(
                f"{shown(options.table_coding)} should be two or three codes, none of them missing's. {_HOW}"
            )
        codes = codes if codes and codes.by_count == given else Codes(given)
    gaps = (GAPS - (codes.calls().keys() if codes else set())) | declared
    totals = {value: int(counts[[other == value for other in values]].sum()) for value in set(values) - gaps}
    totals = {value: total for value, total in totals.items() if total}
    if not totals.keys() - {code for code, call in (codes.others if codes else {}).items() if call == NO_CALL}:
        raise InputError(f"{name} has no genotypes: every cell is missing. Check the export.")

    if not codes and all(map(_VCF_CALL.fullmatch, totals)):
        codes = Codes(("0/0", "0/1", "1/1"), {value: _vcf_call(value) for value in totals})
    elif not codes and is_cross and {"A", "H", "B"} <= totals.keys():
        codes = _INTERCROSS
    elif not codes and not _are_letters(totals):
        codes, numeric_gap = _infer(totals, declared | gaps & set(values), name)
        gaps |= numeric_gap
    if codes:
        by_value, gap = codes.calls(), NO_CALL if len(codes.by_count) == 3 else int(encode(MISSING, ABSENT))
        read = [by_value.get(value) if value in totals and value not in gaps else gap for value in values]
        listed = ", ".join(_in_one_line(code) for code in dict.fromkeys(codes.by_count) if code)
    else:
        read, gap = [letters.pair(value) if value in totals else letters.NO_PAIR for value in values], letters.NO_PAIR
    if None in read:
        index = read.index(None)
        raise InputError(
            f"{name}, {first_place[index]}: {shown(texts[index])} is not "
            f"{f'one of the codes {listed}' if codes else 'a pair of bases'}. Correct it, remove what is not "
            "a genotype, or, if it marks a missing call, give it as the option table_missing (--table-missing)."
        )
    meaning = np.array(read, np.uint8)
    is_open = KNOWN_COUNT[meaning] < PLOIDY[meaning] if codes else letters.IS_OPEN[meaning]
    kind = f"{'diploid' if len(codes.by_count) == 3 else 'haploid'} codes {listed}" if codes else "bases"
    missing = " or ".join(
        shown(_in_one_line(texts[index])) for index in np.flatnonzero((meaning == gap) & (counts > 0))
    )
    note = f"Its cells were read as {kind}" + (f", with {missing} for a missing call." if missing else ".")
    return Coding(meaning, np.flatnonzero(is_open & (counts > 0)).tolist(), codes, note)


def _in_one_line(code: str) -> str:
    return code.replace("\n", " over ")


def _declared_codes(options: ReadOptions) -> tuple[str, ...]:
    return tuple(normal(code) for code in re.split(r"\s*[,;]\s*", options.table_coding or "") if code)


def _vcf_call(value: str) -> int:
    return int(encode("01.".index(value[0]), "01.".index(value[2]), value[1] == "|"))


def _are_letters(totals: dict[str, int]) -> bool:
    if any(totals.keys() <= set(codes) for codes in _NAMED_CODINGS) and not totals.keys() <= {"A", "AA"}:
        return False
    if {"B", "H", "BB", "AB"}.intersection(sorted(totals, key=totals.__getitem__)[-2:]):
        return False
    n_pairs = sum(total for value, total in totals.items() if letters.pair(value) not in (None, letters.NO_PAIR))
    return 2 * n_pairs > sum(totals.values())


def _two_parents(values: Iterable[str]) -> Codes | None:
    """A cross may be coded by its parents' initials, as in BB, BR and RR."""
    found = set(values)
    codings = ((2 * code[0], code, 2 * code[1]) for code in found if re.fullmatch("[A-Z]{2}", code))
    return next((Codes(codes) for codes in codings if len(found) == 3 and set(codes) == found), None)


def _infer(totals: dict[str, int], gaps: set[str], name: str) -> tuple[Codes, set[str]]:
    """Return the codes, and any number that marks a missing call."""
    most = max(totals, key=totals.__getitem__)
    if parents := _two_parents(totals):
        return A_AND_B if parents.by_count == A_AND_B.by_count else parents, set()
    for codes in _NAMED_CODINGS:
        if most in codes:
            return Codes(codes, counts_b=True), set()
    # Words and other numbers among these are faults, which the caller points out by their place.
    found = totals.keys() & (_NUMERIC_CODES | _NUMERIC_GAPS) if most in _NUMERIC_CODES else set(totals)
    gap = found & _NUMERIC_GAPS or ({"-1"} if found >= {"-1", "0", "2"} else set())
    gap = gap if len(gap) == 1 else set()
    found, has_gap_code = found - gap, bool(gaps or gap)
    if found == {"1", "2"} and "0" in gaps:
        return Codes(("1", "2")), gap
    if found in ({"0", "1"}, {"1", "2"}) and min(totals[code] for code in found) >= _ENOUGH_CALLS:
        return Codes(tuple(sorted(found))), gap
    if found == {"0", "1", "2"} and has_gap_code:
        return Codes(("0", "1", "2")), gap
    if found == {"0", "2"}:
        return Codes(("0", "1", "2")), gap
    if found == {"-1", "0", "1"} and has_gap_code:
        return Codes(("-1", "0", "1")), gap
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
    message = f"{name} holds the values {listed}, and their coding is ambiguous. {_HOW}"
    if choices := _readings(found):
        raise AmbiguousInput(message, f"What do {', '.join(sorted(found))} mean in {name}?", choices)
    raise InputError(message)


def _readings(found: set[str]) -> list[Answer]:
    """The codings that could have given these values."""
    choices = []
    for codes in (("0", "1", "2"), ("-1", "0", "1"), ("1", "2", "3"), ("0", "1"), ("1", "2")):
        rest = found - set(codes)
        if rest <= {"-1", "0", "3"} and len(rest) <= 1 and len(found & set(codes)) >= min(2, len(found)):
            meant = "are none, one and two copies of one allele" if len(codes) == 3 else "are haploid alleles"
            label = f"{', '.join(codes[:-1])} and {codes[-1]} {meant}" + "".join(
                f", and {one} is missing" for one in rest
            )
            missing = {"table_missing": min(rest)} if rest else {}
            choices.append(Answer(label, {"table_coding": ",".join(codes), **missing}))
    if not choices and len(found) == 2 and not any(re.search("[,;]", one) for one in found):
        one, other = sorted(found)
        choices.append(Answer(f"{one} and {other} are haploid alleles", {"table_coding": f"{one},{other}"}))
        choices.append(Answer(f"{one} and {other} are homozygotes", {"table_coding": f"{one},H,{other}"}))
    return choices
