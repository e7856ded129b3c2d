"""The risk-set index: which rows are at risk at which event times."""

import copy

import numpy as np

from riskset.data.outcome import Outcome
from riskset.numerics.arrays import Bools, Floats, Ints, distinct, sort_values, sum_by
from riskset.numerics.lazy import lazy
from riskset.numerics.range_sums import RangeSums, accumulate_within
from riskset.numerics.steps import StepTimes


class RiskSets:
    """The event times of each stratum, laid end to end as slots, and each row's run of slots at risk.

    Rows keep the order that they have in `y`. Every cost is linear in the rows.

    Args:
        y: The outcome.
        strata: Each row's stratum, from 0 to `n_strata` − 1.
        marked: The rows whose times become slots; by default those with an event.

    Attributes:
        first, stop: Row i is at risk in the slots `first[i] <= k < stop[i]`. `first` is None if all are 0.
        steps: The slots' times, by stratum.
        event_rows: The rows with an event; `event_slot` is the slot of each.
    """

    def __init__(self, y: Outcome, strata: Ints | None = None, n_strata: int = 1, marked: Bools | None = None) -> None:
        self.weight, self.event, self.strata = y.weight, y.event, strata if n_strata > 1 else None
        marked = y.event if marked is None else marked
        width = len(y.grid)
        ends, starts, keys = y.rank, y.entry_rank, None
        if self.strata is not None:
            origin = self.strata * width
            ends, starts = origin + ends, None if starts is None else origin + starts
        if width * n_strata > 4 * len(y):
            keys, codes = distinct(ends if starts is None else np.concatenate([ends, starts]))
            ends, starts = codes[: len(y)], None if starts is None else codes[len(y) :]

        is_slot = np.zeros(width * n_strata if keys is None else len(keys), dtype=bool)
        is_slot[ends if marked.all() else ends.compress(marked)] = True
        slots_so_far = np.cumsum(is_slot)
        slot_keys = np.flatnonzero(is_slot) if keys is None else keys[is_slot]
        bounds = np.searchsorted(slot_keys, np.arange(n_strata + 1) * width)
        self.steps = StepTimes(y.grid.take(slot_keys % width if n_strata > 1 else slot_keys), bounds)
        self.stop: Ints = slots_so_far.take(ends)
        self.first: Ints | None = None
        if starts is not None:
            self.first = slots_so_far[starts]
        elif self.strata is not None:
            self.first = bounds[self.strata]
        self._index_rows()

    def _index_rows(self) -> None:
        self.event_rows = np.flatnonzero(self.event)
        self.event_slot = self.stop[self.event_rows] - 1
        self._spans = RangeSums(self.first, self.stop, len(self))

    def __len__(self) -> int:
        return len(self.steps.times)

    @property
    def times(self) -> Floats:
        return self.steps.times

    @lazy
    def at_risk(self) -> Floats:
        """The weight at risk in each slot."""
        return self.sum_at_risk(self.weight)

    @lazy
    def events(self) -> Floats:
        """The weight of the events in each slot."""
        return sum_by(self.event_slot, self.weight[self.event_rows], len(self))

    def sum_at_risk(self, weight: Floats, X: Floats | None = None) -> Floats:
        """For each slot, Σ weight, or Σ weight × X, over the rows at risk. No weight is negative."""
        return self._spans.sum_rows(weight, X)

    def sum_while_at_risk(self, steps: Floats) -> Floats:
        """For each row, the sum of `steps` (slots, or slots × columns) over its time at risk."""
        return self._spans.sum_slots(steps)

    def sum_ending(self, values: Floats, rows: Bools) -> Floats:
        """For each slot, the sum of `values` over those of the marked `rows` that end there."""
        return sum_by(self.stop, values * rows, len(self) + 1)[1:]

    def accumulate(self, steps: Floats, overwrite: bool = False) -> Floats:
        """Running sums over the slots, which start again in each stratum."""
        return accumulate_within(steps if overwrite else steps.copy(), self.steps.bounds)

    def in_time_order(self) -> tuple["RiskSets", Ints]:
        """The same index with its rows sorted, which makes repeated sums faster; and the order used."""
        _, order = sort_values(self.stop)
        other = copy.copy(self)
        for name, value in self._by_row().items():
            setattr(other, name, None if value is None else value[order])
        other._index_rows()
        return other, order

    def _by_row(self) -> dict[str, np.ndarray | None]:
        return {name: getattr(self, name) for name in ("weight", "event", "strata", "first", "stop")}
