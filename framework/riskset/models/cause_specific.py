"""The interface for models of every cause's hazard, from which survival and incidence follow."""

from functools import partial
from typing import Any

import numpy as np

from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.errors import EstimandError
from riskset.estimands import Estimand, Quantity
from riskset.models.base import Model
from riskset.models.hazard import hazard_since
from riskset.numerics.arrays import Array, Floats, row_blocks
from riskset.numerics.threads import map_in_threads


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

    def _values_of_quantity(
        self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None
    ) -> Floats:
        if quantity is Quantity.CUMULATIVE_HAZARD:
            return self._hazard_after(design, times, given, cause, of_survival=False)
        state, grid = self._number_of_state(quantity, cause), self._step_times(times[-1])
        values = np.empty((len(design), len(times)))
        for group in self._rows_by_baseline(design):
            since = None if given is None else given[group]
            values[group] = self._state_values(design[group], state, grid, times, since).T
        return values

    def _number_of_state(self, quantity: Quantity, cause: Any) -> int:
        return 0 if quantity is Quantity.SURVIVAL else 1 if cause is None else self.causes_.index(cause) + 1

    def _is_exponential(self) -> bool:
        return self.smooth

    def _rows_by_baseline(self, design: Design) -> list[Array]:
        """The rows, split so that those with the same baselines stay together."""
        return [np.arange(len(design))] if len(design) else []

    def _proportional_factors(self, design: Design, grid: Floats) -> tuple[Floats, Floats] | None:
        """If all hazards are proportional: the baselines' steps × causes × 1, and the risks, causes × rows."""
        return None

    def _state_values(self, design: Design, state: int, grid: Floats, times: Floats, given: Floats | None) -> Floats:
        """Times × rows of survival (state 0) or of an incidence. The cost is rows × steps, taken in blocks."""
        from riskset.counting.product_integral import step_through

        passed, exponential = np.searchsorted(grid, times, side="right"), self._is_exponential()
        if (given is None or np.ptp(given) == 0) and (factors := self._proportional_factors(design, grid)):
            steps, risks = factors
            steps[: 0 if given is None else np.searchsorted(grid, given[0], side="right")] = 0
            parts = map_in_threads(
                lambda rows: step_through(steps, risks[:, rows].copy(), exponential, passed)[:, state],
                row_blocks(len(design), 1, 256),
            )
            return np.concatenate(parts, axis=1)

        values = np.empty((len(times), len(design)))
        for rows in row_blocks(len(design), (len(grid) + len(times)) * len(self.causes_), 2**20):
            since = None if given is None else given[rows]
            hazards = self._hazards_by_cause(design[rows], grid, since)
            advance = partial(step_through, self._steps_by_cause(hazards), np.ones(hazards.shape[:2]), exponential)
            values[:, rows] = advance(passed)[:, state]
            if self.smooth:
                # Between steps, every state moves by the share of the step's events that have come by then.
                following, total = np.minimum(passed + 1, len(grid)), hazards.sum(axis=0).T
                so_far = _gained(self._hazards_by_cause(design[rows], times, since).sum(axis=0).T[1:], total[passed])
                whole = np.expm1(-_gained(total[following], total[passed]))
                share = np.minimum(np.divide(np.expm1(-so_far), whole, out=np.zeros(whole.shape), where=whole < 0), 1)
                values[:, rows] += share * (advance(following)[:, state] - values[:, rows])
        return values

    @staticmethod
    def _steps_by_cause(hazards: Floats) -> Floats:
        """Steps × causes × rows, from the result of `_hazards`."""
        return np.ascontiguousarray(_gained(hazards[..., 1:], hazards[..., :-1]).transpose(2, 0, 1))

    def _hazard_after(
        self, design: Design, times: Floats, given: Floats | None, cause: Any, of_survival: bool
    ) -> Floats:
        """Rows × times of one cause's hazard, gathered after each row's `given` time or else from the start."""
        return hazard_since(
            lambda rows, at: self._ask_backend("_cumulative_hazard", 0.0, rows, at, cause), design, times, given
        )

    def _step_times(self, until: float) -> Floats:
        times = self.training_.times
        if self.smooth:
            # Finer steps where events are sparse, and more for extrapolating. None depends on the times asked for.
            beyond = np.log(max(until / times[-1], 1)) / np.log(1.02) if times[-1] > 0 else 0
            times = np.union1d(times, times[-1] * np.append(np.linspace(0, 1, 129), 1.02 ** np.arange(beyond + 2)))
        return times[: np.searchsorted(times, until) + 1]

    def _hazards_by_cause(self, design: Design, times: Floats, given: Floats | None) -> Floats:
        """Causes × rows × (1 + times) of −log S, starting with 0."""
        hazards = np.zeros((len(self.causes_), len(design), len(times) + 1))
        for k, cause in enumerate(self.causes_):
            hazards[k, :, 1:] = self._hazard_after(design, times, given, cause, of_survival=True)
        return hazards


def _gained(after: Floats, before: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # Once survival is 0, both are infinite.
        return np.fmax(after - before, 0)


def require_all_causes(model: Model, y: Outcome) -> None:
    if y.competing:
        raise EstimandError(
            f"{type(model).__name__} needs all causes, because the chance of one depends on the others. Fit it "
            f"on y, not on y.for_cause({y.causes[0]!r}), and choose the cause when predicting."
        )
