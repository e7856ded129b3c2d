"""The one way in which loops are compiled."""

import hashlib
import linecache
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba on first call, releasing the GIL, and cache the result where that is possible.

    This imports numba, so import a module of kernels only where it is used. A kernel may use the kernels, constants
    and named tuples that its file imports by name, and is compiled again when one of them changes.
    """
    return _compile(function)


def summing_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be added up in any order, which lets a dot product use vector instructions."""
    return _compile(function, fastmath={"reassoc"})


def _compile(function: Function, **options: Any) -> Function:
    import numba

    options |= {"nogil": True, "error_model": "numpy"}
    # numba builds callees and constants into a kernel, yet watches only the kernel's own file. It names the cache
    # after the function, so a name that depends on the rest makes it look for another cache when that changes.
    built_in = "\n".join([repr(options), *_describe_globals(function.__globals__, {function.__module__})])
    function.__qualname__ += "_" + hashlib.sha256(built_in.encode()).hexdigest()[:12]
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # A read-only install, with no writable cache folder.
        return cast(Function, numba.njit(**options)(function))


def _describe_globals(namespace: dict[str, Any], seen: set[str]) -> Iterator[str]:
    """Text that changes with whatever compiled code can take from a module. `seen` names the modules described."""
    for name, value in namespace.items():
        if not name.startswith("__"):
            yield from (f"{name}: {text}" for text in _describe(value, seen))


def _describe(value: Any, seen: set[str]) -> Iterator[str]:
    from numba.extending import is_jitted

    if is_jitted(value):
        callee = value.py_func
        yield f"{callee.__module__}.{callee.__name__}"
        if callee.__module__ not in seen:
            seen.add(callee.__module__)
            yield "".join(linecache.getlines(callee.__code__.co_filename, callee.__globals__))
            yield from _describe_globals(callee.__globals__, seen)
    elif isinstance(value, ModuleType):
        yield "".join(linecache.getlines(getattr(value, "__file__", None) or "", vars(value)))
    elif isinstance(value, tuple):
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, type) and issubclass(value, tuple):
        yield f"{value.__module__}.{value.__name__}{getattr(value, '_fields', ())}"
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
        yield repr(value)
