"""Times as ranks on one sorted grid, with times that differ only by rounding made equal."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskset.data.columns import Column, read_column
from riskset.errors import DataError
from riskset.numerics.arrays import Array, Floats, Ints, count_whole_numbers, rank_runs, sort_values, starts_of_runs

ROUNDING = float(np.sqrt(np.finfo(np.float64).eps))
LAST_DIGITS = 256 * float(np.finfo(np.float64).eps)
SPREAD_POINTS = 128


def rounding_error(times: Floats | float, grid: Floats) -> Floats:
    """How far a time may lie from each of `times`, and still be the same time.

    It is max(`ROUNDING` × s, `LAST_DIGITS` × t). The spread s is the length of the shortest interval that holds
    over half of `grid`, the data's sorted distinct times. Neither a few far times nor a far origin changes s, as
    they do the mean time that R's `aeqSurv` uses. The second term ties 0.1 + 0.2 with 0.3 where nothing else
    gives a spread. Both are proportional to the unit of time, which therefore changes no result.
    """
    points = grid[:: len(grid) // SPREAD_POINTS + 1]
    half = len(points) // 2
    spread = (points[half:] - points[:-half]).min() if half else 0.0
    return np.maximum(ROUNDING * spread, LAST_DIGITS * times)


def rank_times(times: Floats, grid: Floats | None = None) -> tuple[Floats, Ints]:
    """The grid of distinct times, and each time's position on it.

    Neighbours are one time, the smaller, when their gap is within `rounding_error`. Two whole numbers are exact,
    and stay apart.

    Args:
        grid: The times whose spread sets the rounding error; by default the distinct `times`.
    """
    if counted := count_whole_numbers(times):
        return counted
    ordered, order = sort_values(times)
    starts = starts_of_runs(ordered)
    has_ties = not starts.all()
    found = ordered[starts] if has_ties else ordered
    grid = found if grid is None else grid
    # The last time has the largest error, so one comparison with that rules out nearly every pair.
    near = np.flatnonzero(found[1:] - found[:-1] <= rounding_error(found[-1], grid))
    if len(near):
        earlier, later = found[near], found[near + 1]
        both_whole = (earlier == np.floor(earlier)) & (later == np.floor(later))
        merged = near[(later - earlier <= rounding_error(later, grid)) & ~both_whole] + 1
        starts[np.flatnonzero(starts)[merged] if has_ties else merged] = False
        found = ordered[starts]
    return found, rank_runs(starts, order)


def is_past(times: Floats | float, end: Floats | float, grid: Floats) -> np.ndarray:
    """Whether a time lies after `end` by more than the rounding error of data with the distinct times `grid`."""
    return np.greater(times, end + rounding_error(end, grid))


def read_times(times: Any, role: str = "times") -> Floats:
    """Times that the user asks about: one number or several, finite and not negative."""
    values = column_of_times(read_column(np.reshape(times, 1) if np.ndim(times) == 0 else times, role))
    if len(values) == 0:
        raise DataError(f"{role} is empty. Give at least one time.")
    return values


def column_of_times(column: Column) -> Floats:
    """A column of times that are finite and not negative, in double precision."""
    values = column.non_negative()
    return as_written(column.values) if _is_short_float(column.values) else values


def as_written(times: Array) -> Floats:
    """Times in double precision, with a float32 or float16 read as the shortest decimal that rounds to it.

    The float32 written 0.1 is 0.100000001490..., so a plain cast would put its event after the time 0.1.
    """
    result = times.astype(np.float64)
    if not _is_short_float(times):
        return result
    pending = np.flatnonzero(np.isfinite(result) & (result != np.floor(result)))
    places_before_point = np.floor(np.log10(np.abs(result[pending]))) + 1
    # Every decimal with `precision` digits survives rounding to the type, and three more digits tell all apart.
    precision = np.finfo(times.dtype).precision
    for digits in range(precision, precision + 4):
        scale = 10.0 ** (digits - places_before_point)
        decimal = np.rint(result[pending] * scale) / scale
        fits = decimal.astype(times.dtype) == times[pending]
        result[pending[fits]] = decimal[fits]
        pending, places_before_point = pending[~fits], places_before_point[~fits]
    return result


def widened(times: Floats) -> Floats:
    """The reverse of `as_written`: each time that a float32 prints as becomes that float32's exact value."""
    with np.errstate(over="ignore"):
        single = times.astype(np.float32)
    return np.where(as_written(single.ravel()).reshape(times.shape) == times, single, times)


def column_as_written(column: Column) -> Column:
    """The column with any float32 or float16 values read by `as_written`."""
    return replace(column, values=as_written(column.values)) if _is_short_float(column.values) else column


def _is_short_float(values: Array) -> bool:
    return values.dtype.kind == "f" and values.dtype.itemsize < 8
