"""riskset's own metrics and tests. They need no model, so they are checked along with the baselines."""

from dataclasses import replace
from typing import Any

import numpy as np

import riskset as rs
from riskset_plugins import KaplanMeier
from riskset_validation.agreement.compare import Getters, KnownEstimator
from riskset_validation.checks.check import CheckContext, probe_times
from riskset_validation.datasets.dataset import Sample
from riskset_validation.peers.data import PeerAnswer, PeerData, Unsupported

EARLIER = "Event times are moved just before tied censorings, since scikit-survival weights by G(T), not G(T−)."


def inputs(sample: Sample) -> dict[str, Any]:
    """A risk score with ties, predicted risks that follow it, and three groups: all made without a model."""
    X, times = PeerData.of(sample).X, probe_times(sample.y)[[4, 5, 8]]
    risk = np.round(((X - X.mean(axis=0)) / X.std(axis=0)) @ np.cos(np.arange(X.shape[1])), 1)
    predicted = np.round(-np.expm1(-np.outer(np.exp(risk / 2), times / times[-1])), 8)
    return {
        "risk": risk,
        "horizons": times,
        "predicted": predicted,
        "arm": np.argsort(np.argsort(X[:, 0], kind="stable")) * 3 // len(X),
    }


def measure_metrics(context: CheckContext, sample: Sample) -> Getters:
    y, given = sample.y, inputs(sample)
    risk, times, cause = given["risk"], given["horizons"], y.causes[0]
    curves, strata = rs.Curves.incidence(times, given["predicted"], cause), sample.X.get(sample.strata)

    def with_error(metric: rs.metrics.Metric) -> list[float]:
        return [metric.value, metric.se]

    def harrell(score: np.ndarray = risk) -> rs.metrics.Metric:
        return rs.metrics.concordance(y.for_cause(cause), score, strata=strata)

    def uno() -> rs.metrics.Metric:
        return rs.metrics.concordance(y, risk, ipcw=True, horizon=times[-1], strata=strata)

    return {
        "Harrell's C": lambda: harrell().value,
        "its error": lambda: harrell().se,
        "paired difference": lambda: with_error(rs.metrics.difference(harrell(), harrell(given["arm"]))),  # type: ignore[arg-type]
        "Uno's C": lambda: uno().value,
        "Uno's error": lambda: uno().se,
        "Brier score": lambda: rs.metrics.brier(y, curves).value,
        "integrated Brier score": lambda: rs.metrics.integrated_brier(y, curves).value,
        "AUC": lambda: rs.metrics.auc(y, curves, times).value,
    }


def metrics_from_lifelines(sample: Sample) -> dict[str, PeerAnswer]:
    from lifelines.utils import concordance_index

    data = PeerData.of(sample)
    data.refuse("lifelines' concordance", "entry", "weight", "strata")
    value = concordance_index(data.time, -inputs(sample)["risk"], data.cause == 1)
    return {"Harrell's C": PeerAnswer(value, "The risk is negated: lifelines scores predicted times.")}


def metrics_from_sksurv(sample: Sample) -> dict[str, PeerAnswer]:
    from sksurv import metrics

    data, given = PeerData.of(sample), inputs(sample)
    data.refuse("scikit-survival's metrics", "entry", "weight", "strata")
    if len(sample.y.causes) > 1:
        raise Unsupported("scikit-survival has no metrics for competing risks.")
    risk, times, survival = given["risk"], given["horizons"], 1 - given["predicted"]
    shift = np.diff(np.unique([*data.time, *times])).min() / 2
    y = replace(data, time=data.time - shift * data.event).structured
    return {
        "Harrell's C": PeerAnswer(metrics.concordance_index_censored(data.event, data.time, risk, tied_tol=0)[0]),
        "Uno's C": PeerAnswer(metrics.concordance_index_ipcw(y, y, risk, tau=times[-1], tied_tol=0)[0], EARLIER),
        "Brier score": PeerAnswer(metrics.brier_score(y, y, survival, times)[1], EARLIER),
        "integrated Brier score": PeerAnswer(metrics.integrated_brier_score(y, y, survival, times), EARLIER),
        "AUC": PeerAnswer(metrics.cumulative_dynamic_auc(y, y, given["predicted"], times, tied_tol=0)[0], EARLIER),
    }


def measure_tests(context: CheckContext, sample: Sample) -> Getters:
    y, given, strata = sample.y, inputs(sample), sample.X.get(sample.strata)
    arm = given["arm"]

    def mean_difference() -> Any:
        found = rs.restricted_mean_difference(y, arm, given["horizons"][1])
        return [found.value, found.se]

    return {
        "log-rank": lambda: rs.logrank(y, arm, strata).statistic,
        "early weights": lambda: rs.logrank(y, arm, strata, rho=1).statistic,
        "late weights": lambda: rs.logrank(y, arm, strata, rho=0.5, gamma=1).statistic,
        "restricted mean difference": mean_difference,
    }


def tests_from_lifelines(sample: Sample) -> dict[str, PeerAnswer]:
    from lifelines.statistics import multivariate_logrank_test

    data, arm = PeerData.of(sample), inputs(sample)["arm"]
    data.refuse("lifelines' log-rank test", "entry", "strata", "weight", "cluster")

    def test(**options: Any) -> PeerAnswer:
        return PeerAnswer(multivariate_logrank_test(data.time, arm, data.event, **options).test_statistic)

    weighted = {"weightings": "fleming-harrington"}
    return {
        "log-rank": test(),
        "early weights": test(p=1, q=0, **weighted),
        "late weights": test(p=0.5, q=1, **weighted),
    }


def tests_from_sksurv(sample: Sample) -> dict[str, PeerAnswer]:
    from sksurv.compare import compare_survival

    data = PeerData.of(sample)
    data.refuse("scikit-survival's log-rank test", "entry", "strata", "weight", "cluster")
    return {"log-rank": PeerAnswer(compare_survival(data.structured, inputs(sample)["arm"])[0])}


def inputs_for_r(sample: Sample) -> dict[str, Any]:
    return {name: values.tolist() for name, values in inputs(sample).items()}


VARIED = ["lung+entry", "lung+strata", "lung+counts", "lung+weights+clusters", "lung+entry+strata+weights+clusters"]
METRIC_PEERS = {"lifelines": metrics_from_lifelines, "scikit-survival": metrics_from_sksurv}
TEST_PEERS = {"lifelines": tests_from_lifelines, "scikit-survival": tests_from_sksurv}

ESTIMATORS = [
    KnownEstimator(
        "metrics",
        ["rossi", "gbsg2", "whas500", "veteran", "stanford", *VARIED, "bmt", "two-causes", "two-causes+tied"],
        measure_metrics,
        METRIC_PEERS,
        1e-12,
        listed_with=KaplanMeier,
        for_r=inputs_for_r,
    ),
    KnownEstimator(
        "group-tests",
        ["rossi", "gbsg2", "veteran", "lung+untied+entry", *VARIED[1:]],
        measure_tests,
        TEST_PEERS,
        1e-9,
        listed_with=KaplanMeier,
        for_r=inputs_for_r,
    ),
]

CHECKS = [estimator.check() for estimator in ESTIMATORS]
