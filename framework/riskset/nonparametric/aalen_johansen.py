"""The Aalen-Johansen estimator of cumulative incidence."""

from typing import Any

import numpy as np

from riskset.counting.influence import curve_variance
from riskset.counting.life_table import LifeTable
from riskset.curves.curves import Curves
from riskset.curves.life_table_steps import Estimator
from riskset.data.outcome import as_outcome, find_cause
from riskset.data.refusals import recurrent_events_have_no_survival
from riskset.estimands import Estimand, Quantity
from riskset.nonparametric.estimation import curves_of
from riskset.numerics.arrays import Floats
from riskset.numerics.lazy import lazy


def aalen_johansen(
    y: Any,
    cause: Any = None,
    by: Any = None,
    level: float | None = 0.95,
    *,
    transform: str = "log",
    extend: bool = False,
) -> Curves:
    """The probability of having had `cause` by each time, F(t) = Σ S(u−) × events / at risk, one curve per group.

    S is survival free of every cause. Tied causes need no ordering. Standard errors are R's: the infinitesimal
    jackknife, summed within `y.cluster`. The other arguments are those of `kaplan_meier`.
    """
    y = as_outcome(y, what="aalen_johansen")
    cause = find_cause(y.causes[0] if cause is None and y.competing else cause, y.all_causes().causes)
    if y.is_recurrent:
        raise recurrent_events_have_no_survival("rs.nelson_aalen(y.for_cause(...))")
    return curves_of(Incidence(LifeTable.by(y.all_causes(), by), cause), level, transform, extend)


class Incidence(Estimator):
    quantity = Quantity.INCIDENCE
    estimand = Estimand.CUMULATIVE_INCIDENCE

    def __init__(self, table: LifeTable, cause: Any) -> None:
        super().__init__(table, robust=True)
        self.cause = cause if len(table.y.causes) > 1 else None
        self.rows = table.y.for_cause(cause).event

    @lazy
    def events(self) -> Floats:
        return self.table.risk_sets.sum_ending(self.table.y.weight, self.rows)

    @lazy
    def values(self) -> Floats:
        table = self.table
        return np.minimum(table.risk_sets.accumulate(table.survival_before * self.events / table.at_risk), 1)

    def variance(self) -> Floats:
        """The infinitesimal jackknife, which is R's standard error.

        With Y at risk and d events of any cause at the time u, a row's influence on F(t) is

            Σ over u ≤ t of S(u−) / Y × dMₖ(u) − (F(t) − F(u)) / (Y − d) × dM(u),

        where dM is its event of any cause less the hazard while it is at risk, and dMₖ the same for this cause. An
        event of this cause adds to F, and an event of any cause shrinks all later gains. `curve_variance` takes
        this as two parts: what does not depend on t, and what is multiplied by F(t).
        """
        table, slot = self.table, self.table.risk_sets.stop - 1
        gain = table.survival_before / table.at_risk
        shrink = [self.values * table.inverse_survivors, -table.inverse_survivors]
        jump, drift = [each.take(slot) * table.y.event for each in shrink], [each * table.hazard for each in shrink]
        jump[0] += gain.take(slot) * self.rows
        drift[0] += gain * self.events / table.at_risk
        return curve_variance(table.risk_sets, table.y.cluster_codes, jump, drift, [np.ones(len(gain)), self.values])

    def influence_at(self, t: float) -> Floats:
        up_to_t = (self.table.steps.times <= t).astype(float)
        return self._influence(up_to_t, self.value_at(t) * up_to_t)

    def area_influence(self, t: float) -> Floats:
        return self._influence(np.maximum(t - self.table.steps.times, 0), self.table.area_after(self.values, t))

    def _influence(self, mass_after: Floats, total_after: Floats) -> Floats:
        """The influence on ∫ F dμ, given ∫ dμ and ∫ F dμ from each slot on."""
        table = self.table
        later_gains = (total_after - self.values * mass_after) * table.at_risk * table.inverse_survivors
        return table.influence(self.rows, table.survival_before * mass_after) - table.influence(
            table.y.event, later_gains
        )
