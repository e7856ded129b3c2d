"""The additive model and `Auto`, which no Python peer has. mgcv's time comes from reference/time_parametric.py.

`Auto` is measured against one default forest on the same data, so each of its cases has a forest's beside it.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.data import SimulatedData, simulate

SHOWN_ROWS = 20


def curved(rows: int, columns: int) -> SimulatedData:
    """The usual data, with every other predictor bent, so that its effect is a curve."""
    data = simulate(rows, columns)
    return replace(data, X=np.where(np.arange(columns) % 2, np.exp(data.X / 2), data.X))


def fitting(data: SimulatedData, name: str) -> Work:
    """The work gives the first rows' scores, less their mean."""
    model = rs.create(name)

    def work() -> Any:
        scores = model.fit(data.X, data.outcome()).predict(data.X[:SHOWN_ROWS])
        return [scores - scores.mean()]

    return work


def _case(case: str, description: str, name: str, rows: int, columns: int) -> Case:
    implementations = {"riskset": partial(fitting, name=name)}
    return Case(case, f"{description}, {columns} columns", rows, partial(curved, columns=columns), implementations)


CASES = [
    _case("additive", "Additive Cox, smoothness chosen", "additive", 10_000, 5),
    _case("auto-small", "Auto", "auto", 1_000, 10),
    _case("auto-small-forest", "One default forest", "forest", 1_000, 10),
    _case("auto-large", "Auto", "auto", 50_000, 20),
    _case("auto-large-forest", "One default forest", "forest", 50_000, 20),
]
