"""How each step of a fitted hazard responds to each training row."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from riskset.data.design import Design
from riskset.numerics.arrays import Floats, Ints
from riskset.numerics.range_sums import RangeSums
from riskset.numerics.steps import StepTimes
from riskset.regression.proportional_curves import ProportionalCurves
from riskset.storage import stored


class HazardInfluence(Protocol):
    """What a hazard model's `_hazard_influence(X, y)` returns, to get intervals through `CauseSpecific`."""

    def on(self, row: Design, times: Floats, sensitivity: Floats) -> Floats:
        """Training rows × m: each weight times the derivative in it of Σ sensitivity[u] × (step of −log S at times[u]).

        `row` is one new row, `times` hold every event time of the fit up to the last of them, and `sensitivity` is
        times × m.
        """


@stored("riskset.step-influence")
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
        lived = RangeSums(self.first, self.stop, len(self.drift)).sum_slots(by_slot[:-1] * self.drift[:, None])
        influence = self.jump[:, None] * by_slot[self.stop - 1] - self.scale[:, None] * lived
        if self.curves is None:
            return influence
        baseline, x = self.curves.baseline, (row.matrix[0] - self.curves.centre)[~np.isnan(self.curves.coef)]
        hazard, _, slope = baseline.interval_jumps(stratum)
        gradient = hazard[:, None] * x - slope
        influence += self.dfbeta @ (gradient.T @ by_slot[slots])
        return influence * baseline.relative_risk(self.curves.centred_predictor(row))
