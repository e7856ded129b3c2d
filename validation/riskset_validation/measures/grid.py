"""Reading predicted curves for a metric that follows each subject along them."""

import riskset as rs
from riskset.analysis.scoring import allows_probabilities
from riskset.backend import Floats
from riskset.metrics.inputs import Target


def read_grid(target: Target, predictions: rs.Predictions) -> tuple[Floats, Floats]:
    """The curves' rising times, and rows × times of the predicted incidence."""
    if predictions.curves is None or not allows_probabilities(target.whole):
        raise rs.DataError("This metric needs curves, and one row for each subject, followed from time 0.")
    return predictions.curves.times, target.risks(predictions.curves)
