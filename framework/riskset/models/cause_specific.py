"""The interface for models of every cause's hazard, from which survival and incidence follow."""

from typing import Any

import numpy as np

from riskset.arrays import Floats, row_blocks
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.errors import EstimandError
from riskset.estimands import Estimand, Quantity
from riskset.incidence import state_probabilities, step_probabilities
from riskset.models.answers import interpolate
from riskset.models.base import Model
from riskset.models.hazard import hazard_since


class CauseSpecificModel(Model):
    """A model of the hazards of all causes at once. Write `_fit` and `_cumulative_hazard`.

    Event-free survival and the incidences are derived from the hazards. They sum to 1, and do not depend on
    which times are asked for.
    """

    def _cumulative_hazard(self, X: Any, times: Floats, cause: Any) -> Any:
        """Rows × sorted times for the cause with that label in `y.causes`; or a pair, as for `HazardModel`."""
        raise self._not_written("_cumulative_hazard(X, times, cause)")

    def _estimand_of(self, y: Outcome) -> Estimand:
        require_all_causes(self, y)
        return Estimand.CAUSE_SPECIFIC_HAZARD if len(y.causes) > 1 else Estimand.HAZARD

    def _values(self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None) -> Floats:
        if quantity is Quantity.CUMULATIVE_HAZARD:
            return hazard_since(lambda rows, at: self._hazard(rows, at, cause, False), design, times, given)
        state = 0 if quantity is Quantity.SURVIVAL else self.causes_.index(cause) + 1
        grid = self._step_times(times[-1])
        values = np.empty((len(design), len(times)))
        for rows in row_blocks(len(design), len(grid) * len(self.causes_), 2**18):
            steps = self._hazard_steps(design[rows], grid, None if given is None else given[rows])
            states = state_probabilities(step_probabilities(steps, self.smooth))[state]
            if self.smooth:
                values[rows] = interpolate(np.append(0, grid), states, times)
            else:
                values[rows] = states[:, np.searchsorted(grid, times, side="right")]
        return values

    def _hazard(self, design: Design, times: Floats, cause: Any, of_survival: bool) -> Floats:
        return self._ask("_cumulative_hazard", 0.0, design, times, cause)

    def _step_times(self, until: float) -> Floats:
        times = self.training_.times
        return times[: np.searchsorted(times, until) + 1]

    def _hazard_steps(self, design: Design, grid: Floats, given: Floats | None) -> Floats:
        """Causes × rows × steps of −log S."""
        cumulative = [
            hazard_since(lambda rows, at, k=cause: self._hazard(rows, at, k, True), design, grid, given)  # type: ignore[misc]
            for cause in self.causes_
        ]
        with np.errstate(invalid="ignore"):
            return np.fmax(np.diff(cumulative, axis=2, prepend=0), 0)


def require_all_causes(model: Model, y: Outcome) -> None:
    if y.competing:
        raise EstimandError(
            f"{type(model).__name__} needs all causes, because the chance of one depends on the others. Fit it "
            f"on y, not on y.for_cause({y.causes[0]!r}), and choose the cause when predicting."
        )
