"""The log-likelihood of censored outcomes under predicted curves, for one cause or several."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

import riskset as rs
from riskset.backend import Array, Floats
from riskset.metrics.inputs import Target
from riskset_validation.measures.grid import locate, read_grid

NAME = "censored_log_likelihood"
FLOOR = 1e-6


@dataclass(frozen=True, kw_only=True)
class JointPredictions(rs.Predictions):
    """The predictions for one cause, with the incidence of every cause that was predicted, in the outcome's order."""

    incidences: tuple[rs.Curves, ...]

    def __getitem__(self, rows: Array) -> Self:
        incidences = tuple(curves[rows] for curves in self.incidences)
        return replace(super().__getitem__(rows), incidences=incidences)  # type: ignore[return-value, call-arg]


def censored_log_likelihood(y: rs.Outcome, predictions: rs.Predictions, floor: float = FLOOR) -> float:
    """The weighted mean over rows of log max(p, floor), where p is the predicted probability of what was seen.

    With Fₖ the incidence of cause k on the grid t₀ < … < tₘ, and S = 1 − Σₖ Fₖ:

        an event of cause k in (tⱼ₋₁, tⱼ]    p = Fₖ(tⱼ) − Fₖ(tⱼ₋₁)
        censored at c ≤ tₘ                   p = S(c), linear between the grid's times
        still at risk after tₘ               p = S(tₘ)

    But for a constant, this is the usual likelihood of censored data under curves that are linear between the grid's
    times. It is therefore a proper score among such curves wherever p is above the floor, provided that censoring is
    independent of the event given the predictors. The floor is there because a step curve gives probability 0 to an
    interval in which its training rows had no event.
    """
    target = Target.of(y, predictions.cause, predictions.curves)
    times, incidence = _incidence_of_all_causes(target, predictions)
    y, rows = target.y, np.arange(len(target.y))
    step, passed = locate(y, times)
    before, after = np.where(step > 0, incidence[:, rows, step - 1], 0), incidence[:, rows, step]
    rise = after - before  # Causes × rows, over each row's own interval.
    seen = y.event & (y.time <= times[-1])
    probability = np.where(seen, rise[y.cause - 1, rows], 1 - (before + passed * rise).sum(axis=0))
    return float(np.average(np.log(np.maximum(probability, floor)), weights=y.weight))


def _incidence_of_all_causes(target: Target, predictions: rs.Predictions) -> tuple[Floats, Floats]:
    """The grid's times, and causes × rows × times of the incidence."""
    times, own = read_grid(target, predictions)
    if len(target.y.causes) == 1:
        return times, own[None]
    if not isinstance(predictions, JointPredictions) or len(predictions.incidences) < len(target.y.causes):
        raise rs.EstimandError(
            "With competing causes the likelihood needs the incidence of every cause, and only one was predicted. "
            "A benchmark predicts them all for a dataset that names no cause."
        )
    incidence = np.array([target.risks(curves) for curves in predictions.incidences])
    # Causes that were modelled apart can sum to more than 1, and must not gain by it.
    return times, incidence / np.maximum(incidence[:, :, -1].sum(axis=0), 1)[:, None]


METRICS = [rs.MetricSpec(NAME, censored_log_likelihood)]
