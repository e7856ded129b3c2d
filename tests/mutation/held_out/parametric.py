import numpy as np
from scipy.special import expit

import riskset as rs


class LogLogistic(rs.HazardModel):
    """S(t | x) = 1 / (1 + (t / unit)^k exp(a + xβ)), so β holds log odds ratios. Weights count as repeated rows."""

    ridge: float = 1e-7  # per event, on standardised columns: keeps β finite under separation

    supports = rs.Supports.WEIGHTS
    smooth = True

    def _fit(self, X, y):
        w, d = y.weight, y.weight * y.event
        t = np.maximum(y.time, y.time[y.time > 0].min() / 2)  # a time of 0 has no logarithm
        self.unit_ = float(np.exp(np.average(np.log(t), weights=w)))
        self.mean_ = np.average(X, axis=0, weights=w)
        sd = np.where(np.ptp(X, axis=0) > 0, np.sqrt(np.average((X - self.mean_) ** 2, axis=0, weights=w)), 1.0)
        A = np.column_stack([np.log(t / self.unit_), np.ones(len(t)), (X - self.mean_) / sd])
        lam = self.ridge * d.sum()

        def loglik(b):
            u = A @ b
            return d.sum() * np.log(b[0]) + d @ u - (w + d) @ np.logaddexp(0, u) - lam * b @ b / 2

        theta = np.append(1.0, np.zeros(A.shape[1] - 1))
        for _ in range(100):
            F = expit(A @ theta)
            score = (d - (w + d) * F) @ A - lam * theta
            score[0] += d.sum() / theta[0]
            info = (A.T * ((w + d) * F * (1 - F))) @ A + lam * np.eye(len(theta))
            info[0, 0] += d.sum() / theta[0] ** 2
            step, floor = np.linalg.solve(info, score), loglik(theta) - 1e-10 * w.sum()
            while theta[0] + step[0] <= 0 or loglik(theta + step) < floor:
                step /= 2
            theta = theta + step
            if np.abs(step).max() < 1e-8:
                break
        else:
            self.converged_ = False
        back = np.append([1.0, 1.0], sd)
        self.cov_ = np.linalg.inv(info) / np.outer(back, back)
        self.k_, self.a_, self.coef_ = float(theta[0]), float(theta[1]), theta[2:] / sd
        self.se_ = np.sqrt(np.diag(self.cov_))[2:]

    def _risk(self, X):
        return (X - self.mean_) @ self.coef_

    def _log_odds(self, X, t):
        with np.errstate(divide="ignore"):
            return self.a_ + self._risk(X)[:, None] + self.k_ * np.log(t / self.unit_)

    def _cumulative_hazard(self, X, times):
        return np.logaddexp(0, self._log_odds(X, times))

    def _hazard_variance(self, X, times, since, of_survival):
        start = np.zeros((len(X), 1)) if since is None else since[:, None]
        ends = np.stack(np.broadcast_arrays(start, np.maximum(times, start)))
        F = expit(self._log_odds(X, ends))
        by_k = F * np.log(np.where(ends > 0, ends / self.unit_, 1.0))
        dF = F[1] - F[0]
        g = np.dstack([by_k[1] - by_k[0], dF, dF[..., None] * (X - self.mean_)[:, None]])
        return (g @ self.cov_ * g).sum(axis=2)


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("log-logistic-odds", LogLogistic)]
