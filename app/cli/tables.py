"""Plain tables for the terminal, which stay whole when they are piped."""

from collections.abc import Iterable, Sequence

import click


def echo_table(headings: Sequence[str], rows: Iterable[Sequence[object]], right_from: int | None = None) -> None:
    """The columns from `right_from` on are aligned on the right."""
    lines = [list(headings), *([_text(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ("<" * (right_from or len(widths))).ljust(len(widths), ">")
    for line in lines:
        click.echo("  ".join(map("{:{}{}}".format, line, sides, widths)).rstrip())


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else str(value)
