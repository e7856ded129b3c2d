"""Cox regression: coefficients, their errors, tests and curves."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.agreement.compare import Getters, KnownEstimator, fit_if_finite, offered
from riskset_validation.checks.check import Check, CheckContext, probe_rows, probe_times
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.peers import lifelines_fits, sksurv_fits
from riskset_validation.peers.data import PeerAnswer, PeerData, Unsupported
from riskset_validation.results import Finding

REAL = "rossi dd leukemia larynx kidney-transplant lung stanford recur macs gbsg2 whas500 veteran aids flchain heart"
VARIED = "entry strata counts weights offset clusters untied+clusters entry+strata+weights+offset+clusters"
CASES = [
    *REAL.split(),
    "strikes",
    "bmt+first-cause",
    "cgvhd+first-cause",
    *(f"veteran+{variant}" for variant in VARIED.split()),
    "rossi+entry+strata+counts",
]
BRESLOW_BASELINE = "Compared with baseline='breslow': the peer makes no Efron correction to the baseline."


def measure(context: CheckContext, sample: Sample, ties: str) -> Getters:
    parameters = context.spec.model.parameter_names()
    model: Any = fit_if_finite(context, sample)
    X, times = sample.X.iloc[probe_rows(len(sample))], probe_times(sample.y)

    def hazard(fitted: rs.Model, level: float | None = None) -> rs.Curves:
        return fitted.predict_cumulative_hazard(X, times, level=level, extend=True)

    @cache
    def with_robust(robust: bool) -> Any:
        if "robust" in parameters:
            return context.fit(sample, robust=robust)
        if robust or sample.y.needs_robust_variance:
            raise Unsupported("The model has no parameter robust.")
        return model

    def own_baseline() -> rs.Model:
        if getattr(model, "baseline", None) not in (None, ties) and PeerData.of(sample).has_ties:
            raise Unsupported(f"The model declares baseline={model.baseline!r}.")
        return model

    def breslow_baseline() -> rs.Model:
        if "baseline" in parameters:
            return context.fit(sample, baseline="breslow")
        if getattr(model, "baseline", ties) != "breslow" and PeerData.of(sample).has_ties:
            raise Unsupported("With tied events this needs a parameter baseline='breslow'.")
        return model

    def interval() -> Any:
        curves = own_baseline().predict_survival(X, times, level=0.95, extend=True)
        return [curves.values, curves.lower, curves.upper]

    return {
        "coefficients": lambda: offered(model, "coef_"),
        "standard errors": lambda: offered(with_robust(False), "se_"),
        "robust standard errors": lambda: offered(with_robust(True), "se_"),
        "log likelihood": lambda: offered(model, "loglik_"),
        "Wald test": lambda: offered(model, "wald_test")().statistic,
        "score test": lambda: offered(with_robust(False), "score_test")().statistic,
        "robust score test": lambda: offered(with_robust(True), "score_test")().statistic,
        "likelihood-ratio test": lambda: offered(with_robust(False), "likelihood_ratio_test")().statistic,
        "curves": lambda: hazard(own_baseline()).values,
        "curve errors": lambda: hazard(own_baseline(), 0.95).se,
        "survival intervals": interval,
        "Breslow curves": lambda: hazard(breslow_baseline()).values,
    }


def _curve_name(ties: str) -> str:
    return "Breslow curves" if ties == "efron" else "curves"


def from_lifelines(sample: Sample, ties: str) -> dict[str, PeerAnswer]:
    data, rows = PeerData.of(sample), probe_rows(len(sample))
    if ties != "efron" and data.has_ties:
        raise Unsupported("lifelines has only Efron's method for ties.")
    fitted = lifelines_fits.fit_cox(data)
    strata = None if data.strata is None else data.strata[rows]
    curves = lifelines_fits.cox_cumulative_hazard(fitted, data.X[rows], strata, probe_times(sample.y))
    answers = {
        "coefficients": PeerAnswer(fitted.params_),
        "standard errors": PeerAnswer(fitted.standard_errors_),
        "log likelihood": PeerAnswer(fitted.log_likelihood_),
        "likelihood-ratio test": PeerAnswer(fitted.log_likelihood_ratio_test().test_statistic),
        _curve_name(ties): PeerAnswer(
            curves,
            BRESLOW_BASELINE if data.has_ties else "Stepped between lifelines' own times, where it interpolates.",
            "lifelines' Cox baseline ignores entry times." if data.entry is not None else "",
        ),
    }
    if sample.y.has_clusters:
        fault = (
            "lifelines' robust variance ignores ties and entry."
            if data.shares_event_times or data.entry is not None
            else ""
        )
        answers["robust standard errors"] = PeerAnswer(
            lifelines_fits.fit_cox(data, robust=True).standard_errors_, "", fault
        )
    return answers


def from_sksurv(sample: Sample, ties: str) -> dict[str, PeerAnswer]:
    data = PeerData.of(sample)
    data = replace(data, X=data.X - data.X.mean(axis=0))
    fitted = sksurv_fits.fit_cox(data, ties)
    curves = sksurv_fits.cumulative_hazard(fitted, data.X[probe_rows(len(sample))], probe_times(sample.y))
    mapping = BRESLOW_BASELINE if ties == "efron" and data.has_ties else ""
    return {"coefficients": PeerAnswer(fitted.coef_), _curve_name(ties): PeerAnswer(curves, mapping)}


def from_statsmodels(sample: Sample, ties: str) -> dict[str, PeerAnswer]:
    from statsmodels.duration.hazard_regression import PHReg

    data, mapping = PeerData.of(sample), ""
    data.refuse("statsmodels", "weight")
    if data.entry is not None:
        shift = np.diff(np.unique([*data.time, *data.entry])).min() / 2
        data, mapping = (
            replace(data, entry=data.entry + shift),
            "Entry is moved later: statsmodels includes its own time.",
        )
    X = data.X - data.X.mean(axis=0)
    fitted = PHReg(data.time, X, data.event, entry=data.entry, strata=data.strata, offset=data.offset, ties=ties).fit()
    values = {"coefficients": fitted.params, "standard errors": fitted.bse, "log likelihood": fitted.llf}
    return {quantity: PeerAnswer(value, mapping) for quantity, value in values.items()}


def has_finite_estimate(dataset: Dataset) -> bool:
    return not {"causes", "wide"}.intersection(dataset.features)


def closed_form(context: CheckContext) -> Iterator[Finding]:
    """Six rows whose likelihood, in r = exp(β), can be maximised by hand."""
    import pandas as pd

    sample = Sample(pd.DataFrame({"x": [1, 1, 1, 0, 0, 0]}), rs.Outcome([1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1]))
    # Breslow's score vanishes where r² − 3r − 6 = 0, and Efron's where r³ − 23r − 30 = 0.
    breslow, efron = (3 + np.sqrt(33)) / 2, np.roots([1, 0, -23, -30]).real.max()
    solutions = {"cox-breslow": breslow, "cox-efron": efron}
    for name in solutions.keys() & context.spec.estimators.keys():
        model, r = context.fit(sample, **context.spec.estimators[name]), solutions[name]
        hazard = model.predict_cumulative_hazard({"x": [0, 1]}, [0.5, 1, 5]).values
        expected = np.outer([1, r], [0, 1, 1]) / (3 * r + 3)
        yield Finding.compare(
            hazard, expected, context.spec.precision, "The hazard differs from the closed form.", name
        )


ESTIMATORS = [
    KnownEstimator(
        f"cox-{ties}",
        CASES,
        partial(measure, ties=ties),
        {
            "lifelines": partial(from_lifelines, ties=ties),
            "scikit-survival": partial(from_sksurv, ties=ties),
            "statsmodels": partial(from_statsmodels, ties=ties),
        },
        tolerance=1e-9,
        suits=has_finite_estimate,
        mistakes={f"{other.title()} ties": partial(from_statsmodels, ties=other)},
    )
    for ties, other in (("efron", "breslow"), ("breslow", "efron"))
]

CHECKS = [
    *(estimator.check() for estimator in ESTIMATORS),
    Check(
        "cox-closed-form",
        closed_form,
        "truth",
        lambda spec, *_: ["six-rows"] if {"cox-efron", "cox-breslow"} & spec.estimators.keys() else [],
        "Fitted to six rows whose likelihood can be maximised by hand.",
        "Look at the handling of tied events, and at the baseline hazard.",
    ),
]
