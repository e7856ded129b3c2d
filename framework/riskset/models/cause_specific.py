"""The interface for models of every cause's hazard, from which survival and incidence follow."""

from functools import partial
from typing import Any

import numpy as np

from riskset.arrays import Floats, row_blocks
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.errors import EstimandError
from riskset.estimands import Estimand, Quantity
from riskset.incidence import state_probabilities, step_probabilities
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
            return hazard_since(partial(self._hazard, cause=cause, of_survival=False), design, times, given)
        state = 0 if quantity is Quantity.SURVIVAL else self.causes_.index(cause) + 1
        grid = self._step_times(times[-1])
        values = np.empty((len(design), len(times)))
        for rows in row_blocks(len(design), (len(grid) + len(times)) * len(self.causes_), 2**18):
            values[rows] = self._states(design[rows], grid, times, None if given is None else given[rows])[state]
        return values

    def _states(self, design: Design, grid: Floats, times: Floats, given: Floats | None) -> Floats:
        """(1 + causes) × rows × times: event-free survival, then each incidence."""
        hazards = self._hazards(design, grid, given)
        states = state_probabilities(step_probabilities(_steps(hazards[..., 1:], hazards[..., :-1]), self.smooth))
        passed = np.searchsorted(grid, times, side="right")
        if not self.smooth:
            return states[..., passed]
        # Between steps, every state moves by the share of the step's deaths that have come by then.
        following, total = np.minimum(passed + 1, len(grid)), hazards.sum(axis=0)
        so_far = _steps(self._hazards(design, times, given).sum(axis=0)[:, 1:], total[:, passed])
        whole = np.expm1(-_steps(total[:, following], total[:, passed]))
        share = np.minimum(np.divide(np.expm1(-so_far), whole, out=np.zeros(whole.shape), where=whole < 0), 1)
        return states[..., passed] + share * (states[..., following] - states[..., passed])

    def _hazard(self, design: Design, times: Floats, cause: Any, of_survival: bool) -> Floats:
        return self._ask("_cumulative_hazard", 0.0, design, times, cause)

    def _step_times(self, until: float) -> Floats:
        times = self.training_.times
        if self.smooth:
            # Finer steps where events are sparse, and more for extrapolating. None depends on the times asked for.
            beyond = np.log(max(until / times[-1], 1)) / np.log(1.02) if times[-1] > 0 else 0
            times = np.union1d(times, times[-1] * np.append(np.linspace(0, 1, 129), 1.02 ** np.arange(beyond + 2)))
        return times[: np.searchsorted(times, until) + 1]

    def _hazards(self, design: Design, times: Floats, given: Floats | None) -> Floats:
        """Causes × rows × (1 + times) of −log S, starting with 0."""
        hazards = np.zeros((len(self.causes_), len(design), len(times) + 1))
        for k, cause in enumerate(self.causes_):
            hazards[k, :, 1:] = hazard_since(partial(self._hazard, cause=cause, of_survival=True), design, times, given)
        return hazards


def _steps(after: Floats, before: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # Once survival is 0, both are infinite.
        return np.fmax(after - before, 0)


def require_all_causes(model: Model, y: Outcome) -> None:
    if y.competing:
        raise EstimandError(
            f"{type(model).__name__} needs all causes, because the chance of one depends on the others. Fit it "
            f"on y, not on y.for_cause({y.causes[0]!r}), and choose the cause when predicting."
        )
