"""Regression for competing risks."""

from functools import partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_plugins import Cox, FineGray
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.data import SimulatedData, simulate

TIMES = np.linspace(5, 500, 100)


def fine_gray(data: SimulatedData) -> Work:
    model = FineGray(cause=1)
    return lambda: [model.fit(data.X, data.outcome()).coef_, model.se_]


def fine_gray_comprisk(data: SimulatedData) -> Work:
    from comprisk import FineGrayRegression

    model = FineGrayRegression(cause=1, robust_se=True)
    return lambda: [model.fit(data.X, time=data.time, event=data.cause).coef_, model.se_]


def incidence(data: SimulatedData) -> Work:
    model = rs.CauseSpecific(Cox()).fit(data.X, data.outcome())
    return lambda: [model.predict_incidence(data.X, TIMES, cause=1).values[:100]]


def fit_and_incidence(data: SimulatedData) -> Work:
    def work() -> Any:
        model = rs.CauseSpecific(Cox()).fit(data.X, data.outcome())
        return [model.predict_incidence(data.X[:1], TIMES[::20], cause=1, level=0.95).se]

    return work


two_causes = partial(simulate, causes=2)

CASES = [
    Case(
        "fine-gray",
        "Fine-Gray, robust errors",
        100_000,
        two_causes,
        {"riskset": fine_gray, "comprisk": fine_gray_comprisk},
        3,
    ),
    Case(
        "cause-specific",
        "Incidence from Cox models, all training rows at 100 times",
        10_000,
        two_causes,
        {"riskset": incidence},
        3,
    ),
    Case(
        "cause-specific-intervals",
        "Fit both causes, and one patient's intervals",
        50_000,
        two_causes,
        {"riskset": fit_and_incidence},
    ),
]
