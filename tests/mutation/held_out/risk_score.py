import numpy as np

import riskset as rs


class BreslowPH(rs.HazardModel):
    """H(t | x) = exp(xβ) Σ_{s ≤ t} d(s) / Σ_{at risk at s} w exp(xβ). Weights count as repeated rows."""

    ridge: float = 1e-7  # per event, on standardised columns: keeps β finite under separation

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY

    def _fit(self, X, y):
        w, p = y.weight, X.shape[1]
        self.mean_ = np.average(X, axis=0, weights=w)
        sd = np.where(np.ptp(X, axis=0) > 0, np.sqrt(np.average((X - self.mean_) ** 2, axis=0, weights=w)), 1.0)
        Z, dw = (X - self.mean_) / sd, w * y.event
        self.times_, which = np.unique(y.time[y.event], return_inverse=True)
        d = np.bincount(which, w[y.event])
        hi = np.searchsorted(self.times_, y.time, side="right")
        lo = np.searchsorted(self.times_, y.entry, side="right") if y.has_entry else np.zeros_like(hi)
        beta, lam = np.zeros(p), self.ridge * d.sum()

        def at_risk(v):
            net = np.bincount(hi, v, len(d) + 1) - np.bincount(lo, v, len(d) + 1)
            return np.cumsum(net[::-1])[::-1][1:]

        def loglik(b):
            return dw @ Z @ b - d @ np.log(at_risk(w * np.exp(Z @ b))) - lam * b @ b / 2

        for _ in range(60):
            r = w * np.exp(Z @ beta)
            s0 = at_risk(r)
            zbar = np.array([at_risk(r * z) / s0 for z in Z.T]).reshape(p, len(d)).T
            base = np.append(0.0, np.cumsum(d / s0))
            expected = r * (base[hi] - base[lo])
            cov = np.linalg.inv((Z.T * expected) @ Z - (zbar.T * d) @ zbar + lam * np.eye(p))
            score = (dw - expected) @ Z - lam * beta
            step = cov @ score
            if score @ step < 1e-20 * d.sum():
                break
            floor = loglik(beta) - 1e-10 * d.sum()
            with np.errstate(all="ignore"):
                while np.linalg.norm(step) > 1e-12 and not floor <= loglik(beta + step) < np.inf:
                    step /= 2
            beta = beta + step
        else:
            self.converged_ = False
        self.coef_, self.se_, self.cov_ = beta / sd, np.sqrt(np.diag(cov)) / sd, cov / np.outer(sd, sd)
        jumps = np.column_stack([d / s0, d / s0**2, zbar * sd * (d / s0)[:, None]])
        self.sums_ = np.vstack([np.zeros(p + 2), np.cumsum(jumps, axis=0)])

    def _risk(self, X):
        return (X - self.mean_) @ self.coef_

    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp(self._risk(X)), self.sums_[np.searchsorted(self.times_, times, side="right"), 0])

    def _hazard_variance(self, X, times, since, of_survival):
        stop = np.searchsorted(self.times_, times, side="right")
        start = np.zeros(1, int) if since is None else np.searchsorted(self.times_, since, side="right")
        gained = self.sums_[np.maximum(stop, start[:, None])] - self.sums_[start[:, None]]
        q = gained[..., :1] * (X - self.mean_)[:, None] - gained[..., 2:]
        return np.exp(2 * self._risk(X))[:, None] * (gained[..., 1] + (q @ self.cov_ * q).sum(axis=2))


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("breslow-ph", BreslowPH, precision=1e-8)]
