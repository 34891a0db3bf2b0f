"""The errors that are the user's to fix."""

from collections.abc import Sequence
from typing import NamedTuple


class InputError(Exception):
    """Says what is wrong, where, and what to do. It is shown without a traceback; any other error is a bug."""


class Answer(NamedTuple):
    label: str
    options: dict[str, str]  # the job options that give this answer


class AmbiguousInput(InputError):
    """A doubt that an option resolves. The message stands alone; a page may show the choices as buttons instead."""

    def __init__(self, message: str, question: str, choices: Sequence[Answer]) -> None:
        super().__init__(message)
        self.question, self.choices = question, list(choices)

    def __reduce__(self) -> tuple[type["AmbiguousInput"], tuple[str, str, list[Answer]]]:
        return type(self), (str(self), self.question, self.choices)
