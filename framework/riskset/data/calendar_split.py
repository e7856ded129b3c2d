"""Training on what was known at a date, and testing on what happened after it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from riskset.data.columns import read_argument
from riskset.data.frames import index_of, shared_index
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.table import as_table
from riskset.data.timeline import is_past
from riskset.errors import DataError, check_choice, name_rows
from riskset.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

DAYS = {"seconds": 1 / 86_400, "minutes": 1 / 1_440, "hours": 1 / 24, "days": 1.0, "weeks": 7.0}
DAYS |= {"months": 365.25 / 12, "years": 365.25}


class DateSplit(NamedTuple):
    """The two sides of `split_by_date`, in the order of scikit-learn's `train_test_split`."""

    X_train: Any
    X_test: Any
    y_train: Outcome
    y_test: Outcome

    @property
    def given(self) -> Floats:
        """The time that each test row had already survived at the cut-off; 0 if it started later."""
        return self.y_test.entry


def split_by_date(X: Any, y: Any, start: Any, cutoff: Any, *, unit: str | None = None) -> DateSplit:
    """Split follow-up at a calendar date, as if a model had been fitted on that day.

    The training rows are those that were at risk before the cut-off. They are censored at it, so no later event leaks
    into the fit. The test rows are those that were at risk after it. Their times still count from each row's start, and
    a row that was already being followed enters at the cut-off. Such a row is on both sides, for different times.

    Args:
        start: The date at which each row's time is 0. Dates may also be numbers, in the unit of `y`.
        cutoff: A date, such as "2024-01-01", or a number. It is in the time zone of `start` unless it has its own. An
            event at exactly that time is a training event.
        unit: With dates, the unit of the times in `y`: "seconds", "minutes", "hours", "days", "weeks", "months" or
            "years". A year is 365.25 days, and a month a twelfth of that.
    """
    y = as_outcome(y, what="split_by_date")
    as_table(X, y)
    shared_index({"the outcome": y.index, "X": index_of(X), "start": index_of(start)})
    at_cutoff = _time_until(start, cutoff, unit)
    if len(at_cutoff) != len(y):
        raise DataError(f"start has {len(at_cutoff):,} rows, but the outcome has {len(y):,}.")
    goes_on = is_past(y.time, at_cutoff, y.grid)
    train, test = np.flatnonzero(is_past(at_cutoff, y.entry, y.grid) | ~goes_on), np.flatnonzero(goes_on)
    if len(train) == 0 or len(test) == 0:
        side = "before" if len(train) == 0 else "after"
        raise DataError(f"No row was at risk {side} the cut-off {cutoff}. Check it, and the unit of time.")

    time = np.where(goes_on, at_cutoff, y.time)[train]
    y_train = y[train].with_times(time, y.entry[train] if y.has_entry else None, keeps_event=~goes_on[train])
    # A row with a time of 0 has no room for an entry, even one of 0.
    entry = np.maximum(y.entry, at_cutoff)[test]
    if entry.any() and (instant := goes_on & (y.time == 0)).any():
        raise DataError(
            f"The time is 0 in {name_rows(instant)}, after the cut-off. The test rows have entry times, so each needs "
            "a length. Add a small amount to those times."
        )
    y_test = y[test].with_times(y.time[test], entry if entry.any() else None, keeps_event=np.True_)
    return DateSplit(_take_rows(X, train), _take_rows(X, test), y_train, y_test)


def _time_until(start: Any, cutoff: Any, unit: str | None) -> Floats:
    """From each row's start to the cut-off, in the unit of the outcome. It is negative for a later start."""
    import pandas as pd

    column = read_argument(start, "start").complete()
    if column.holds_numbers:
        if unit is not None or not isinstance(cutoff, int | float | np.number):
            raise DataError("start holds numbers, so cutoff must be a number in the same unit, and unit= has no use.")
        return float(cutoff) - column.numbers()
    if not column.holds_dates:
        raise DataError("start must hold dates or numbers, not text. Convert it, for example with pandas.to_datetime.")
    if unit is None:
        raise DataError('start holds dates, so say in which unit the outcome counts time, such as unit="days".')
    check_choice("unit", unit, DAYS)
    if isinstance(cutoff, int | float | np.number):
        raise DataError(f'start holds dates, so cutoff must be one too, such as "2024-01-01", not {cutoff!r}.')
    try:
        day = pd.to_datetime(cutoff, format="ISO8601")
    except (TypeError, ValueError):
        raise DataError(f'cutoff must be a date such as "2024-01-01", not {cutoff!r}.') from None
    starts = _with_time_zone(pd.DatetimeIndex(column.levels), start)
    if starts.tz is None and day.tz is not None:
        raise DataError("cutoff has a time zone, but start has none. Give both one, or neither.")
    if starts.tz is not None:
        day = day.tz_localize(starts.tz) if day.tz is None else day.tz_convert(starts.tz)
        if DAYS[unit] >= 1:  # A day on which the clocks change is still one day.
            day, starts = day.tz_localize(None), starts.tz_localize(None)
    return ((day - starts) / pd.Timedelta(days=1)).to_numpy()[column.values] / DAYS[unit]


def _with_time_zone(dates: "pd.DatetimeIndex", source: Any) -> "pd.DatetimeIndex":
    """The dates of a polars or Arrow column arrive in UTC, and without their zone."""
    import narwhals as nw

    series = nw.from_native(source, pass_through=True, series_only=True)
    zone = getattr(series.dtype, "time_zone", None) if isinstance(series, nw.Series) else None
    return dates.tz_localize("UTC").tz_convert(zone) if zone and dates.tz is None else dates


def _take_rows(X: Any, rows: Ints) -> Any:
    """Some rows of a table, as a table of the same library."""
    import narwhals as nw

    if X is None:
        return None
    if isinstance(X, Mapping):
        return {name: _take_rows(values, rows) for name, values in X.items()}
    if isinstance(X, list | tuple | range):
        return [X[row] for row in rows]
    frame = nw.from_native(X, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame[rows].to_native()
    return (X.tocsr() if hasattr(X, "tocsr") else X)[rows]
