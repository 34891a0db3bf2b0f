"""What a user may have to tell the readers."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    table_coding: str | None = None  # the codes for no, one and two ALTs ("0,1,2"), or for REF and ALT ("1,2")
    table_missing: str | None = None
    table_samples: Literal["rows", "columns"] | None = None
