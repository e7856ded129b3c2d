"""Fitting parametric models, with standard errors. R's times come from reference/time_parametric.py."""

import json
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from riskset_plugins import Parametric, RoystonParmar
from riskset_validation.peers import lifelines_fits
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.commands import FIT, DataFolder
from riskset_validation.speed.data import SimulatedData, simulate

LIFELINES_FIT = """
import pandas, lifelines
fit = lifelines.WeibullAFTFitter().fit(pandas.read_csv("data.csv"), "time", "event")
print(fit.summary, list(fit.params_["lambda_"].drop("Intercept")), sep="\\n")
"""


def with_riskset(data: SimulatedData, model: Parametric | RoystonParmar) -> Work:
    return lambda: [model.fit(data.X, data.outcome()).coef_, model.se_]


def weibull_survival(data: SimulatedData) -> Work:
    from survival.regression import SurvregData, SurvregDistribution, survreg_fit

    X = np.column_stack([np.ones(len(data.X)), data.X])

    def work() -> Any:
        fit = survreg_fit(SurvregData(data.time, data.cause, X), SurvregDistribution("weibull"))
        slopes = slice(1, X.shape[1])
        return [fit.coefficients[slopes], np.sqrt(np.diag(fit.variance_matrix))[slopes]]

    return work


def _from_lifelines(fit: Any, location: str) -> list[Any]:
    return [values[location].drop("Intercept") for values in (fit.params_, fit.standard_errors_)]


def weibull_lifelines(data: SimulatedData) -> Work:
    from lifelines import WeibullAFTFitter

    table = lifelines_fits.frame(data.X, time=data.time, event=data.event)
    return lambda: _from_lifelines(WeibullAFTFitter().fit(table, "time", "event"), "lambda_")


def generalized_gamma_lifelines(data: SimulatedData) -> Work:
    """Only its coefficients are compared, since its standard errors can be far off."""
    from lifelines import GeneralizedGammaRegressionFitter as Fitter

    table = lifelines_fits.frame(data.X, time=data.time, event=data.event)
    regressors = {"mu_": " + ".join(lifelines_fits.frame(data.X)), "sigma_": "1", "lambda_": "1"}
    return lambda: _from_lifelines(Fitter().fit(table, "time", "event", regressors=regressors), "mu_")[:1]


def with_surpyval(data: SimulatedData, fitter: str, sign: int) -> Work:
    """Its coefficients come last, and a positive one always shortens life."""
    import surpyval

    def work() -> Any:
        fit, slopes = getattr(surpyval, fitter).fit(data.time, data.X, 1 - data.cause), slice(-data.X.shape[1], None)
        return [sign * fit.params[slopes], fit.standard_errors()[slopes]]

    return work


def spline_greenwood(data: SimulatedData) -> Work:
    greenwood = import_module("greenwood")

    def work() -> Any:
        fit = greenwood.RoystonParmar(df=3).fit(greenwood.Surv(data.time, event=data.event), data.X)
        return [values[-data.X.shape[1] :] for values in (fit.coef_, fit.std_error_)]

    return work


def command(data: SimulatedData) -> Work:
    folder, arguments = DataFolder(data), [*FIT, "--model", "parametric"]

    def work() -> Any:
        folder.riskset(*arguments)
        return lambda: [list(json.loads(folder.riskset(*arguments, "--json"))["coefficients"].values())]

    return work


def command_lifelines(data: SimulatedData) -> Work:
    folder = DataFolder(data)
    return lambda: [json.loads(folder.python("-c", LIFELINES_FIT).splitlines()[-1])]


CASES = [
    Case(
        "parametric-weibull",
        "Weibull regression, 10 columns",
        100_000,
        simulate,
        {
            "riskset": partial(with_riskset, model=Parametric()),
            "survival": weibull_survival,
            "lifelines": weibull_lifelines,
            "surpyval": partial(with_surpyval, fitter="WeibullAFT", sign=-1),
        },
        target=4,
    ),
    Case(
        "parametric-generalized-gamma",
        "Generalised gamma regression, 10 columns",
        20_000,
        simulate,
        {
            "riskset": partial(with_riskset, model=Parametric(family="generalized-gamma")),
            "lifelines": generalized_gamma_lifelines,
        },
        target=30,
    ),
    Case(
        "parametric-spline",
        "Royston-Parmar, 3 df, 10 columns",
        100_000,
        simulate,
        {
            "riskset": partial(with_riskset, model=RoystonParmar()),
            "surpyval": partial(with_surpyval, fitter="RoystonParmarPH", sign=1),
            "greenwood": spline_greenwood,
        },
        target=20,
    ),
    Case(
        "command-parametric",
        "riskset fit --model parametric",
        500,
        partial(simulate, tied=True),
        {"riskset": command, "lifelines": command_lifelines},
    ),
]
