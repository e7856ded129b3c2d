"""Events that are known only to lie in an interval (lower, upper]."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskset.data.columns import Column, read_argument
from riskset.data.timeline import column_of_times, is_past
from riskset.errors import DataError, name_rows
from riskset.numerics.arrays import Bools, Floats

WHAT_TAKES_INTERVALS = (
    'rs.turnbull estimates their survival, the models "parametric" and "royston-parmar" fit them, and the metric '
    '"log_likelihood" scores them.'
)


def read_bounds(lower: Any, upper: Any, entry: Any) -> tuple[Floats, Floats]:
    """The checked ends of each row's interval. A lower end of 0 is raised to the row's entry, if it has one."""
    low, high = read_argument(lower, "lower"), read_argument(upper, "upper")
    if len(low) != len(high):
        raise DataError(f"{high.name} has {len(high):,} rows, but {low.name} has {len(low):,}.")
    _require_complete(low, "0 if the event may have come at any time before the upper end")
    _require_complete(high, "np.inf if the event had not happened by the lower end")
    starts, ends = column_of_times(low), times_or_infinity(high)
    if (backwards := is_past(starts, ends, np.empty(0))).any():
        raise DataError(
            f"{high.name} is before {low.name} in {name_rows(backwards)}. The event lies in (lower, upper], and "
            "upper is np.inf for a row that is right censored."
        )
    if entry is None:
        return starts, ends
    entered = read_argument(entry, "entry")
    if len(entered) != len(low):
        raise DataError(f"{entered.name} has {len(entered):,} rows, but {low.name} has {len(low):,}.")
    entries = column_of_times(entered)
    if (early := (starts > 0) & is_past(entries, starts, np.empty(0))).any():
        raise DataError(
            f"{low.name} is before {entered.name} in {name_rows(early)}. A subject is event-free on entering, so the "
            "lower end is at least the entry time."
        )
    if (unfollowed := np.where(np.isfinite(ends), ends, starts) <= entries).any():
        raise DataError(
            f"Follow-up does not go past {entered.name} in {name_rows(unfollowed)}. The upper end, or the lower end "
            "of a row that is right censored, must come after entry. Correct or remove those rows."
        )
    return np.maximum(starts, entries), ends


def times_or_infinity(column: Column) -> Floats:
    """As `column_of_times`, but a time may be infinite."""
    if column.levels is None:
        endless: Bools = np.isposinf(column.values)
        finite = replace(column, values=np.where(endless, 0, column.values)) if endless.any() else column
    else:  # Numbers in a column of objects.
        is_endless = np.array([isinstance(level, float) and level == np.inf for level in column.levels], dtype=bool)
        endless = np.append(is_endless, False)[column.values]
        finite = replace(column, levels=np.where(is_endless, 0, column.levels) if is_endless.any() else column.levels)
    return np.where(endless, np.inf, column_of_times(finite))


def needs_exact_times(count: int, what: str = "This", way: str = WHAT_TAKES_INTERVALS) -> DataError:
    return DataError(
        f"{what} needs the time of each event, and {count:,} of the events are known only to lie in an interval. "
        f"Taking an end or the middle of it would bias the result. {way}"
    )


def _require_complete(column: Column, way: str) -> None:
    if (missing := column.missing).any():
        raise DataError(f"{column.name} is missing in {name_rows(missing)}. Write {way}.")
