"""Logistic regressions at several horizons, weighted for censoring."""

import numpy as np
from scipy.special import expit

import riskset as rs


def _logistic(A, label, w, ridge):
    w = w / w.sum()

    def loss(b):
        return w @ (np.logaddexp(0, A @ b) - label * (A @ b)) + ridge * b @ b / 2

    b = np.zeros(A.shape[1])
    for _ in range(100):
        p = expit(A @ b)
        info = (A.T * (w * p * (1 - p))) @ A + ridge * np.eye(len(b))
        step = np.linalg.solve(info, (w * (label - p)) @ A - ridge * b)
        if np.abs(step).max() > 0.1:
            ceiling = loss(b) + 1e-12
            while loss(b + step) > ceiling:
                step /= 2
        b = b + step
        if np.abs(step).max() < 1e-8:
            break
    return b


class HorizonLogit(rs.HazardModel):
    """P(T ≤ τ | x) = expit(a_τ + xβ_τ) at each horizon τ, sorted over τ so that survival never rises.

    A row whose state at τ is known has weight 1 / G(min(T, τ)−), where G is the Kaplan-Meier curve of censoring,
    which is taken not to depend on x.
    """

    horizons: int = 15
    ridge: float = 1e-5

    supports = rs.Supports.WEIGHTS

    def _fit(self, X, y):
        w = y.weight
        self.mean_ = np.average(X, axis=0, weights=w)
        self.sd_ = np.where(np.ptp(X, axis=0) > 0, np.sqrt(np.average((X - self.mean_) ** 2, axis=0, weights=w)), 1.0)
        A = np.column_stack([np.ones(len(X)), (X - self.mean_) / self.sd_])
        t, k = np.unique(y.time, return_inverse=True)
        lost = np.bincount(k, w * ~y.event)
        later = np.cumsum(np.bincount(k, w)[::-1])[::-1][1:]
        G = np.append(1.0, np.cumprod(later / (later + lost[:-1])))  # just before t; events precede censorings
        seen = np.unique(k[y.event])
        picks = np.unique(seen[(np.arange(1, self.horizons + 1) * len(seen) - 1) // self.horizons])
        fits = []
        for j in picks:
            known = y.event | (k >= j)
            fits.append(_logistic(A, y.event & (k <= j), w * known / G[np.minimum(k, j)], self.ridge))
        self.grid_, self.betas_ = t[picks], np.array(fits)

    def _survival(self, X, times):
        logit = self.betas_[:, 0] + (X - self.mean_) / self.sd_ @ self.betas_[:, 1:].T
        return self.grid_, expit(-np.sort(logit, axis=1))


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("horizon-logit", HorizonLogit)]
