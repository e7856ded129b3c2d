"""The mean of the rows' log likelihoods, as a metric."""

from functools import partial

import numpy as np

from riskset.data.outcome import Outcome
from riskset.errors import DataError, FitWarning, name_rows, warn
from riskset.metrics.result import Metric
from riskset.numerics.arrays import Floats


def mean_log_likelihood(y: Outcome, of_rows: Floats | None) -> Metric:
    """Σ wᵢ ℓᵢ over the rows, divided by the total weight of the subjects.

    A subject's weight is the mean of its rows', so cutting follow-up into start/stop rows changes nothing.

    Args:
        of_rows: The log likelihood ℓᵢ of each row of `y`.
    """
    if of_rows is None:
        raise DataError("These predictions hold no log likelihoods. Use rs.log_likelihood(model, X, y).")
    kept = y.weight > 0
    if (unknown := kept & np.isnan(of_rows)).any():
        raise DataError(f"There is no prediction for {name_rows(unknown)}. Leave out rows with missing predictors.")
    if (infinite := kept & np.isinf(of_rows)).any():
        warn(
            f"The log likelihood is infinite, because the model gives what was seen in {infinite.sum():,} of the rows "
            "no chance at all, or an infinite density. A step curve gives no chance to an interval between its steps.",
            FitWarning,
        )
    if not kept.all():
        y, of_rows = y[kept], of_rows[kept]
    subject_weight = y.weight / np.bincount(y.subject_codes)[y.subject_codes]
    terms, shares = y.weight * of_rows / subject_weight.sum(), subject_weight / subject_weight.sum()
    with np.errstate(invalid="ignore"):
        value = float(terms.sum())
    return Metric("Mean log likelihood", value, y, partial(_influence, terms, shares), limits=(-np.inf, np.inf))


def _influence(terms: Floats, shares: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # An infinite mean has no standard error.
        return terms - shares * terms.sum()
