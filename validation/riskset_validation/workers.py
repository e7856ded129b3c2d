"""Worker processes that can be killed, so that a task that hangs or crashes takes nothing else with it."""

import os
import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import riskset as rs
from riskset.backend import count_threads
from riskset_validation.extras import require

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
CONNECT_SECONDS = 10
IDLE_SECONDS = 60

Submit = Callable[..., Future[Any]]


@contextmanager
def worker_pool(
    workers: int | None,
    timeout: float,
    prepare: Callable[[], None] | None = None,
    tasks_each: int = 0,
    threads: int | None = None,
) -> Iterator[Submit]:
    """Yield `submit(function, *arguments)`. Functions and classes from a notebook can be sent too.

    Args:
        workers: How many processes; they share the cores among them.
        timeout: The seconds that a task may run. `prepare` runs in each new process, outside that time.
        tasks_each: How many tasks a process runs before it is replaced; 0 for no limit.
        threads: How many threads each may use, in place of its share of the cores.
    """
    import cloudpickle
    import pebble
    from loky.backend import get_context

    workers = count_threads(workers)
    setup = cloudpickle.dumps((_start, (threads or max(count_threads() // workers, 1), prepare, os.getpid())))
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


@dataclass(frozen=True)
class WorkerFailure:
    """The result of a task that hung or crashed."""

    reason: str
    timed_out: bool


@contextmanager
def executor(
    workers: int | None, scheduler: Any, timeout: float, prepare: Callable[[], None] | None = None
) -> Iterator[Submit]:
    """Yield `submit(function, data, *arguments)`, which calls `function(data, *arguments)` here or on a Dask cluster.

    Either way a thread hands the call to a single-threaded process of its own, which it can kill. So a task that
    hangs or crashes gives `WorkerFailure`, and harms no Dask worker. Each `data` object reaches each process once.
    """
    import cloudpickle

    run = _Run(uuid.uuid4().hex, timeout, cloudpickle.dumps(prepare))
    sent: dict[int, tuple[Any, Any]] = {}
    with _local_threads(workers, run) if scheduler is None else _dask_threads(scheduler, run) as (threads, share):

        def submit(function: Callable[..., Any], data: Any, *arguments: Any) -> Future[Any]:
            if id(data) not in sent:
                sent[id(data)] = (data, share(cloudpickle.dumps(data)))  # Holding the data keeps its id unique.
            return threads.submit(
                _supervise, run, id(data), sent[id(data)][1], cloudpickle.dumps((function, arguments))
            )

        yield submit


@dataclass(frozen=True)
class _Run:
    token: str
    timeout: float
    prepare: bytes


Threads = Iterator[tuple[Executor, Callable[[bytes], Any]]]


@contextmanager
def _local_threads(workers: int | None, run: _Run) -> Threads:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(count_threads(workers)) as threads:
        try:
            yield threads, bytes
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            _end(run)


@contextmanager
def _dask_threads(scheduler: Any, run: _Run) -> Threads:
    require("distributed", extra="cluster")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise rs.DataError(f"No Dask scheduler answers at {scheduler}: {error}") from None

    def share(data: bytes) -> Any:
        # Unlike scattered data, a task's result is made again when the workers that held it die.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(bytes, data, pure=False)

    with client:
        if not client.nthreads():
            warnings.warn("The Dask cluster has no workers yet. Waiting for one.", rs.RisksetWarning, stacklevel=1)
        threads = client.get_executor(pure=False)
        try:
            yield threads, share
        finally:
            if client.status == "running":
                threads.shutdown(wait=False)
                client.run(_end, run, on_error="ignore")


class _Process:
    """One process, and the keys of the data that it holds."""

    def __init__(self, run: _Run) -> None:
        import multiprocessing

        # Dask's workers are daemons, which may have no children lest they leave orphans. Ours end with their parent.
        if (parent := multiprocessing.current_process()).daemon:
            parent.daemon = False
        self.run, self._pool = run, ExitStack()
        self.submit = self._pool.enter_context(worker_pool(1, run.timeout, pickle.loads(run.prepare), threads=1))
        self.holds: set[int] = set()
        self.task: Future[Any] | None = None
        self.timer: threading.Timer | None = None

    def start(self, key: int, data: bytes, call: bytes) -> Future[Any]:
        if self.timer:
            self.timer.cancel()
        try:
            self.task = self.submit(_call_with_data, key, None if key in self.holds else data, call)
        except RuntimeError as error:  # The process was killed while it was idle.
            self.task = Future()
            self.task.set_exception(BrokenExecutor(error))
        self.holds.add(key)
        return self.task

    def close(self, only_if_idle: bool = False) -> None:
        with _lock:
            if self not in _processes or (only_if_idle and self.task):
                return
            _processes.remove(self)
            for pending in (self.task, self.timer):
                if pending:
                    pending.cancel()
        self._pool.close()

    def release(self) -> None:
        """Wait for another task. The wait is limited, since a client that was killed never ends its run."""
        with _lock:
            self.task, self.timer = None, threading.Timer(IDLE_SECONDS, self.close, [True])
            self.timer.daemon = True
            self.timer.start()


_lock = threading.Lock()
_processes: list[_Process] = []
_ended: set[str] = set()
_held: dict[int, Any] = {}


def _supervise(run: _Run, key: int, data: bytes, call: bytes, last_try: bool = False) -> Any:
    """Make a call in an idle or new process. A crash gets a second try, since the cause may have been outside."""
    from pebble import ProcessExpired

    with _lock:
        if run.token in _ended:
            raise CancelledError
        process = next((each for each in _processes if each.run == run and not each.task), None)
        if process is None:
            _processes.append(process := _Process(run))
        task = process.start(key, data, call)
    if (error := task.exception()) is None:
        process.release()
        return task.result()
    process.close()
    if isinstance(error, ProcessExpired | BrokenExecutor) and not last_try:
        return _supervise(run, key, data, call, last_try=True)
    if isinstance(error, ProcessExpired | TimeoutError):
        return WorkerFailure(describe_failure(error, run.timeout), isinstance(error, TimeoutError))
    raise error


def _end(run: _Run) -> None:
    with _lock:
        _ended.add(run.token)
        own = [process for process in _processes if process.run == run]
    for process in own:
        process.close()


def _call_with_data(key: int, data: bytes | None, call: bytes) -> Any:
    if data is not None:
        _held[key] = pickle.loads(data)
    function, arguments = pickle.loads(call)
    return function(_held[key], *arguments)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _start(threads: int, prepare: Callable[[], None] | None, parent: int) -> None:
    from threadpoolctl import threadpool_limits

    if os.name == "posix":  # Elsewhere an orphan keeps its parent's number.
        threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
    os.dup2(2, 1)  # Whatever a plugin prints must stay out of the results.
    os.environ.update(dict.fromkeys(THREAD_LIMITS, str(threads)))
    threadpool_limits(threads)
    if prepare:
        prepare()


def _run(payload: bytes) -> Any:
    function, arguments = pickle.loads(payload)
    return function(*arguments)
