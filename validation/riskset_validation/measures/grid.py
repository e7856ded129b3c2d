"""Reading predicted curves for a metric that follows each subject along them."""

import numpy as np

import riskset as rs
from riskset.analysis.scoring import allows_probabilities
from riskset.backend import Floats, Ints
from riskset.metrics.inputs import Target


def read_grid(target: Target, predictions: rs.Predictions) -> tuple[Floats, Floats]:
    """The curves' rising times, and rows × times of the predicted incidence."""
    if predictions.curves is None or not allows_probabilities(target.whole):
        raise rs.DataError("This metric needs curves, and one row for each subject, followed from time 0.")
    return predictions.curves.times, target.risks(predictions.curves)


def locate(y: rs.Outcome, times: Floats) -> tuple[Ints, Floats]:
    """For each row, the j for which it ends in (times[j − 1], times[j]], and the share of that interval it lasts.

    A row that outlasts the grid has the whole of the last interval. The first interval starts at 0.
    """
    time = np.minimum(y.time, times[-1])
    step = np.searchsorted(times, time)
    start = np.append(0, times)[step]
    return step, np.divide(time - start, times[step] - start, out=np.ones(len(y)), where=times[step] > start)
