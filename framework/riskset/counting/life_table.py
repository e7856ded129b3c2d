"""Who is at risk, has an event or is censored at each time in each group."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskset.counting.risk_sets import RiskSets
from riskset.data.outcome import Outcome
from riskset.data.table import read_groups
from riskset.numerics.arrays import Bools, Floats, Ints, distinct, sum_by
from riskset.numerics.lazy import lazy


class LifeTable:
    """Counts at every time at which a row ends. Each array has one entry per slot of `steps`.

    Args:
        y: An outcome with no row of weight 0.
        groups: Each row's group, as a position in `labels`.
    """

    def __init__(self, y: Outcome, groups: Ints | None = None, labels: Sequence[Any] = ("all",)) -> None:
        self.y, self.labels = y, labels
        self.risk_sets = RiskSets(y, groups, len(labels), marked=np.ones(len(y), dtype=bool))
        self.steps = self.risk_sets.steps
        self.at_risk, self.events = self.risk_sets.at_risk, self.risk_sets.events
        self.hazard = self.events / self.at_risk
        if y.has_weights:
            # Sums of weights are rounded, but counts say exactly when nobody is left.
            ones = np.ones(len(y))
            self.hazard[self.risk_sets.sum_at_risk(ones) == self.risk_sets.sum_ending(ones, y.event)] = 1

    @classmethod
    def by(cls, y: Outcome, by: Any) -> "LifeTable":
        """Group the rows by the user's column or columns, and leave out rows of weight 0."""
        labels, groups = (("all",), None) if by is None else read_groups(by, y, "by")
        if y.has_weights and not (kept := y.weight > 0).all():
            y = y[kept]
            if groups is not None:
                present, groups = distinct(groups[kept])
                labels = tuple(labels[group] for group in present)
        return cls(y, groups, labels)

    @property
    def censored(self) -> Floats:
        return self.risk_sets.sum_ending(self.y.weight, self.y.censored)

    @lazy
    def survival(self) -> Floats:
        """The product-limit estimate of being free of every modelled event."""
        survival = 1 - self.hazard
        for group in range(len(self.labels)):
            np.cumprod(survival[self.steps.of(group)], out=survival[self.steps.of(group)])
        return survival

    @property
    def survival_before(self) -> Floats:
        before = np.roll(self.survival, 1)
        before[self.steps.bounds[:-1]] = 1
        return before

    @lazy
    def inverse_survivors(self) -> Floats:
        """1 / (at risk − events), and 0 where nobody is left."""
        survivors = self.at_risk - self.events
        survivors[self.hazard == 1] = np.inf
        return 1 / survivors

    def area_after(self, values: Floats, t: float) -> Floats:
        """For each slot, the area under the step function `values` from that slot's time up to `t`."""
        following = np.roll(self.steps.times, -1)
        following[self.steps.bounds[1:] - 1] = np.inf
        pieces = values * np.maximum(np.minimum(following, t) - self.steps.times, 0)
        running = self.risk_sets.accumulate(pieces)
        return running[self.steps.bounds[1:] - 1][self.steps.strata] - running + pieces

    def influence(self, rows: Bools, sensitivity: Floats) -> Floats:
        """Each row's influence on Σ sensitivity × (hazard of the events in `rows`), times its weight."""
        per_row = sensitivity / self.at_risk
        hazard = self.risk_sets.sum_ending(self.y.weight, rows) / self.at_risk
        lived = self.risk_sets.sum_while_at_risk(per_row * hazard)
        return self.y.weight * (rows * per_row[self.risk_sets.stop - 1] - lived)

    def variance_by_group(self, influence: Floats) -> Floats:
        """The sum over clusters of their squared influence, within each group."""
        size, groups = len(self.labels), self.risk_sets.strata
        keys, cell = distinct(self.y.cluster_codes * size + (0 if groups is None else groups))
        return sum_by(keys % size, sum_by(cell, influence, len(keys)) ** 2, size)
