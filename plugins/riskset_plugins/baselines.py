"""Models that ignore the predictors: what every other model has to beat."""

import numpy as np

import riskset as rs
from riskset.backend import Floats, HazardSum, LifeTable, ProductLimit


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

    def _hazard_variance(self, X: rs.Design, times: Floats, since: float | None, of_survival: bool) -> Floats:
        by_slot = self.log_survival_variance_ if of_survival else self.hazard_variance_
        variance = self._for_rows(by_slot, X, times)
        if since is None:
            return variance
        if self.robust_:
            raise rs.EstimandError(
                "With clusters or fractional weights, given= and level= cannot be combined, because robust "
                "variances do not add up over time. Refit on the rows still at risk, with that time as entry."
            )
        return np.maximum(variance - self._for_rows(by_slot, X, np.array([since])), 0)

    def _for_rows(self, values: Floats, X: rs.Design, times: Floats, start: float = 0.0) -> Floats:
        strata = np.zeros(len(X), dtype=np.intp) if X.strata is None else X.strata
        return self.steps_.table(values, strata, times, start)
