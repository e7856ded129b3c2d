"""Penalised Cox regression: ridge, lasso and elastic net."""

import riskset as rs
from riskset_plugins.lasso.model import CoxLasso
from riskset_plugins.lasso.path import Path
from riskset_plugins.lasso.tuning import ValidationCurve

SPECS = [
    rs.ModelSpec(
        "lasso",
        CoxLasso,
        implements={"lasso-efron": {"ties": "efron"}, "lasso-breslow": {"ties": "breslow"}},
        check_params={"folds": 3, "penalties": 10},
        search_space={"l1_ratio": [1.0, 0.5, 0.1, 0.0]},
    )
]

__all__ = ["SPECS", "CoxLasso", "Path", "ValidationCurve"]
