"""The functions and operators of a formula that work row by row. A missing value gives a missing result."""

import ast
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from riskset.data.columns import is_number
from riskset.data.formula.values import Condition, Labels, as_numbers, find_level, is_missing, whole_number
from riskset.numerics.arrays import Floats


def on_numbers(function: Callable[..., Any], *values: Any) -> Any:
    """Apply a function of numbers to each row, or to each item of a list such as the knots in log([10, 20])."""
    if isinstance(values[0], tuple) and all(map(is_number, [*values[0], *values[1:]])):
        return tuple(function(np.array(values[0], dtype=np.float64), *map(as_numbers, values[1:])).tolist())
    arrays = list(map(as_numbers, values))
    if any(array.ndim == 2 for array in arrays):
        arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
    return function(*arrays)


def arithmetic(symbol: type[ast.AST], left: Any, right: Any) -> Any:
    if symbol is ast.Pow and isinstance(left, Condition) and isinstance(right, Condition):
        raise ValueError("^ is a power. For one condition or the other but not both, write != between them")
    return on_numbers(ARITHMETIC[symbol], left, right)


def compare(symbol: type[ast.AST], left: Any, right: Any) -> Condition:
    if symbol in (ast.In, ast.NotIn):
        if not isinstance(right, tuple) or not right:
            raise ValueError("'in' takes a list, as in I(stage in ['III', 'IV'])")
        found = compare(ast.Eq, left, right[0])
        for item in right[1:]:
            found = either(found, compare(ast.Eq, left, item))
        return found if symbol is ast.In else negate(found)
    if isinstance(left, Labels) or isinstance(right, Labels):
        if symbol not in (ast.Eq, ast.NotEq):
            raise ValueError(
                "in a formula categories have no order, even if their type is ordered. List the levels that you mean, "
                "as in I(stage in ['III', 'IV'])"
            )
        left, right = _codes_in_common(left, right) if isinstance(left, Labels) else _codes_in_common(right, left)
    return _condition(COMPARISONS[symbol], left, right)


def both(left: Any, right: Any) -> Condition:
    return _condition(np.logical_and, left, right)


def either(left: Any, right: Any) -> Condition:
    return _condition(np.logical_or, left, right)


def negate(value: Any) -> Condition:
    return _condition(np.logical_not, value)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """R's `ifelse`. Only the value that is chosen has to be known."""
    if any(isinstance(choice, str | Labels) for choice in (if_true, if_false)):
        first, second = _as_choice(if_true), _as_choice(if_false)
        levels = tuple(sorted({*first.levels, *second.levels}, key=str))
        codes = where(condition, _codes_among(first, levels), _codes_among(second, levels))
        return Labels(np.nan_to_num(codes, nan=-1).astype(np.intp), levels)
    chosen = on_numbers(
        lambda truth, yes, no: np.where(np.isnan(truth), np.nan, np.where(truth, yes, no)), condition, if_true, if_false
    )
    return Condition(chosen) if isinstance(if_true, Condition) and isinstance(if_false, Condition) else chosen


def fill_missing(x: Any, value: Any) -> Any:
    filled = where(isnan(x), value, x)
    return Condition(filled) if isinstance(x, Condition) and isinstance(value, bool) else filled


def isnan(x: Any) -> Condition:
    return Condition(np.asarray(is_missing(x), dtype=np.float64))


def log(x: Any, base: Any = None) -> Any:
    return on_numbers(np.log, x) if base is None else on_numbers(lambda a, b: np.log(a) / np.log(b), x, base)


def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = -np.inf, max: Any = np.inf) -> Any:
    return on_numbers(np.clip, x, min if a_min is None else a_min, max if a_max is None else a_max)


def round_to(x: Any, decimals: Any = 0, *, digits: Any = None) -> Any:
    """NumPy calls the number of places `decimals`, and R `digits`."""
    places = whole_number("the number of digits", decimals if digits is None else digits, -300, 300)
    return on_numbers(partial(np.round, decimals=places), x)


def _power(base: Floats, exponent: Floats) -> Floats:
    # In floating point NaN⁰ is 1.
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, base**exponent)


def _condition(test: Callable[..., Any], *values: Any) -> Condition:
    def where_known(*arrays: Floats) -> Floats:
        truth = test(*arrays).astype(np.float64)
        for array in arrays:
            truth = np.where(np.isnan(array), np.nan, truth)
        return truth

    return Condition(on_numbers(where_known, *values))


def _codes_in_common(labels: Labels, other: Any) -> tuple[Floats, Any]:
    """Numbers that are equal where a category equals `other`, which is a level or another category."""
    own = _codes_among(labels, labels.levels)
    if isinstance(other, Labels):
        return own, _codes_among(other, labels.levels)
    if not (isinstance(other, str) or is_number(other)):
        raise ValueError("a category can be compared only with a level or with another category")
    position = find_level(labels.levels, other)
    return own, -1 if position is None else position


def _codes_among(labels: Labels, levels: tuple[Any, ...]) -> Floats:
    """Each row's position in other levels: −1 if it is not among them, and NaN if it is missing."""
    position = {level: code for code, level in enumerate(levels)}
    return np.array([*(position.get(level, -1) for level in labels.levels), np.nan])[labels.codes]


def _as_choice(value: Any) -> Labels:
    if isinstance(value, Labels):
        return value
    if not isinstance(value, str):
        raise ValueError("the two choices must both be numbers, or both be labels")
    return Labels(np.zeros((), dtype=np.intp), (value,))


def _of_one(function: Callable[[Floats], Floats]) -> Callable[[Any], Any]:
    return lambda x: on_numbers(function, x)


def _of_two(function: Callable[[Floats, Floats], Floats]) -> Callable[[Any, Any], Any]:
    return lambda x, y: on_numbers(function, x, y)


def _of_several(function: Callable[[Floats, Floats], Floats]) -> Callable[..., Any]:
    return lambda x, y, *more: reduce(_of_two(function), [x, y, *more])


ARITHMETIC: dict[type[ast.AST], Callable[[Floats, Floats], Floats]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
COMPARISONS: dict[type[ast.AST], Callable[[Floats, Floats], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
LOGIC: dict[type[ast.AST], Callable[[Any, Any], Condition]] = {
    ast.BitAnd: both,
    ast.And: both,
    ast.BitOr: either,
    ast.Or: either,
}
UNARY: dict[type[ast.AST], Callable[[Any], Any]] = {
    ast.USub: _of_one(operator.neg),
    ast.UAdd: _of_one(operator.pos),
    ast.Invert: negate,
    ast.Not: negate,
}

_OF_ONE_NUMBER = "log2 log10 log1p exp exp2 expm1 sqrt cbrt abs square sin cos tanh floor ceil sign"
_AS_IN_NUMPY: dict[str, Callable[..., Any]] = {
    **{name: _of_one(getattr(np, name)) for name in _OF_ONE_NUMBER.split()},
    "log": log,
    "minimum": _of_two(np.minimum),
    "maximum": _of_two(np.maximum),
    "clip": clip,
    "round": round_to,
    "where": where,
    "isnan": isnan,
}
_AS_IN_R = {"ceiling": "ceil", "ifelse": "where", "is_na": "isnan"}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_AS_IN_NUMPY,
    **{f"np.{name}": function for name, function in _AS_IN_NUMPY.items()},
    **{name: _AS_IN_NUMPY[same] for name, same in _AS_IN_R.items()},
    "pmin": _of_several(np.minimum),
    "pmax": _of_several(np.maximum),
    "I": lambda x: x,
    "exp10": _of_one(lambda x: 10.0**x),
    "fill_missing": fill_missing,
}
CONSTANTS = {"np.pi": np.pi, "np.e": np.e, "np.inf": np.inf, "np.nan": np.nan}
