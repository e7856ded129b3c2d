"""Fine and Gray's risk sets, in which a subject stays on after a competing event, with a fading weight.

The subdistribution hazard of a cause with incidence F is dF(t) / (1 − F(t−)). Its risk set holds everyone who has not
had that cause, including those who had another. Nobody knows when they would have been censored, so they are weighted
by the chance that they would still be observed. That weight is a factor for the row times a factor for the slot, so
the sums stay linear in the rows, and no row is split.

Sources: Fine and Gray (1999), JASA 94, 496-509; and for delayed entry, Geskus (2011), Biometrics 67, 39-49.
"""

from typing import Any

import numpy as np

from riskset.counting.censoring import Censoring
from riskset.counting.life_table import LifeTable
from riskset.counting.risk_sets import RiskSets
from riskset.data.outcome import Outcome
from riskset.errors import DataError
from riskset.numerics.arrays import Floats, Ints
from riskset.numerics.range_sums import RangeSums
from riskset.numerics.steps import take_steps


class SubdistributionRiskSets(RiskSets):
    """After a competing event at T, a row has the further weight K(t−) / K(T−), as in R's `finegray`.

    K is the chance of being under observation: the censoring distribution, times that of having entered if entry is
    delayed. Each stratum has its own. Both are estimated with the case weights.

    Attributes:
        staying: For each row, 1 / K(T−) if it stays on after a competing event, and otherwise 0.
        observed: K(t−) at each slot.
    """

    def __init__(self, y: Outcome, cause: Any, strata: Ints | None = None, n_strata: int = 1) -> None:
        censoring = Censoring(y, strata, n_strata)
        entered = LifeTable(y.truncation(), strata, range(n_strata)) if y.has_late_entry else None

        def observed(times: Floats, groups: Ints | None) -> Floats:
            chance = censoring.at(times, groups, side="left")
            if entered is None:
                return chance
            return chance * take_steps(
                entered.survival, entered.steps.locate(np.zeros(1, int) if groups is None else groups, -times), 1.0
            )

        self.staying = np.zeros(len(y))
        super().__init__(y.for_cause(cause), strata, n_strata)
        rows = np.flatnonzero(y.event & ~self.event & (self.stop < self._stratum_ends()))
        own = (
            censoring.before_own_time[rows]
            if entered is None
            else observed(y.time[rows], None if self.strata is None else self.strata[rows])
        )
        if (own == 0).any():
            raise DataError(
                f"Nobody is at risk for a while around time {y.time[rows[own == 0]].max():g}, so the chance of being "
                "observed cannot be estimated. Start follow-up later, once subjects are always at risk."
            )
        self.staying[rows] = 1 / own
        self.observed = observed(self.times, None if self.strata is None else self.steps.strata)
        self._index_rows()

    def sum_at_risk(self, weight: Floats, X: Floats | None = None) -> Floats:
        """For each slot t, the ordinary sum + K(t−) Σ weight × X / K(T−) over the earlier competing events."""
        rows = self._staying_rows
        kept = self._tails.sum_rows(weight[rows] * self.staying[rows], None if X is None else X.take(rows, axis=0))
        sums = super().sum_at_risk(weight, X)
        sums += kept[::-1] * (self.observed if X is None else self.observed[:, None])
        return sums

    def sum_while_at_risk(self, steps: Floats) -> Floats:
        """For each row, the ordinary sum; and after a competing event at T, + Σ K(t−) steps(t) / K(T−) over t > T."""
        rows, shape = self._staying_rows, (-1, *[1] * (steps.ndim - 1))
        sums = super().sum_while_at_risk(steps)
        sums[rows] += self._tails.sum_slots((steps * self.observed.reshape(shape))[::-1]) * self.staying[rows].reshape(
            shape
        )
        return sums

    def _stratum_ends(self) -> Ints:
        """For each row, the slot after the last of its stratum."""
        return np.full(len(self.stop), len(self)) if self.strata is None else self.steps.bounds[self.strata + 1]

    def _index_rows(self) -> None:
        super()._index_rows()
        rows = self._staying_rows = np.flatnonzero(self.staying)
        # Counted backwards in time, the tails of an unstratified fit all start at 0, and need no subtraction.
        first = None if self.strata is None else len(self) - self._stratum_ends()[rows]
        self._tails = RangeSums(first, len(self) - self.stop[rows], len(self))

    def _by_row(self) -> dict[str, np.ndarray | None]:
        return super()._by_row() | {"staying": self.staying}
