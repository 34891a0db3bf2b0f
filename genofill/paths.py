"""Files as a caller names them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from genofill_core.errors import InputError

DATA_DIR_VARIABLE, DEFAULT_DATA_DIR = "GENOFILL_DATA_DIR", "genofill-data"

Location = str | Path
Files = Location | Sequence[Location]


def existing_files(files: Location | Iterable[Location]) -> list[Path]:
    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    for path in paths:
        if path.is_dir() or not path.exists():
            raise InputError(f"{path} is a folder. Name its files." if path.is_dir() else f"There is no file {path}.")
    return paths
