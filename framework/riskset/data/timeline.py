"""Times as ranks on one sorted grid, with times that differ only by rounding made equal."""

from typing import Any

import numpy as np

from riskset.arrays import Floats, Ints, count_whole_numbers, rank_runs, sort_values
from riskset.data.columns import read_column
from riskset.errors import DataError

ROUNDING = float(np.sqrt(np.finfo(np.float64).eps))


def rank_times(times: Floats) -> tuple[Floats, Ints]:
    """The grid of distinct times, and each time's position on it.

    Neighbours are one time, the smaller, when their gap is at most `ROUNDING` times the mean distinct time.
    This is the relative half of the rule in R's `aeqSurv`. Its absolute half would make results depend on
    the unit of time.
    """
    if (counted := count_whole_numbers(times)) and counted[0][-1] * ROUNDING < 1:
        return counted
    ordered, order = sort_values(times)
    gaps = np.diff(ordered)
    starts = np.ones(len(ordered), dtype=bool)
    np.greater(gaps, 0, out=starts[1:])
    np.greater(gaps, ROUNDING * (ordered if starts.all() else ordered[starts]).mean(), out=starts[1:])
    return ordered[starts], rank_runs(starts, order)


def is_past(times: Floats | float, end: Floats | float) -> np.ndarray:
    """Whether a time lies after `end` by more than rounding."""
    return np.greater(times, end * (1 + ROUNDING))


def read_times(times: Any, role: str = "times") -> Floats:
    """Times that the user asks about: one number or several, finite and not negative."""
    values = read_column(np.reshape(times, 1) if np.ndim(times) == 0 else times, role).non_negative()
    if len(values) == 0:
        raise DataError(f"{role} is empty. Give at least one time.")
    return values
