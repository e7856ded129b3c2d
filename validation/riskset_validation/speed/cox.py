"""Fitting the Cox model, with standard errors."""

from functools import partial
from typing import Any

import numpy as np

from riskset_plugins import Cox
from riskset_validation.peers import lifelines_fits
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.data import SimulatedData, simulate


def with_riskset(data: SimulatedData) -> Work:
    X = data.X if data.strata is None else np.column_stack([data.X, data.strata])
    model = Cox(robust=data.subject is not None, strata=None if data.strata is None else f"x{data.X.shape[1]}")
    return lambda: [model.fit(X, data.outcome()).coef_, model.se_]


def with_survival(data: SimulatedData) -> Work:
    from survival.regression import coxph_fit

    def work() -> Any:
        fit = coxph_fit(data.time, data.cause, data.X, data.entry, data.strata, data.weight, cluster=data.subject)
        return [fit.coefficients, np.sqrt(np.diag(fit.var))]

    return work


def with_lifelines(data: SimulatedData) -> Work:
    def work() -> Any:
        fit = lifelines_fits.fit_cox(data.peer_data(), robust=data.subject is not None, tight=False)
        return [fit.params_, fit.standard_errors_]

    return work


def with_sksurv(data: SimulatedData) -> Work:
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    data.peer_data().refuse("scikit-survival", "entry", "weight", "strata")
    y = data.peer_data().structured
    return lambda: [CoxPHSurvivalAnalysis(ties="efron").fit(data.X, y).coef_]


def _case(name: str, description: str, rows: int, target: float, columns: int, **options: Any) -> Case:
    implementations = {
        "riskset": with_riskset,
        "survival": with_survival,
        "lifelines": with_lifelines,
        "sksurv": with_sksurv,
    }
    return Case(name, description, rows, partial(simulate, columns=columns, **options), implementations, target)


CASES = [
    _case("cox-tied", "Cox, 20 columns, tied", 100_000, 4, 20, tied=True),
    _case("cox-long", "Cox, 20 columns", 1_000_000, 3, 20),
    _case("cox-wide", "Cox, 200 columns", 20_000, 10, 200),
    _case("cox-small", "Cox, 10 columns", 500, 0.25, 10),
    _case("cox-robust", "Cox, start/stop rows, robust errors", 500_000, 3, 10, split=True),
    _case("cox-correlated", "Cox, 50 correlated columns, 90% censored", 60_000, 2, 50, correlation=0.7, censored=0.9),
    _case("cox-strata", "Cox, 2,000 strata, weights, tied", 150_000, 2, 12, tied=True, weighted=True, strata=2_000),
]
