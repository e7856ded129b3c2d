"""Worker processes that can be killed, so that a task that hangs or crashes takes nothing else with it."""

import os
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from riskset.backend import count_threads

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

Submit = Callable[..., Future[Any]]


@contextmanager
def worker_pool(
    workers: int | None, timeout: float, prepare: Callable[[], None] | None = None, tasks_each: int = 0
) -> Iterator[Submit]:
    """Yield `submit(function, *arguments)`. Functions and classes from a notebook can be sent too.

    Args:
        workers: How many processes; they share the cores among them.
        timeout: The seconds that a task may run. `prepare` runs in each new process, outside that time.
        tasks_each: How many tasks a process runs before it is replaced; 0 for no limit.
    """
    import cloudpickle
    import pebble
    from loky.backend import get_context

    workers = count_threads(workers)
    setup = cloudpickle.dumps((_start, (max(count_threads() // workers, 1), prepare)))
    # Unlike multiprocessing's "spawn", loky's processes do not run the user's script again.
    pool = pebble.ProcessPool(workers, tasks_each, _run, [setup], get_context("loky"))

    def submit(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return pool.schedule(_run, [cloudpickle.dumps((function, arguments))], timeout=timeout)

    try:
        yield submit
    finally:
        pool.stop()
        pool.join()


def describe_failure(error: BaseException, timeout: float) -> str:
    """Why a task gave no result."""
    if isinstance(error, TimeoutError):
        return f"Timed out after {timeout:g} s."
    if type(error).__name__ == "ProcessExpired":
        return f"Crashed the interpreter (exit code {getattr(error, 'exitcode', None)})."
    return f"Raised {type(error).__name__}: {error}"


def _start(threads: int, prepare: Callable[[], None] | None) -> None:
    from threadpoolctl import threadpool_limits

    os.dup2(2, 1)  # Whatever a plugin prints must stay out of the results.
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))
    threadpool_limits(threads)
    if prepare:
        prepare()


def _run(payload: bytes) -> Any:
    function, arguments = pickle.loads(payload)
    return function(*arguments)
