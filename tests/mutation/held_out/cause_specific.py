import numpy as np
from scipy.special import exprel

import riskset as rs


def _moments(g, t):
    """The integrals of exp(gu), u exp(gu) and u² exp(gu) from 0 to t."""
    x = g * t
    small = np.abs(x) < 1e-3
    safe, e, m0 = np.where(small, 1.0, x), np.exp(x), exprel(x)
    m1 = np.where(small, 1 / 2 + x * (1 / 3 + x * (1 / 8 + x / 30)), (e - m0) / safe)
    m2 = np.where(small, 1 / 3 + x / 4, (e - 2 * m1) / safe)
    return np.array([t * m0, t * t * m1, t * t * t * m2])


class GompertzCauses(rs.CauseSpecificModel):
    """h_k(t | x) = exp(γ_k t + a_k + xβ_k) for each cause k, by maximum likelihood."""

    ridge: float = 1e-7  # per event, on standardised columns: keeps the fit finite under separation

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
    smooth = True

    def _fit(self, X, y):
        w = y.weight / (y.weight @ y.event)
        self.mean_, self.unit_ = np.average(X, axis=0, weights=w), float(w * y.event @ y.time or y.time.max())
        self.sd_ = np.where(np.ptp(X, axis=0) > 0, np.sqrt(np.average((X - self.mean_) ** 2, axis=0, weights=w)), 1.0)
        A = np.column_stack([np.ones(len(X)), (X - self.mean_) / self.sd_])
        t0, t1 = y.entry / self.unit_, y.time / self.unit_
        self.causes_seen_ = list(y.causes)
        self.theta_ = np.array([self._newton(A, t0, t1, w, w * y.for_cause(c).event) for c in y.causes])

    def _newton(self, A, t0, t1, w, d):
        observed = np.append(d @ t1, d @ A)

        def evaluate(b):
            m = (_moments(b[0], t1) - _moments(b[0], t0)) * (w * np.exp(A @ b[1:]))
            return observed @ b - m[0].sum() - self.ridge * b @ b / 2, m

        theta = np.zeros(len(observed))
        theta[1] = -np.log(w @ (t1 - t0))
        value, m = evaluate(theta)
        for _ in range(100):
            score = observed - np.append(m[1].sum(), m[0] @ A) - self.ridge * theta
            cross = m[1] @ A
            info = np.block([[m[2].sum(), cross], [cross[:, None], (A.T * m[0]) @ A]])
            step = np.linalg.solve(info + self.ridge * np.eye(len(theta)), score)
            with np.errstate(all="ignore"):
                while not (new := evaluate(theta + step))[0] >= value - 1e-10 and np.abs(step).max() > 1e-12:
                    step /= 2
            theta, (value, m) = theta + step, new
            if np.abs(step).max() < 1e-8:
                return theta
        self.converged_ = False
        return theta

    def _cumulative_hazard(self, X, times, cause):
        theta, t = self.theta_[self.causes_seen_.index(cause)], times / self.unit_
        return np.outer(np.exp(theta[1] + (X - self.mean_) / self.sd_ @ theta[2:]), t * exprel(theta[0] * t))


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("gompertz-causes", GompertzCauses)]
