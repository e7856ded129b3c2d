"""Metrics."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.data import SimulatedData, simulate


@dataclass(frozen=True)
class ScoringInput:
    """An outcome, risk scores, and rows × times of predicted risk."""

    data: SimulatedData
    risk: np.ndarray
    times: np.ndarray
    predicted: np.ndarray

    @property
    def structured(self) -> np.ndarray:
        return self.data.peer_data().structured


def scored(rows: int, points: int = 100) -> ScoringInput:
    data = simulate(rows)
    risk, times = data.X @ np.linspace(0.1, 0.5, 10), np.quantile(data.time, np.linspace(0.05, 0.8, points))
    return ScoringInput(data, risk, times, -np.expm1(-np.outer(np.exp(risk), times / 365)))


def concordance(given: ScoringInput, ipcw: bool, se: bool) -> Work:
    def work() -> Any:
        metric = rs.metrics.concordance(given.data.outcome(), given.risk, ipcw, given.times[-1] if ipcw else None)
        return [metric.value, metric.se] if se else [metric.value]

    return work


def concordance_survival(given: ScoringInput, ipcw: bool, se: bool) -> Work:
    from survival import core

    options = {"timewt": "n/G2", "ymax": given.times[-1]} if ipcw else {}

    def work() -> Any:
        y, x = (
            core.SurvivalData(given.data.time, given.data.cause),
            core.CovariateMatrix(given.risk, len(given.risk), 1),
        )
        fit = core.concordancefit(y, x, reverse=True, std_err=se, **options)
        return [fit.concordance, np.sqrt(fit.var)] if se else [fit.concordance]

    return work


def concordance_lifelines(given: ScoringInput) -> Work:
    from lifelines.utils import concordance_index

    return lambda: [concordance_index(given.data.time, -given.risk, given.data.event)]


def concordance_sksurv(given: ScoringInput, ipcw: bool) -> Work:
    from sksurv import metrics

    y = given.structured
    if ipcw:
        return lambda: [metrics.concordance_index_ipcw(y, y, given.risk, tau=given.times[-1])[0]]
    return lambda: [metrics.concordance_index_censored(y["event"], y["time"], given.risk)[0]]


def uno_comprisk(given: ScoringInput) -> Work:
    from comprisk import compute_uno_weights, concordance_index_uno_cr

    time, cause = given.data.time, given.data.cause

    def work() -> Any:
        weights = compute_uno_weights(time, cause, gmin="none")
        return [concordance_index_uno_cr(cause * (time <= given.times[-1]), time, given.risk, cause=1, weights=weights)]

    return work


def brier(given: ScoringInput) -> Work:
    curves = rs.Curves.incidence(given.times, given.predicted)
    return lambda: [rs.metrics.integrated_brier(given.data.outcome(), curves).value]


def brier_survival(given: ScoringInput) -> Work:
    from survival.validation import brier

    by_time, times = np.ascontiguousarray(given.predicted.T), given.times
    return lambda: [np.trapezoid(brier(given.data.time, given.data.cause, times, by_time).brier, times) / np.ptp(times)]


def brier_sksurv(given: ScoringInput) -> Work:
    from sksurv.metrics import integrated_brier_score

    y, survival = given.structured, 1 - given.predicted
    return lambda: [integrated_brier_score(y, y, survival, given.times)]


def auc(given: ScoringInput) -> Work:
    return lambda: [rs.metrics.auc(given.data.outcome(), given.risk, given.times).value]


def auc_survival(given: ScoringInput) -> Work:
    from survival.validation import cumulative_dynamic_auc

    return lambda: [cumulative_dynamic_auc(given.data.time, given.data.cause, given.risk, given.times).auc]


def auc_sksurv(given: ScoringInput) -> Work:
    from sksurv.metrics import cumulative_dynamic_auc

    y = given.structured
    return lambda: [cumulative_dynamic_auc(y, y, given.risk, given.times)[0]]


def with_comprisk(given: ScoringInput, metric: str) -> Work:
    from comprisk import score_cr

    def work() -> Any:
        found = score_cr({"": given.predicted}, given.data.time, given.data.cause, given.times, metrics=[metric])
        return (
            [found.auc["AUC"]]
            if metric == "auc"
            else [np.trapezoid(found.brier["Brier"], given.times) / np.ptp(given.times)]
        )

    return work


def _concordances(ipcw: bool, se: bool) -> dict[str, Any]:
    return {
        "riskset": partial(concordance, ipcw=ipcw, se=se),
        "survival": partial(concordance_survival, ipcw=ipcw, se=se),
    }


few_times = partial(scored, points=2)
HARRELL = _concordances(False, False) | {
    "lifelines": concordance_lifelines,
    "sksurv": partial(concordance_sksurv, ipcw=False),
}
UNO = _concordances(True, False) | {"sksurv": partial(concordance_sksurv, ipcw=True), "comprisk": uno_comprisk}
BRIER = {
    "riskset": brier,
    "survival": brier_survival,
    "sksurv": brier_sksurv,
    "comprisk": partial(with_comprisk, metric="brier"),
}
AUC = {"riskset": auc, "survival": auc_survival, "sksurv": auc_sksurv, "comprisk": partial(with_comprisk, metric="auc")}

CASES = [
    Case("metric-harrell", "Harrell's C", 1_000_000, few_times, HARRELL, target=4),
    Case("metric-harrell-se", "Harrell's C with its standard error", 300_000, few_times, _concordances(False, True)),
    Case("metric-uno", "Uno's C", 100_000, few_times, UNO),
    Case("metric-brier", "Integrated Brier score, 100 times", 100_000, scored, BRIER),
    Case("metric-auc", "AUC at 100 times", 100_000, scored, AUC),
]
