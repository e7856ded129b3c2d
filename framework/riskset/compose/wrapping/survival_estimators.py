"""Estimators in the style of scikit-survival: `fit` takes a structured y, and `predict` gives a score."""

import inspect
from typing import Any

import numpy as np

from riskset.compose.wrapping.base import Wrapped
from riskset.counting.risk_sets import RiskSets
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.models.hazard import HazardModel
from riskset.numerics.arrays import Floats
from riskset.numerics.steps import step_values
from riskset.regression.baseline_hazard import BaselineHazard
from riskset.regression.maximum import maximise
from riskset.regression.partial_likelihood import PartialLikelihood

ROWS_TO_FIND_THE_DIRECTION = 200
QUANTILES = np.linspace(0.005, 0.995, 199)


class WrappedEstimator(Wrapped, HazardModel):
    """Some estimators' `predict` is a risk, and others' a time. The fit finds out which, and turns a time round.

    An estimator with no curves of its own, such as a support vector machine, gets those of a Cox model with one
    predictor: the normal quantile of the score's rank among the training rows, which is the same on any scale.

    Attributes:
        direction_: 1 if a higher `predict` means an earlier event, and −1 if it means a later one.
        scores_, log_hazards_, baseline_: For that Cox model: rising scores, the log relative hazard at each, and the
            baseline hazard. If the estimator has curves, `baseline_` is None.
    """

    def _fit(self, X: Design, y: Outcome) -> None:
        table = self.fit_transformers(X, y)
        self.estimator_.fit(table, y.to_structured())
        self.direction_ = 1
        self.baseline_: BaselineHazard | None = None
        some = self.transformed(X[:: len(X) // ROWS_TO_FIND_THE_DIRECTION + 1])
        if not self._has_curves(some):
            self._add_curves(self.estimator_.predict(table), y)
        elif hasattr(self.estimator_, "predict"):
            score, survival = self.estimator_.predict(some), self._own_curves(some)[1].mean(axis=1)
            self.direction_ = -1 if (_ranks(score) @ _ranks(survival)) > 0 else 1

    def _has_curves(self, table: Any) -> bool:
        if not hasattr(self.estimator_, "predict_survival_function"):
            return False
        try:
            self.estimator_.predict_survival_function(table[:1])
        except (ValueError, NotImplementedError):
            # So scikit-survival says that this loss, or this setting, gives none. From others it is a fault.
            if type(self.estimator_).__module__.startswith("sksurv."):
                return False
            raise
        return True

    def _add_curves(self, score: Floats, y: Outcome) -> None:
        from scipy.special import ndtri

        self.scores_, position = np.unique(np.quantile(score, QUANTILES), return_inverse=True)
        normal = np.bincount(position, ndtri(QUANTILES)) / np.bincount(position)
        best = maximise(PartialLikelihood(RiskSets(y)), np.interp(score, self.scores_, normal)[:, None])
        slope = float(best.coef.sum())  # It is 0 if every row has the same score.
        self.direction_ = -1 if slope < 0 else 1
        self.log_hazards_, self.baseline_ = slope * normal, BaselineHazard.estimate(best.fitted)

    def _survival(self, X: Design, times: Floats) -> Any:
        table = self.transformed(X)
        if self.baseline_ is None:
            return self._own_curves(table)
        log_hazard = np.interp(self.estimator_.predict(table), self.scores_, self.log_hazards_)
        return np.exp(-self.baseline_.cumulative_hazard(log_hazard, None, times))

    def _own_curves(self, table: Any) -> tuple[Floats, Floats]:
        """On the estimator's own times, since its step functions may be wrong before the first of them."""
        predict = self.estimator_.predict_survival_function
        if "return_array" in inspect.signature(predict).parameters and hasattr(self.estimator_, "unique_times_"):
            return self.estimator_.unique_times_, predict(table, return_array=True)
        functions = predict(table)
        if not hasattr(next(iter(functions)), "x"):
            return self.estimator_.unique_times_, np.asarray(functions)
        grid = np.unique(np.concatenate([function.x for function in functions]))
        return grid, np.array([step_values(f.x, np.asarray(f(f.x), dtype=float), grid, 1.0) for f in functions])


class ScoringEstimator(WrappedEstimator):
    """An estimator that has `predict`."""

    def _risk(self, X: Design) -> Floats:
        return self.direction_ * np.asarray(self.estimator_.predict(self.transformed(X)))


def _ranks(values: Any) -> Floats:
    """Ranks less their mean, so that the product of two sets has the sign of their rank correlation."""
    from scipy.stats import rankdata

    return rankdata(values) - (len(values) + 1) / 2
