"""Estimators and tests without a model."""

from functools import partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.peers.data import step
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.data import SimulatedData, simulate

YEAR = np.array([365.0])


def kaplan_meier(data: SimulatedData) -> Work:
    return lambda: [rs.kaplan_meier(data.outcome()).at(YEAR)]


def kaplan_meier_survival(data: SimulatedData) -> Work:
    from survival.surv_analysis import survfitkm

    def work() -> Any:
        fit = survfitkm(data.time, data.cause, data.entry, data.weight)
        return lambda: [step(fit.time, fit.surv, YEAR, 1)]

    return work


def kaplan_meier_lifelines(data: SimulatedData) -> Work:
    from lifelines import KaplanMeierFitter

    return lambda: [KaplanMeierFitter().fit(data.time, data.event, entry=data.entry, weights=data.weight).predict(YEAR)]


def kaplan_meier_sksurv(data: SimulatedData) -> Work:
    from sksurv.nonparametric import kaplan_meier_estimator

    data.peer_data().refuse("scikit-survival", "weight")

    def work() -> Any:
        times, survival, _ = kaplan_meier_estimator(data.event, data.time, conf_type="log-log")
        return lambda: [step(times, survival, YEAR, 1)]

    return work


def aalen_johansen(data: SimulatedData) -> Work:
    def work() -> Any:
        y = data.outcome()
        return [[rs.aalen_johansen(y, cause).at(YEAR) for cause in y.causes]]

    return work


def aalen_johansen_survival(data: SimulatedData) -> Work:
    from survival.surv_analysis import survfitaj

    def work() -> Any:
        fit = survfitaj(data.time, data.cause, ["1", "2"])
        return lambda: [step(fit.time, np.array(fit.pstate).T[1:], YEAR, 0)]

    return work


def aalen_johansen_sksurv(data: SimulatedData) -> Work:
    from sksurv.nonparametric import cumulative_incidence_competing_risks

    def work() -> Any:
        times, incidence, _ = cumulative_incidence_competing_risks(data.cause, data.time, conf_type="log-log")
        return lambda: [step(times, incidence[1:], YEAR, 0)]

    return work


def aalen_johansen_comprisk(data: SimulatedData) -> Work:
    from comprisk import CumulativeIncidence

    def work() -> Any:
        fit = CumulativeIncidence().fit(time=data.time, event=data.cause)
        return lambda: [fit.timepoints(YEAR)[0]]

    return work


def _arms(data: SimulatedData) -> np.ndarray:
    return np.arange(len(data.time), dtype=np.int32) % 3


def logrank(data: SimulatedData) -> Work:
    return lambda: [rs.logrank(data.outcome(), _arms(data)).statistic]


def logrank_survival(data: SimulatedData) -> Work:
    from survival.validation import logrank_test

    return lambda: [logrank_test(data.time, data.cause, _arms(data)).statistic]


def logrank_lifelines(data: SimulatedData) -> Work:
    from lifelines.statistics import multivariate_logrank_test

    return lambda: [multivariate_logrank_test(data.time, _arms(data), data.event).test_statistic]


def gray(data: SimulatedData) -> Work:
    return lambda: [rs.gray_test(data.outcome(), _arms(data), cause=1).statistic]


def gray_comprisk(data: SimulatedData) -> Work:
    from comprisk import gray_test

    return lambda: [gray_test(data.time, data.cause, _arms(data)).stat]


one_cause, two_causes = partial(simulate, columns=1), partial(simulate, columns=1, causes=2)
KAPLAN_MEIER = {
    "riskset": kaplan_meier,
    "survival": kaplan_meier_survival,
    "lifelines": kaplan_meier_lifelines,
    "sksurv": kaplan_meier_sksurv,
}
AALEN_JOHANSEN = {
    "riskset": aalen_johansen,
    "survival": aalen_johansen_survival,
    "sksurv": aalen_johansen_sksurv,
    "comprisk": aalen_johansen_comprisk,
}
LOGRANK = {"riskset": logrank, "survival": logrank_survival, "lifelines": logrank_lifelines}

CASES = [
    Case("kaplan-meier", "Kaplan-Meier with intervals", 1_000_000, one_cause, KAPLAN_MEIER, target=4),
    Case(
        "kaplan-meier-tied",
        "Kaplan-Meier, tied, weights",
        300_000,
        partial(one_cause, tied=True, weighted=True),
        KAPLAN_MEIER,
    ),
    Case("aalen-johansen", "Aalen-Johansen with intervals, both causes", 100_000, two_causes, AALEN_JOHANSEN),
    Case("logrank", "Log-rank test, 3 groups", 300_000, one_cause, LOGRANK),
    Case(
        "gray",
        "Gray's test, 3 groups",
        100_000,
        two_causes,
        {"riskset": gray, "comprisk": gray_comprisk},
        tolerance=1e-3,
    ),
]
