"""Turnbull's estimate from interval-censored times."""

from functools import partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.speed.case import Case, Work

Bounds = tuple[np.ndarray, np.ndarray]


def inspect(rows: int, visits: int = 10, exact: float = 0.0) -> Bounds:
    """Weibull times, each known to lie between two of its subject's own visits. A share `exact` is seen at once."""
    random = np.random.default_rng(rows)
    time = 10 * random.weibull(1.5, (rows, 1))
    seen = random.uniform(0.5, 3, (rows, visits)).cumsum(axis=1) * 10 / visits
    lower, upper = np.where(seen < time, seen, 0).max(axis=1), np.where(seen >= time, seen, np.inf).min(axis=1)
    is_exact = (random.random(rows) < exact) & np.isfinite(upper)
    return np.where(is_exact, time[:, 0], lower), np.where(is_exact, time[:, 0], upper)


def _compared_times(data: Bounds) -> np.ndarray:
    """Some upper ends. No innermost interval straddles one, so the libraries' conventions agree there."""
    return np.quantile(data[1][np.isfinite(data[1])], [0.1, 0.3, 0.5, 0.7, 0.9], method="lower")


def turnbull(data: Bounds) -> Work:
    times = _compared_times(data)
    return lambda: [rs.turnbull(rs.Outcome.between(*data)).at(times)]


def turnbull_surpyval(data: Bounds) -> Work:
    from surpyval import Turnbull

    times = _compared_times(data)

    def work() -> Any:
        return [Turnbull.fit(xl=data[0], xr=data[1], turnbull_estimator="Kaplan-Meier").sf(times)]

    return work


TURNBULL = {"riskset": turnbull, "surpyval": turnbull_surpyval}

CASES = [
    Case("turnbull", "Turnbull, ten visits at each subject's own times", 20_000, inspect, TURNBULL),
    Case("turnbull-current-status", "Turnbull, one visit", 20_000, partial(inspect, visits=1), TURNBULL),
    Case("turnbull-mixed", "Turnbull, half of the events exact", 20_000, partial(inspect, exact=0.5), TURNBULL),
]
