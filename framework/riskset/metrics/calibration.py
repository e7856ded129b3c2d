"""Calibration at a horizon: predicted against observed risk."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.counting.life_table import LifeTable
from riskset.curves.curves import Curves
from riskset.data.timeline import is_past, read_times
from riskset.errors import DataError, FollowUpWarning, warn
from riskset.metrics.inputs import Target
from riskset.metrics.result import Metric
from riskset.nonparametric.aalen_johansen import Incidence
from riskset.numerics.arrays import Floats, Ints, distinct, sum_by
from riskset.numerics.intervals import probability_interval

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibration(Metric):
    """`value` is the mean absolute gap between predicted and observed risk over the groups. Lower is better.

    Attributes:
        predicted, observed, observed_se, size: For each group of rows with similar predictions.
        ratio: Observed over predicted risk, for all rows together.
    """

    predicted: Floats
    observed: Floats
    observed_se: Floats
    size: Floats
    ratio: float

    def to_frame(self, level: float = 0.95) -> "pd.DataFrame":
        import pandas as pd

        lower, upper = probability_interval(self.observed, self.observed_se, level, "logit")
        columns = {"size": self.size, "predicted": self.predicted, "observed": self.observed}
        return pd.DataFrame(columns | {"se": self.observed_se, "lower": lower, "upper": upper})

    def plot(self, ax: Any = None, label: str | None = None) -> Any:
        from riskset.metrics.plots import plot_calibration

        return plot_calibration(self, ax, label)


def calibration(y: Any, curves: Curves, time: float, *, groups: int = 10, cause: Any = None) -> Calibration:
    """Group the rows by predicted risk at `time`, and estimate each group's risk by Aalen-Johansen.

    With one cause that is 1 − Kaplan-Meier. Chance alone leaves a gap, which grows with the number of groups, so
    compare models on the same rows and groups.
    """
    target = Target.of(y, cause, curves)
    y, times = target.y, read_times([time], "time")
    if y.is_split:
        raise DataError("Calibration needs one row for each subject, with a prediction made at its start.")
    if not isinstance(groups, int) or groups < 1:
        raise DataError(f"groups must be a positive whole number, not {groups!r}.")
    target.refuse_unfollowed(times)
    risk = target.risks(curves, times)[:, 0]
    edges = np.quantile(risk, np.arange(1, groups) / groups, weights=y.weight, method="inverted_cdf")
    present, group = distinct(np.searchsorted(edges, risk))

    table = LifeTable(y, group, range(len(present)))
    incidence, last = Incidence(table, target.cause), table.steps.bounds[1:] - 1
    size = sum_by(group, y.weight, len(present))
    predicted = sum_by(group, y.weight * risk, len(present)) / size
    observed = table.steps.table(incidence.values, np.arange(len(present)), times)[:, 0]
    known = ~is_past(times[0], table.steps.times[last], y.grid) | (table.survival[last] == 0)
    if not known.all():
        warn(
            f"In {(~known).sum()} of {len(known)} groups follow-up ends before {time:g}, so their risk is NaN and "
            "they are left out of the calibration error. Use fewer groups, or an earlier time.",
            FollowUpWarning,
        )
    influence, share = incidence.influence_at(times[0]), size * known / (size @ known)
    overall = Incidence(LifeTable(y), target.cause)
    gap = observed - predicted
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = overall.table.steps.table(overall.values, None, times).item() / np.average(predicted, weights=size)
    return Calibration(
        target.label("Calibration error"),
        float(share @ np.abs(gap)),
        y,
        partial(_influence, group, share, gap, influence, y.weight / size[group], risk - predicted[group]),
        times,
        predicted=predicted,
        observed=np.where(known, observed, np.nan),
        observed_se=np.where(known, np.sqrt(table.variance_by_group(influence)), np.nan),
        size=size,
        ratio=float(ratio),
    )


def _influence(group: Ints, share: Floats, gap: Floats, on_observed: Floats, part: Floats, excess: Floats) -> Floats:
    """With the groups held fixed. `part` is a row's share of its group, and `excess` its risk above the group's."""
    on_gap = np.sign(gap)[group] * (on_observed - part * excess)
    return share[group] * (on_gap + part * (np.abs(gap) - share @ np.abs(gap))[group])
