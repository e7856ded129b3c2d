"""Timing each library in a process of its own, one at a time."""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from riskset_validation.peers.data import Unsupported
from riskset_validation.results import differences
from riskset_validation.speed.case import Case
from riskset_validation.workers import describe_failure, worker_pool

WARM_RUNS = 3
WARM_SECONDS = 0.5
SLOW_SECONDS = 5.0


@dataclass(frozen=True)
class Timing:
    """One library's times, in seconds, or the reason why there are none.

    Attributes:
        cold: The first call in a new process, with the imports and compiling that it sets off.
        best: The best of the later calls.
        process_bytes: The peak memory of the whole process, with its libraries and the input.
        allocated_bytes: For riskset, the most that one call had allocated.
        gap: The largest difference between its numbers and riskset's.
    """

    best: float | None = None
    cold: float | None = None
    process_bytes: int | None = None
    allocated_bytes: int | None = None
    gap: float | None = None
    note: str = ""


def time_case(case: Case, rows: int, timeout: float, names: Sequence[str]) -> dict[str, Timing]:
    timings, answers = {}, {}
    for name in names:
        if find_spec(name) is None:
            timings[name] = Timing(note="Not installed; the extra 'speed' has it.")
            continue
        with worker_pool(1, timeout) as submit:
            future = submit(_measure, case, name, rows)
            if error := future.exception():
                note = str(error) if isinstance(error, Unsupported) else describe_failure(error, timeout)
                timings[name] = Timing(note=note)
                continue
            measured, answers[name] = future.result()
        # A peer may give fewer of the numbers, such as no standard errors.
        pairs = zip(answers[name], answers.get("riskset", []), strict=False)
        gap = max((float(differences(theirs, ours).max()) for theirs, ours in pairs), default=None)
        timings[name] = Timing(**measured, gap=gap)
    return timings


def _measure(case: Case, name: str, rows: int) -> tuple[dict[str, Any], list[np.ndarray]]:
    warnings.simplefilter("ignore")
    work = case.implementations[name](case.data(rows))
    times: list[float] = []
    # A peer that takes many seconds gains nothing from being warm.
    while len(times) <= WARM_RUNS or sum(times[1:]) < WARM_SECONDS:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
        if name != "riskset" and times[-1] > SLOW_SECONDS * (4 if len(times) == 1 else 2):
            break
    measured = {"best": min(times[1:] or times), "cold": times[0], "process_bytes": _peak_memory()}
    if name == "riskset":
        tracemalloc.start()
        work()
        measured["allocated_bytes"] = tracemalloc.get_traced_memory()[1]
    return measured, [np.asarray(part, dtype=float).ravel() for part in (answer() if callable(answer) else answer)]


def _peak_memory() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
