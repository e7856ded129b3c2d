"""Sums between rows and the runs of event times at which they are at risk, in linear time.

Let Y be the rows × slots matrix of at-risk indicators: Y[i, k] is 1 for first[i] ≤ k < stop[i]. A slot is one event
time of one stratum. Survival analysis needs two products with Y, and neither needs Y itself:

    (Yᵀw)[k] = Σ w[i] over stop[i] > k  −  Σ w[i] over first[i] > k     a risk set's total (`sum_rows`),
    (Y h)[i] = C(stop[i]) − C(first[i]), with C(k) = Σ h[j] over j < k    a row's cumulative hazard (`sum_slots`).

Both are differences of running sums, which lose their digits when a small sum follows a large one: after delayed
entry, at the edge of a stratum, or when hazards span many orders of magnitude. Each has its own repair, so that every
sum keeps about 12 digits of its own size. `sum_rows` sums the small risk sets again without the other rows.
`sum_slots` adds back the rounding error of each addition, which is compensated summation: see Higham (2002), "Accuracy
and Stability of Numerical Algorithms", 2nd edition, chapter 4.
"""

from itertools import pairwise

import numpy as np

from riskset.numerics.arrays import Floats, Ints, row_blocks, scatter_rows
from riskset.numerics.lazy import lazy

# A sum is repaired when the running sum that it came from is this many times larger.
TOLERATED_LOSS = 4e3
MAX_REPAIRS = 40  # Each gains 16 digits, and floating point spans 616.
TILE = 16
CELLS_PER_CALL = 100  # A Python call costs as much as repairing this many sums.


class RangeSums:
    """Row i covers the slots `first[i] <= k < stop[i]`, out of `size`. No `first` means all start at 0."""

    def __init__(self, first: Ints | None, stop: Ints, size: int) -> None:
        if first is not None:
            covers = first < stop
            first, stop = first * covers, stop * covers
        self.first, self.stop, self.size = first, stop, size

    def sum_rows(self, weight: Floats, X: Floats | None = None) -> Floats:
        """For each slot, Σ weight, or Σ weight × X, over the rows that cover it. No weight is negative.

        `weight` has a value for each row, and X is rows × columns. The result is slots, or slots × columns.
        """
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
            smaller = RangeSums(first[rows], stop[rows], int(kept[-1]))
            sums[swamped] = smaller.sum_rows(weight[rows], None if X is None else X[rows])
        return sums

    def sum_slots(self, steps: Floats) -> Floats:
        """For each row, the sum of `steps` (slots, or slots × columns) over the slots that it covers."""
        running = _from_zero(steps)
        sums = running.take(self.stop, axis=0)
        if self.first is None or self.size == 0:
            return sums
        sums -= running.take(self.first, axis=0)
        # For rows whose own sum is small beside the running sum, add back what rounding took from each step.
        # That is known exactly, and is summed in the same way.
        sizes = running if steps.ndim == 1 and steps.min() >= 0 else _from_zero(_size(steps))
        carried = sizes.take(self.stop)
        rows = np.flatnonzero(
            carried > TOLERATED_LOSS * (sums if sizes is running else carried - sizes.take(self.first))
        )
        first, stop = self.first[rows], self.stop[rows]
        for _ in range(MAX_REPAIRS if len(rows) else 0):
            steps = steps - np.diff(running, axis=0)
            running = _from_zero(steps)
            lost = running.take(stop, axis=0)
            sums[rows] = repaired = sums.take(rows, axis=0) + (lost - running.take(first, axis=0))
            if not (_size(lost) > TOLERATED_LOSS * _size(repaired)).any():
                break
        return sums

    @lazy
    def _cells(self) -> Ints:
        """Rows × (where a row joins, and where it leaves) a running sum that goes backwards in time."""
        return self.stop[:, None] if self.first is None else np.column_stack([self.stop, self.first])

    def _running_sum(self, weight: Floats, X: Floats | None) -> Floats:
        """`sum_rows` without its repair: Σ over the rows with stop > k, less Σ over those with first > k."""
        if X is not None:
            signed = weight[:, None] if self.first is None else np.column_stack([weight, -weight])
            return accumulate(scatter_rows(self._cells, signed, X, self.size + 1)[1:], backwards=True)
        changes = np.bincount(self.stop, weight, self.size + 1).astype(np.float64, copy=False)
        if self.first is not None:
            changes -= np.bincount(self.first, weight, self.size + 1)
        return changes[:0:-1].cumsum()[::-1]


def accumulate(values: Floats, backwards: bool = False) -> Floats:
    """Running sums down the rows, in place. NumPy's own are slow down a matrix, so tiles go through BLAS."""
    way = slice(None, None, -1 if backwards else 1)
    ordered = values[way]
    if values.ndim == 1 or values.size < 8_192 or not values.flags.c_contiguous:
        np.add.accumulate(ordered, axis=0, out=ordered)
        return values
    loose, width = len(values) % TILE, values.shape[1]
    tiles = (values[loose:] if backwards else values[: len(values) - loose]).reshape(-1, TILE, width)
    triangle, carry = np.tril(np.ones((TILE, TILE)))[way, way].copy(), np.zeros(width)
    for block in list(row_blocks(len(tiles), TILE * width))[way]:
        part = tiles[block]
        totals = (np.ones(TILE) @ part)[way].cumsum(axis=0) + carry
        edges = part[way, way][:, 0]
        edges[0] += carry
        edges[1:] += totals[:-1]
        part[:] = triangle @ part
        carry = totals[-1]
    ordered[len(values) - loose :] = ordered[len(values) - loose :].cumsum(axis=0) + carry
    return values


def accumulate_within(steps: Floats, bounds: Ints) -> Floats:
    """Running sums that start again at each of `bounds`, from 0 to `len(steps)`. `steps` may be overwritten."""
    if len(bounds) <= 2 or steps.size > CELLS_PER_CALL * len(bounds):
        for start, stop in pairwise(bounds.tolist()):
            accumulate(steps[start:stop])
        return steps
    return RangeSums(np.repeat(bounds[:-1], np.diff(bounds)), np.arange(1, len(steps) + 1), len(steps)).sum_slots(steps)


def _size(values: Floats) -> Floats:
    """The sum of the absolute values in each row."""
    return np.abs(values) if values.ndim == 1 else np.abs(values) @ np.ones(values.shape[1])


def _from_zero(steps: Floats) -> Floats:
    """C(k), the sum of the first k steps, for k from 0 to their number."""
    running = np.empty((len(steps) + 1, *steps.shape[1:]))
    running[0], running[1:] = 0, steps
    return accumulate(running)
