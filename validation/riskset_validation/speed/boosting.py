"""Boosting 200 trees on all rows and columns, at a learning rate of 0.1.

Each library keeps its own bins and ridge, so the number that is compared is the concordance on held-out rows.
"""

from functools import partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_plugins import BoostedTrees
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.forest import TrainTestData, train_test_data

SHARED: dict[str, Any] = {"n_estimators": 200, "learning_rate": 0.1, "subsample": 1.0, "n_jobs": -1}


def _fitting(fit: Work, given: TrainTestData) -> Work:
    def work() -> Work:
        fitted = fit()
        return lambda: [rs.metrics.concordance(given.test.outcome(), fitted.predict(given.test.X)).value]

    return work


def boost(given: TrainTestData, depth: int) -> Work:
    model, data = BoostedTrees(max_depth=depth, max_features=None, cuts="best", **SHARED), given.train
    return _fitting(lambda: model.fit(data.X, data.outcome()), given)


def boost_xgboost(given: TrainTestData, depth: int) -> Work:
    from xgboost import XGBRegressor

    model = XGBRegressor(objective="survival:cox", max_depth=depth, enable_categorical=True, **SHARED)
    data = given.train
    return _fitting(lambda: model.fit(data.X, np.where(data.event, data.time, -data.time)), given)


def _case(name: str, description: str, rows: int, depth: int, **options: Any) -> Case:
    implementations = {"riskset": partial(boost, depth=depth), "xgboost": partial(boost_xgboost, depth=depth)}
    description = f"Boosting, 200 trees of depth {depth}, {description}"
    return Case(f"boosting-{name}", description, rows, partial(train_test_data, **options), implementations, 2, 0.003)


CASES = [
    _case("small", "20 columns", 2_000, 4),
    _case("medium", "20 columns", 20_000, 4),
    _case("large", "20 columns", 200_000, 4),
    _case("deep-small", "20 columns", 2_000, 6),
    _case("deep-medium", "20 columns", 20_000, 6),
    _case("deep-large", "20 columns", 200_000, 6),
    _case("tied", "correlated columns, tied, 90% censored", 20_000, 4, tied=True, correlation=0.5, censored=0.9),
    _case("levels", "half of the columns with 8 levels", 20_000, 4, levels=8),
]
