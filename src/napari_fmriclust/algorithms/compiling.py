"""numba, with its cache wherever one can be written."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(*, fastmath: bool = False) -> Callable[[Function], Function]:
    """Compile a function on its first call. It frees Python's lock while it runs."""

    def decorate(function: Function) -> Function:
        jit = partial(njit, nogil=True, fastmath=fastmath, error_model="numpy")
        try:
            return cast(Function, jit(cache=True)(function))
        except RuntimeError:  # neither the package's folder nor the user's home is writable
            return cast(Function, jit()(function))

    return decorate
