"""Antolini's concordance, which ranks rows by their curves at the time of each event."""

import numpy as np

import riskset as rs
from riskset.metrics.inputs import Target
from riskset_validation.measures.grid import read_grid


def antolini(y: rs.Outcome, predictions: rs.Predictions) -> float:
    """The share of comparable pairs in which the case has the higher incidence at its own time.

    Curves are read at the first of their times that is not before the event, and later events are not counted.
    Pairs are those of Harrell's C, so curves that never cross give Harrell's C up to the horizon.
    """
    target = Target.of(y, predictions.cause, predictions.curves)
    times, risks = read_grid(target, predictions)
    y, step = target.y, np.searchsorted(times, target.y.time)
    other_cause = y.event & ~target.is_case
    # Each step with a case is a stratum, of the rows that reach it and those that another cause has taken.
    steps = np.unique(step[target.is_case & (step < len(times))])
    if len(steps) == 0:
        raise rs.DataError(f"No pair of rows can be compared: nobody has had the event by {times[-1]:g}.")
    row, column = np.nonzero((step[:, None] >= steps) | other_cause[:, None])
    code = np.where(other_cause[row], 2, target.is_case[row] & (step[row] == steps[column]))
    stacked = rs.Outcome(y.time[row], code, weight=y.weight[row] if y.has_weights else None, censored=0)
    strata = column if predictions.fold is None else column + len(steps) * predictions.fold[target.kept][row]
    return float(rs.metrics.concordance(stacked, risks[row, steps[column]], cause=1, strata=strata))


METRICS = [rs.MetricSpec("antolini", antolini)]
