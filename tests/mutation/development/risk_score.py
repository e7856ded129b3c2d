import numpy as np

import riskset as rs


class NewtonCox(rs.HazardModel):
    """H(t | x) = H₀(t) exp(xβ), by Newton's method on Breslow's partial likelihood."""

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY

    def _fit(self, X, y):
        self.centre_, scale = X.mean(axis=0), X.std(axis=0)
        Z = (X - self.centre_) / scale
        self.times_ = np.unique(y.time[y.event])
        first = np.searchsorted(self.times_, y.entry, side="right")
        stop = np.searchsorted(self.times_, y.time, side="right")
        events = np.bincount(stop[y.event] - 1, y.weight[y.event])

        def over_risk_sets(values):
            changes = np.zeros((len(self.times_) + 1, *values.shape[1:]))
            np.add.at(changes, stop, values)
            np.subtract.at(changes, first, values)
            return np.cumsum(changes[::-1], axis=0)[::-1][1:]

        beta = np.zeros(X.shape[1])
        for _ in range(30):
            risk = y.weight * np.exp(Z @ beta)
            total = over_risk_sets(risk)
            mean = over_risk_sets(risk[:, None] * Z) / total[:, None]
            self.baseline_ = np.append(0, np.cumsum(events / total))
            expected = risk * (self.baseline_[stop] - self.baseline_[first])
            information = (Z.T * expected) @ Z - (mean.T * events) @ mean
            step = np.linalg.solve(information, (y.weight * y.event - expected) @ Z)
            if np.abs(step).max() < 1e-10:
                break
            beta = beta + step / max(1, np.abs(step).max())
        self.coef_ = beta / scale
        self.se_ = np.sqrt(np.diag(np.linalg.inv(information))) / scale

    def _risk(self, X):
        return (X - self.centre_) @ self.coef_

    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp(self._risk(X)), self.baseline_[np.searchsorted(self.times_, times, side="right")])


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("newton-cox", NewtonCox)]
