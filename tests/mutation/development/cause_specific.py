import numpy as np
from scipy.optimize import minimize

import riskset as rs


class WeibullCauses(rs.CauseSpecificModel):
    """Hₖ(t | x) = (t / unit)^aₖ exp(bₖ + xβₖ) for each cause k, by maximum likelihood."""

    supports = rs.Supports.WEIGHTS
    smooth = True

    def _fit(self, X, y):
        self.centre_, self.scale_, self.unit_ = X.mean(axis=0), X.std(axis=0), y.time[y.event].mean()
        Z, share = self._columns(X), y.weight / y.weight.sum()
        log_time = np.log(np.maximum(y.time / self.unit_, 1e-6))
        self.parameters_ = {}
        for number, cause in enumerate(y.causes):
            ended = y.cause == number + 1

            def loss_and_gradient(theta, ended=ended):
                shape = np.exp(theta[0])
                log_hazard = shape * log_time + Z @ theta[1:]
                residual = ended - np.exp(log_hazard)
                loglik = ended * (theta[0] + log_hazard) - np.exp(log_hazard)
                slope = np.append(share @ (ended + residual * shape * log_time), (share * residual) @ Z)
                return -share @ loglik, -slope

            self.parameters_[cause] = minimize(loss_and_gradient, np.zeros(Z.shape[1] + 1), jac=True, tol=1e-9).x

    def _columns(self, X):
        return np.column_stack([np.ones(len(X)), (X - self.centre_) / self.scale_])

    def _cumulative_hazard(self, X, times, cause):
        theta = self.parameters_[cause]
        return np.exp(self._columns(X) @ theta[1:])[:, None] * (times / self.unit_) ** np.exp(theta[0])


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("weibull-causes", WeibullCauses)]
