"""From an estimator on a life table to whole `Curves`, one for each group."""

import numpy as np

from riskset.counting.life_table import LifeTable
from riskset.curves.curves import Curves
from riskset.curves.life_table_steps import Estimator, LifeTableSteps
from riskset.errors import DataWarning, warn
from riskset.numerics.arrays import distinct
from riskset.numerics.intervals import hazard_interval, probability_interval


def curves_of(estimator: Estimator, level: float | None, transform: str, extend: bool) -> Curves:
    table, steps, quantity = estimator.table, estimator.table.steps, estimator.quantity
    by_slot = {"values": estimator.values}
    if level is not None:
        se = np.sqrt(estimator.variance())
        interval = probability_interval if quantity.is_probability else hazard_interval
        lower, upper = interval(estimator.values, se, level, transform)
        by_slot |= {"se": se, "lower": lower, "upper": upper}
    last = steps.bounds[1:] - 1
    end = np.full(len(last), np.inf) if extend else steps.times[last]
    if quantity.is_probability:
        end[table.survival[last] == 0] = np.inf
        _warn_of_emptied_risk_set(table)
    times = steps.times if steps.n_strata == 1 else distinct(steps.times)[0]
    return Curves(
        quantity=quantity,
        estimand=estimator.estimand,
        cause=estimator.cause,
        times=times,
        evaluator=LifeTableSteps(times, estimator, by_slot),
        labels=table.labels,
        level=level,
        end=end,
    )


def _warn_of_emptied_risk_set(table: LifeTable) -> None:
    if table.y.has_entry and (ignored := table.survival_before == 0).any():
        warn(
            f"Everyone at risk at time {table.steps.times[ignored.argmax() - 1]:g} had an event, so the "
            "curve ends there and rows that enter later count for nothing. To start once more subjects "
            "are at risk, raise the entry times to that start and leave out rows that end before it.",
            DataWarning,
        )
