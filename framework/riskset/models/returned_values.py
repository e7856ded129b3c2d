"""Checks on what a plugin's methods return, so that a mistake is blamed on the method that made it."""

from typing import Any

import numpy as np

from riskset.errors import PluginError
from riskset.numerics.arrays import Floats
from riskset.numerics.steps import step_values


def checked_array(answer: Any, shape: tuple[int, ...], source: str) -> Floats:
    try:
        values = np.asarray(answer, dtype=np.float64)
    except (TypeError, ValueError):
        raise PluginError(f"{source} must return an array of numbers, not {type(answer).__name__}.") from None
    if values.shape != shape:
        layout = "one value for each row" if len(shape) == 1 else "rows × times"
        found = "None" if answer is None else f"the shape {values.shape}"
        raise PluginError(f"{source} must return {layout}, here the shape {shape}, but returned {found}.")
    if values.size and np.isnan(values.min()):
        raise PluginError(f"{source} returned NaN in {int(np.isnan(values).sum()):,} of {values.size:,} places.")
    return values


def checked_curves(answer: Any, rows: int, times: Floats, start: float, smooth: bool, source: str) -> Floats:
    """Rows × times, from an array of that shape or from a pair (the model's own times, rows × those times)."""
    if not isinstance(answer, tuple):
        return checked_array(answer, (rows, len(times)), source)
    grid = np.asarray(answer[0], dtype=np.float64)
    if len(answer) != 2 or grid.ndim != 1 or not (np.diff(grid) > 0).all():
        raise PluginError(f"{source} returned a tuple, which must be (rising times, rows × those times).")
    values = checked_array(answer[1], (rows, len(grid)), source)
    if not smooth:
        # A float32 grid has rounded the training times, so the times asked for are rounded in the same way.
        is_single = getattr(answer[0], "dtype", None) == np.float32
        return step_values(grid, values, times.astype(np.float32).astype(np.float64) if is_single else times, start)
    if grid[0] > 0:
        grid, values = np.append(0, grid), np.column_stack([np.full(rows, start), values])
    return interpolate(grid, values, times)


def interpolate(grid: Floats, values: Floats, times: Floats) -> Floats:
    """Linear interpolation along the last axis, holding the last value."""
    position = np.interp(times, grid, np.arange(len(grid)))
    left = position.astype(np.intp)
    before, after = values[..., left], values[..., np.minimum(left + 1, len(grid) - 1)]
    with np.errstate(invalid="ignore"):
        return np.where((position == left) | (before == after), before, before + (position - left) * (after - before))
