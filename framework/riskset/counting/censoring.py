"""The censoring distribution G(t) = P(still followed after t), and its share in a statistic's error."""

from typing import Literal

import numpy as np

from riskset.counting.life_table import LifeTable
from riskset.data.outcome import Outcome
from riskset.numerics.arrays import Floats, Ints, sum_by
from riskset.numerics.steps import take_steps


class Censoring:
    """The reverse Kaplan-Meier estimator, in which events leave before censorings at the same time.

    Args:
        y: An outcome with no row of weight 0.
        strata: Each row's stratum, from 0 to `n_strata` − 1. Each has its own estimate.
    """

    def __init__(self, y: Outcome, strata: Ints | None = None, n_strata: int = 1) -> None:
        self.table = LifeTable(y.censoring(), strata, range(n_strata))

    @property
    def before_own_time(self) -> Floats:
        """G(T−) for each of the rows that it was estimated from."""
        return self.table.survival_before[self.table.risk_sets.stop - 1]

    def at(self, times: Floats, strata: Ints | None = None, side: Literal["left", "right"] = "right") -> Floats:
        """G(t), or with side="left" G(t−)."""
        strata = np.zeros(1, dtype=np.intp) if strata is None else strata
        return take_steps(self.table.survival, self.table.steps.locate(strata, times, side), 1.0)

    def influence(self, by_event_row: Floats, at_time: float, t: float) -> Floats:
        """Each row's weighted influence, through G, on a sum of terms that are proportional to 1 / G.

        Args:
            by_event_row: The terms that are divided by G(T−) at a row's own event.
            at_time: The sum of the terms that are divided by G(t).
        """
        table = self.table
        own = sum_by(table.risk_sets.stop - 1, by_event_row, len(table.at_risk))
        depending = own[::-1].cumsum()[::-1] - own + at_time * (table.steps.times <= t)
        return table.influence(table.y.event, depending * table.at_risk * table.inverse_survivors)
