"""On a user's own data, the coefficients and curves of every library are kept, to be shown side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from riskset_validation.checks.check import probe_rows, probe_times
from riskset_validation.datasets.dataset import Sample
from riskset_validation.peers.data import encoded_predictors
from riskset_validation.results import SideBySide

COEFFICIENTS = ("coefficients", "standard errors", "robust standard errors")
ROW_CURVES = ("curves", "Breslow curves")
COMMON_CURVES = ("survival", "cumulative hazard", "incidence")


def side_by_side(sample: Sample, quantity: str, values: Mapping[str, Any]) -> SideBySide | None:
    """The libraries' values with their labels, if the quantity is a set of coefficients or of curves."""
    causes, times = sample.y.causes, probe_times(sample.y).tolist()
    of_cause = [f"cause {cause}" for cause in causes] if len(causes) > 1 else [""]
    if quantity in COEFFICIENTS:
        names = [str(name) for name in encoded_predictors(sample)]
        return labelled([f"{name}, {cause}" if cause else name for cause in of_cause for name in names], None, values)
    if quantity in ROW_CURVES:
        return labelled(used_rows(sample), times, values)
    if quantity in COMMON_CURVES:
        return labelled([cause or "all rows" for cause in of_cause], times, values)
    return None


def used_rows(sample: Sample) -> list[str]:
    """Labels for the rows whose curves are compared, counted among the rows that were used."""
    return [f"used row {row + 1:,}" for row in probe_rows(len(sample))]


def labelled(labels: list[str], times: list[float] | None, values: Mapping[str, Any]) -> SideBySide | None:
    shape = (len(labels),) if times is None else (len(labels), len(times))
    arrays = {library: np.asarray(value, dtype=float) for library, value in values.items()}
    # An estimator may have another quantity of the same name, as Kaplan-Meier has standard errors.
    if any(array.size != np.prod(shape) for array in arrays.values()):
        return None
    as_lists = {name: np.where(np.isfinite(each), each, None).reshape(shape).tolist() for name, each in arrays.items()}  # type: ignore[call-overload]
    return SideBySide(labels, times, as_lists)
