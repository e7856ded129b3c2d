"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba on first call, releasing the GIL, and cache the result where that is possible.

    This imports numba, so import a module of kernels only where it is used. A cached kernel does not notice
    changes in other files, so keep a kernel and those that it calls in one.
    """
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be added up in any order, which lets a dot product use vector instructions."""
    return _compile(function, fastmath={"reassoc"})


def _compile(function: Function, **options: Any) -> Function:
    import numba

    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # A read-only install, with no writable cache folder.
        return cast(Function, numba.njit(**options)(function))
