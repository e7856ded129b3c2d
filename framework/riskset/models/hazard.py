"""The interface for models of one hazard."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.curves.curves import Curves
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.refusals import one_cause_is_no_probability, require_one_cause
from riskset.data.timeline import read_times
from riskset.errors import DataError
from riskset.estimands import Estimand, Quantity
from riskset.models.base import Model
from riskset.models.convergence import warn_if_not_converged
from riskset.numerics.arrays import Floats, row_blocks
from riskset.numerics.intervals import hazard_interval, probability_interval
from riskset.numerics.threads import map_in_threads

if TYPE_CHECKING:
    from riskset.regression.hazard_influence import HazardInfluence


class HazardModel(Model):
    """A model of the hazard of one event, or of one cause when fitted on `y.for_cause(k)`.

    Write `_fit`, and `_cumulative_hazard` or `_survival` or both. Optionally write `_risk(X)` for a risk score
    of your own, and `_hazard_variance` for intervals.
    """

    def predict_history(
        self, X: Any, starts: Any, times: Any = None, *, level: float | None = None, extend: bool = False
    ) -> Curves:
        """The curve of one subject whose predictors are row j of X from `starts[j]` on.

        It is survival from the first start or, where the fit gives no survival, the cumulative hazard. It is a
        probability only for a history that does not itself depend on being alive, such as a planned treatment.
        """
        only_hazard = self.training_.competing or self.training_.recurrent
        quantity = Quantity.CUMULATIVE_HAZARD if only_hazard else Quantity.SURVIVAL
        cause, starts = self._check_question(quantity, None, level), read_times(starts, "starts")
        design, complete = self._encode_complete_rows(X)
        warn_if_not_converged(self)
        if len(starts) != len(complete) or not complete.all() or (np.diff(starts) <= 0).any():
            raise DataError("A history needs complete rows of X, each with a start that is later than the one before.")
        grid = self.training_.times
        if self.smooth:
            grid = np.union1d(grid, starts if times is None else np.append(starts, read_times(times)))
        bounds, hazard = np.concatenate([[starts[0] or -np.inf], starts[1:], [np.inf]]), np.zeros((1, len(grid)))
        for j in range(len(design)):
            own, column = np.unique(np.minimum(grid, bounds[j + 1]), return_inverse=True)
            given = starts[[j]] if starts[j] else None
            hazard += self._hazard_after(design[j : j + 1], own, given, of_survival=not only_hazard)[:, column]
        end = self._follow_up(design)[-1:]
        curves = Curves(
            quantity=quantity,
            estimand=self.estimand_,
            cause=cause if self.training_.competing else None,
            times=grid,
            values=hazard if only_hazard else np.exp(-hazard),
            labels=("history",),
            end=np.array([np.inf]) if extend else end,
            given=starts[:1] if starts[0] else None,
            level=level,
        )
        if level is not None:
            curves = hazard_intervals(
                curves, np.sqrt(np.maximum(self._history_variance(design, bounds, grid), 0))[None], level
            )
        return curves if times is None else curves.select(times)

    def _hazard_influence(self, X: Any, y: Outcome) -> "HazardInfluence | None":
        """Given the user's training table again, each row's influence on the hazard; None if it is not known."""
        return None

    def _history_variance(self, X: Design, bounds: Floats, times: Floats) -> Floats:
        raise self._has_no_intervals()

    def _cumulative_hazard(self, X: Any, times: Floats) -> Any:
        """Rows × sorted times; or a pair of the model's own times and rows × those times."""
        raise self._not_written("_cumulative_hazard(X, times) or _survival(X, times)")

    def _survival(self, X: Any, times: Floats) -> Any:
        """As `_cumulative_hazard`. Without it, survival is exp(−cumulative hazard)."""
        raise self._not_written("_survival(X, times)")

    def _hazard_variance(self, X: Any, times: Floats, since: Floats | None, of_survival: bool) -> Floats:
        """Rows × times: the variance of the hazard gathered after each row's `since`, or else from the start.

        With `of_survival` it is the variance of −log S, which differs only for a model with its own `_survival`.
        """
        raise self._has_no_intervals()

    def _estimand_of(self, y: Outcome) -> Estimand:
        require_one_cause(y, "{y}", self._incidence_call())
        return Estimand.CAUSE_SPECIFIC_HAZARD if y.competing else Estimand.HAZARD

    def _incidence_call(self) -> str:
        return f"rs.CauseSpecific({type(self).__name__}()).fit(X, y)"

    def _refuse_question(self, quantity: Quantity) -> None:
        if self.training_.competing and quantity is not Quantity.CUMULATIVE_HAZARD:
            raise one_cause_is_no_probability(self.causes_[0], self.training_.competing, self._incidence_call())
        super()._refuse_question(quantity)

    def _checked_hazard(self, design: Design, times: Floats, of_survival: bool) -> Floats:
        """−log S if `of_survival`, else H. Each stands in for the other where the backend has only one."""
        if self.writes("_survival") and (of_survival or not self.writes("_cumulative_hazard")):
            with np.errstate(divide="ignore"):
                return 0.0 - np.log(np.maximum(self._ask_backend("_survival", 1.0, design, times), 0))
        return self._ask_backend("_cumulative_hazard", 0.0, design, times)

    def _hazard_after(self, design: Design, times: Floats, given: Floats | None, of_survival: bool) -> Floats:
        """`_checked_hazard`, counting only what is gathered after each row's `given` time.

        This takes a difference. A model whose late hazard can be lost in the rounding of its early one sums it instead.
        """
        return hazard_since(partial(self._checked_hazard, of_survival=of_survival), design, times, given)

    def _values_of_quantity(
        self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None
    ) -> Floats:
        if quantity is Quantity.SURVIVAL and given is None and self.writes("_survival"):
            return self._ask_backend("_survival", 1.0, design, times)
        of_survival = quantity is not Quantity.CUMULATIVE_HAZARD
        hazard = self._hazard_after(design, times, given, of_survival)
        if quantity is Quantity.CUMULATIVE_HAZARD:
            return hazard
        result = np.empty(hazard.shape)

        def convert(rows: slice) -> None:
            part = np.negative(hazard[rows], out=result[rows])
            np.exp(part, out=part) if quantity is Quantity.SURVIVAL else np.subtract(
                0.0, np.expm1(part, out=part), out=part
            )

        map_in_threads(convert, row_blocks(len(hazard), len(times), 2**18))
        return result

    def _with_intervals(self, curves: Curves, design: Design, level: float) -> Curves:
        of_survival = curves.quantity is not Quantity.CUMULATIVE_HAZARD
        variance = self._hazard_variance(self._input_for_backend(design), curves.times, curves.given, of_survival)
        return hazard_intervals(curves, np.sqrt(variance), level)


def hazard_intervals(curves: Curves, se: Floats, level: float) -> Curves:
    """Add intervals from the standard error of the cumulative hazard, on the log scale as in R."""
    if curves.quantity is Quantity.CUMULATIVE_HAZARD:
        lower, upper = hazard_interval(curves.values, se, level, "log")
        return replace(curves, se=se, lower=lower, upper=upper)
    survival = curves.values if curves.quantity is Quantity.SURVIVAL else 1 - curves.values
    se = np.where(survival > 0, se, np.nan)
    se *= survival
    lower, upper = probability_interval(survival, se, level, "log")
    if curves.quantity is Quantity.INCIDENCE:
        lower, upper = 1 - upper, 1 - lower
    return replace(curves, se=se, lower=lower, upper=upper)


def hazard_since(
    cumulative: Callable[[Design, Floats], Floats], design: Design, times: Floats, given: Floats | None
) -> Floats:
    """Rows × times: the hazard gathered after each row's `given` time."""
    if given is None:
        return cumulative(design, times)
    start = at_own_time(cumulative, design, given)
    if (impossible := np.isinf(start)).any():
        raise DataError(
            f"The model gives no chance of surviving to the given time in {design.table.name_rows(impossible)}."
        )
    return np.maximum(cumulative(design, times) - start[:, None], 0)


def at_own_time(curve: Callable[[Design, Floats], Floats], design: Design, own: Floats) -> Floats:
    """Each row's curve at that row's own time, without a rows × rows array."""
    order, values = np.argsort(own), np.empty(len(own))
    for block in row_blocks(len(own), min(len(np.unique(own)), 512), 512 * 512):
        rows = order[block]
        times, column = np.unique(own[rows], return_inverse=True)
        values[rows] = curve(design[rows], times)[np.arange(len(rows)), column]
    return values
