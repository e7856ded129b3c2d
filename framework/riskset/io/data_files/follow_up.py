"""When each row of a file enters and leaves follow-up."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskset.data.timeline import as_written
from riskset.errors import DataError, listing
from riskset.io.data_files import dates
from riskset.io.data_files.columns import Columns
from riskset.io.data_files.events import Events
from riskset.io.data_files.gaps import OVERRIDE
from riskset.io.data_files.sheet import Sheet
from riskset.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class FollowUp:
    """Times since the start, which are NaN where unknown, and how each row ends at its `time`.

    Attributes:
        gaps: The rows that lack a value, by the name of the column.
    """

    time: Floats
    entry: Floats | None
    events: Events
    gaps: dict[str, Bools]


@dataclass(frozen=True)
class TimeColumns:
    """The columns of the end, the entry and the start, by name.

    Attributes:
        open_ends: Marks the rows whose end is written with the year 9999.
        caveat: What may have been misread, to be added to an error.
    """

    values: dict[str, Floats]
    are_dates: bool
    open_ends: Bools
    caveat: str = ""


def keep_rows_enrolled_in_time(sheet: Sheet, columns: Columns) -> None:
    """Leave out the rows that start, or enter, too late to have been followed by the closing date."""
    if columns.closing_date is None or columns.start is None:
        return
    read = read_time_columns(sheet, columns)
    closing = _closing_time(columns.closing_date, read.are_dates)
    too_late = read.values[columns.start] > closing
    if columns.entry is not None:
        too_late |= read.values[columns.entry] >= closing
    # If nobody is left, the closing date itself is wrong, which `read_follow_up` reports.
    if too_late.any() and not too_late.all():
        sheet.keep_rows(~too_late, "those whose follow-up began by the closing date")


def read_follow_up(sheet: Sheet, columns: Columns, events: Events) -> FollowUp:
    read = read_time_columns(sheet, columns)
    values = read.values
    time, end_name = _first_filled(sheet, columns.times, values), " or ".join(columns.times)
    if columns.closing_date is not None:
        time, events = _close(sheet, time, events, columns.closing_date, read.are_dates)
    elif not columns.drop_incomplete and (still_followed := read.open_ends & np.isnan(time) & events.is_censored).any():
        raise DataError(
            f"Column {end_name!r} has the year 9999 in {sheet.place(still_followed)}, where there was no event, so "
            f"follow-up had not ended. Say when it did with --closing-date. {OVERRIDE}"
        )
    gaps = {end_name: np.isnan(time)} | {name: np.isnan(values[name]) for name in values if name not in columns.times}
    entry = None if columns.entry is None else values[columns.entry]
    if columns.start is None:
        return FollowUp(time, entry, events, gaps)
    start = values[columns.start]
    if (early := time < start).any():
        end = f"Column {end_name!r}" if columns.closing_date is None else f"Column {end_name!r}, or the closing date,"
        raise DataError(f"{end} is before {columns.start!r} in {sheet.place(early)}.{read.caveat}")
    return FollowUp(time - start, None if entry is None else entry - start, events, gaps)


def read_time_columns(sheet: Sheet, columns: Columns) -> TimeColumns:
    names = [*columns.times, *(name for name in (columns.entry, columns.start) if name is not None)]
    no_open_ends = np.zeros(len(sheet), dtype=bool)
    if columns.start is None:
        if dated := [name for name in names if dates.holds_dates(sheet, name)]:
            raise DataError(f"Column {dated[0]!r} holds dates. Name the date from which time counts with --start.")
        if columns.closing_date is not None:
            raise DataError("--closing-date needs --start, the date from which each row's time counts.")
        return TimeColumns({name: as_written(sheet.numbers_as_stored(name)) for name in names}, False, no_open_ends)
    if not any(dates.holds_dates(sheet, name) or dates.holds_compact_dates(sheet, name) for name in names):
        return TimeColumns(
            dict(zip(names, dates.read_calendar_numbers(sheet, names), strict=True)), False, no_open_ends
        )
    days, caveat = dict(zip(names, dates.read_days(sheet, names), strict=True)), ""
    if any(column.short_years for column in days.values()):
        caveat = f" {dates.short_years_note()} If that is wrong, write them with four."
        sheet.note(dates.short_years_note())
    open_ends = np.any([days[name].open_ends for name in columns.times], axis=0)
    return TimeColumns({name: column.values for name, column in days.items()}, True, open_ends, caveat)


def _first_filled(sheet: Sheet, names: Sequence[str], values: dict[str, Floats]) -> Floats:
    time = values[names[0]]
    if len(names) == 1:
        return time
    sources = [f"{names[0]} in {int((~np.isnan(time)).sum()):,}"]
    for name in names[1:]:
        taken = np.isnan(time) & ~np.isnan(values[name])
        time = np.where(taken, values[name], time)
        sources.append(f"{name} in {int(taken.sum()):,}")
    sheet.note(f"The time is that of {listing(sources)} of the rows.")
    return time


def _closing_time(typed: str, are_dates: bool) -> float:
    try:
        if are_dates:
            return (datetime.date.fromisoformat(typed) - dates.ORIGIN).days
        if np.isfinite(number := float(typed)):
            return number
    except ValueError:
        pass
    form = "a date such as 2024-12-31" if are_dates else "a number, as the start and the end are"
    raise DataError(f"--closing-date must be {form}, not {typed!r}.")


def _close(sheet: Sheet, time: Floats, events: Events, closing_date: str, are_dates: bool) -> tuple[Floats, Events]:
    """End follow-up for everyone at the closing date.

    An event with no date stays missing. One after the closing date does not count, since the others were not
    followed that long.
    """
    closing, is_censored = _closing_time(closing_date, are_dates), events.is_censored
    if not is_censored.any():
        raise DataError(
            f"--closing-date ends the censored rows, and none is known. Say which value of {events.name} means "
            "censored with --censored."
        )
    still_open = np.isnan(time) & is_censored
    late = (np.floor(time) if are_dates else time) > closing  # Any hour of the closing day is in time.
    labels = events.labels.copy()
    labels[late & ~labels.isna()] = labels[is_censored][0]
    sheet.note(
        f"Censored at the closing date: {int(still_open.sum()):,} with no end, and {int(late.sum()):,} that end later."
    )
    return np.where(still_open | late, closing, time), replace(events, labels=labels)
