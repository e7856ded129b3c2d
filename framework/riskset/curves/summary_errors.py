"""Intervals for the quantiles and the means of a parametric model's curves, by the delta method."""

import numpy as np

from riskset.curves.delta_method import standard_error
from riskset.curves.evaluator import Evaluator
from riskset.numerics.arrays import Floats
from riskset.numerics.intervals import hazard_interval, probability_interval

TIME_STEP = 1e-5


def quantile_interval(evaluator: Evaluator, quantile: Floats, start: Floats, level: float) -> tuple[Floats, Floats]:
    """An interval that is normal in the log of each row's time from `start` to its `quantile`. NaN stays NaN.

    If the curve F moves by δ at the quantile t, then t moves by δ / F′(t). So its error is that of F(t), over |F′(t)|.
    """
    rows, se = np.flatnonzero(~np.isnan(quantile)), np.full(len(quantile), np.nan)
    own, times, step = evaluator[rows], quantile[rows, None], TIME_STEP * (quantile - start)[rows, None]
    around = own.values_by_row(times + step * [-1, 1])
    of_curve = standard_error(own.nudged(), lambda moved: moved.values_by_row(times))
    with np.errstate(divide="ignore", invalid="ignore"):
        se[rows] = (of_curve * 2 * step / np.abs(np.diff(around)))[:, 0]
    lower, upper = hazard_interval(quantile - start, se, level, "log")
    return start + lower, start + upper


def mean_interval(mean: Floats, se: Floats, horizon: Floats, level: float) -> tuple[Floats, Floats]:
    """An interval within (0, horizon): normal in the logit of mean / horizon, or with no horizon in the log mean."""
    lower, upper = hazard_interval(mean, se, level, "log")
    bounded = np.isfinite(horizon) & (horizon > 0)
    shares = probability_interval(mean[bounded] / horizon[bounded], se[bounded] / horizon[bounded], level, "logit")
    lower[bounded], upper[bounded] = (share * horizon[bounded] for share in shares)
    return lower, np.where(np.isposinf(mean), np.inf, upper)
