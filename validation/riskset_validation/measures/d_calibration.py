"""D-calibration: whether the predicted probabilities at the subjects' own event times are uniform."""

import numpy as np

import riskset as rs
from riskset.metrics.inputs import Target
from riskset_validation.measures.grid import locate, read_grid

BINS = 10


def d_calibration(y: rs.Outcome, predictions: rs.Predictions) -> float:
    """Pearson's statistic for the counts of F(T | x) in ten equal bins. Lower is better.

    Each row is spread evenly over the values that F(T | x) can have: an event over its curve's rise in the step
    that holds it, which allows for tied times; a row censored at C, or at the horizon, from F(C | x) to 1.
    """
    if len(y.causes) > 1:
        raise rs.EstimandError("D-calibration is defined for one cause.")
    target = Target.of(y, predictions.cause, predictions.curves)
    times, risks = read_grid(target, predictions)
    y, rows = target.y, np.arange(len(target.y))
    step, passed = locate(y, times)
    before, after = np.where(step > 0, risks[rows, step - 1], 0), risks[rows, step]
    seen = y.event & (y.time <= times[-1])
    low, high = np.where(seen, before, before + passed * (after - before)), np.where(seen, after, 1)
    inner_edges = np.arange(1, BINS) / BINS
    below = np.clip((inner_edges - low[:, None]) / np.maximum(high - low, 1e-300)[:, None], 0, 1)
    shares = np.diff(np.average(below, axis=0, weights=y.weight), prepend=0, append=1)
    return float(len(y) * BINS * ((shares - 1 / BINS) ** 2).sum())


METRICS = [rs.MetricSpec("d_calibration", d_calibration, higher_is_better=False)]
