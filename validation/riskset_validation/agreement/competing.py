"""Competing risks: Aalen-Johansen, Gray's test, incidence from cause-specific Cox models, and Fine-Gray."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

import riskset as rs
from riskset_plugins import AalenJohansen
from riskset_validation.agreement import cox
from riskset_validation.agreement.compare import Getters, KnownEstimator, fit_if_finite, offered
from riskset_validation.agreement.statistics import inputs, inputs_for_r
from riskset_validation.checks.check import CheckContext, probe_rows, probe_times
from riskset_validation.datasets.dataset import Sample
from riskset_validation.peers.data import PeerAnswer, PeerData, Unsupported, step
from riskset_validation.peers.lifelines_fits import column_at, fit_kaplan_meier

PLAIN = ["bmt", "cgvhd", "two-causes", "two-causes+tied"]
VARIED = [f"two-causes+{variant}" for variant in ("entry", "tied+entry", "tied+strata", "tied+clusters")]
WEIGHTED = ["two-causes+tied+counts", "two-causes+tied+entry+strata+weights+clusters"]


def measure_incidence(context: CheckContext, sample: Sample) -> Getters:
    model, times, causes = context.fit(sample), probe_times(sample.y), sample.y.causes
    X = sample.X.iloc[probe_rows(len(sample), 4 if sample.strata else 1)]

    def curves(level: float | None = None) -> list[rs.Curves]:
        return [model.predict_incidence(X, times, cause=cause, level=level, extend=True) for cause in causes]

    return {
        "incidence": lambda: [each.values for each in curves()],
        "standard errors": lambda: [each.se for each in curves(0.95)],
        "upper limits": lambda: [np.nan_to_num(each.upper) for each in curves(0.95)],  # type: ignore[arg-type]
    }


def incidence_from_lifelines(sample: Sample) -> dict[str, PeerAnswer]:
    from lifelines import AalenJohansenFitter

    data, times = PeerData.of(sample), probe_times(sample.y)
    data.refuse("lifelines' Aalen-Johansen", "strata")
    fits = [
        AalenJohansenFitter(seed=1, calculate_variance=False).fit(
            data.time, data.cause, k, entry=data.entry, weights=data.weight
        )
        for k in range(1, data.cause.max() + 1)
    ]
    fault = "lifelines' Aalen-Johansen moves tied times at random." if data.has_ties else ""
    if not fault and data.entry is not None:
        fault = "lifelines' Aalen-Johansen counts a row as at risk at its own entry time."
    return {"incidence": PeerAnswer([[column_at(fit.cumulative_density_, times, 0)] for fit in fits], "", fault)}


def incidence_from_sksurv(sample: Sample) -> dict[str, PeerAnswer]:
    from sksurv.nonparametric import cumulative_incidence_competing_risks

    data = PeerData.of(sample)
    data.refuse("scikit-survival's cumulative incidence", "entry", "strata", "weight")
    jumps, incidence = cumulative_incidence_competing_risks(data.cause, data.time)
    return {"incidence": PeerAnswer(step(jumps, incidence[1:], probe_times(sample.y), 0)[:, None])}


def one_minus_kaplan_meier(sample: Sample) -> dict[str, PeerAnswer]:
    data, times = PeerData.of(sample), probe_times(sample.y)
    fits = (fit_kaplan_meier(replace(data, cause=data.cause == k)) for k in range(1, data.cause.max() + 1))
    return {"incidence": PeerAnswer([[1 - column_at(fit.survival_function_, times, 1)] for fit in fits])}


def measure_gray(context: CheckContext, sample: Sample) -> Getters:
    def tests(rho: float) -> list[float]:
        arm, strata = inputs(sample)["arm"], sample.X.get(sample.strata)
        return [rs.gray_test(sample.y, arm, cause, strata, rho=rho).statistic for cause in sample.y.causes]

    return {"statistic": lambda: tests(0), "weighted statistic": lambda: tests(1)}


def measure_cause_specific(context: CheckContext, sample: Sample) -> Getters:
    X, times, causes = sample.X.iloc[probe_rows(len(sample))], probe_times(sample.y), sample.y.causes

    fit_if_finite(context, replace(sample, y=sample.y.for_cause(causes[0])))

    @cache
    def fit(steps: str) -> rs.CauseSpecific:
        return rs.CauseSpecific(context.create(**sample.roles), steps=steps).fit(sample.X, sample.y)  # type: ignore[arg-type]

    def incidence(steps: str) -> list[np.ndarray]:
        return [fit(steps).predict_incidence(X, times, cause=cause, extend=True).values for cause in causes]

    return {
        "coefficients": lambda: [offered(fit("separate").models_[cause], "coef_") for cause in causes],
        "incidence": lambda: incidence("exponential"),
        "incidence by default steps": lambda: incidence("separate"),
    }


def _for_each_cause(peer: Any) -> Any:
    def answer(sample: Sample) -> dict[str, PeerAnswer]:
        fits = [peer(replace(sample, y=sample.y.for_cause(cause)), "breslow") for cause in sample.y.causes]
        return {"coefficients": PeerAnswer([fit["coefficients"].value for fit in fits])}

    return answer


def measure_fine_gray(context: CheckContext, sample: Sample) -> Getters:
    if "cause" not in context.spec.model.parameter_names():
        raise Unsupported("The model has no parameter cause.")
    model: Any = context.fit(sample, cause=sample.y.causes[0])
    X, times = sample.X.iloc[probe_rows(len(sample))], probe_times(sample.y)
    return {
        "coefficients": lambda: offered(model, "coef_"),
        "coefficients of crr": lambda: offered(model, "coef_"),
        "standard errors": lambda: offered(model, "se_"),
        "log likelihood": lambda: offered(model, "loglik_"),
        "incidence": lambda: model.predict_incidence(X, times, extend=True).values,
        "incidence errors": lambda: model.predict_incidence(X, times, level=0.95, extend=True).se,
    }


ESTIMATORS = [
    KnownEstimator(
        "aalen-johansen",
        [*PLAIN, *VARIED, *WEIGHTED],
        measure_incidence,
        {"lifelines": incidence_from_lifelines, "scikit-survival": incidence_from_sksurv},
        1e-12,
        suits=lambda dataset: "causes" in dataset.features and "recurrent" not in dataset.features,
        mistakes={"1 − Kaplan-Meier, which treats the other causes as censoring": one_minus_kaplan_meier},
    ),
    KnownEstimator(
        "gray-test",
        [*PLAIN, VARIED[2], WEIGHTED[0]],
        measure_gray,
        {},
        1e-9,
        listed_with=AalenJohansen,
        for_r=inputs_for_r,
    ),
    KnownEstimator(
        "cause-specific-cox",
        ["bmt", "two-causes", "two-causes+tied", *VARIED[:3], *WEIGHTED],
        measure_cause_specific,
        {"lifelines": _for_each_cause(cox.from_lifelines), "scikit-survival": _for_each_cause(cox.from_sksurv)},
        1e-9,
        suits=lambda dataset: dataset.own and "causes" in dataset.features,
        claim="cox-breslow",
    ),
    KnownEstimator(
        "fine-gray", [*PLAIN, *VARIED, "two-causes+tied+entry+strata+offset+clusters"], measure_fine_gray, {}, 1e-9
    ),
]

CHECKS = [estimator.check() for estimator in ESTIMATORS]
