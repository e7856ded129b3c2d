"""Models that ignore the predictors: what every other model has to beat."""

from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import (
    Floats,
    HazardSum,
    Incidence,
    Ints,
    LifeTable,
    ProductLimit,
    StepInfluence,
    inputs_of,
    take_steps,
)


@rs.stored(
    "riskset.kaplan-meier", ["steps_", "robust_", "hazard_", "hazard_variance_", "survival_", "log_survival_variance_"]
)
class KaplanMeier(rs.HazardModel):
    """Kaplan-Meier survival and the Nelson-Aalen cumulative hazard, the same for every row of a stratum."""

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY | rs.Supports.STRATA
    ignores_predictors = True

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        table = LifeTable(y, X.strata, range(X.n_strata))
        hazard, survival = HazardSum(table), ProductLimit(table)
        self.steps_, self.robust_ = table.steps, hazard.robust
        self.hazard_, self.hazard_variance_ = hazard.values, hazard.variance()
        self.survival_, self.log_survival_variance_ = survival.values, survival.log_variance()

    def _cumulative_hazard(self, X: rs.Design, times: Floats) -> Floats:
        return self._for_rows(self.hazard_, X, times)

    def _survival(self, X: rs.Design, times: Floats) -> Floats:
        return self._for_rows(self.survival_, X, times, start=1.0)

    def _hazard_variance(self, X: rs.Design, times: Floats, since: Floats | None, of_survival: bool) -> Floats:
        by_slot = self.log_survival_variance_ if of_survival else self.hazard_variance_
        variance = self._for_rows(by_slot, X, times)
        if since is None:
            return variance
        if self.robust_:
            raise rs.EstimandError(
                "With clusters or fractional weights, given= and level= cannot be combined, because robust "
                "variances do not add up over time. Refit on the rows still at risk, with that time as entry."
            )
        return np.maximum(variance - take_steps(by_slot, self.steps_.locate(_strata(X), since))[:, None], 0)

    def _hazard_influence(self, X: Any, y: rs.Outcome) -> StepInfluence:
        design, y, _ = inputs_of(self).training_rows(X, y)
        table = LifeTable(y, design.strata, range(design.n_strata))
        sets, per_event = table.risk_sets, table.inverse_survivors
        jump = y.weight * y.event * per_event[sets.stop - 1]
        return StepInfluence(table.steps, sets.first, sets.stop, jump, y.weight, table.hazard * per_event)

    def _for_rows(self, values: Floats, X: rs.Design, times: Floats, start: float = 0.0) -> Floats:
        return self.steps_.table(values, _strata(X), times, start)


@rs.stored("riskset.aalen-johansen", ["steps_", "incidence_", "variance_"])
class AalenJohansen(rs.IncidenceModel):
    """The Aalen-Johansen incidence of each cause, the same for every row of a stratum."""

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY | rs.Supports.STRATA
    ignores_predictors = True
    interval_scale = "log"

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        table = LifeTable(y, X.strata, range(X.n_strata))
        estimators = {cause: Incidence(table, cause) for cause in y.causes}
        self.steps_ = table.steps
        self.incidence_ = {cause: estimator.values for cause, estimator in estimators.items()}
        self.variance_ = {cause: estimator.variance() for cause, estimator in estimators.items()}

    def _incidence(self, X: rs.Design, times: Floats, cause: Any) -> Floats:
        return self.steps_.table(self.incidence_[cause], _strata(X), times)

    def _incidence_variance(self, X: rs.Design, times: Floats, cause: Any) -> Floats:
        return self.steps_.table(self.variance_[cause], _strata(X), times)


def _strata(X: rs.Design) -> Ints:
    return np.zeros(len(X), dtype=np.intp) if X.strata is None else X.strata
