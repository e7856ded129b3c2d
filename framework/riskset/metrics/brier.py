"""The Brier score, weighted for censoring, and its integral."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from riskset.curves.curves import Curves
from riskset.errors import DataError
from riskset.estimands import Quantity
from riskset.metrics.inputs import CensoringWeights, Target
from riskset.metrics.result import Metric
from riskset.numerics.arrays import Floats, row_blocks


def brier(y: Any, curves: Curves, *, cause: Any = None, censoring: Any = None) -> Metric:
    """The mean squared gap between predicted risk and what happened, at each of `curves.times`.

    As in riskRegression's `Score`, a subject with an event of any cause by t weighs 1 / G(T−), one still
    event-free 1 / G(t), and one censored before t nothing. Lower is better. If everyone left is censored at t
    itself, so that G(t) = 0, those subjects count as event-free and weigh 1 / G(t−).

    Args:
        curves: Survival, or one cause's incidence: a curve for each row, or one for all.
        cause: Needed only for wrapped incidences that do not name theirs.
        censoring: An outcome to estimate G from, in place of `y`.
    """
    losses = _Losses.of(y, curves, cause, censoring)
    target = losses.weights.target
    return Metric(target.label("Brier score"), losses.means(), target.y, losses.influence, curves.times)


def integrated_brier(y: Any, curves: Curves, *, cause: Any = None, censoring: Any = None) -> Metric:
    """The mean of the Brier score from the first of `curves.times` to the last, by the trapezoid rule."""
    losses = _Losses.of(y, curves, cause, censoring)
    target, order, times = losses.weights.target, np.argsort(curves.times), np.sort(curves.times)
    if times[0] == times[-1]:
        raise DataError("An integrated Brier score needs curves at two times or more.")
    gaps, shares = np.diff(times) / (times[-1] - times[0]), np.empty(len(times))
    shares[order] = (np.append(gaps, 0) + np.append(0, gaps)) / 2
    name = target.label(f"Integrated Brier score from {times[0]:g} to {times[-1]:g}")
    return Metric(name, float(losses.means() @ shares), target.y, partial(losses.influence, shares))


@dataclass(frozen=True)
class _Losses:
    weights: CensoringWeights
    times: Floats
    at_horizons: Floats
    values: Floats
    of_survival: bool

    @classmethod
    def of(cls, y: Any, curves: Curves, cause: Any, censoring: Any) -> "_Losses":
        target = Target.of(y, cause, curves)
        weights = CensoringWeights(target, censoring)
        at_horizons = weights.at_horizons(curves.times) if isinstance(curves, Curves) else np.empty(0)
        values = target.curve_values(curves)
        return cls(weights, curves.times, at_horizons, values, curves.quantity is Quantity.SURVIVAL)

    def terms(self, rows: slice, columns: slice) -> Floats:
        """Rows × times of each loss, weighted for censoring."""
        target = self.weights.target
        ended = self.weights.survives_until[rows, None] <= self.times[columns]
        losses = self.values[rows, columns] - ((ended & target.is_case[rows, None]) ^ self.of_survival)
        losses *= losses
        losses *= np.where(ended, self.weights.at_event[rows, None], self.at_horizons[columns])
        return losses

    def means(self) -> Floats:
        weight = self.weights.target.y.weight
        blocks = row_blocks(len(weight), len(self.times))
        return np.sum([weight[rows] @ self.terms(rows, slice(None)) for rows in blocks], axis=0) / weight.sum()

    def influence(self, shares: Floats | None = None) -> Floats:
        weight = self.weights.target.y.weight
        share, result = weight / weight.sum(), np.zeros((len(self.times) if shares is None else 1, len(weight)))
        for j, t in enumerate(self.times):
            terms = share * self.terms(slice(None), slice(j, j + 1))[:, 0]
            influence = terms - share * terms.sum() + self.weights.influence(terms, t)
            result[j if shares is None else 0] += influence if shares is None else shares[j] * influence
        return result.T
