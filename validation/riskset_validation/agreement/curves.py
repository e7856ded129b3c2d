"""The Kaplan-Meier and Nelson-Aalen estimators."""

from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import probability_interval
from riskset_validation.agreement.compare import Getters, KnownEstimator
from riskset_validation.checks.check import Check, CheckContext, probe_rows, probe_times
from riskset_validation.datasets.dataset import Sample
from riskset_validation.peers import lifelines_fits, sksurv_fits
from riskset_validation.peers.data import PeerAnswer, PeerData, Unsupported, step
from riskset_validation.results import Finding

REAL = "rossi dd leukemia larynx kidney-transplant lung stanford macs gbsg2 whas500 veteran aids flchain heart strikes"
VARIED = "entry strata counts weights clusters entry+strata+weights+clusters"
CASES = [*REAL.split(), "breast-cancer", *(f"lung+{variant}" for variant in VARIED.split())]


def measure(context: CheckContext, sample: Sample) -> Getters:
    model, times = context.fit(sample), probe_times(sample.y)
    X = sample.X.iloc[probe_rows(len(sample), 4 if sample.strata else 1)]

    def hazard(level: float | None = None) -> rs.Curves:
        if not model.capabilities.own_cumulative_hazard:
            raise Unsupported("The model has no cumulative hazard of its own, only −log S.")
        return model.predict_cumulative_hazard(X, times, level=level, extend=True)

    def survival(level: float | None = None) -> rs.Curves:
        return model.predict_survival(X, times, level=level, extend=True)

    def log_log_interval() -> Any:
        curves = survival(0.95)
        assert curves.se is not None
        return probability_interval(curves.values, curves.se, 0.95, "log-log")

    return {
        "survival": lambda: survival().values,
        "standard errors": lambda: survival(0.95).se,
        "intervals": lambda: [survival(0.95).lower, survival(0.95).upper],
        "log-log intervals": log_log_interval,
        "cumulative hazard": lambda: hazard().values,
        "hazard errors": lambda: hazard(0.95).se,
        "quartiles": lambda: [model.predict_survival(X).quantile(p) for p in (0.25, 0.5, 0.75)],
        "restricted mean": lambda: model.predict_survival(X, extend=True).restricted_mean(times[-1]),
    }


def from_lifelines(sample: Sample) -> dict[str, PeerAnswer]:
    data, times = PeerData.of(sample), probe_times(sample.y)
    data.refuse("lifelines' Kaplan-Meier", "strata")
    fitted, at = lifelines_fits.fit_kaplan_meier(data), lifelines_fits.column_at
    hazard = lifelines_fits.fit_nelson_aalen(data).cumulative_hazard_
    answers = {
        "survival": PeerAnswer([at(fitted.survival_function_, times, 1)]),
        "cumulative hazard": PeerAnswer([at(hazard, times, 0)], "lifelines' splitting of ties is turned off."),
    }
    if not sample.y.needs_robust_variance:
        bounds = [[at(fitted.confidence_interval_, times, 1, end)] for end in (0, 1)]
        answers["log-log intervals"] = PeerAnswer(bounds, "Compared on the log-log scale, lifelines' only one.")
    return answers


def from_sksurv(sample: Sample) -> dict[str, PeerAnswer]:
    from sksurv.nonparametric import nelson_aalen_estimator

    data, times = PeerData.of(sample), probe_times(sample.y)
    data.refuse("scikit-survival's Kaplan-Meier", "strata")
    jumps, survival, bounds = sksurv_fits.kaplan_meier(data, conf_type="log-log")
    answers = {"survival": PeerAnswer([step(jumps, survival, times, 1)])}
    if not sample.y.needs_robust_variance:
        mapping = "Compared on the log-log scale, scikit-survival's only one."
        answers["log-log intervals"] = PeerAnswer(step(jumps, bounds, times, 1)[:, None], mapping)
    if data.entry is None:
        jumps, hazard = nelson_aalen_estimator(data.event, data.time)
        answers["cumulative hazard"] = PeerAnswer([step(jumps, hazard, times, 0)])
    return answers


def closed_form(context: CheckContext) -> Finding:
    """Five rows: an event at time 0, then one tied with a censoring, which is still at risk."""
    import pandas as pd

    sample = Sample(pd.DataFrame({"x": [3, 1, 4, 1, 5]}), rs.Outcome([0, 2, 2, 3, 4], [1, 1, 0, 1, 0]))
    survival = context.fit(sample).predict_survival(sample.X[:1], [0, 1, 2, 3, 4]).values
    expected = np.cumprod([[4 / 5, 1, 3 / 4, 1 / 2, 1]], axis=1)
    return Finding.compare(survival, expected, context.spec.precision, "Survival differs from the product by hand.")


ESTIMATORS = [
    KnownEstimator(
        "kaplan-meier",
        CASES,
        measure,
        {"lifelines": from_lifelines, "scikit-survival": from_sksurv},
        tolerance=1e-12,
        suits=lambda dataset: not {"causes", "recurrent"}.intersection(dataset.features),
    )
]

CHECKS = [
    ESTIMATORS[0].check(),
    Check(
        "kaplan-meier-closed-form",
        closed_form,
        "truth",
        lambda spec, *_: ["five-rows"] if "kaplan-meier" in spec.estimators else [],
        "Fitted to five rows, with an event at time 0 and one tied with a censoring.",
        "Look at who is at risk at time 0, and at a tied time.",
    ),
]
