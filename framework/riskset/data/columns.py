"""One column of the user's data, from NumPy, pandas, polars or a list, as numbers or as labels."""

import datetime
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from riskset.arrays import Array, Bools, Floats, Ints, distinct
from riskset.errors import DataError, name_rows


@dataclass(frozen=True)
class Column:
    """Numbers, with NaN for missing; or, given `levels`, positions in them, with −1 for missing.

    `declared` marks labels that the user typed as categorical, so that no second guess is made about them.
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

    def complete(self) -> "Column":
        """The column itself, once it is known to have no missing value."""
        if (missing := self.missing).any():
            raise DataError(f"{self.name} is missing in {name_rows(missing)}. Fill in or remove those rows.")
        return self

    def numbers(self) -> Floats:
        """A float copy of a column that has to hold finite numbers."""
        self.complete()
        if self.levels is not None and not all(isinstance(level, Real) for level in self.levels):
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
    label = label.item() if isinstance(label, np.generic) else label
    return int(label) if isinstance(label, float) and label.is_integer() else label


def looks_numeric(label: object) -> bool:
    try:
        return math.isfinite(float(str(label)))
    except ValueError:
        return False


def library_of(value: object) -> str:
    """Which of pandas and polars the value comes from, or "". Neither is imported to find out."""
    return _library_of_type(type(value))  # type: ignore[arg-type]


@lru_cache
def _library_of_type(value_type: type) -> str:
    roots = (kind.__module__.partition(".")[0] for kind in value_type.__mro__)
    return next((root for root in roots if root in ("pandas", "polars")), "")


def index_of(value: Any) -> Any:
    """The row labels of a pandas object, or None."""
    return getattr(value, "index", None) if library_of(value) == "pandas" else None


def is_pandas_index(value: Any) -> bool:
    return library_of(value) == "pandas"


def shared_index(indexes: Mapping[str, Any]) -> Any:
    """The one index that several inputs have. Rows are paired by position, so the labels must agree."""
    found = [(name, index) for name, index in indexes.items() if index is not None]
    for name, index in found[1:]:
        if not index.equals(found[0][1]):
            raise DataError(
                f"The pandas index of {name} differs from that of {found[0][0]}, so their rows may not be "
                "the same subjects. Align them first (for example with .loc or .reindex), or pass "
                ".to_numpy() to pair the rows by position."
            )
    return found[0][1] if found else None


def read_argument(values: Any, role: str) -> Column:
    """Read a column passed as the argument `role`, naming it by its own name as well if it has one."""
    own = getattr(values, "name", None)
    return read_column(values, f"{role} (column {own!r})" if own not in (None, "", role) else role)


def read_column(values: Any, name: str) -> Column:
    library = library_of(values)
    dtype = getattr(values, "dtype", None)
    declared = library != "" and str(dtype).startswith(("category", "Categorical", "Enum"))
    if library == "pandas" and declared:
        categorical = getattr(values, "array", values)
        levels = categorical.categories.to_numpy(dtype=object)
        return Column(name, categorical.codes.astype(np.intp), levels, declared=True)
    array = _as_array(values)
    if array.ndim != 1:
        found = f"the single value {values!r}" if array.ndim == 0 else f"an array of shape {array.shape}"
        raise DataError(f"{name} must be one column, with a value for each row, but is {found}.")
    if array.dtype.kind in "biuf":
        return Column(name, array)
    if array.dtype.kind in "mM":
        raise _dates_error(name)
    order = dtype.categories.to_list() if dtype is not None and str(dtype).startswith("Enum") else None
    return replace(_read_objects(array.tolist(), name, order), declared=declared)


def _as_array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    try:
        array = np.asarray(values)
    except ValueError:  # A list among the values.
        return np.fromiter(values, dtype=object)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        # NumPy turns the numbers and NaNs of a mixed list into text.
        return np.asarray(values, dtype=object)
    return array


def _read_objects(items: list[Any], name: str, order: Sequence[Any] | None) -> Column:
    try:
        seen = dict.fromkeys(items, -1)
    except TypeError as error:
        raise DataError(f"{name} must hold numbers or labels, one in each row: {error}.") from None
    found = [item for item in seen if not _is_missing(item)]
    if any(isinstance(item, datetime.date | datetime.timedelta | np.datetime64) for item in found):
        raise _dates_error(name)
    numeric = all(isinstance(item, Real | Decimal | np.bool_) for item in found)
    levels = list(order) if order is not None else sorted(found, key=None if numeric else str)
    seen.update({level: code for code, level in enumerate(levels)})
    codes = np.fromiter(map(seen.__getitem__, items), dtype=np.intp, count=len(items))
    if not numeric:
        return Column(name, codes, np.fromiter(levels, dtype=object, count=len(levels)))
    if len(found) == len(seen) and (exact := np.array(levels)).dtype.kind in "biu":
        return Column(name, exact[codes])
    try:
        return Column(name, np.array([*levels, np.nan], dtype=np.float64)[codes])
    except OverflowError:
        raise DataError(f"{name} holds a number that is too large.") from None


def _is_missing(item: object) -> bool:
    return item is None or type(item).__name__ == "NAType" or bool(item != item)


def _dates_error(name: str) -> DataError:
    return DataError(
        f"{name} holds dates or durations, whose unit riskset will not guess. Convert it to numbers, "
        "for example days with (end - start) / np.timedelta64(1, 'D')."
    )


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
