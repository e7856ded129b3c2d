"""The value of a metric, with a standard error that is computed only when asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from riskset.data.outcome import Outcome
from riskset.errors import DataError, listing
from riskset.numerics.arrays import Floats, sum_by
from riskset.numerics.lazy import lazy
from riskset.numerics.significance import Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Metric:
    """One number, or an array with one for each of `times`.

    Attributes:
        method: How pairs or folds were combined, where that needs saying.
        y: The rows that were scored.
        influence: Gives each row's weight times the derivative of the value in that weight; rows (× times).
        limits: The least and the greatest value that the metric can have.
    """

    name: str
    value: Any
    y: Outcome
    influence: Callable[[], Floats] = field()
    times: Floats | None = None
    method: str = ""
    limits: tuple[float, float] = field(default=(0.0, 1.0), kw_only=True)

    @lazy
    def se(self) -> Any:
        """The infinitesimal jackknife, summed within clusters. It takes the predictions as given."""
        cluster = self.y.cluster_codes
        influence = self.influence()
        if cluster.max() + 1 < len(cluster):
            influence = sum_by(cluster, influence, int(cluster.max()) + 1)
        se = np.sqrt((influence**2).sum(axis=0)).reshape(np.shape(self.value))
        return se if se.ndim else float(se)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """A normal interval, cut to the `limits`."""
        estimate = Estimate(self.name, self.value, self.se, level)
        return np.maximum(estimate.lower, self.limits[0]), np.minimum(estimate.upper, self.limits[1])

    def __float__(self) -> float:
        return float(np.asarray(self.value).item())

    def __repr__(self) -> str:
        values = [f"{value:.4f}" for value in np.atleast_1d(self.value)]
        if self.times is not None:
            values = [f"{value} at {time:g}" for value, time in zip(values, self.times, strict=True)]
        return f"{self.name}: {listing(values)}{f' ({self.method})' if self.method else ''}"


def difference(first: Metric, second: Metric, level: float = 0.95) -> Estimate:
    """`first` less `second`, for two models scored on the same rows. The error allows for the pairing."""
    if first.name != second.name or not np.array_equal(first.times, second.times):  # type: ignore[arg-type]
        raise DataError(f"Only the same metric at the same times can be compared, not [{first}] and [{second}].")
    if first.y.fingerprint != second.y.fingerprint:
        raise DataError("The two metrics were computed on different rows, so they cannot be paired.")
    gap = Metric("", first.value - second.value, first.y, partial(_less, first.influence, second.influence))
    labels = None if first.times is None else [f"{time:g}" for time in first.times]
    return Estimate(f"Difference in {first.name}", gap.value, gap.se, level, labels)


def _less(first: Callable[[], Floats], second: Callable[[], Floats]) -> Floats:
    return first() - second()
