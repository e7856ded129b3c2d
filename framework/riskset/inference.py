"""Test results, normal intervals and the transforms that keep a curve's interval in range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from riskset.arrays import Floats
from riskset.errors import DataError, check_choice

TRANSFORMS = ("log", "log-log", "plain", "logit", "arcsin")


@dataclass(frozen=True)
class ChiSquareTest:
    """A statistic that is chi-square with `df` degrees of freedom under the null hypothesis."""

    name: str
    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        return float(chi_square_tail(self.statistic, self.df))

    def __repr__(self) -> str:
        return f"{self.name}: chi-square {self.statistic:.4g} on {self.df} df, p = {self.p_value:.3g}"


@dataclass(frozen=True, eq=False)
class Estimate:
    """A difference, or an array of them, with a normal interval and the test that it is 0."""

    name: str
    value: Any
    se: Any
    level: float = 0.95
    labels: Sequence[str] | None = None

    @property
    def lower(self) -> Any:
        return self.value - normal_quantile(self.level) * self.se

    @property
    def upper(self) -> Any:
        return self.value + normal_quantile(self.level) * self.se

    @property
    def p_value(self) -> Any:
        with np.errstate(divide="ignore", invalid="ignore"):
            p = two_sided_p(np.atleast_1d(np.where(np.equal(self.value, 0), 0, np.divide(self.value, self.se))))
        return p if np.ndim(self.value) else float(p[0])

    def __repr__(self) -> str:
        rows = zip(*map(np.atleast_1d, (self.value, self.lower, self.upper, self.p_value)), strict=True)
        lines = [f"{v:.4g} ({100 * self.level:g}% interval {a:.4g} to {b:.4g}), p = {p:.3g}" for v, a, b, p in rows]
        if self.labels is None:
            return f"{self.name}: {lines[0]}"
        return "\n".join([self.name, *(f"{label}: {line}" for label, line in zip(self.labels, lines, strict=True))])


def chi_square_tail(statistic: Any, df: Any) -> Floats:
    """For whole `df` this is a finite sum, which spares a command the slow import of `scipy.special`."""

    def tail(half: float, df: int) -> float:
        if df == 0 or not 0 < half < math.inf:
            return math.nan if df == 0 or math.isnan(half) else float(half <= 0)
        powers = (df % 2 / 2 + j for j in range(df // 2))
        terms = (math.exp(power * math.log(half) - half - math.lgamma(power + 1)) for power in powers)
        return min(df % 2 * math.erfc(math.sqrt(half)) + math.fsum(terms), 1.0)

    pairs = np.broadcast(statistic, df)
    return np.array([tail(value / 2, int(count)) for value, count in pairs]).reshape(pairs.shape)


def two_sided_p(z: Floats) -> Floats:
    return np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z])


def normal_quantile(level: float) -> float:
    """The z of a two-sided interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise DataError(f"level must lie between 0 and 1, such as 0.95, but is {level!r}.")
    return NormalDist().inv_cdf((1 + level) / 2)


def probability_interval(p: Floats, se: Floats, level: float, transform: str) -> tuple[Floats, Floats]:
    """A normal interval on the scale of `transform`, by the delta method, mapped back into [0, 1].

    Where `se` is 0 the interval is the point itself. Where it is NaN, so is the interval.
    """
    check_choice("transform", transform, TRANSFORMS)
    half = normal_quantile(level) * se
    with np.errstate(all="ignore"):
        if transform == "plain":
            lower, upper = np.maximum(p - half, 0), p + half
        elif transform == "log":
            # In place, since this is the default and the curves may be large.
            factor = np.exp(np.divide(half, p, out=half), out=half)
            lower = p / factor
            upper = np.multiply(p, factor, out=factor)
        elif transform == "log-log":
            power = np.exp(-half / (p * np.log(p)))
            lower, upper = p**power, p ** (1 / power)
        elif transform == "logit":
            factor, odds_against = np.exp(half / (p * (1 - p))), (1 - p) / p
            lower, upper = 1 / (1 + odds_against * factor), 1 / (1 + odds_against / factor)
        else:
            angle, turn = np.arcsin(np.sqrt(p)), half / (2 * np.sqrt(p * (1 - p)))
            lower, upper = (np.sin(np.clip(angle + sign * turn, 0, np.pi / 2)) ** 2 for sign in (-1, 1))
    np.minimum(upper, 1, out=upper)
    certain = se == 0
    lower[certain] = upper[certain] = p[certain]
    return lower, upper


def hazard_interval(hazard: Floats, se: Floats, level: float, transform: str) -> tuple[Floats, Floats]:
    """A normal interval for a cumulative hazard, on the "log" or the "plain" scale."""
    check_choice("transform", transform, ("log", "plain"))
    half = normal_quantile(level) * se
    if transform == "plain":
        return np.maximum(hazard - half, 0), hazard + half
    with np.errstate(all="ignore"):
        factor = np.exp(np.where(se == 0, 0, half / hazard))
        return hazard / factor, hazard * factor
