"""One column of the user's data, from NumPy, a data frame or a list, as numbers or as labels."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from riskset.data.frames import unpack_series
from riskset.errors import DataError, name_rows
from riskset.numerics.arrays import Array, Bools, Floats, Ints, distinct

DATES_AND_DURATIONS = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class Column:
    """Numbers, with NaN for missing; or, given `levels`, positions in them, with −1 for missing.

    `declared` marks labels that the user typed as categorical, so that no second guess is made about them.
    Dates and durations are labels: they can name groups, and are refused wherever a number is needed.
    """

    name: str
    values: Array
    levels: Array | None = None
    declared: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array) -> "Column":
        return replace(self, values=self.values[rows])

    @property
    def missing(self) -> Bools:
        if self.levels is not None:
            return self.values < 0
        return np.isnan(self.values) if self.values.dtype.kind == "f" else np.zeros(len(self), dtype=bool)

    @property
    def holds_numbers(self) -> bool:
        return self.levels is None or all(map(is_number, self.levels))

    @property
    def holds_dates(self) -> bool:
        return self.levels is not None and any(isinstance(level, DATES_AND_DURATIONS) for level in self.levels)

    def complete(self) -> "Column":
        """The column itself, once it is known to have no missing value."""
        if (missing := self.missing).any():
            raise DataError(f"{self.name} is missing in {name_rows(missing)}. Fill in or remove those rows.")
        return self

    def numbers(self) -> Floats:
        """A float copy of a column that has to hold finite numbers."""
        self.complete()
        if not self.holds_numbers:
            raise DataError(self.describe_text())
        values = (self.values if self.levels is None else self.levels[self.values]).astype(np.float64)
        if (infinite := np.isinf(values)).any():
            raise DataError(f"{self.name} is infinite in {name_rows(infinite)}. Give finite values.")
        return values

    def non_negative(self) -> Floats:
        values = self.numbers()
        if (negative := values < 0).any():
            raise DataError(f"{self.name} is negative in {name_rows(negative)}. It must be 0 or more.")
        return values

    def describe_text(self) -> str:
        """Say which labels keep the column from being numbers."""
        assert self.levels is not None
        if self.holds_dates:
            return (
                f"{self.name} holds dates or durations, whose unit riskset will not guess. Convert it to numbers, "
                "for example days with (end - start) / np.timedelta64(1, 'D')."
            )
        stray = np.array([*(not looks_numeric(level) for level in self.levels), False])[self.values]
        if not stray.any():
            return f"{self.name} holds numbers written as text. Convert it to numbers."
        return (
            f"{self.name} should hold numbers, but has text such as {self.levels[self.values[stray][0]]!r} in "
            f"{name_rows(stray)}. Correct those values and convert the column to numbers."
        )

    def labelled(self) -> tuple[Array, Ints]:
        """The levels that occur, and each row's position among them (−1 if missing)."""
        present = ~self.missing
        if self.levels is not None:
            used = np.bincount(self.values[present], minlength=len(self.levels)) > 0
            return self.levels[used], np.append(np.cumsum(used) - 1, -1)[self.values]
        if present.all():
            return distinct(self.values)
        codes = np.full(len(self), -1, dtype=np.intp)
        levels, codes[present] = distinct(self.values[present])
        return levels, codes


def plain(label: Any) -> Any:
    """A label as a Python value, with 2.0 written 2, so that it prints as the user thinks of it."""
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = label.astype(f"{label.dtype.kind}8[us]")  # In finer units NumPy would give a bare count.
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, datetime.datetime) and label.tzinfo is None and label.time() == datetime.time():
        return label.date()
    return int(label) if isinstance(label, float) and label.is_integer() else label


def as_level(label: Any) -> Any:
    """A label as a fit keeps it: a number, text, or a tuple of them, which a model file can hold.

    Anything else, such as a date or an interval from `pandas.cut`, is kept as the text that it prints as.
    """
    if type(label) in (str, int, bool):
        return label
    label = plain(float(label) if isinstance(label, Decimal) else label)
    if isinstance(label, tuple):
        return tuple(map(as_level, label))
    return label if type(label) in (int, bool, float) else str(label)


def looks_numeric(label: object) -> bool:
    try:
        return math.isfinite(float(str(label)))
    except ValueError:
        return False


def is_number(item: object) -> bool:
    # NumPy counts its durations among the integers.
    return isinstance(item, Real | Decimal | np.bool_) and not isinstance(item, np.timedelta64)


def read_argument(values: Any, role: str) -> Column:
    """Read a column passed as the argument `role`, naming it by its own name as well if it has one."""
    own = getattr(values, "name", None)
    return read_column(values, f"{role} (column {own!r})" if own not in (None, "", role) else role)


def read_column(values: Any, name: str) -> Column:
    """Read a series, an array or a list. A table of one column counts as that column."""
    if isinstance(values, Column):
        return replace(values, name=name)
    values, levels = unpack_series(values)
    if levels is not None:
        return _read_categories(values, levels, name)
    array = _as_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        found = f"the single value {values!r}" if array.ndim == 0 else f"an array of shape {array.shape}"
        raise DataError(f"{name} must be one column, with a value for each row, but is {found}.")
    if array.dtype.kind in "biuf":
        return Column(name, array)
    if array.dtype.kind in "mM":
        dates, codes = np.unique(array, return_inverse=True)
        return replace(_read_categories(codes, list(dates), name), declared=False)
    return _read_objects(array.tolist(), name)


def _as_array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    try:
        array = np.asarray(values)
    except ValueError:  # A list among the values.
        return np.fromiter(values, dtype=object)
    if isinstance(values, list | tuple) and (array.dtype.kind == "U" or _may_have_lost_digits(array)):
        # NumPy turns the numbers and NaNs of a mixed list into text, and integers beside a NaN into floats.
        return np.asarray(values, dtype=object)
    return array


def _may_have_lost_digits(array: Array) -> bool:
    return array.dtype == np.float64 and bool((np.abs(array) >= LARGEST_EXACT_INTEGER).any())


def _read_categories(codes: Array, declared: Sequence[Any], name: str) -> Column:
    """Positions in `declared`, which in Arrow may repeat a level or hold a missing value."""
    code_of: dict[Any, int] = {}
    recoded = [-1 if _is_missing(level) else code_of.setdefault(level, len(code_of)) for level in declared]
    if len(code_of) < len(declared):
        codes = np.array([*recoded, -1])[codes]
    return Column(name, codes.astype(np.intp), np.fromiter(code_of, dtype=object, count=len(code_of)), declared=True)


def _read_objects(items: list[Any], name: str) -> Column:
    try:
        seen = dict.fromkeys(items, -1)
    except TypeError as error:
        raise DataError(f"{name} must hold numbers or labels, one in each row: {error}.") from None
    found = [item for item in seen if not _is_missing(item)]
    numeric = all(map(is_number, found))
    levels = sorted(found, key=None if numeric else str)
    seen.update({level: code for code, level in enumerate(levels)})
    codes = np.fromiter(map(seen.__getitem__, items), dtype=np.intp, count=len(items))
    if numeric and len(found) == len(seen) and (exact := np.array(levels)).dtype.kind in "biu":
        return Column(name, exact[codes])
    if numeric:
        try:
            floats = np.array([*levels, np.nan], dtype=np.float64)
        except OverflowError:
            raise DataError(f"{name} holds a number that is too large.") from None
        # Long identifiers stay labels, since floats would make neighbours equal.
        if not any(isinstance(level, int | np.integer) and abs(int(level)) > LARGEST_EXACT_INTEGER for level in levels):
            return Column(name, floats[codes])
    return Column(name, codes, np.fromiter(levels, dtype=object, count=len(levels)))


def _is_missing(item: object) -> bool:
    return item is None or type(item).__name__ == "NAType" or bool(item != item)


def combine_labels(columns: Sequence[Column]) -> tuple[tuple[Any, ...], Ints]:
    """The combinations that occur in complete columns, and each row's position among them.

    One column gives its own labels; several give tuples.
    """
    parts = [column.labelled() for column in columns]
    levels, codes = parts[0]
    if len(parts) == 1:
        return tuple(map(plain, levels.tolist())), codes
    for more_levels, more_codes in parts[1:]:
        levels, codes = distinct(codes * len(more_levels) + more_codes)
    example = np.empty(len(levels), dtype=np.intp)
    example[codes] = np.arange(len(codes))
    labels = (map(plain, own_levels[own_codes[example]].tolist()) for own_levels, own_codes in parts)
    return tuple(zip(*labels, strict=True)), codes
