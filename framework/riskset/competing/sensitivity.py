"""How an incidence responds to each hazard step, and each hazard step to each training row."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from riskset.arrays import Floats, Ints
from riskset.data.design import Design
from riskset.models.proportional_curves import ProportionalCurves
from riskset.spans import Spans
from riskset.steps import StepTimes


class HazardInfluence(Protocol):
    """What a hazard model's `_hazard_influence(X, y)` returns, to get intervals through `CauseSpecific`."""

    def on(self, row: Design, times: Floats, sensitivity: Floats) -> Floats:
        """Training rows × m: each weight times the derivative in it of Σ sensitivity[u] × (step of −log S at times[u]).

        `row` is one new row, `times` hold every event time of the fit up to the last of them, and `sensitivity` is
        times × m.
        """


@dataclass(frozen=True)
class StepInfluence:
    """Row i moves the baseline step at slot u by `jump[i]` if it ends there, less `scale[i] * drift[u]` while at risk.

    Both are multiplied by the row's weight. With `curves`, the row also moves the coefficients by `dfbeta[i]`.
    """

    steps: StepTimes
    first: Ints | None
    stop: Ints
    jump: Floats
    scale: Floats
    drift: Floats
    curves: ProportionalCurves | None = None
    dfbeta: Floats | None = None

    def on(self, row: Design, times: Floats, sensitivity: Floats) -> Floats:
        stratum = 0 if row.strata is None else row.strata[0]
        slots = self.steps.of(stratum)
        own_times = self.steps.times[slots]
        position = np.minimum(np.searchsorted(times, own_times), len(times) - 1)
        by_slot = np.zeros((len(self.drift) + 1, sensitivity.shape[1]))  # The last is for rows before every slot.
        by_slot[slots] = sensitivity[position] * (times[position] == own_times)[:, None]
        lived = Spans(self.first, self.stop, len(self.drift)).sum_slots(by_slot[:-1] * self.drift[:, None])
        influence = self.jump[:, None] * by_slot[self.stop - 1] - self.scale[:, None] * lived
        if self.curves is None:
            return influence
        baseline, x = self.curves.baseline, (row.matrix[0] - self.curves.centre)[~np.isnan(self.curves.coef)]
        hazard, _, slope = baseline.interval_jumps(stratum)
        gradient = hazard[:, None] * x - slope
        influence += self.dfbeta @ (gradient.T @ by_slot[slots])
        return influence * baseline.relative_risk(self.curves.centred_predictor(row))


def state_sensitivity(hazards: Floats, states: Floats, state: int, passed: Ints, exponential: bool) -> Floats:
    """Causes × steps × m: the derivative of one row's survival (state 0) or incidence after each `passed` steps.

    Args:
        hazards: Steps × causes.
        states: (1 + steps) × (1 + causes), from time 0 on.
    """
    hazards = np.minimum(hazards, 1e100)
    is_own = np.arange(1, hazards.shape[1] + 1) == state
    own = hazards @ is_own
    with np.errstate(divide="ignore", invalid="ignore"):
        # The derivatives, in each cause's step, of the chance of this cause and of the chance of any.
        if exponential:
            total = hazards.sum(axis=1, keepdims=True)
            rate = np.where(total > 0, -np.expm1(-total) / total, 1)
            of_any = np.exp(-total) + 0 * hazards
            of_own = is_own * rate + np.where(total > 0, own[:, None] / total * (of_any - rate), 0)
        else:
            total = -np.expm1(-hazards).sum(axis=1, keepdims=True)
            of_any = np.exp(-hazards) * (total <= 1)
            of_own = np.exp(-hazards) * np.where(total <= 1, is_own, (is_own + np.expm1(-own)[:, None] / total) / total)
        # What becomes of those who get through each step.
        later = states[passed, state] - (states[1:, state, None] if state else 0)
        later = np.where(states[1:, :1] > 0, later / states[1:, :1], 0)
    reached = states[:-1, :1] * (np.arange(len(hazards))[:, None] < passed)
    return reached * (of_own.T[:, :, None] - of_any.T[:, :, None] * later)
