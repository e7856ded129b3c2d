"""Models of one hazard."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from riskset.curves.curves import Curves
from riskset.curves.evaluator import Surfaces
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.refusals import one_cause_is_no_probability, require_one_cause
from riskset.errors import EstimandError
from riskset.estimands import Estimand, Quantity
from riskset.models.base import Model
from riskset.models.history import predict_history
from riskset.models.hook_methods import not_written, placeholder
from riskset.models.inputs import inputs_of
from riskset.models.interface import Interface, at_own_time, refuse_impossible_given
from riskset.models.returned_values import checked_array
from riskset.numerics.arrays import Floats, row_blocks
from riskset.numerics.differences import derivative
from riskset.numerics.intervals import hazard_interval, probability_interval
from riskset.numerics.threads import map_in_threads
from riskset.regression.hazard_influence import HazardInfluence
from riskset.regression.proportional_curves import ProportionalCurves


class HazardInterface(Interface):
    """Derives survival, incidence and the hazard rate from a cumulative hazard, or that from survival.

    A model may estimate survival apart from the cumulative hazard, as Kaplan-Meier differs from Nelson-Aalen. So
    `of_survival` says whether −log S is meant, or H.
    """

    def estimand_of(self, y: Outcome) -> Estimand:
        require_one_cause(y, "{y}", self._incidence_call)
        return Estimand.CAUSE_SPECIFIC_HAZARD if y.competing else Estimand.HAZARD

    def refusal(self, quantity: Quantity) -> EstimandError | None:
        training = self.model.training_
        if training.competing and quantity.is_probability:
            return one_cause_is_no_probability(self.model.causes_[0], training.competing, self._incidence_call)
        return super().refusal(quantity)

    def values(self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None) -> Floats:
        if quantity is Quantity.HAZARD:
            if self.has_shortcut("_hazard_rate"):
                return self.ask("_hazard_rate", 0.0, design, times)
            return derivative(partial(self._from_start, design), times, self.model.training_.times[-1])
        if quantity is Quantity.SURVIVAL and given is None and self.writes("_survival"):
            return self.ask("_survival", 1.0, design, times)
        return from_hazard(quantity, self.hazard(design, times, given, quantity.is_probability))

    def values_by_row(
        self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None
    ) -> Floats:
        if quantity is Quantity.HAZARD or not self.has_shortcut("_hazard_since"):
            return super().values_by_row(quantity, design, times, cause, given)
        return from_hazard(quantity, self._ask_since(design, times, given))

    def hazard(self, design: Design, times: Floats, given: Floats | None, of_survival: bool) -> Floats:
        """The hazard gathered after each row's `given` time, or else from the start."""
        if given is not None and self.has_shortcut("_hazard_since"):
            return self._ask_since(design, times, given)
        return hazard_since(partial(self._from_start, of_survival=of_survival), design, times, given)

    def gives_intervals(self, quantity: Quantity) -> bool:
        return self.writes("_hazard_variance") and quantity is not Quantity.HAZARD

    def intervals(
        self,
        quantity: Quantity,
        design: Design,
        times: Floats,
        cause: Any,
        given: Floats | None,
        values: Floats,
        level: float,
    ) -> Surfaces:
        X = inputs_of(self.model).for_backend(design)
        variance = self.model._hazard_variance(X, times, given, quantity.is_probability)
        return intervals_from_hazard(quantity, values, np.sqrt(variance), level)

    def history_intervals(
        self, quantity: Quantity, design: Design, bounds: Floats, times: Floats, values: Floats, level: float
    ) -> Surfaces:
        if not self.writes("_history_variance"):
            raise self.no_intervals(quantity)
        variance = self.model._history_variance(inputs_of(self.model).for_backend(design), bounds, times)
        return intervals_from_hazard(quantity, values, np.sqrt(variance)[None], level)

    def influence(self, X: Any, y: Outcome) -> HazardInfluence | None:
        """Each training row's influence on the hazard, if the model knows it."""
        return self.model._hazard_influence(X, y) if self.writes("_hazard_influence") else None

    def proportional_curves(self) -> ProportionalCurves | None:
        return self.model._proportional_curves() if self.has_shortcut("_proportional_curves") else None

    @property
    def _incidence_call(self) -> str:
        return f"rs.CauseSpecific({type(self.model).__name__}()).fit(X, y)"

    def _from_start(self, design: Design, times: Floats, of_survival: bool = False) -> Floats:
        if self.writes("_survival") and (of_survival or not self.writes("_cumulative_hazard")):
            with np.errstate(divide="ignore"):
                return 0.0 - np.log(np.maximum(self.ask("_survival", 1.0, design, times), 0))
        return self.ask("_cumulative_hazard", 0.0, design, times)

    def _ask_since(self, design: Design, times: Floats, since: Floats | None) -> Floats:
        shape = (len(design), times.shape[-1])
        if len(design) == 0:
            return np.empty(shape)
        answer = self.model._hazard_since(inputs_of(self.model).for_backend(design), times, since)
        return checked_array(answer, shape, f"{type(self.model).__name__}._hazard_since")


class HazardModel(Model):
    """A model of the hazard of one event, or of one cause when fitted on `y.for_cause(k)`.

    Write `_fit`, and `_cumulative_hazard` or `_survival` or both. The other methods here are optional.
    """

    __interface__ = HazardInterface

    def predict_history(
        self, X: Any, starts: Any, times: Any = None, *, level: float | None = None, extend: bool = False
    ) -> Curves:
        """The curve of one subject whose predictors are row j of X from `starts[j]` on.

        It is survival from the first start or, where the fit gives no survival, the cumulative hazard. It is a
        probability only for a history that does not itself depend on being alive, such as a planned treatment.
        """
        return predict_history(self, X, starts, times, level, extend)

    @placeholder
    def _cumulative_hazard(self, X: Any, times: Floats) -> Any:
        """H(t | x) as rows × rising times; or a pair of the model's own times and rows × those times.

        A step curve that jumps at other times than the training event times must return such a pair.
        """
        raise not_written(self, "_cumulative_hazard(X, times) or _survival(X, times)")

    @placeholder
    def _survival(self, X: Any, times: Floats) -> Any:
        """S(t | x), in the form of `_cumulative_hazard`. Without it, survival is exp(−H)."""
        raise not_written(self, "_survival(X, times)")

    @placeholder
    def _hazard_rate(self, X: Any, times: Floats) -> Any:
        """For a smooth model, h(t | x) as rows × rising times. Without it, H is differentiated numerically."""
        raise not_written(self, "_hazard_rate(X, times)")

    @placeholder
    def _hazard_since(self, X: Any, times: Floats, since: Floats | None) -> Floats:
        """The hazard gathered in (since, t], or 0 where t comes first. It is a shortcut for H(t) − H(since).

        `since` has a time for each row, or is None for the start. `times` rise and are common to all rows, or are
        rows × m of each row's own. The answer is rows × m. Write it only if survival is exp(−H).
        """
        raise not_written(self, "_hazard_since(X, times, since)")

    @placeholder
    def _hazard_variance(self, X: Any, times: Floats, since: Floats | None, of_survival: bool) -> Floats:
        """Rows × times: the variance of the hazard gathered after each row's `since`, or else from the start.

        It gives the curves their intervals. With `of_survival` it is the variance of −log S, which differs only for a
        model with its own `_survival`.
        """
        raise not_written(self, "_hazard_variance(X, times, since, of_survival)")

    @placeholder
    def _history_variance(self, X: Any, bounds: Floats, times: Floats) -> Floats:
        """For each time, the variance of one subject's hazard, whose row j of X holds in (bounds[j], bounds[j + 1]]."""
        raise not_written(self, "_history_variance(X, bounds, times)")

    @placeholder
    def _hazard_influence(self, X: Any, y: Outcome) -> HazardInfluence | None:
        """Given the user's training table again, each row's influence on the hazard: intervals for `CauseSpecific`."""
        raise not_written(self, "_hazard_influence(X, y)")

    @placeholder
    def _proportional_curves(self) -> ProportionalCurves:
        """The fit as a baseline and coefficients, if it is of that form. `CauseSpecific` is then much quicker."""
        raise not_written(self, "_proportional_curves()")


def hazard_since(
    cumulative: Callable[[Design, Floats], Floats], design: Design, times: Floats, given: Floats | None
) -> Floats:
    """Rows × times: H(t) − H(given), and 0 until `given`."""
    if given is None:
        return cumulative(design, times)
    start = at_own_time(cumulative, design, given)
    refuse_impossible_given(np.isinf(start), design)
    return np.maximum(cumulative(design, times) - start[:, None], 0)


def from_hazard(quantity: Quantity, hazard: Floats) -> Floats:
    """H itself, survival exp(−H), or the incidence 1 − exp(−H)."""
    if not quantity.is_probability:
        return hazard
    result = np.empty(hazard.shape)

    def convert(rows: slice) -> None:
        part = np.negative(hazard[rows], out=result[rows])
        if quantity is Quantity.SURVIVAL:
            np.exp(part, out=part)
        else:
            np.subtract(0.0, np.expm1(part, out=part), out=part)

    map_in_threads(convert, row_blocks(len(hazard), hazard.shape[1], 2**18))
    return result


def intervals_from_hazard(quantity: Quantity, values: Floats, se: Floats, level: float) -> Surfaces:
    """Errors and intervals from the standard error of the cumulative hazard, on the log scale as in R."""
    if not quantity.is_probability:
        lower, upper = hazard_interval(values, se, level, "log")
        return {"se": se, "lower": lower, "upper": upper}
    survival = values if quantity is Quantity.SURVIVAL else 1 - values
    se = np.where(survival > 0, se, np.nan) * survival
    lower, upper = probability_interval(survival, se, level, "log")
    if quantity is Quantity.INCIDENCE:
        lower, upper = 1 - upper, 1 - lower
    return {"se": se, "lower": lower, "upper": upper}
