"""Functions whose plain formulas lose all their digits somewhere. Each takes arrays or jets."""

import math
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

from riskset.numerics.jets import Jet, chain_rule, value_of

# Within this distance of 0 a remainder of the exponential is summed as a series, to this many terms.
NEAR_ZERO, TERMS = 0.5, 13


def exp_remainder(u: Any, n: int) -> Any:
    """Eₙ(u) = Σⱼ uʲ / (j + n)!. So E₁ = (eᵘ − 1) / u and E₂ = (eᵘ − 1 − u) / u², also at u = 0."""
    if not isinstance(u, Jet):
        return _exp_remainders(u, n)[n - 1]
    value, first, second = exp_remainder_derivatives(u.value, n)
    return chain_rule(value, [u], [first], {(0, 0): second})


def exp_remainder_derivatives(u: Any, n: int) -> tuple[Any, Any, Any]:
    """Eₙ(u) and its first two derivatives, from Eₙ′ = Eₙ − n Eₙ₊₁."""
    own, following, last = _exp_remainders(u, n + 2)[n - 1 :]
    first = own - n * following
    return own, first, first - n * (following - (n + 1) * last)


def _exp_remainders(u: Any, count: int) -> list[Any]:
    """E₁ to E_count, by Eₙ = 1 / n! + u Eₙ₊₁: downwards from a series near 0, and upwards from eᵘ elsewhere."""
    shape, u = np.shape(u), np.ravel(np.asarray(u, dtype=np.float64))
    near = np.flatnonzero(np.abs(u) < NEAR_ZERO)
    with np.errstate(all="ignore"):
        remainders = [np.expm1(u) / u]
        for n in range(1, count):
            remainders.append((remainders[-1] - 1 / math.factorial(n)) / u)
    if len(near):
        small = u[near]
        series = polyval(small, [1 / math.factorial(j + count) for j in range(TERMS)])
        for n in range(count, 0, -1):
            remainders[n - 1][near] = series
            series = 1 / math.factorial(n - 1) + small * series
    return [remainder.reshape(shape) for remainder in remainders]


def log_one_minus_exp(x: Any) -> Any:
    """log(1 − eˣ) for x < 0, with full precision at both ends (Mächler 2012, a vignette of the R package Rmpfr)."""
    at = value_of(x)
    with np.errstate(all="ignore"):
        value = np.where(at > -math.log(2), np.log(-np.expm1(at)), np.log1p(-np.exp(at)))
        if not isinstance(x, Jet):
            return value
        odds = 1 / np.expm1(-at)
        # Once eˣ is 0 the derivatives of x may be infinite, and count for nothing.
        return np.where(odds > 0, chain_rule(value, [x], [-odds], {(0, 0): -odds * (1 + odds)}), value)
