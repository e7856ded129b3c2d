"""Exact first and second derivatives of a formula, by the chain rule.

A `Jet` is an array of values that carries its derivatives in a few variables. Arithmetic and the usual functions of
NumPy and SciPy pass those on, so one formula gives plain values for arrays, and derivatives too for jets. This is
forward-mode differentiation: see Griewank and Walther (2008), "Evaluating Derivatives", 2nd edition, chapter 13.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from riskset.errors import PluginError, listing

Pair = tuple[int, int]


class Jet(NDArrayOperatorsMixin):
    """Values with their derivatives. Each is a number or an array, and a derivative that is 0 is left out.

    Attributes:
        first: By the number j of a variable.
        second: By pairs (j, k) with j ≤ k.
    """

    __slots__ = ("first", "second", "value")

    def __init__(self, value: Any, first: dict[int, Any], second: dict[Pair, Any]) -> None:
        self.value, self.first, self.second = value, first, second

    @classmethod
    def variables(cls, values: Sequence[Any]) -> list["Jet"]:
        """The variables themselves, numbered from 0."""
        return [cls(value, {j: 1}, {}) for j, value in enumerate(values)]

    def __array_ufunc__(self, function: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        name, values = function.__name__, [value_of(argument) for argument in arguments]
        if method != "__call__" or options:
            raise PluginError(f"Derivatives cannot follow {name} in place or along an axis. Write a = a + b.")
        if name in COMPARISONS:
            return function(*values)
        if name not in RULES:
            raise _no_rule(name)
        value = function(*values)
        return chain_rule(value, arguments, *RULES[name](value, *values))

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, options: Any) -> Any:
        if function is not np.where:
            raise _no_rule(function.__name__)
        condition, *branches = arguments
        a, b = (each if isinstance(each, Jet) else Jet(each, {}, {}) for each in branches)

        def choose(ours: Mapping[Any, Any], theirs: Mapping[Any, Any]) -> dict[Any, Any]:
            return {key: np.where(condition, ours.get(key, 0.0), theirs.get(key, 0.0)) for key in {**ours, **theirs}}

        return Jet(np.where(condition, a.value, b.value), choose(a.first, b.first), choose(a.second, b.second))


def value_of(x: Any) -> Any:
    return x.value if isinstance(x, Jet) else x


def has_derivatives(*arguments: Any) -> bool:
    return any(isinstance(argument, Jet) for argument in arguments)


def chain_rule(value: Any, arguments: Sequence[Any], first: Sequence[Any], second: Mapping[Pair, Any]) -> Any:
    """The jet of f(x₀, x₁, ...), given f's value and its derivatives in those arguments, which may be jets or not.

        ∂ⱼf = Σₐ fₐ ∂ⱼxₐ,    ∂ⱼ∂ₖf = Σₐ fₐ ∂ⱼ∂ₖxₐ + Σₐ Σᵦ fₐᵦ ∂ⱼxₐ ∂ₖxᵦ.

    Args:
        first: fₐ for each argument.
        second: fₐᵦ by pairs (a, b) with a ≤ b. Those that are 0 may be left out.
    """
    result = Jet(value, {}, {})
    for x, slope in zip(arguments, first, strict=True):
        if isinstance(x, Jet):
            for j, derivative in x.first.items():
                _add_product(result.first, j, slope, derivative)
            for pair, derivative in x.second.items():
                _add_product(result.second, pair, slope, derivative)
    for (a, b), bend in second.items():
        if not (isinstance(arguments[a], Jet) and isinstance(arguments[b], Jet)):
            continue
        for j, of_a in arguments[a].first.items():
            scaled = _product(bend, of_a)
            for k, of_b in arguments[b].first.items():
                if a != b:  # The term stands for both fₐᵦ and fᵦₐ.
                    _add_product(result.second, (min(j, k), max(j, k)), 2 * scaled if j == k else scaled, of_b)
                elif j <= k:
                    _add_product(result.second, (j, k), scaled, of_b)
    return result


def _product(a: Any, b: Any) -> Any:
    """a × b, with no pass over an array to multiply it by the whole number 1."""
    if type(a) is int and a == 1:
        return b
    return a if type(b) is int and b == 1 else a * b


def _add_product(totals: dict[Any, Any], key: Any, a: Any, b: Any) -> None:
    if key not in totals:
        totals[key] = _product(a, b)
    elif type(a) is int and a == -1:
        totals[key] = totals[key] - b
    else:
        totals[key] = totals[key] + _product(a, b)


# Each rule takes f's value and its arguments, and gives `first` and `second` for `chain_rule`.
Derivatives = tuple[Sequence[Any], Mapping[Pair, Any]]


def _of_one(first: Any, second: Any) -> Derivatives:
    return [first], {(0, 0): second}


def _quotient(f: Any, a: Any, b: Any) -> Derivatives:
    inverse = np.divide(1.0, b)
    return [inverse, -f * inverse], {(0, 1): -(inverse**2), (1, 1): 2 * f * inverse**2}


def _power(f: Any, a: Any, b: Any) -> Derivatives:
    lower = np.float_power(a, b - 1)
    with np.errstate(invalid="ignore", divide="ignore"):  # The logarithm counts only if the exponent varies.
        log = np.log(a)
        in_base = b * (b - 1) * np.float_power(a, b - 2)
        return [b * lower, f * log], {(0, 0): in_base, (0, 1): lower * (1 + b * log), (1, 1): f * log**2}


def _log_of_sum(f: Any, a: Any, b: Any) -> Derivatives:
    share_a, share_b = np.exp(a - f), np.exp(b - f)
    both = share_a * share_b
    return [share_a, share_b], {(0, 0): both, (0, 1): -both, (1, 1): both}


def _log(x: Any) -> Derivatives:
    inverse = np.divide(1.0, x)
    return _of_one(inverse, -(inverse**2))


def _log_normal_cdf(f: Any, x: Any) -> Derivatives:
    from scipy.special import erfcx

    slope = math.sqrt(2 / math.pi) / erfcx(-x / math.sqrt(2))  # φ / Φ, also far in the lower tail.
    return _of_one(slope, -slope * (x + slope))


def _log_gamma(f: Any, x: Any) -> Derivatives:
    from scipy.special import digamma, polygamma

    return _of_one(digamma(x), polygamma(1, x))


RULES: dict[str, Callable[..., Derivatives]] = {
    "add": lambda f, a, b: ([1, 1], {}),
    "subtract": lambda f, a, b: ([1, -1], {}),
    "negative": lambda f, x: ([-1], {}),
    "multiply": lambda f, a, b: ([b, a], {(0, 1): 1}),
    "divide": _quotient,
    "power": _power,
    "square": lambda f, x: _of_one(2 * x, 2),
    "sqrt": lambda f, x: _of_one(0.5 / f, -0.25 / (f * x)),
    "exp": lambda f, x: _of_one(f, f),
    "expm1": lambda f, x: _of_one(*[np.exp(x)] * 2),
    "log": lambda f, x: _log(x),
    "log1p": lambda f, x: _log(1 + x),
    "logaddexp": _log_of_sum,
    "log_ndtr": _log_normal_cdf,
    "gammaln": _log_gamma,
}
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")


def _no_rule(name: str) -> PluginError:
    return PluginError(
        f"The derivatives of {name} are not known. A formula may use {listing([*RULES, 'where'], 20)}, and "
        "riskset.backend.chain_rule for any other function."
    )
