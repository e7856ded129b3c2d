"""Results with a p-value: chi-square tests, and estimates with normal errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.numerics.arrays import Floats
from riskset.numerics.intervals import normal_quantile
from riskset.storage import stored


@stored("riskset.chi-square-test")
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


@stored("riskset.estimate")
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
