import numpy as np

import riskset as rs


class PiecewiseExponential(rs.HazardModel):
    """h(t | x) = λⱼ exp(xβ) in period j, by Newton's method on the likelihood with each λⱼ at its maximum."""

    periods: int = 12

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
    smooth = True

    def _fit(self, X, y):
        self.centre_, scale = X.mean(axis=0), X.std(axis=0)
        Z = (X - self.centre_) / scale
        inner = np.quantile(y.time[y.event], np.arange(1, self.periods) / self.periods)
        self.cuts_ = np.unique([0, *inner, y.time.max()])
        exposure = self._time_in_periods(y.time) - self._time_in_periods(y.entry)
        period = np.searchsorted(self.cuts_[1:], y.time, side="left")
        events = np.bincount(period, y.weight * y.event, minlength=len(self.cuts_) - 1)
        beta = np.zeros(X.shape[1])
        for _ in range(40):
            risk = y.weight * np.exp(Z @ beta)
            total = risk @ exposure
            self.rates_ = events / total
            expected, mean = risk * (exposure @ self.rates_), (Z.T * risk) @ exposure / total
            information = (Z.T * expected) @ Z - (mean * events) @ mean.T
            step = np.linalg.solve(information, Z.T @ (y.weight * y.event - expected))
            if np.abs(step).max() < 1e-10:
                break
            beta += step / max(1, 3 * np.abs(step).max())
        self.coef_ = beta / scale

    def _time_in_periods(self, times):
        return np.clip(times[:, None] - self.cuts_[:-1], 0, np.diff(self.cuts_))

    def _cumulative_hazard(self, X, times):
        relative_risk = np.exp((X - self.centre_) @ self.coef_)
        at_cuts = np.cumsum(self.rates_ * np.diff(self.cuts_))
        return self.cuts_[1:], relative_risk[:, None] * at_cuts


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("piecewise-exponential", PiecewiseExponential)]
