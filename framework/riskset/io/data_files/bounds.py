"""The two columns between which each row's event lies."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskset.data.timeline import is_past
from riskset.errors import DataError
from riskset.io.data_files.columns import Columns
from riskset.io.data_files.events import Events
from riskset.io.data_files.follow_up import read_time_columns
from riskset.io.data_files.sheet import Sheet
from riskset.numerics.arrays import Bools, Floats

NO_UPPER_END = ("inf", "+inf", "infinity", "∞")
NO_LOWER_END = ("-inf", "-infinity", "-∞")


@dataclass(frozen=True)
class Bounds:
    """Times since the start, as `Outcome.between` takes them. They mean nothing in the rows that `gaps` marks.

    Attributes:
        gaps: The rows that lack a value, by the name of the column.
        events: Whether each row has had its event, as an event column would say it. It is missing where both ends are.
    """

    lower: Floats
    upper: Floats
    entry: Floats | None
    gaps: dict[str, Bools]
    events: Events

    def count_kinds(self, rows: Bools) -> str:
        lower, upper = self.lower[rows], self.upper[rows]
        right, exact = np.isinf(upper), ~_is_after(upper, lower)
        left = (lower == 0) & ~right & ~exact
        return (
            f"Of {len(lower):,} rows, {(~right & ~exact & ~left).sum():,} are interval censored, {left.sum():,} left "
            f"censored, {right.sum():,} right censored and {exact.sum():,} exact."
        )


def blank_the_open_ends(sheet: Sheet, columns: Columns) -> None:
    """Read the other ways of writing that there is no end, such as Inf, as an empty cell is read."""
    lower, upper = columns.times
    sheet.add_markers(upper, NO_UPPER_END)
    sheet.add_markers(lower, NO_LOWER_END if columns.start is None else (*NO_LOWER_END, "0"))


def read_bounds(sheet: Sheet, columns: Columns) -> Bounds:
    """A row with no upper end is right censored, and one with no lower end left censored."""
    read, (lower_name, upper_name) = read_time_columns(sheet, columns), columns.times
    start = 0.0 if columns.start is None else read.values[columns.start]
    times = {name: values - start for name, values in read.values.items()}
    lower, upper = times[lower_name], times[upper_name]

    def refuse(rows: Bools, name: str, fault: str, advice: str = "") -> None:
        if rows.any():
            raise DataError(f"Column {name!r} is {fault} in {sheet.place(rows)}.{advice}{read.caveat}")

    for name, values in times.items():
        refuse(np.isinf(values), name, "infinite")
        if columns.start is not None:
            refuse(values < 0, name, f"before {columns.start!r}")
        elif name in columns.times:
            refuse(values < 0, name, "negative", f" If that stands for no such end, pass --na {name}=VALUE.")
    refuse(
        _is_after(lower, upper),
        upper_name,
        f"before {lower_name!r}",
        f" --lower is the last time without the event, and --upper the first with it. If a code such as 0 stands for "
        f"no event, pass --na {upper_name}=0.",
    )
    entry = None
    if columns.entry is not None:
        entry, advice = times[columns.entry], " A row is event-free when it enters, and is followed after that."
        refuse((lower > 0) & _is_after(entry, lower), lower_name, f"before {columns.entry!r}", advice)
        refuse(upper <= entry, upper_name, f"not after {columns.entry!r}", advice)
        refuse(np.isnan(upper) & (lower <= entry), lower_name, f"not after {columns.entry!r}, with no event,", advice)

    missing = {name: np.isnan(values) for name, values in read.values.items()}
    no_lower, no_upper = missing.pop(lower_name), missing.pop(upper_name)
    blank = no_lower & no_upper
    status = pd.Categorical.from_codes(np.where(blank, -1, ~no_upper), ["right censored", "an event"])
    events = Events("outcome", status, censored=["right censored"])
    gaps = {f"{lower_name} or {upper_name}": blank} | missing
    return Bounds(np.nan_to_num(lower), np.where(np.isnan(upper), np.inf, upper), entry, gaps, events)


def _is_after(times: Floats, others: Floats) -> Bools:
    return is_past(times, others, np.empty(0))
