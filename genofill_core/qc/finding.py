"""Something that the user should know, and help with wording it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

_MOST_NAMES = 5


class Finding(NamedTuple):
    level: Literal["info", "warning", "error"]
    code: str
    message: str


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
