"""Open a file with htslib, through cyvcf2."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import cyvcf2

_LOG_OFF = 0


@contextmanager
def open_records(path: Path) -> Iterator[Any]:
    """htslib finds URLs and options in file names, so it gets an open file."""
    cyvcf2.cyvcf2.set_htslib_log_level(_LOG_OFF)  # our own messages say more
    with path.open("rb") as file, closing(cyvcf2.VCF(file.fileno())) as records:
        yield records
