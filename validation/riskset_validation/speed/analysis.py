"""What comes before and after a Cox fit: tables, formulas, predictions, diagnostics and model files."""

import pickle
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import riskset as rs
from riskset_plugins import Cox, TimeVaryingCox
from riskset_validation.peers import lifelines_fits, sksurv_fits
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.data import SimulatedData, simulate

TIMES = np.linspace(5, 500, 100)
FORMULA = "x0 * x1 + x2 + x3 + x4 + site + stage"


def table(data: SimulatedData) -> Any:
    """Five numeric columns, one of text and one categorical."""
    import pandas as pd

    rows = np.arange(len(data.time))
    site, stage = (
        np.array([f"site {j}" for j in range(8)], dtype=object)[rows % 8],
        pd.Categorical.from_codes(rows % 3, list("ABC")),
    )
    return lifelines_fits.frame(data.X[:, :5], site=site, stage=stage)


def from_table(data: SimulatedData, formula: str | None) -> Work:
    X = table(data)
    return lambda: [Cox(formula=formula).fit(X, data.outcome()).loglik_]


def from_table_survival(data: SimulatedData, formula: str | None) -> Work:
    import survival

    X = table(data)
    whole, terms = X.assign(time=data.time, event=data.cause), formula or " + ".join(X)
    return lambda: [survival.coxph(f"Surv(time, event) ~ {terms}", data=whole).loglik[-1]]


def from_table_lifelines(data: SimulatedData, formula: str | None) -> Work:
    from lifelines import CoxPHFitter

    X = table(data)
    whole = X.assign(time=data.time, event=data.cause)
    return lambda: [CoxPHFitter().fit(whole, "time", "event", formula=formula or " + ".join(X)).log_likelihood_]


def _fitted(data: SimulatedData) -> Cox:
    return Cox().fit(data.X, data.outcome())


def _fitted_survival(data: SimulatedData) -> Any:
    from survival.regression import coxph_fit

    return coxph_fit(data.time, data.cause, data.X)


def predict(data: SimulatedData, rows: int | None) -> Work:
    model, new = _fitted(data), data.X[:rows]
    return lambda: [model.predict_survival(new, TIMES).values[:20]]


def predict_survival(data: SimulatedData, rows: int | None) -> Work:
    fit, new = _fitted_survival(data), data.X[:rows]
    return lambda: [np.asarray(fit.predict_survival_at(TIMES, new))[:, :20].T]


def predict_lifelines(data: SimulatedData, rows: int | None) -> Work:
    fit, new = lifelines_fits.fit_cox(data.peer_data()), lifelines_fits.frame(data.X[:rows])
    return lambda: [fit.predict_survival_function(new, TIMES).to_numpy()[:, :20].T]


def predict_sksurv(data: SimulatedData, rows: int | None) -> Work:
    fit, new = sksurv_fits.fit_cox(data.peer_data(), "efron"), data.X[:rows]
    return lambda: [np.array([function(TIMES) for function in fit.predict_survival_function(new)])[:20]]


def intervals(data: SimulatedData) -> Work:
    model = _fitted(data)
    return lambda: [model.predict_survival(data.X[:50], level=0.95).values[:, -1]]


def intervals_survival(data: SimulatedData) -> Work:
    fit = _fitted_survival(data)

    def work() -> Any:
        (curves,) = fit.survfit(data.X[:50], censor=False)
        return lambda: [np.asarray(curves.surv)[-1]]

    return work


def residuals(data: SimulatedData) -> Work:
    model, y = _fitted(data), data.outcome()
    return lambda: [model.residuals(data.X, y, "dfbeta")[:20]]


def residuals_survival(data: SimulatedData) -> Work:
    fit = _fitted_survival(data)
    return lambda: [fit.dfbeta()[:20]]


def proportional(data: SimulatedData) -> Work:
    model, y = _fitted(data), data.outcome()
    return lambda: [model.test_ph(data.X, y).statistic[-1]]


def proportional_survival(data: SimulatedData) -> Work:
    from survival.regression import cox_zph

    fit = _fitted_survival(data)
    return lambda: [cox_zph(fit).global_test.chisq]


def time_interaction(data: SimulatedData) -> Work:
    return lambda: [TimeVaryingCox(varying="x9").fit(data.X, data.outcome()).coef_]


def importance(data: SimulatedData) -> Work:
    model, y = _fitted(data), data.outcome()
    return lambda: [rs.permutation_importance(model, data.X, y).mean]


def save_and_load(data: SimulatedData, library: str) -> Work:
    """The peers have only pickle."""
    folder = tempfile.TemporaryDirectory()
    fit = {"riskset": _fitted, "survival": _fitted_survival}.get(library)
    model = fit(data) if fit else sksurv_fits.fit_cox(data.peer_data(), "efron")

    def work() -> Any:
        path = Path(folder.name, "model")
        if library == "riskset":
            rs.save(model, path)
            return [rs.load(path).coef_]
        path.write_bytes(pickle.dumps(model))
        return [getattr(pickle.loads(path.read_bytes()), "coefficients" if library == "survival" else "coef_")]

    return work


def _with(implementations: dict[str, Any], **options: Any) -> dict[str, Any]:
    return {name: partial(function, **options) for name, function in implementations.items()}


TABLES = {"riskset": from_table, "survival": from_table_survival, "lifelines": from_table_lifelines}
PREDICTIONS = {
    "riskset": predict,
    "survival": predict_survival,
    "lifelines": predict_lifelines,
    "sksurv": predict_sksurv,
}
SAVING = {name: partial(save_and_load, library=name) for name in ("riskset", "survival", "sksurv")}

# lifelines interpolates between event times, and on few rows that is far from the steps.
CASES = [
    Case("table-categories", "Cox from pandas, with categories", 100_000, simulate, _with(TABLES, formula=None)),
    Case("table-formula", "Cox from pandas, with a formula", 100_000, simulate, _with(TABLES, formula=FORMULA)),
    Case("table-small", "Cox from pandas, with categories", 300, simulate, _with(TABLES, formula=None)),
    Case(
        "predict-rows",
        "Survival of every row at 100 times",
        50_000,
        simulate,
        _with(PREDICTIONS, rows=None),
        tolerance=0.01,
    ),
    Case(
        "predict-one", "Survival of one row at 100 times", 20_000, simulate, _with(PREDICTIONS, rows=1), tolerance=0.01
    ),
    Case(
        "predict-intervals",
        "50 whole curves with intervals",
        50_000,
        simulate,
        {"riskset": intervals, "survival": intervals_survival},
    ),
    Case(
        "diagnose-residuals",
        "dfbeta residuals",
        200_000,
        simulate,
        {"riskset": residuals, "survival": residuals_survival},
    ),
    Case(
        "diagnose-ph",
        "Test of proportional hazards",
        200_000,
        simulate,
        {"riskset": proportional, "survival": proportional_survival},
    ),
    Case(
        "time-interaction",
        "Cox with one coefficient linear in log time",
        20_000,
        simulate,
        {"riskset": time_interaction},
    ),
    Case("importance", "Permutation importance of 10 columns", 20_000, simulate, {"riskset": importance}),
    Case("saving", "Save and load a Cox model", 100_000, simulate, SAVING),
]
