"""The Kaplan-Meier and Nelson-Aalen estimators."""

from typing import Any

import numpy as np

from riskset.counting.influence import curve_variance
from riskset.counting.life_table import LifeTable
from riskset.curves.curves import Curves
from riskset.curves.life_table_steps import Estimator
from riskset.data.outcome import as_outcome
from riskset.data.refusals import one_cause_is_no_probability, recurrent_events_have_no_survival, require_one_cause
from riskset.estimands import Estimand, Quantity
from riskset.nonparametric.estimation import curves_of
from riskset.numerics.arrays import Floats, sum_by
from riskset.numerics.lazy import lazy


def kaplan_meier(
    y: Any,
    by: Any = None,
    level: float | None = 0.95,
    *,
    transform: str = "log",
    robust: bool | None = None,
    extend: bool = False,
) -> Curves:
    """Survival curves by the product limit, S(t) = Π (1 − events / at risk), one per group.

    Args:
        y: An outcome with one cause.
        by: A column, or a table of columns, whose values define the groups.
        level: The level of the pointwise intervals; None to skip errors and intervals.
        transform: The scale of the intervals: "log", "log-log", "plain", "logit" or "arcsin".
        robust: Use the infinitesimal jackknife in place of Greenwood's formula. By default it is used for
            clusters and for weights that are not whole numbers, as in R.
        extend: Hold each curve's last value past its follow-up, where it would be NaN.
    """
    y = as_outcome(y, what="kaplan_meier")
    incidence_call = f"rs.aalen_johansen(y, cause={y.causes[0]!r})"
    require_one_cause(y, "rs.nelson_aalen({y})", incidence_call)
    if y.competing:
        raise one_cause_is_no_probability(y.causes[0], y.competing, incidence_call)
    if y.is_recurrent:
        raise recurrent_events_have_no_survival("rs.nelson_aalen(y)")
    return curves_of(ProductLimit(LifeTable.by(y, by), robust), level, transform, extend)


def nelson_aalen(
    y: Any,
    by: Any = None,
    level: float | None = 0.95,
    *,
    transform: str = "log",
    robust: bool | None = None,
    extend: bool = False,
) -> Curves:
    """Cumulative hazards H(t) = Σ events / at risk, one per group, with variance Σ events / (at risk)².

    For `y.for_cause(k)` this is the cause-specific cumulative hazard, and for recurrent events the mean
    number of events. The arguments are those of `kaplan_meier`; `transform` is "log" or "plain".
    """
    y = as_outcome(y, what="nelson_aalen")
    require_one_cause(y, "rs.nelson_aalen({y})", f"rs.aalen_johansen(y, cause={y.causes[0]!r})")
    return curves_of(HazardSum(LifeTable.by(y, by), robust), level, transform, extend)


class ProductLimit(Estimator):
    quantity = Quantity.SURVIVAL

    @property
    def values(self) -> Floats:
        return self.table.survival

    def variance(self) -> Floats:
        return np.where(self.values > 0, self.log_variance() * self.values**2, np.nan)

    def log_variance(self) -> Floats:
        return _log_scale_variance(self.table, self.table.inverse_survivors, self.robust)

    def influence_at(self, t: float) -> Floats:
        return self._influence(self.value_at(t) * (self.table.steps.times <= t))

    def area_influence(self, t: float) -> Floats:
        return self._influence(self.table.area_after(self.table.survival, t))

    def _influence(self, later: Floats) -> Floats:
        """The influence on a sum of values of S, given the part of that sum which lies at or after each slot.

        That part has the factor 1 − h for the slot's hazard h, so its derivative in h is −part / (1 − h).
        """
        table = self.table
        return table.influence(table.y.event, -later * table.at_risk * table.inverse_survivors)

    def area_variance(self, t: float) -> Floats:
        if self.robust:
            return super().area_variance(t)
        table = self.table
        terms = table.area_after(table.survival, t) ** 2 * table.hazard * table.inverse_survivors
        return sum_by(table.steps.strata, terms, len(table.labels))


class HazardSum(Estimator):
    """The Nelson-Aalen estimator: H(t) = Σ d / n over the event times up to t, with d events among n at risk."""

    quantity = Quantity.CUMULATIVE_HAZARD

    def __init__(self, table: LifeTable, robust: bool | None = None) -> None:
        super().__init__(table, robust)
        if table.y.competing:
            self.estimand, self.cause = Estimand.CAUSE_SPECIFIC_HAZARD, table.y.causes[0]

    @lazy
    def values(self) -> Floats:
        return self.table.risk_sets.accumulate(self.table.hazard)

    def variance(self) -> Floats:
        return _log_scale_variance(self.table, 1 / self.table.at_risk, self.robust)

    def influence_at(self, t: float) -> Floats:
        return self.table.influence(self.table.y.event, (self.table.steps.times <= t).astype(float))


def _log_scale_variance(table: LifeTable, per_event: Floats, robust: bool) -> Floats:
    """The variance of H or of log S, which an event moves by `per_event`."""
    risk_sets, drift = table.risk_sets, table.hazard * per_event
    if not robust:
        return risk_sets.accumulate(drift)
    jump = table.y.event * per_event[risk_sets.stop - 1]
    return curve_variance(risk_sets, table.y.cluster_codes, [jump], [drift], [np.ones(len(drift))])
