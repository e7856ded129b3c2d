"""Sums between rows and the runs of event times at which they are at risk, in linear time.

Both directions are differences of running sums, which lose their digits when a small sum follows a large
one: after delayed entry, at the edge of a stratum, or when hazards span many orders of magnitude. Each
direction has its own repair, so that every sum keeps about 12 digits of its own size.
"""

from functools import cached_property

import numpy as np

from riskset.arrays import Floats, Ints, row_blocks, scatter_rows

TOLERATED_LOSS = 1e3
TILE = 16
LOWER_TRIANGLE = np.tril(np.ones((TILE, TILE)))


class Spans:
    """Row i covers the slots `first[i] <= k < stop[i]`, out of `size`. No `first` means all start at 0."""

    def __init__(self, first: Ints | None, stop: Ints, size: int) -> None:
        if first is not None:
            covers = first < stop
            first, stop = first * covers, stop * covers
        self.first, self.stop, self.size = first, stop, size

    def sum_rows(self, weight: Floats, X: Floats | None = None) -> Floats:
        """For each slot, Σ weight, or Σ weight × X, over the rows that cover it. No weight is negative."""
        if self.first is None:
            return self._running_sum(weight, X)
        totals = self._running_sum(weight, None)
        sums = totals if X is None else self._running_sum(weight, X)
        swamped = totals * TOLERATED_LOSS < np.maximum.accumulate(totals[::-1])[::-1]
        if swamped.any():
            # Rows that cover a slot with a small sum are small themselves, so sum those again on their own.
            kept = np.concatenate([[0], np.cumsum(swamped)])
            first, stop = kept[self.first], kept[self.stop]
            rows = np.flatnonzero(first < stop)
            smaller = Spans(first[rows], stop[rows], int(kept[-1]))
            sums[swamped] = smaller.sum_rows(weight[rows], None if X is None else X[rows])
        return sums

    def sum_slots(self, steps: Floats) -> Floats:
        """For each row, the sum of `steps` (slots, or slots × columns) over the slots that it covers."""
        running = _from_zero(steps)
        sums = running.take(self.stop, axis=0)
        if self.first is None or self.size == 0:
            return sums
        sums -= running.take(self.first, axis=0)
        # What rounding took from each step is known exactly, and is summed in the same way.
        magnitude = np.abs(steps) if steps.ndim == 1 else np.abs(steps) @ np.ones(steps.shape[1])
        smallest = magnitude.min(where=magnitude > 0, initial=np.inf)
        largest = magnitude.sum()
        while np.isfinite(largest) and largest > TOLERATED_LOSS * smallest:
            steps = steps - np.diff(running, axis=0)
            running = _from_zero(steps)
            sums += running.take(self.stop, axis=0) - running.take(self.first, axis=0)
            largest *= np.finfo(np.float64).eps * np.sqrt(self.size)
        return sums

    @cached_property
    def _cells(self) -> Ints:
        """Rows × (where a row joins, and where it leaves) a running sum that goes backwards in time."""
        ends = self.stop[:, None] if self.first is None else np.column_stack([self.stop, self.first])
        return self.size - ends

    def _running_sum(self, weight: Floats, X: Floats | None) -> Floats:
        if X is not None:
            signed = weight[:, None] if self.first is None else np.column_stack([weight, -weight])
            return accumulate(scatter_rows(self._cells, signed, X, self.size + 1)[:-1])[::-1]
        changes = np.bincount(self.stop, weight, self.size + 1).astype(np.float64, copy=False)
        if self.first is not None:
            changes -= np.bincount(self.first, weight, self.size + 1)
        return np.cumsum(changes[:0:-1])[::-1]


def accumulate(values: Floats) -> Floats:
    """Running sums down the rows, in place. NumPy's own are slow down a matrix, so tiles go through BLAS."""
    if values.ndim == 1 or values.size < 8_192 or values.shape[1] == 1:
        return np.cumsum(values, axis=0, out=values)
    whole = len(values) // TILE * TILE
    tiles = values[:whole].reshape(-1, TILE, values.shape[1])
    carry = np.zeros(values.shape[1])
    for block in row_blocks(len(tiles), TILE * values.shape[1]):
        totals = np.cumsum(LOWER_TRIANGLE[-1] @ tiles[block], axis=0) + carry
        tiles[block][0, 0] += carry
        tiles[block][1:, 0] += totals[:-1]
        tiles[block] = LOWER_TRIANGLE @ tiles[block]
        carry = totals[-1]
    values[whole:] = np.cumsum(values[whole:], axis=0) + carry
    return values


def accumulate_within(steps: Floats, bounds: Ints) -> Floats:
    """Running sums that start again at each of `bounds`, which goes from 0 to `len(steps)`."""
    first = None if len(bounds) <= 2 else np.repeat(bounds[:-1], np.diff(bounds))
    if first is None:
        return accumulate(steps.copy())
    return Spans(first, np.arange(1, len(steps) + 1), len(steps)).sum_slots(steps)


def _from_zero(steps: Floats) -> Floats:
    running = np.empty((len(steps) + 1, *steps.shape[1:]))
    running[0], running[1:] = 0, steps
    return accumulate(running)
