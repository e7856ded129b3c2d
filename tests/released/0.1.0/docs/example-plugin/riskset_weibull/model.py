"""Weibull regression, with lifelines' Weibull model as its reference."""

import numpy as np

import riskset as rs


class Weibull(rs.HazardModel):
    """H(t | x) = (t / unit)^shape × exp(intercept + xβ), by maximum likelihood.

    Args:
        ridge: A penalty on the squared coefficients of the standardised columns.
    """

    ridge: float = 0.0

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
    smooth = True

    def _fit(self, X, y):
        from scipy.optimize import minimize

        if (y.time == 0).any():
            raise rs.DataError("A Weibull model needs times above 0.")
        self.unit_, self.centre_ = np.median(y.time), X.mean(axis=0)
        scale = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)
        Z, weight = np.column_stack([np.ones(len(X)), (X - self.centre_) / scale]), y.weight / y.weight.sum()
        log_time, entered = np.log(y.time / self.unit_), y.entry > 0
        log_entry = np.log(np.where(entered, y.entry, 1) / self.unit_)

        def loss_and_gradient(parameters):
            shape, predictor, penalised = np.exp(parameters[0]), Z @ parameters[1:], np.append([0, 0], parameters[2:])
            at_exit, at_entry = np.exp(predictor + shape * log_time), entered * np.exp(predictor + shape * log_entry)
            loglik = y.event * (parameters[0] + shape * log_time + predictor) - at_exit + at_entry
            by_shape = y.event + shape * ((y.event - at_exit) * log_time + at_entry * log_entry)
            gradient = np.append(weight @ by_shape, (weight * (y.event - at_exit + at_entry)) @ Z)
            return self.ridge * penalised @ penalised / 2 - weight @ loglik, self.ridge * penalised - gradient

        best = minimize(loss_and_gradient, np.zeros(Z.shape[1] + 1), jac=True, tol=1e-10).x
        self.shape_, self.intercept_, self.coef_ = np.exp(best[0]), best[1], best[2:] / scale

    def _risk(self, X):
        return (X - self.centre_) @ self.coef_

    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp(self.intercept_ + self._risk(X)), (times / self.unit_) ** self.shape_)


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("weibull", Weibull, reference="lifelines-weibull", search_space={"ridge": [0, 0.01, 0.1]})]
