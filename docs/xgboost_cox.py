"""XGBoost's own Cox objective as a model, for auto-benchmark.toml. Its settings are usual ones, and are not tuned."""

import numpy as np
import xgboost

import riskset as rs


class XGBoostOwnCox(rs.RiskScoreModel):
    random_state: int = 0

    def _fit(self, X, y):
        options = {"objective": "survival:cox", "eta": 0.03, "max_depth": 3, "subsample": 0.7, "colsample_bynode": 0.5}
        options |= {"min_child_weight": 3, "max_bin": 64, "seed": self.random_state}
        time = np.maximum(y.time, 1e-9)  # XGBoost marks censoring by a negative time.
        self.booster_ = xgboost.train(options, xgboost.DMatrix(X, np.where(y.event, time, -time)), 150)

    def _risk(self, X):
        return self.booster_.predict(xgboost.DMatrix(X), output_margin=True)


@rs.hookimpl
def riskset_models():
    return [rs.ModelSpec("xgboost", XGBoostOwnCox, precision=1e-5)]
