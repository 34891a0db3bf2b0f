"""A cache of compiled kernels that can't go stale.

Numba stamps an entry with the kernel's own file only. But a kernel holds the constants and helpers that it imported,
and checks no bounds, so old code would corrupt memory. Our stamp covers all of the package that a kernel can see.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from numba.core import caching

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(
    rb"^\s*(?:from (genofill_core[\w.]*) import (\([^)]*\)|.*)|import (genofill_core[\w.]*))", re.MULTILINE
)


def sources_of(path: Path) -> list[Path]:
    """Return the file, and all those of the package that it imports, however indirectly."""
    found, waiting = {path}, [path]
    while waiting:
        new = _read(waiting.pop())[1] - found
        found |= new
        waiting += new
    return sorted(found)


@cache
def _read(path: Path) -> tuple[bytes, frozenset[Path]]:
    """Return a file's digest, and the files that it imports."""
    text = path.read_bytes()
    return hashlib.sha256(text).digest(), frozenset(filter(None, map(_file_of, _imported(text))))


def _imported(text: bytes) -> Iterator[bytes]:
    for parent, names, module in _IMPORT.findall(text):
        yield parent or module
        if (file := _file_of(parent)) and file.name == "__init__.py":
            yield from (parent + b"." + name for name in re.findall(rb"\w+", names))


@cache
def _file_of(module: bytes) -> Path | None:
    stem = _ROOT.joinpath(*module.decode().split("."))
    return next((path for path in (Path(f"{stem}.py"), stem / "__init__.py") if path.is_file()), None)


@cache
def _stamp(file_name: str) -> str:
    return hashlib.sha256(b"".join(_read(path)[0] for path in sources_of(Path(file_name)))).hexdigest()[:16]


class _Stamped:
    _py_file: str

    def get_disambiguator(self) -> str:
        """It is part of the files' names, so that two versions that share a folder never write the same file."""
        return _stamp(self._py_file)


class _ReadOnly(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Where nothing can be written, what was compiled at installation is still used."""

    def ensure_cache_path(self) -> None:
        pass


class _Results(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes: ClassVar[list[type]] = [
        type(place.__name__, (_Stamped, place), {})
        for place in (
            caching.UserProvidedCacheLocator,
            caching.InTreeCacheLocator,
            caching.UserWideCacheLocator,
            _ReadOnly,
        )
    ]


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Results

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a read-only or full disk costs only the next start's time
            current = self._impl.filename_base
            for path in Path(self.cache_path).glob(f"{current.rpartition('-')[0]}-*.nb[ic]"):
                if not path.name.startswith(current):
                    path.unlink(missing_ok=True)
            super().save_overload(signature, compiled)
