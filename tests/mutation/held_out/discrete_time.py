"""Piecewise exponential regression."""

import numpy as np

import riskset as rs


class PiecewiseRates(rs.HazardModel):
    """h(t | x) = λ_j exp(xβ) for t in period j. The last period has no end. Weights count as repeated rows."""

    periods: int = 12
    ridge: float = 1e-7  # per event, on standardised columns: keeps β finite under separation

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
    smooth = True

    def _fit(self, X, y):
        w, dw, p = y.weight, y.weight * y.event, X.shape[1]
        self.mean_ = np.average(X, axis=0, weights=w)
        sd = np.where(np.ptp(X, axis=0) > 0, np.sqrt(np.average((X - self.mean_) ** 2, axis=0, weights=w)), 1.0)
        Z = (X - self.mean_) / sd
        seen = np.unique(y.time[y.event & (y.time > 0)])
        m = max(1, min(self.periods, len(seen) // 3))
        self.starts_ = np.append(0.0, seen[np.arange(1, m) * len(seen) // m - 1])
        E = self._spent(y.time) - self._spent(y.entry)
        d = np.bincount(np.searchsorted(self.starts_[1:], y.time), dw, m)
        beta, lam = np.zeros(p), self.ridge * d.sum()

        def profile(b):
            return dw @ Z @ b - d @ np.log(w * np.exp(Z @ b) @ E) - lam * b @ b / 2

        for _ in range(60):
            r = w * np.exp(Z @ beta)
            s0 = r @ E
            mu, zbar = r * (E @ (d / s0)), (Z.T * r) @ E / s0
            info = (Z.T * mu) @ Z - (zbar * d) @ zbar.T + lam * np.eye(p)
            step, floor = np.linalg.solve(info, (dw - mu) @ Z - lam * beta), profile(beta) - 1e-10 * d.sum()
            with np.errstate(all="ignore"):
                while np.linalg.norm(step) > 1e-12 and not floor <= profile(beta + step) < np.inf:
                    step /= 2
            beta = beta + step
            if np.linalg.norm(step) < 1e-8:
                break
        else:
            self.converged_ = False
        self.rates_ = d / (w * np.exp(Z @ beta) @ E)
        self.coef_, self.se_ = beta / sd, np.sqrt(np.diag(np.linalg.inv(info))) / sd

    def _spent(self, t):
        """Times × periods: how much of each period lies before t."""
        return np.clip(t[:, None] - self.starts_, 0, np.diff(self.starts_, append=np.inf))

    def _risk(self, X):
        return (X - self.mean_) @ self.coef_

    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp(self._risk(X)), self._spent(times) @ self.rates_)

    def _hazard_rate(self, X, times):
        return np.outer(np.exp(self._risk(X)), self.rates_[np.searchsorted(self.starts_[1:], times)])


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("piecewise-rates", PiecewiseRates)]
