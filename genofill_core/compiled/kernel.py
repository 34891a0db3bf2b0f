"""The one way in which we compile a function."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

from genofill_core.compiled.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL. Nothing checks bounds, so the caller must."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = KernelCache(function)  # what cache=True does, with Numba's own class
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A kernel's helper that is too small and too hot to pay for a call."""
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, _nrt=False)(function))
