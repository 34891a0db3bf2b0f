"""The one way in which we compile a function."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL. Nothing checks bounds, so the caller must."""
    return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
