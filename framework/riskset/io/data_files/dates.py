"""Columns of dates, as days."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskset.errors import DataError, listing
from riskset.io.data_files.sheet import Sheet
from riskset.io.data_files.spelling import COMPACT_DATE, LIKE_A_DATE, MISSING_NUMBER, as_text, fold
from riskset.numerics.arrays import Bools, Floats

ISO = "ISO8601"
CLEAR = ("%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d%b%Y", "%d%b%y")
ORDERED = {"dmy": ("%d-%m-%Y", "%d-%m-%y"), "mdy": ("%m-%d-%Y", "%m-%d-%y")}
CLOCKS = ("", ":%H:%M:%S", "-%H:%M", "-%H:%M:%S", "-%I:%M-%p", "-%I:%M:%S-%p")
ORIGIN = datetime.date(1970, 1, 1)
FIRST_YEAR, LAST_YEAR = 1700, 2200
# Databases write 9999-12-31 for an end that has not come yet.
YEAR_9999 = re.compile(r"9999([-/.]\d\d?[-/.]\d\d?|\d{4}\b).*|[^:]*\D9999\b.*")


@dataclass(frozen=True)
class Days:
    """A column of dates as days since `ORIGIN`.

    Attributes:
        unread: Marks the cells that are filled, but are no date.
        short_years: Whether some year has only two digits.
        open_ends: Marks the rows that have the year 9999, and so no date.
    """

    values: Floats
    unread: Bools
    short_years: bool
    open_ends: Bools


def holds_dates(sheet: Sheet, name: str) -> bool:
    kind = sheet.raw(name).dtype.kind
    return kind == "M" or (kind not in "biufm" and sheet.share(name, LIKE_A_DATE.fullmatch) > 0.5)


def holds_compact_dates(sheet: Sheet, name: str) -> bool:
    """Whether it holds whole numbers such as 20240131."""
    return sheet.share(name, COMPACT_DATE.fullmatch) > 0.9


def read_days(sheet: Sheet, names: Sequence[str]) -> list[Days]:
    """Columns of dates. All must have day and month in the same order, so one clear date settles it for the rest."""
    orders = [sheet.options.dates] if sheet.options.dates else list(ORDERED)
    readings = [[_parse(sheet, name, order) for name in names] for order in orders]
    failures = [sum(int(days.unread.sum()) for days in reading) for reading in readings]
    best = readings[int(np.argmin(failures))]
    for name, days, other in zip(names, best, readings[-1], strict=True):
        if days.unread.any():
            cell = as_text(sheet.raw(name).iloc[days.unread.argmax()]).strip()
            raise DataError(
                f"Column {name!r} should hold dates like the others, in the years {FIRST_YEAR} to {LAST_YEAR}, but has "
                f"{cell!r} in {sheet.place(days.unread)}. If that stands for no date, pass --na {cell!r}."
            )
        if not any(failures) and (differs := (days.values != other.values) & ~np.isnan(days.values)).any():
            cell = as_text(sheet.raw(name).iloc[differs.argmax()]).strip()
            raise DataError(
                f"Day and month are ambiguous: {cell!r} in column {name!r}, {sheet.place(differs)}, can be read both "
                "ways, and no date settles it. Pass --dates dmy or --dates mdy."
            )
        if days.open_ends.any():
            sheet.note(f"In {name}, the year 9999 was read as no date, in {days.open_ends.sum():,} of the rows.")
    return best


def short_years_note() -> str:
    this_year = datetime.date.today().year
    return f"Years of two digits were read as {this_year - 99} to {this_year}."


def read_calendar_numbers(sheet: Sheet, names: Sequence[str]) -> list[Floats]:
    """Calendar years and a spreadsheet's day counts can be subtracted. Other numbers suggest start/stop rows.

    The first of `names` is the end, and the last is the start.
    """
    columns = [sheet.numbers(name) for name in names]
    known = np.concatenate([column[~np.isnan(column)] for column in columns])
    if not any(((low < known) & (known < high)).all() for low, high in ((1_800, 2_200), (10_000, 80_000))):
        raise DataError(
            f"--start takes dates, and {listing(names)} hold other numbers. If each row is at risk from "
            f"{names[-1]} to {names[0]}, use --entry {names[-1]}."
        )
    return columns


def _parse(sheet: Sheet, name: str, order: str) -> Days:
    cells, codes = sheet.distinct(name)
    texts = ["" if cell is None or fold(cell) in MISSING_NUMBER else as_text(cell) for cell in cells]
    is_open = np.array([YEAR_9999.fullmatch(text) is not None for text in texts])
    text = pd.Series(texts, dtype=object)
    dashed = text.str.replace(r"[-/.,\s]+", "-", regex=True)
    is_iso = text.str.match(r"\d{4}[-/.]\d\d?[-/.]\d|\d{8}$").to_numpy(dtype=bool)

    days, left, short_years = np.full(len(text), np.nan), (text != "").to_numpy() & ~is_open, False
    for pattern in [ISO, *(date + clock for clock in CLOCKS for date in CLEAR + ORDERED[order])]:
        tried = left & is_iso if pattern == ISO else left
        if not tried.any():
            continue
        dates = pd.to_datetime((text if pattern == ISO else dashed)[tried], format=pattern, errors="coerce", utc=True)
        dates = dates.dt.tz_localize(None).where(dates.dt.year.between(FIRST_YEAR, LAST_YEAR))
        if "%y" in pattern and dates.notna().any():
            # pandas takes 55 for 2055, but what has been observed lies in the past.
            dates = dates.where(dates.dt.year <= datetime.date.today().year, dates - pd.DateOffset(years=100))
            short_years = True
        days[tried] = (dates.to_numpy("datetime64[us]") - np.datetime64(ORIGIN)) / np.timedelta64(1, "D")
        left = left & np.isnan(days)
    return Days(days[codes], left[codes], short_years, is_open[codes])
