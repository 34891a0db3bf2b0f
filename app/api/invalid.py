"""What is wrong with a request, in plain words. A field is named in backticks, where the pages put its label."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from app.api.schemas import PRINTABLE
from jobs_store.vocabulary import USER_NAME_PATTERN

_FAULTS = {
    "missing": "is needed",
    "extra_forbidden": "is not a known field",
    "greater_than": "must be more than {gt:,.15g}",
    "greater_than_equal": "must be at least {ge:,.15g}",
    "less_than": "must be less than {lt:,.15g}",
    "less_than_equal": "must be at most {le:,.15g}",
    "string_too_short": "needs at least {min_length} characters",
    "string_too_long": "can have at most {max_length} characters",
    "string_pattern_mismatch": "is not in the right form",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_parsing": "must be a number",
    "finite_number": "must be a number",
    "bool_parsing": "must be true or false",
    "value_error": "won't do: {error}",
}
_PATTERNS = {
    USER_NAME_PATTERN: "starts with a letter or digit, and has up to 64 letters, digits and . _ @ + - but no space",
    PRINTABLE: "can't hold a line break, a tab or another control character",
}


def describe_invalid(errors: Iterable[Mapping[str, Any]], kind: type[BaseModel] | None = None) -> str:
    """Name the fields but never their values, which may be passwords."""
    return " ".join(dict.fromkeys(_sentence(error, kind) for error in errors))


def _sentence(error: Mapping[str, Any], kind: type[BaseModel] | None) -> str:
    name = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "body")
    subject, limits = "The request" if name == "body" else f"`{name}`", error.get("ctx", {})
    if "pattern" in limits:
        if rule := _PATTERNS.get(limits["pattern"]):
            return f"{subject} {rule}."
        if kind and name in kind.model_fields:
            return f"{subject} {_FAULTS[error['type']]}. {kind.model_fields[name].description}"
    if limits.get("min_length") == 1:
        return f"{subject} can't be empty."
    fault = _FAULTS[error["type"]].format_map(limits) if error["type"] in _FAULTS else f"won't do: {error['msg']}"
    return f"{subject} {fault.removesuffix('.')}."
