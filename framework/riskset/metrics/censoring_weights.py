"""Inverse probability of censoring weights, for a classifier or a score of one's own."""

from typing import Any

import numpy as np

from riskset.data.outcome import as_outcome
from riskset.data.timeline import read_times
from riskset.metrics.inputs import CensoringWeights, Target
from riskset.numerics.arrays import Floats


def censoring_weights(y: Any, horizon: Any, *, by: Any = None) -> Floats:
    """Each row's weight for the question "has it had the event by `horizon`?", with the case weights multiplied in.

    With G the Kaplan-Meier curve of censoring, a row with an event of any cause by the horizon t weighs 1 / G(T−), a
    row still followed after t weighs 1 / G(t), and a row censored by t weighs 0. The weighted rows then stand for a
    sample without censoring, provided that censoring does not depend on the predictors, other than through `by`.

    Args:
        horizon: One time, which gives a weight for each row; or several, which give rows × horizons.
        by: A grouping column, or a table of them, within whose groups G is estimated.
    """
    y = as_outcome(y, what="censoring_weights").all_causes()
    times, target = read_times(horizon, "horizon"), Target.of(y, y.causes[0], None)
    groups, count = target.groups(by)
    rows, weights = np.arange(len(y))[target.kept], np.zeros((len(y), len(times)))
    for group in [rows] if groups is None else [rows[groups == number] for number in range(count)]:
        inverse = CensoringWeights(Target.of(y[group], y.causes[0], None), None)
        ended = inverse.survives_until[:, None] <= times
        weights[group] = y.weight[group, None] * np.where(ended, inverse.at_event[:, None], inverse.at_horizons(times))
    return weights if np.ndim(horizon) else weights[:, 0]
