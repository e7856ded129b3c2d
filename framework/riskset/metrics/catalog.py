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


@stored("riskset.predictions", upgrades=[lambda fields: fields | {"log_likelihood": None}])
@dataclass(frozen=True)
class Predictions:
    """What a model predicted for the rows that are scored.

    Attributes:
        risk: The risk scores for `cause`.
        curves: Its incidence at rising times, the last of which is the `horizon`; None if no metric needs it.
        fold: Where several fitted models made the predictions, which made each. Pairs must not cross folds.
        log_likelihood: That of each row's own outcome; None if no metric needs it.
    """

    risk: Floats
    curves: Curves | None
    cause: Any
    horizon: float | None
    fold: Ints | None = None
    log_likelihood: Floats | None = None

    def __getitem__(self, rows: Array) -> "Predictions":
        curves = None if self.curves is None else self.curves[rows]
        fold = None if self.fold is None else self.fold[rows]
        likelihood = None if self.log_likelihood is None else self.log_likelihood[rows]
        return replace(self, risk=self.risk[rows], curves=curves, fold=fold, log_likelihood=likelihood)


@dataclass(frozen=True)
class MetricSpec:
    """A metric under a name.

    Args:
        compute: Takes an `Outcome` and `Predictions`, and returns a number or a `Metric`.
        needs_curves: Whether it reads `curves` and `horizon`, and so needs subjects followed from time 0.
        needs_likelihood: Whether it reads `log_likelihood`. Only such a metric, if it needs no curves, is given an
            interval-censored outcome.
    """

    name: str
    compute: Callable[[Outcome, Any], Any]
    higher_is_better: bool = True
    needs_curves: bool = True
    needs_likelihood: bool = False

    def check_outcome(self, y: Outcome) -> None:
        """Refuse an interval-censored outcome, unless this metric can score one."""
        if self.needs_curves or not self.needs_likelihood:
            y.require_exact_times(f"The metric {self.name!r}")


def default_horizon(y: Outcome) -> float:
    """The time by which 80% of the rows have ended, or the last time before the end of follow-up if sooner."""
    earlier = y.time[y.time < y.time.max()]
    if len(earlier) == 0:
        raise DataError("Every row ends at the same time, so there is no horizon within follow-up. Give one.")
    return float(min(np.quantile(y.time, 0.8, method="lower"), earlier.max()))


def time_grid(horizon: float) -> Floats:
    return np.linspace(0, horizon, GRID_POINTS + 1)
