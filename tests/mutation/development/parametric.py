import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import riskset as rs


class LogLogistic(rs.HazardModel):
    """H(t | x) = log(1 + exp(a log t + b + xβ)), by maximum likelihood, with errors by the delta method."""

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
    smooth = True

    def _fit(self, X, y):
        self.centre_, self.scale_, self.unit_ = X.mean(axis=0), X.std(axis=0), np.median(y.time)
        late = y.entry > 0
        at_exit, at_entry = self._rows(X, y.time), self._rows(X[late], y.entry[late])
        events, exits, entries = y.weight * y.event, y.weight * (1 + y.event), y.weight[late]

        def loss(theta):
            u, v = at_exit @ theta, at_entry @ theta
            value = events @ u + events.sum() * np.log(abs(theta[0]))
            return exits @ np.logaddexp(0, u) - entries @ np.logaddexp(0, v) - value

        def gradient(theta):
            slope = (exits * expit(at_exit @ theta) - events) @ at_exit - (entries * expit(at_entry @ theta)) @ at_entry
            slope[0] -= events.sum() / theta[0]
            return slope

        def information(theta):
            p, q = expit(at_exit @ theta), expit(at_entry @ theta)
            matrix = (at_exit.T * (exits * p * (1 - p))) @ at_exit - (at_entry.T * (entries * q * (1 - q))) @ at_entry
            matrix[0, 0] += events.sum() / theta[0] ** 2
            return matrix

        start = np.append(1, np.zeros(X.shape[1] + 1))
        options = {"maxiter": 25, "gtol": 1e-7}
        self.theta_ = minimize(loss, start, jac=gradient, hess=information, method="trust-exact", options=options).x
        self.covariance_ = np.linalg.inv(information(self.theta_))
        self.coef_ = self.theta_[2:] / self.scale_
        self.se_ = np.sqrt(np.diag(self.covariance_))[2:] / self.scale_

    def _rows(self, X, time):
        log_time = np.log(np.maximum(time / self.unit_, 1e-300))
        return np.column_stack([log_time * np.ones(len(X)), np.ones(len(X)), (X - self.centre_) / self.scale_])

    def _cumulative_hazard(self, X, times):
        log_time = np.log(np.maximum(times / self.unit_, 1e-300))
        location = self.theta_[1] + (X - self.centre_) @ self.coef_
        return np.logaddexp(0, location[:, None] + self.theta_[0] * log_time)

    def _hazard_variance(self, X, times, since, of_survival):
        def slope(time):
            rows = self._rows(X, time)
            return expit(rows @ self.theta_)[:, None] * rows

        slopes = [slope(time) if since is None else slope(np.maximum(time, since)) - slope(since) for time in times]
        return np.column_stack([((each @ self.covariance_) * each).sum(axis=1) for each in slopes])


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("log-logistic", LogLogistic)]
