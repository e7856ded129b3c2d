"""A curve for each group of a life table, with its variance."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from riskset.counting.life_table import LifeTable
from riskset.curves.curves import Curves, check_size
from riskset.errors import DataWarning, warn
from riskset.estimands import Estimand, Quantity
from riskset.numerics.arrays import Floats, distinct
from riskset.numerics.intervals import hazard_interval, probability_interval


class Estimator(ABC):
    """A step function on a life table, with its variance. `values` and `variance` are by slot."""

    quantity: ClassVar[Quantity]
    estimand = Estimand.HAZARD
    cause: Any = None

    def __init__(self, table: LifeTable, robust: bool | None = None) -> None:
        self.table = table
        self.robust = table.y.needs_robust_variance if robust is None else robust

    @property
    def events(self) -> Floats:
        return self.table.events

    @property
    @abstractmethod
    def values(self) -> Floats: ...

    @abstractmethod
    def variance(self) -> Floats: ...

    def area_influence(self, t: float) -> Floats:
        """Each row's weighted influence on the area under its group's curve up to `t`."""
        raise NotImplementedError

    def area_variance(self, t: float) -> Floats:
        return self.table.variance_by_group(self.area_influence(t))

    def curves(self, level: float | None, transform: str, extend: bool) -> Curves:
        """Whole curves, one per group, on the times of all groups."""
        table, steps = self.table, self.table.steps
        surfaces = {"values": self.values}
        if level is not None:
            se = np.sqrt(self.variance())
            interval = hazard_interval if self.quantity is Quantity.CUMULATIVE_HAZARD else probability_interval
            lower, upper = interval(self.values, se, level, transform)
            surfaces |= {"se": se, "lower": lower, "upper": upper}
        last = steps.bounds[1:] - 1
        end = np.full(len(last), np.inf) if extend else steps.times[last]
        if self.quantity is not Quantity.CUMULATIVE_HAZARD:
            end[table.survival[last] == 0] = np.inf
            self._warn_of_emptied_risk_set()
        times = steps.times if steps.n_strata == 1 else distinct(steps.times)[0]
        return Curves(
            quantity=self.quantity,
            estimand=self.estimand,
            cause=self.cause,
            times=times,
            labels=table.labels,
            level=level,
            end=end,
            estimator=self,
            **self._spread(surfaces, times, end),
        )

    def _spread(self, surfaces: dict[str, Floats], times: Floats, end: Floats) -> dict[str, Any]:
        steps = self.table.steps
        if steps.n_strata == 1:
            return {name: values[None] for name, values in surfaces.items()}
        remedy = "Round the times, or estimate fewer groups at once."
        if intervals := len(surfaces) > 1:
            remedy += " level=None leaves out the intervals."
        check_size(steps.n_strata, len(times), intervals, remedy)
        position = np.zeros((steps.n_strata, len(times)), dtype=np.intp)
        position[steps.strata, np.searchsorted(times, steps.times)] = np.arange(1, len(steps.times) + 1)
        np.maximum.accumulate(position, axis=1, out=position)
        position[times > end[:, None]] = -1
        return {
            name: np.concatenate([[0.0 if name == "se" else self.quantity.start], values, [np.nan]])[position]
            for name, values in surfaces.items()
        }

    def _warn_of_emptied_risk_set(self) -> None:
        table = self.table
        if table.y.has_entry and (ignored := table.survival_before == 0).any():
            warn(
                f"Everyone at risk at time {table.steps.times[ignored.argmax() - 1]:g} had an event, so the "
                "curve ends there and rows that enter later count for nothing. To start once more subjects "
                "are at risk, raise the entry times to that start and leave out rows that end before it.",
                DataWarning,
            )
