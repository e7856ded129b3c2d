"""Follow-up cut into periods, with one row for each period in which a row was at risk."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from riskset.data.outcome import Outcome, as_outcome
from riskset.data.refusals import require_events
from riskset.data.timeline import is_past, read_times
from riskset.errors import DataError
from riskset.numerics.arrays import Bools, Floats, Ints

MAX_ROWS = 50_000_000


@dataclass(frozen=True)
class PersonPeriods:
    """Person-period rows. Period j is (cuts[j], cuts[j + 1]], and the first also holds time 0.

    Attributes:
        cuts: The ends of the periods, from 0 to the end of follow-up. Every other array has a value for each new row.
        row: The row of the outcome that it comes from, so `X[row]` are its predictors.
        period: Its period.
        start, stop: It is at risk on (start, stop]. That is less than the period if it enters or leaves within it.
        cause: 0 unless it ends in an event, and then 1, 2, ... along `y.causes`.
        weight: Its row's case weight.
    """

    cuts: Floats
    row: Ints
    period: Ints
    start: Floats
    stop: Floats
    cause: Ints
    weight: Floats

    def __len__(self) -> int:
        return len(self.row)

    @property
    def event(self) -> Bools:
        return self.cause > 0

    @property
    def exposure(self) -> Floats:
        """The time at risk."""
        return self.stop - self.start


def person_periods(y: Any, periods: Any = 10) -> PersonPeriods:
    """Cut each row of an outcome at the ends of periods, for a Poisson or discrete-time model.

    An event at a cut belongs to the period that ends there. A row that is censored within a period was at risk for
    only part of it, so a model must use its `exposure`: counting it as a survivor, or leaving it out, is biased.

    Args:
        periods: A number of periods, which then hold about equal shares of the events; there are fewer if times are
            tied. Or the times at which periods end. The last period always ends with follow-up.
    """
    y = as_outcome(y, what="person_periods")
    cuts = _cuts(y, periods)
    first, last = np.searchsorted(cuts[1:-1], y.entry, side="right"), np.searchsorted(cuts[1:-1], y.time)
    counts = last - first + 1
    if counts.sum() > MAX_ROWS:
        raise DataError(
            f"{len(cuts) - 1:,} periods make {counts.sum():,} person-period rows, and the limit is {MAX_ROWS:,}. Use "
            "fewer periods."
        )
    row = np.repeat(np.arange(len(y)), counts)
    period = np.arange(len(row)) - (counts.cumsum() - counts - first)[row]
    start, stop = np.maximum(cuts[period], y.entry[row]), np.minimum(cuts[period + 1], y.time[row])
    return PersonPeriods(cuts, row, period, start, stop, y.cause[row] * (period == last[row]), y.weight[row])


def _cuts(y: Outcome, periods: Any) -> Floats:
    end = y.time.max()
    if np.ndim(periods) == 1:
        inner = _onto_observed_times(read_times(periods, "periods"), y.grid)
    elif isinstance(periods, Integral) and not isinstance(periods, bool) and int(periods) > 0:
        require_events(counted := y.event & (y.weight > 0))
        times, periods = y.time[counted], min(int(periods), int(counted.sum()))
        shares = (np.arange(1, periods) - 1e-9) / periods  # An exact share must not depend on how weights round.
        inner = np.quantile(times, shares, weights=y.weight[counted], method="inverted_cdf")
        inner = inner[inner < times.max()]  # Otherwise the last period would have no events.
    else:
        raise DataError(f"periods must be a whole number above 0, or a list of the times of the cuts, not {periods!r}.")
    return np.array([0, *np.unique(inner[(inner > 0) & (inner < end)]), end])


def _onto_observed_times(cuts: Floats, grid: Floats) -> Floats:
    """A cut such as 3 × 0.1 is the observed time 0.3, from which it differs only by rounding."""
    nearest = grid[np.interp(cuts, grid, np.arange(len(grid))).round().astype(np.intp)]
    return np.where(is_past(cuts, nearest, grid) | is_past(nearest, cuts, grid), cuts, nearest)
