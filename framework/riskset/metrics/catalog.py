"""Metrics by name, as scorers, cross-validation and the benchmark use them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskset.curves.curves import Curves
from riskset.data.outcome import Outcome
from riskset.errors import DataError
from riskset.numerics.arrays import Array, Floats, Ints
from riskset.storage import stored

GRID_POINTS = 40


@stored("riskset.predictions")
@dataclass(frozen=True)
class Predictions:
    """What a model predicted for the rows that are scored.

    Attributes:
        risk: The risk scores for `cause`.
        curves: Its incidence at rising times, the last of which is the `horizon`; None if no metric needs it.
        fold: Where several fitted models made the predictions, which made each. Pairs must not cross folds.
    """

    risk: Floats
    curves: Curves | None
    cause: Any
    horizon: float | None
    fold: Ints | None = None

    def __getitem__(self, rows: Array) -> "Predictions":
        curves = None if self.curves is None else self.curves[rows]
        return replace(self, risk=self.risk[rows], curves=curves, fold=None if self.fold is None else self.fold[rows])


@dataclass(frozen=True)
class MetricSpec:
    """A metric under a name.

    Args:
        compute: Takes an `Outcome` and `Predictions`, and returns a number or a `Metric`.
        needs_curves: Whether it reads `curves` and `horizon`, and so needs subjects followed from time 0.
    """

    name: str
    compute: Callable[[Outcome, Any], Any]
    higher_is_better: bool = True
    needs_curves: bool = True


def default_horizon(y: Outcome) -> float:
    """The time by which 80% of the rows have ended, or the last time before the end of follow-up if sooner."""
    earlier = y.time[y.time < y.time.max()]
    if len(earlier) == 0:
        raise DataError("Every row ends at the same time, so there is no horizon within follow-up. Give one.")
    return float(min(np.quantile(y.time, 0.8, method="lower"), earlier.max()))


def time_grid(horizon: float) -> Floats:
    return np.linspace(0, horizon, GRID_POINTS + 1)
