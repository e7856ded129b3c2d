"""The partial likelihood as a function of one coefficient, with the others at their best."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import CentredRows, Floats, maximise, normal_quantile, plot_profile

POINTS = 41
# A coefficient that moves the linear predictor by more than this is as good as infinite.
FAR = 200.0


@rs.stored("riskset.cox.profile")
@dataclass(frozen=True, repr=False)
class Profile:
    """`loglik` at each of `values`, and the interval in which it lies within half a chi-square quantile of its top.

    An end of the interval is infinite where the likelihood never falls that far.
    """

    name: str
    ratio_name: str
    estimate: float
    values: Floats
    loglik: Floats
    maximum: float
    level: float
    lower: float
    upper: float

    def plot(self, ax: Any = None) -> Any:
        limit, label = normal_quantile(self.level) ** 2 / 2, f"log {self.ratio_name} of {self.name}"
        return plot_profile(self.values, self.maximum - self.loglik, limit, (self.lower, self.upper), label, ax)

    def __repr__(self) -> str:
        interval = f"{100 * self.level:g}% profile interval {self.lower:.4g} to {self.upper:.4g}"
        return f"Coefficient of {self.name}: {self.estimate:.4g} ({interval})"


def profile_function(rows: CentredRows, coef: Floats, j: int) -> Callable[[float], float]:
    others = np.flatnonzero(~np.isnan(coef) & (np.arange(len(coef)) != j))
    X, offset = rows.X[:, others], 0 if rows.offset is None else rows.offset

    @cache
    def loglik(value: float) -> float:
        known = offset + value * rows.X[:, j]
        is_in_range = np.isfinite(rows.likelihood.at(known).loglik)
        return maximise(rows.likelihood, X, known).fitted.loglik if is_in_range else np.nan

    return loglik


def profile_interval(
    loglik: Callable[[float], float], estimate: float, maximum: float, se: float, spread: float, level: float
) -> tuple[float, float]:
    """Step out from the estimate until the likelihood has fallen far enough, then find where."""
    from scipy.optimize import brentq

    floor, ends = maximum - normal_quantile(level) ** 2 / 2, []
    # A coefficient that ran off may have left the range of the arithmetic, so start from a modest value inside.
    modest = np.sign(estimate) * 2.0 ** np.arange(2, 9) / spread if abs(estimate) * spread > FAR / 10 else []
    start = next((value for value in modest if loglik(value) > floor), estimate)
    for side in (-1, 1):
        inside, step = start, min(2 * se, 2 / spread)
        while loglik(outside := inside + side * step) > floor and abs(outside - start) * spread < FAR:
            inside, step = outside, 2 * step
        falls = loglik(outside) <= floor
        ends.append(brentq(lambda v: loglik(v) - floor, inside, outside, xtol=1e-11 * step) if falls else side * np.inf)
    return ends[0], ends[1]
