"""Thread pools, and BLAS held to one thread."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import copy_context
from functools import cache
from threading import Lock, local
from typing import Any, TypeVar

from riskset.errors import DataError

Item = TypeVar("Item")
Result = TypeVar("Result")

_pool = local()
_lock = Lock()
_holders: list[Any] = []


def count_threads(n_jobs: int | None = None) -> int:
    """`n_jobs` as a number of threads. None means the usable cores, or OMP_NUM_THREADS if that is fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return max(min(cores, int(limit)), 1) if limit.isdigit() else cores
    if not isinstance(n_jobs, int) or n_jobs == 0:
        raise DataError(f"n_jobs must be a positive number, -1 for all cores, or None, not {n_jobs!r}.")
    return n_jobs if n_jobs > 0 else max(cores + 1 + n_jobs, 1)


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads spin while they wait, which slows runs of small products and any other thread.

    The limit is process-wide, so the first thread in sets it and the last one out lifts it.
    """
    with _lock:
        _holders.append(_holders[0] if _holders else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            limit = _holders.pop()
            if not _holders:
                limit.restore_original_limits()


def blas_for(cells: int) -> AbstractContextManager[None]:
    """`one_blas_thread` for a matrix of this size, unless it is so small that BLAS starts no threads."""
    return one_blas_thread() if cells > 20_000 else nullcontext()


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> list[Result]:
    """Apply `function` to each item, in order. An error or Ctrl-C cancels the items not yet started.

    A call from inside the pool starts no second one. Each item sees the caller's context variables.
    """
    items = list(items)
    threads = 1 if len(items) < 2 or getattr(_pool, "busy", False) else min(count_threads(n_jobs), len(items))
    if threads <= 1:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    context = copy_context()
    with one_blas_thread(), ThreadPoolExecutor(threads, initializer=setattr, initargs=(_pool, "busy", True)) as pool:
        return list(pool.map(lambda item: context.copy().run(function, item), items))
