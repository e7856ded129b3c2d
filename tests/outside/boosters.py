"""Correct plugins around XGBoost and LightGBM, written by hand on the plain `HazardModel`."""

import numpy as np

import riskset as rs


def breslow(y, score):
    """The event times, and the cumulative hazard at each for a score of 0."""
    times, slot = np.unique(y.time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(slot, y.weight * np.exp(score))[::-1])[::-1]
    events = np.bincount(slot, y.weight * y.event)
    return times[events > 0], np.cumsum(events / at_risk)[events > 0]


class XGBoostCox(rs.HazardModel):
    """Trees on Cox's partial likelihood, with Breslow's baseline."""

    rounds: int = 100
    learning_rate: float = 0.1
    max_depth: int = 3
    subsample: float = 1.0
    random_state: int = 0

    def _fit(self, X, y):
        import xgboost

        options = {
            "objective": "survival:cox",
            "eta": self.learning_rate,
            "max_depth": self.max_depth,
            "min_child_weight": 5,
            "subsample": self.subsample,
            "seed": self.random_state,
            "nthread": 1,
        }
        data = xgboost.DMatrix(X, np.where(y.event, y.time, -y.time), nthread=1)
        self.booster_ = xgboost.train(options, data, self.rounds)
        self.times_, self.baseline_ = breslow(y, self._risk(X))

    def _risk(self, X):
        return self.booster_.inplace_predict(X, predict_type="margin").astype(float)

    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp(self._risk(X)), np.append(0, self.baseline_)[self.times_.searchsorted(times, "right")])


class LightGBMPoisson(rs.HazardModel):
    """A hazard that is constant within periods, boosted as a Poisson rate on person-period rows."""

    periods: int = 10
    rounds: int = 100
    bagging_fraction: float = 1.0
    random_state: int = 0

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
    smooth = True

    def _fit(self, X, y):
        import lightgbm

        order = np.argsort(y.time[y.event])
        quantiles = np.linspace(0, 1, self.periods + 1)[1:-1]
        inner = np.quantile(y.time[y.event][order], quantiles, weights=y.weight[y.event][order], method="inverted_cdf")
        self.cuts_ = np.unique([0, *inner, y.time.max()])
        exposure = np.minimum(y.time[:, None], self.cuts_[1:]) - np.maximum(y.entry[:, None], self.cuts_[:-1])
        row, period = np.nonzero(exposure > 0)
        ended = y.event[row] & (y.time[row] <= self.cuts_[period + 1])
        self.rate_ = y.weight @ y.event / (y.weight @ (y.time - y.entry))
        data = lightgbm.Dataset(
            np.column_stack([X[row], period]),
            ended,
            weight=y.weight[row],
            init_score=np.log(self.rate_ * exposure[row, period]),
        )
        options = {"objective": "poisson", "num_leaves": 6, "learning_rate": 0.2, "verbose": -1, "num_threads": 1}
        options |= {"bagging_fraction": self.bagging_fraction, "bagging_freq": 1, "seed": self.random_state}
        self.booster_ = lightgbm.train(options, data, self.rounds)

    def _cumulative_hazard(self, X, times):
        periods = len(self.cuts_) - 1
        rows = np.column_stack([np.repeat(X, periods, axis=0), np.tile(np.arange(periods), len(X))])
        rates = self.rate_ * self.booster_.predict(rows, num_threads=1).reshape(len(X), periods)
        return rates @ np.clip(times - self.cuts_[:-1, None], 0, np.diff(self.cuts_)[:, None])


@rs.hookimpl
def riskset_models():
    return [
        rs.ModelSpec("xgboost-cox", XGBoostCox, precision=1e-5),
        rs.ModelSpec("lightgbm-poisson", LightGBMPoisson, precision=1e-5),
    ]
