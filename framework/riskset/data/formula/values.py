"""The kinds of value that a part of a formula can have, beside constants and arrays of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.data.columns import as_level, is_number, read_column
from riskset.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Condition:
    """For each row 1 if true, 0 if false, and NaN if a value that it depends on is missing."""

    truth: Floats


@dataclass(frozen=True)
class Labels:
    """For each row a position in `levels`, or −1 if it is missing."""

    codes: Ints
    levels: tuple[Any, ...]


def as_numbers(value: Any) -> Floats:
    """One number, a number for each row, or rows × columns. A condition counts as 0 or 1."""
    if isinstance(value, Condition):
        return value.truth
    if isinstance(value, np.ndarray) or is_number(value):
        return np.asarray(value, dtype=np.float64)
    if isinstance(value, Labels):
        raise ValueError("it uses a category as a number. Compare the category with a level, as in I(arm == 'b')")
    if callable(value):
        raise ValueError("contrasts belong inside C(), as in C(arm, contr.sum)")
    raise ValueError(f"it has {str(value)[:40]!r} where a number is needed")


def as_column(value: Any) -> Floats:
    numbers = as_numbers(value)
    if numbers.ndim != 1:
        raise ValueError("it needs one column of numbers")
    return numbers


def as_labels(value: Any) -> Labels:
    """The distinct values, in rising order, as the levels of a category."""
    if isinstance(value, Labels):
        return value
    levels, codes = read_column(as_column(value), "It").labelled()
    return Labels(codes, tuple(map(bool if isinstance(value, Condition) else as_level, levels)))


def is_missing(value: Any) -> Any:
    if isinstance(value, Labels):
        return value.codes < 0
    return False if isinstance(value, str) else np.isnan(as_numbers(value))


def find_level(levels: Sequence[Any], label: Any) -> int | None:
    """The position of a level that a formula names. The number 2 also names the label "2" of a data file."""
    if label in levels:
        return levels.index(label)
    spellings, spelt = list(map(str, levels)), str(as_level(label))
    return spellings.index(spelt) if spelt in spellings else None


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if not is_number(value) or not least <= value <= most or value != int(value):
        raise ValueError(f"{name} must be a whole number from {least} to {most}")
    return int(value)
