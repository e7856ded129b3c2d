"""Checking the numbers among the model's options."""

from numbers import Integral, Real
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Floats

TIGHTEST = 1e-13
MAX_PENALTIES = 10_000


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))


def read_count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise rs.DataError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return int(value)


def read_penalty(value: Any) -> float | None:
    """λ, or None if it is to be chosen."""
    if isinstance(value, str) and value == "cv":
        return None
    if not is_number(value) or value < 0:
        raise rs.DataError(
            f'penalty must be "cv" or one finite number, 0 or more, not {value!r}. To choose among your own '
            "values, pass them as penalties=."
        )
    return float(value)


def read_penalties(value: Any) -> int | Floats:
    """The length of an automatic path, or the user's own penalties."""
    if isinstance(value, Integral):
        if (count := read_count("A number of penalties", value)) > MAX_PENALTIES:
            raise rs.DataError(f"penalties is {count:,}, and the limit for an automatic path is {MAX_PENALTIES:,}.")
        return count
    values = _numbers(value)
    if values is None or values.min() < 0:
        raise rs.DataError(f"penalties must be a count, or a list of finite numbers, 0 or more, not {value!r}.")
    return values


def read_l1_ratios(value: Any) -> list[float]:
    values = _numbers(value)
    if values is None or values.min() < 0 or values.max() > 1:
        raise rs.DataError(f"l1_ratio must be a number from 0 (ridge) to 1 (lasso), or a list of them, not {value!r}.")
    return list(dict.fromkeys(values.tolist()))


def read_tolerance(value: Any, default: float) -> float:
    if value is not None and not (is_number(value) and TIGHTEST <= value < 1):
        raise rs.DataError(f"tolerance must be a number from {TIGHTEST:g} up to 1, or None, not {value!r}.")
    return default if value is None else float(value)


def _numbers(value: Any) -> Floats | None:
    items = list(value) if np.iterable(value) else [value]
    return np.array(items, dtype=np.float64) if items and all(map(is_number, items)) else None
