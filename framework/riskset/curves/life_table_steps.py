"""Curves that are estimated from a life table, one for each group, such as Kaplan-Meier's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from riskset.counting.life_table import LifeTable
from riskset.curves.evaluator import Evaluator, Surfaces
from riskset.curves.limits import check_size
from riskset.estimands import Estimand, Quantity
from riskset.numerics.arrays import Floats, Ints, sum_by
from riskset.numerics.steps import take_steps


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

    @abstractmethod
    def influence_at(self, t: float) -> Floats:
        """Each row's weighted influence on its own group's value at `t`."""

    def area_influence(self, t: float) -> Floats:
        """Each row's weighted influence on the area under its group's curve up to `t`."""
        raise NotImplementedError

    def area_variance(self, t: float) -> Floats:
        return self.table.variance_by_group(self.area_influence(t))

    def value_at(self, t: float) -> Floats:
        """For each slot, the value at `t` of its group's curve."""
        steps = self.table.steps
        return steps.table(self.values, np.arange(steps.n_strata), np.array([t]), self.quantity.start)[steps.strata, 0]


@dataclass(frozen=True)
class LifeTableSteps(Evaluator):
    """An estimator's curves, kept by slot, so that many groups need no array of groups × times.

    Attributes:
        by_slot: The values, and any errors and intervals, at each slot of the estimator's table.
        groups: The group of each row; None for all groups in order.
    """

    knots: Floats
    estimator: Estimator
    by_slot: Surfaces
    groups: Ints | None = None

    is_step = True

    def __len__(self) -> int:
        return len(self._groups)

    def __getitem__(self, rows: Ints) -> "LifeTableSteps":
        return replace(self, groups=self._groups[rows])

    def values(self, times: Floats) -> Floats:
        return self._look_up(times, ["values"])["values"]

    def surfaces(self, times: Floats) -> Surfaces:
        return self._look_up(times, list(self.by_slot))

    def values_by_row(self, times: Floats, surface: str = "values") -> Floats:
        return self._look_up(times, [surface])[surface]

    def influence(self, t: float) -> Floats:
        return self._by_cluster(self.estimator.influence_at(t))

    def area_influence(self, t: float) -> Floats:
        return self._by_cluster(self.estimator.area_influence(t))

    def area_variance(self, t: float) -> Floats:
        return self.estimator.area_variance(t)[self._groups]

    @property
    def _groups(self) -> Ints:
        return np.arange(self.estimator.table.steps.n_strata) if self.groups is None else self.groups

    def _look_up(self, times: Floats, names: list[str]) -> Surfaces:
        steps, start = self.estimator.table.steps, self.estimator.quantity.start
        if len(self) == steps.n_strata == 1 and times.ndim == 1 and np.array_equal(times, steps.times):
            return {name: self.by_slot[name][None] for name in names}
        slots = steps.locate(self._groups[:, None], times)
        return {name: take_steps(self.by_slot[name], slots, 0.0 if name == "se" else start) for name in names}

    def _by_cluster(self, by_row: Floats) -> Floats:
        """Clusters × rows of this evaluator, from each training row's influence on its own group."""
        table = self.estimator.table
        cluster, groups = table.y.cluster_codes, table.steps.n_strata
        clusters = int(cluster.max()) + 1
        check_size(groups, clusters, remedy="That is one influence for each subject. Estimate fewer groups at once.")
        cell = cluster * groups + (0 if table.risk_sets.strata is None else table.risk_sets.strata)
        return sum_by(cell, by_row, clusters * groups).reshape(clusters, groups)[:, self._groups]
