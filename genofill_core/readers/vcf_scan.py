"""One pass over whole lines of VCF: find their columns, and decode the plainest calls."""

import numpy as np
from numpy.typing import NDArray

from genofill_core.compiled.kernel import kernel
from genofill_core.data.calls import MISSING, UNPHASED, Calls

# What is found for each record. START, FORMAT and END are offsets into the text.
NUMBER, START, FORMAT, END, COLUMNS, IS_DECODED = range(6)

_TAB, _NEWLINE, _RETURN, _SPACE, _HASH, _COMMA, _DOT, _SLASH, _BAR, _ZERO, _ONE, _LESS, _G, _T = b"\t\n\r #,./|01<GT"


def scan(text: bytes, n_samples: int) -> tuple[NDArray[np.int64], bytes, Calls, int]:
    """Return the records' facts, their first 8 columns, their calls where decoded, and the number of lines.

    It stops after the first record that has the wrong number of columns.
    """
    if not text.endswith(b"\n"):
        raise ValueError("the text must end in a newline")
    most = len(text) // (n_samples + 8) + 1
    lines = np.empty((most, 6), np.int64)
    fixed = np.empty(len(text), np.uint8)
    calls = np.empty((most, n_samples), np.uint8)
    n_records, n_fixed, n_lines = _scan(np.frombuffer(text, np.uint8), lines, fixed, calls)
    return lines[:n_records], fixed[:n_fixed].tobytes(), calls[:n_records], n_lines


@kernel
def _scan(
    text: NDArray[np.uint8], lines: NDArray[np.int64], fixed: NDArray[np.uint8], calls: Calls
) -> tuple[int, int, int]:
    n_samples = calls.shape[1]
    at = n_records = n_fixed = n_lines = 0
    while at < len(text):
        n_lines += 1
        start, columns, has_one_alt, kept = at, 1, True, n_fixed
        while columns < 9 and text[at] != _NEWLINE:
            byte = text[at]
            if columns == 5 and byte != _TAB:
                is_whole = text[at - 1] == _TAB and text[at + 1] == _TAB
                is_placeholder = byte == _LESS or (is_whole and (byte == _DOT or byte == _ZERO))  # noqa: SIM109
                has_one_alt &= not (byte == _COMMA or is_placeholder)
            columns += byte == _TAB
            fixed[n_fixed] = _NEWLINE if columns == 9 else byte
            n_fixed += 1
            at += 1
        format_at, end = at, at + 2 + 4 * n_samples
        is_decoded = (
            has_one_alt
            and columns == 9
            and end < len(text)
            and text[at] == _G
            and text[at + 1] == _T
            and (text[end] == _NEWLINE or (text[end] == _RETURN and text[end + 1] == _NEWLINE))
            and _decode(text[at + 2 : end], calls[n_records])
        )
        if is_decoded:
            columns += n_samples
            at = end + (text[end] == _RETURN)
        else:
            while text[at] != _NEWLINE:
                columns += text[at] == _TAB
                at += 1
            end = at
            while end > start and text[end - 1] <= _SPACE:
                columns -= text[end - 1] == _TAB
                end -= 1
        at += 1
        if end == start:
            n_fixed = kept
            continue
        line = lines[n_records]
        line[NUMBER], line[START], line[FORMAT], line[END] = n_lines, start, format_at, end
        line[COLUMNS], line[IS_DECODED] = columns, is_decoded
        n_records += 1
        if columns != 9 + n_samples or text[start] == _HASH:
            break
    return n_records, n_fixed, n_lines


@kernel
def _decode(text: NDArray[np.uint8], calls: Calls) -> bool:
    """Decode a tab and three characters for each sample. It has no branches, so that it is vectorised."""
    is_plain = True
    for sample in range(len(calls)):
        tab, one, bar, two = text[4 * sample], text[4 * sample + 1], text[4 * sample + 2], text[4 * sample + 3]
        is_plain &= (tab == _TAB) & ((bar == _BAR) | (bar == _SLASH))
        is_plain &= (one == _ZERO) | (one == _ONE) | (one == _DOT)
        is_plain &= (two == _ZERO) | (two == _ONE) | (two == _DOT)
        first = np.uint8(MISSING if one == _DOT else one & 1)
        second = np.uint8(MISSING if two == _DOT else two & 1)
        calls[sample] = first | second << 2 | (UNPHASED if (bar == _SLASH) & (one != two) else 0)
    return is_plain
