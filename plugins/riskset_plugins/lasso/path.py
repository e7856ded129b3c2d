"""The solutions for a sequence of penalties."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import Bools, Floats, Ints, listing, warn
from riskset_plugins.lasso import plots
from riskset_plugins.lasso.layout import Layout

if TYPE_CHECKING:
    import pandas as pd


@rs.stored("riskset.lasso.path")
@dataclass(frozen=True, repr=False)
class Path:
    """A solution for each penalty.

    Attributes:
        coef: Penalties × `columns`, on the original scale.
        residual: How far each solution is from optimal: the largest distance from 0 to the objective's
            subdifferential, per standard deviation of the column. It should be below `tolerance`.
        loglik: The log partial likelihood.
        stopped: Why an automatic path ended before its last penalty; "" if it did not.
        spread: Each column's standard deviation, which makes coefficients comparable in a plot.
    """

    penalties: Floats
    coef: Floats
    residual: Floats
    loglik: Floats
    tolerance: float
    l1_ratio: float
    stopped: str
    columns: tuple[str, ...]
    spread: Floats
    layout: Layout = field(repr=False)
    estimand: rs.Estimand

    def __len__(self) -> int:
        return len(self.penalties)

    def __repr__(self) -> str:
        ends = f"{self.penalties.max():.4g} to {self.penalties.min():.4g}"
        text = f"Path of {len(self)} penalties from {ends}; {self.converged.sum()} converged to {self.tolerance:g}."
        return f"{text} It stopped early because {self.stopped}." if self.stopped else text

    @property
    def converged(self) -> Bools:
        return self.residual <= self.tolerance

    @property
    def predictors(self) -> tuple[str, ...]:
        """What is selected or dropped as one: a column, or all the levels of a categorical predictor."""
        return self.layout.names

    @property
    def selected(self) -> Bools:
        """Penalties × `predictors`: which are in the model."""
        return self.layout.selected(self.coef)

    @property
    def entry_order(self) -> tuple[str, ...]:
        """The predictors in the order in which they enter. Of those that enter together, the stronger comes first."""
        falling = np.argsort(-self.penalties, kind="stable")
        selected = self.selected[falling]
        entered = np.flatnonzero(selected.any(axis=0))
        first, bounds = selected[:, entered].argmax(axis=0), self.layout.bounds
        size = [
            np.nanmax(np.abs(self.coef[falling[i], bounds[k] : bounds[k + 1]]) * self.spread[bounds[k]])
            for i, k in zip(first, entered, strict=True)
        ]
        return tuple(self.predictors[k] for k in entered[np.lexsort([np.negative(size), first])])

    def to_frame(self) -> "pd.DataFrame":
        """A row per penalty: how many predictors are selected, the likelihood, and whether the solver converged."""
        import pandas as pd

        columns = {"selected": self.selected.sum(axis=1), "loglik": self.loglik, "residual": self.residual}
        return pd.DataFrame(columns | {"converged": self.converged}, index=pd.Index(self.penalties, name="penalty"))

    def plot(self, ax: Any = None, labels: int = 7, mark: float | None = None) -> Any:
        """Draw each coefficient against the penalty, name the first `labels` predictors, and return the axes."""
        return plots.coefficient_path(self, ax, labels, mark)

    def take(self, positions: Ints) -> "Path":
        """The same path with its penalties in another order."""
        names = ("penalties", "coef", "residual", "loglik")
        return replace(self, **{name: getattr(self, name)[positions] for name in names})

    def report(self) -> None:
        """Warn of the penalties at which the solver did not converge. A penalty of 0 has its own warnings."""
        failed = ~self.converged & (self.penalties > 0)
        if failed.any():
            warn(
                f"The solver did not reach an optimality residual of {self.tolerance:g} at the penalty "
                f"{listing([f'{value:.3g}' for value in self.penalties[failed]], 4)}; it left up to "
                f"{self.residual[failed].max():.2g}. So small a penalty may let the predictors order the events "
                "perfectly. Use a larger one, and look for extreme values.",
                rs.FitWarning,
            )
