"""Correct plugins around two of lifelines' accelerated failure time models. Neither family holds the true curves."""

import numpy as np

import riskset as rs


class LogNormal(rs.HazardModel):
    """lifelines' `LogNormalAFTFitter`, on the columns as they come."""

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
    smooth = True
    fitter = "LogNormalAFTFitter"

    def _fit(self, X, y):
        import lifelines

        table = self._table(X).assign(time=y.time, event=y.event, weight=y.weight, entry=y.entry)
        options = {"entry_col": "entry", "weights_col": "weight", "fit_options": {"ftol": 1e-13, "maxiter": 1_000}}
        self.fitted_ = getattr(lifelines, self.fitter)().fit(table, "time", "event", **options)
        location, columns = self.fitted_.params_.index[0][0], self._table(X).columns
        self.coef_ = self.fitted_.params_[location][columns].to_numpy()
        self.se_ = self.fitted_.standard_errors_[location][columns].to_numpy()

    def _table(self, X):
        import pandas as pd

        return pd.DataFrame(X).add_prefix("x")

    def _cumulative_hazard(self, X, times):
        hazard = self.fitted_.predict_cumulative_hazard(self._table(X), times=np.maximum(times, 1e-300))
        return hazard.to_numpy().T

    def _risk(self, X):
        return -X @ self.coef_


class LogLogistic(LogNormal):
    """lifelines' `LogLogisticAFTFitter`."""

    fitter = "LogLogisticAFTFitter"


@rs.hookimpl
def riskset_models():
    return [
        rs.ModelSpec("lifelines-lognormal", LogNormal, precision=1e-6),
        rs.ModelSpec("lifelines-loglogistic", LogLogistic, precision=1e-6),
    ]
