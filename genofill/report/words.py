"""How figures and names read in the report."""

from genofill.quality import MafBin

UNDEFINED = "\N{EN DASH}"
R2 = "R\N{SUPERSCRIPT TWO}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float | None, digits: int = 1) -> str:
    return UNDEFINED if share is None else f"{_short_of_one(share, digits + 2):.{digits}%}"


def decimal(value: float | None, digits: int = 2) -> str:
    return UNDEFINED if value is None else f"{_short_of_one(value, digits):.{digits}f}"


def _short_of_one(value: float, digits: int) -> float:
    """Rounding up to 1 would claim that nothing is wrong."""
    return min(value, 1 - 0.1**digits) if value < 1 else value


def maf_label(maf_bin: MafBin) -> str:
    high = f"{maf_bin.high * 100:g}%"
    return f"{maf_bin.low * 100:g}\N{EN DASH}{high}" if maf_bin.low else f"\N{LESS-THAN OR EQUAL TO}{high}"


def clip(value: object, length: int = 80) -> str:
    text = str(value)
    return text if len(text) <= length else text[: length - 1] + "\N{HORIZONTAL ELLIPSIS}"


def some_of(names: list[str], shown: int = 3) -> str:
    """Gives "a, b and c", or "a, b, c and 7 more"."""
    parts = [clip(name) for name in names[:shown]]
    if len(names) > shown:
        parts.append(f"{len(names) - shown:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
