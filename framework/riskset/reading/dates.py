"""Columns of dates, as days."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from riskset.arrays import Floats
from riskset.errors import DataError, listing
from riskset.reading.sheet import Sheet
from riskset.reading.spelling import MISSING_NUMBER, fold

CLEAR = ("ISO8601", "%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d%b%Y", "%d%b%y")
ORDERED = {"dmy": ("%d-%m-%Y", "%d-%m-%y"), "mdy": ("%m-%d-%Y", "%m-%d-%y")}
CLOCKS = ("", ":%H:%M:%S", "-%H:%M", "-%H:%M:%S", "-%I:%M-%p", "-%I:%M:%S-%p")


def read_days(sheet: Sheet, names: Sequence[str]) -> list[Floats]:
    """The columns in days since one origin. The last is the start.

    All of them must have day and month in the same order, so one clear date settles it for the rest.
    """
    if not any(sheet.holds_dates(name) or sheet.holds_compact_dates(name) for name in names):
        return _plain_numbers(sheet, names)
    orders = [sheet.options.dates] if sheet.options.dates else list(ORDERED)
    readings = [[_parse(sheet, name, order) for name in names] for order in orders]
    failures = [sum(int(unread.sum()) for _, unread in reading) for reading in readings]
    best = readings[int(np.argmin(failures))]
    for name, (days, unread), (other, _) in zip(names, best, readings[-1], strict=True):
        if unread.any():
            cell = str(sheet.raw(name).iloc[unread.argmax()]).strip()
            raise DataError(
                f"Column {name!r} should hold dates like the others, but has {cell!r} in {sheet.place(unread)}."
            )
        if not any(failures) and (differs := (days != other) & ~np.isnan(days)).any():
            cell = str(sheet.raw(name).iloc[differs.argmax()]).strip()
            raise DataError(
                f"Day and month are ambiguous: {cell!r} in column {name!r}, {sheet.place(differs)}, can be read both "
                "ways, and no date settles it. Pass --dates dmy or --dates mdy."
            )
    return [days for days, _ in best]


def _plain_numbers(sheet: Sheet, names: Sequence[str]) -> list[Floats]:
    """Calendar years and a spreadsheet's day counts can be subtracted. Other numbers suggest start/stop rows."""
    columns = [sheet.numbers(name) for name in names]
    known = np.concatenate([column[~np.isnan(column)] for column in columns])
    if not any(((low < known) & (known < high)).all() for low, high in ((1_800, 2_200), (10_000, 80_000))):
        raise DataError(
            f"--start takes dates, and {listing(names)} hold other numbers. If each row is at risk from "
            f"{names[-1]} to {names[0]}, use --entry {names[-1]}."
        )
    return columns


def _parse(sheet: Sheet, name: str, order: str) -> tuple[Floats, Any]:
    cells, codes = sheet.distinct(name)
    text = pd.Series(
        [None if cell is None or fold(cell) in MISSING_NUMBER else str(cell) for cell in cells], dtype=object
    )
    dashed = text.map(lambda cell: re.sub(r"[-/.,\s]+", "-", cell), na_action="ignore")
    days = np.full(len(text), np.nan)
    for pattern in [CLEAR[0], *(date + clock for clock in CLOCKS for date in CLEAR[1:] + ORDERED[order])]:
        left = np.isnan(days) & text.notna().to_numpy()
        if pattern == CLEAR[0]:
            left &= text.str.match(r"\d{4}[-/.]\d\d?[-/.]\d|\d{8}$", na=False).to_numpy(dtype=bool)
        if left.any():
            parsed = pd.to_datetime(
                (text if pattern == CLEAR[0] else dashed)[left], format=pattern, errors="coerce", utc=True
            )
            days[left] = (parsed - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return days[codes], (np.isnan(days) & text.notna().to_numpy())[codes]
