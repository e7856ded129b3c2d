"""Models of every cause's hazard, from which event-free survival and the incidences follow."""

from functools import partial
from typing import Any

import numpy as np

from riskset.counting.smooth_hazards import panel_edges
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.estimands import Estimand, Quantity
from riskset.models.base import Model
from riskset.models.hazard import hazard_since
from riskset.models.hook_methods import not_written, placeholder
from riskset.models.inputs import inputs_of
from riskset.models.interface import Interface, require_all_causes
from riskset.models.smooth_incidence import SmoothIncidence
from riskset.numerics.arrays import Floats, Ints, row_blocks, rows_by_value
from riskset.numerics.differences import derivative
from riskset.numerics.threads import map_in_threads


class CauseSpecificInterface(Interface):
    """Takes the causes' hazards through the product integral. State 0 is event-free, and state k is cause k."""

    def estimand_of(self, y: Outcome) -> Estimand:
        require_all_causes(self.model, y)
        return Estimand.CAUSE_SPECIFIC_HAZARD if len(y.causes) > 1 else Estimand.HAZARD

    def values(self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None) -> Floats:
        if quantity is Quantity.HAZARD:
            return self.hazard_rate(design, times, cause)
        if quantity is Quantity.CUMULATIVE_HAZARD:
            return self.hazard(design, times, given, cause, of_survival=False)
        if quantity is Quantity.SURVIVAL and self.model.smooth:
            return np.exp(-sum(self.hazard(design, times, given, each, True) for each in self.model.causes_))
        state, grid = self.number_of_state(quantity, cause), self.step_times(design, times[-1])
        values = self._on_grid(design, state, grid, times, given)
        # A backend shows a grid of its own only by answering, and its steps belong where it puts them.
        if self.own_grids(design) and not np.array_equal(finer := self.step_times(design, times[-1]), grid):
            return self._on_grid(design, state, finer, times, given)
        return values

    def _on_grid(self, design: Design, state: int, grid: Floats, times: Floats, given: Floats | None) -> Floats:
        if self.smooth_causes:
            return SmoothIncidence(self, grid[grid <= times[-1]]).values(design, state, times, given)
        values = np.empty((len(design), len(times)))
        for group in self._rows_by_baseline(design):
            since = None if given is None else given[group]
            values[group] = self._state_values(design[group], state, grid, times, since).T
        return values

    def is_step(self, quantity: Quantity, cause: Any) -> bool:
        return not self.smooth_causes if quantity.is_probability else cause not in self.smooth_causes

    # What a model made of other models does in its own way.

    @property
    def smooth_causes(self) -> tuple[Any, ...]:
        """The causes whose hazards are not steps."""
        return self.model.causes_ if inputs_of(self.model).has_smooth_curves else ()

    def hazard(self, design: Design, times: Floats, given: Floats | None, cause: Any, of_survival: bool) -> Floats:
        """One cause's hazard, gathered after each row's `given` time or else from the start."""
        return hazard_since(lambda rows, at: self.ask("_cumulative_hazard", 0.0, rows, at, cause), design, times, given)

    def hazard_rate(self, design: Design, times: Floats, cause: Any) -> Floats:
        if self.has_shortcut("_hazard_rate"):
            return self.ask("_hazard_rate", 0.0, design, times, cause)
        cumulative = partial(self.hazard, design, given=None, cause=cause, of_survival=False)
        return derivative(cumulative, times, self.model.training_.times[-1])

    @property
    def is_exponential(self) -> bool:
        """Whether the causes compete throughout a step, as they do in continuous time."""
        return bool(self.model.smooth)

    def proportional_factors(self, design: Design, grid: Floats) -> tuple[Floats, Floats] | None:
        """If all hazards are proportional: the baselines' steps × causes × 1, and the risks, causes × rows."""
        return None

    # The step from hazards to probabilities.

    def number_of_state(self, quantity: Quantity, cause: Any) -> int:
        return 0 if quantity is Quantity.SURVIVAL else self.model.causes_.index(cause) + 1

    def step_times(self, design: Design, until: float) -> Floats:
        """The grid of the product integral, up to its first time at or after `until`. No time asked for changes it."""
        times = self.model.training_.times
        if self.smooth_causes:
            edges = panel_edges(times[-1] or 1.0, until)
            times = edges if self.model.smooth else np.union1d(edges, times)
        if own_grids := self.own_grids(design):
            times = np.unique(np.concatenate([times, *own_grids]))
        return times[: np.searchsorted(times, until) + 1]

    def hazards_by_cause(self, design: Design, times: Floats, given: Floats | None) -> Floats:
        """Causes × rows × (1 + times) of −log S, starting with 0."""
        hazards = np.zeros((len(self.model.causes_), len(design), len(times) + 1))
        for k, cause in enumerate(self.model.causes_):
            hazards[k, :, 1:] = self.hazard(design, times, given, cause, of_survival=True)
        return hazards

    def _state_values(self, design: Design, state: int, grid: Floats, times: Floats, given: Floats | None) -> Floats:
        """Times × rows of one state's probability, from step hazards. The cost is rows × steps, taken in blocks."""
        from riskset.counting.product_integral import step_through

        passed, exponential = np.searchsorted(grid, times, side="right"), self.is_exponential
        if (given is None or np.ptp(given) == 0) and (factors := self.proportional_factors(design, grid)):
            steps, risks = factors
            steps[: 0 if given is None else np.searchsorted(grid, given[0], side="right")] = 0
            parts = map_in_threads(
                lambda rows: step_through(steps, risks[:, rows].copy(), exponential, passed)[:, state],
                row_blocks(len(design), 1, 256),
            )
            return np.concatenate(parts, axis=1)

        values = np.empty((len(times), len(design)))
        for rows in row_blocks(len(design), (len(grid) + len(times)) * len(self.model.causes_), 2**20):
            since = None if given is None else given[rows]
            hazards = self.hazards_by_cause(design[rows], grid, since)
            states = step_through(steps_by_cause(hazards), np.ones(hazards.shape[:2]), exponential, passed)
            values[:, rows] = states[:, state]
        return values

    def _rows_by_baseline(self, design: Design) -> list[Ints]:
        """The rows, split so that those with the same baselines stay together."""
        strata = inputs_of(self.model).strata(design)
        if strata is None or len(design) == 0:
            return [np.arange(len(design))] if len(design) else []
        return [rows for _, rows in rows_by_value(strata)]


class CauseSpecificModel(Model):
    """A model of the hazards of all causes at once. Write `_fit` and `_cumulative_hazard`.

    Event-free survival and the incidences are derived from the hazards. They sum to 1, and do not depend on
    which times are asked for.
    """

    __interface__ = CauseSpecificInterface

    @placeholder
    def _cumulative_hazard(self, X: Any, times: Floats, cause: Any) -> Any:
        """Rows × rising times for the cause with that label in `y.causes`; or a pair, as for `HazardModel`."""
        raise not_written(self, "_cumulative_hazard(X, times, cause)")

    @placeholder
    def _hazard_rate(self, X: Any, times: Floats, cause: Any) -> Any:
        """For a smooth model, that cause's hazard rate. Without it, its cumulative hazard is differentiated."""
        raise not_written(self, "_hazard_rate(X, times, cause)")


def steps_by_cause(hazards: Floats) -> Floats:
    """Steps × causes × rows, from the result of `hazards_by_cause`."""
    with np.errstate(invalid="ignore"):  # Once survival is 0, the hazards are infinite.
        return np.ascontiguousarray(np.fmax(np.diff(hazards), 0).transpose(2, 0, 1))
