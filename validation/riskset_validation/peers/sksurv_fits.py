"""scikit-survival's estimators."""

from typing import Any

import numpy as np

from riskset_validation.peers.data import PeerData, step

NAME = "scikit-survival"


def fit_cox(data: PeerData, ties: str, **options: Any) -> Any:
    """Pass centred columns: its likelihood overflows on a predictor such as a calendar year."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    data.refuse(NAME, "entry", "weight", "strata", "offset")
    return CoxPHSurvivalAnalysis(ties=ties, tol=1e-14, **options).fit(data.X, data.structured)


def cumulative_hazard(fitted: Any, X: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Stepped from its own times, since its step functions are wrong before the first of them."""
    return step(fitted.unique_times_, fitted.predict_cumulative_hazard_function(X, return_array=True), times, 0.0)


def kaplan_meier(data: PeerData, **options: Any) -> Any:
    from sksurv.nonparametric import kaplan_meier_estimator

    data.refuse(NAME, "weight")
    return kaplan_meier_estimator(data.event, data.time, time_enter=data.entry, **options)
