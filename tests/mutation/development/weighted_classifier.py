import numpy as np
from scipy.special import expit

import riskset as rs


class WeightedLogistic(rs.HazardModel):
    """A logistic regression for the event by each of several horizons, weighted by 1 / P(not yet censored)."""

    horizons: int = 9

    supports = rs.Supports.WEIGHTS

    def _fit(self, X, y):
        self.centre_ = np.average(X, axis=0, weights=y.weight)
        self.scale_ = np.sqrt(np.average((X - self.centre_) ** 2, axis=0, weights=y.weight))
        Z = self._columns(X)
        times, slot = np.unique(y.time, return_inverse=True)
        ending, censored = np.bincount(slot, y.weight), np.bincount(slot, y.weight * ~y.event)
        later = y.weight.sum() - np.cumsum(ending)
        uncensored = np.append(1, np.cumprod(1 - censored / np.maximum(later + censored, 1e-9)))
        levels = np.arange(1, self.horizons + 1) / (self.horizons + 1)
        self.horizons_ = np.unique(np.quantile(y.time[y.event], levels, method="lower"))
        self.coefs_ = np.zeros((len(self.horizons_), Z.shape[1]))
        for j, horizon in enumerate(self.horizons_):
            case = y.event & (y.time <= horizon)
            control = ~case & (y.time >= horizon)
            chance = uncensored[np.searchsorted(times, np.minimum(y.time, horizon), side="left")]
            weight = y.weight * (case | control) / chance
            for _ in range(20):
                p = expit(Z @ self.coefs_[j])
                curvature = (Z.T * (weight * p * (1 - p))) @ Z + 0.1 * np.eye(Z.shape[1])
                step = np.linalg.solve(curvature, (weight * (case - p)) @ Z - 0.1 * self.coefs_[j])
                self.coefs_[j] += step
                if np.abs(step).max() < 1e-8:
                    break

    def _columns(self, X):
        return np.column_stack([np.ones(len(X)), (X - self.centre_) / self.scale_])

    def _survival(self, X, times):
        risk = expit(self._columns(X) @ self.coefs_.T)
        return self.horizons_, 1 - np.maximum.accumulate(risk, axis=1)


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("weighted-logistic", WeightedLogistic)]
