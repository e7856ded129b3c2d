"""Right-continuous step functions: where they jump, and their values in between."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from riskset.numerics.arrays import Floats, Ints, distinct
from riskset.storage import stored


def step_values(
    jumps: Floats, values: Floats, times: Floats, start: float, side: Literal["left", "right"] = "right"
) -> Floats:
    """Step functions (along the last axis of `values`) at `times`; with side="left", just before them."""
    position = np.searchsorted(jumps, times, side=side) - 1
    if len(jumps) == 0:
        return np.full(values.shape[:-1] + position.shape, start)
    found = values.take(position, axis=-1)
    found[..., position < 0] = start
    return found


@stored("riskset.step-times")
@dataclass(frozen=True)
class StepTimes:
    """The jump times of one step function per stratum: stratum s has `times[bounds[s]:bounds[s + 1]]`."""

    times: Floats
    bounds: Ints

    @property
    def n_strata(self) -> int:
        return len(self.bounds) - 1

    @property
    def strata(self) -> Ints:
        """The stratum of each jump."""
        return np.repeat(np.arange(self.n_strata), np.diff(self.bounds))

    def _check_state(self) -> None:
        bounds = self.bounds
        if self.times.ndim != 1 or bounds.dtype.kind != "i" or (bounds[0], bounds[-1]) != (0, len(self.times)):
            raise ValueError("the strata do not cover the event times")

    def of(self, stratum: int) -> slice:
        return slice(self.bounds[stratum], self.bounds[stratum + 1])

    def locate(self, strata: Ints, times: Floats, side: Literal["left", "right"] = "right") -> Ints:
        """The last jump at or before each time in its stratum, or −1. The two arguments broadcast.

        With side="left", the last jump strictly before it.
        """
        if self.n_strata == 1:
            found = np.searchsorted(self.times, times, side=side) - 1
            return np.broadcast_to(found, np.broadcast_shapes(np.shape(strata), np.shape(times)))
        grid, rank = distinct(self.times)
        width = len(grid) + 1
        keys = strata * width + np.searchsorted(grid, times, side=side)
        found = np.searchsorted(self.strata * width + rank, keys) - 1
        return np.where(found >= self.bounds[strata], found, -1)

    def table(self, values: Floats, strata: Ints | None, times: Floats, start: float = 0.0) -> Floats:
        """Rows × times (× columns) of the function with `values` at its jumps. No strata give one row."""
        if strata is None and self.n_strata == 1:
            return take_steps(values, self.times.searchsorted(times, side="right")[None] - 1, start)
        present, row = (np.zeros(1, dtype=np.intp), None) if strata is None else distinct(strata)
        table = take_steps(values, self.locate(present[:, None], times), start)
        return table if row is None else table[row]


def take_steps(values: Floats, position: Ints, start: float = 0.0) -> Floats:
    """`values[position]`, with `start` where the position is −1."""
    if len(values) == 0:
        return np.full(position.shape + values.shape[1:], start)
    found = values.take(position, axis=0)
    found[position < 0] = start
    return found
