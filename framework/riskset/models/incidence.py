"""Models of cumulative incidence."""

from typing import Any, ClassVar

import numpy as np

from riskset.curves.evaluator import Surfaces
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.refusals import recurrent_events_have_no_survival
from riskset.errors import EstimandError
from riskset.estimands import Estimand, Quantity
from riskset.models.base import Model
from riskset.models.hook_methods import not_written, placeholder
from riskset.models.inputs import inputs_of
from riskset.models.interface import Interface, at_own_time, refuse_impossible_given, require_all_causes
from riskset.numerics.arrays import Bools, Floats
from riskset.numerics.intervals import probability_interval

# A chance of being event-free that is this small is 0, but for rounding.
NOBODY = 1e-12


class IncidenceInterface(Interface):
    """Gives the backend's incidences. If they are joint, event-free survival is 1 less their sum."""

    def estimand_of(self, y: Outcome) -> Estimand:
        require_all_causes(self.model, y)
        if y.is_recurrent:
            raise recurrent_events_have_no_survival("a hazard model")
        return Estimand.CUMULATIVE_INCIDENCE

    def estimand_of_curves(self, quantity: Quantity) -> Estimand:
        if quantity is Quantity.INCIDENCE:
            return Estimand.CUMULATIVE_INCIDENCE
        return Estimand.CAUSE_SPECIFIC_HAZARD if len(self.model.causes_) > 1 else Estimand.HAZARD

    def refusal(self, quantity: Quantity) -> EstimandError | None:
        name = type(self.model).__name__
        if not quantity.is_probability:
            return EstimandError(
                f"{name} estimates cumulative incidence directly, which is no model of the {quantity}. Use "
                "predict_incidence, or fit rs.CauseSpecific(Cox()) for hazards."
            )
        if quantity is Quantity.SURVIVAL and not self.model.joint:
            return EstimandError(
                f"{name} fits the incidence of each cause on its own, so they may sum above 1 and leave no chance of "
                "being event-free. Use predict_incidence, or fit rs.CauseSpecific(Cox()) for event-free survival."
            )
        return None

    def values(self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None) -> Floats:
        def from_start(rows: Design, at: Floats) -> Floats:
            is_survival = quantity is Quantity.SURVIVAL
            return self._event_free(rows, at) if is_survival else self.ask("_incidence", 0.0, rows, at, cause)

        values = from_start(design, times)
        if given is None:
            return values
        if not self.model.joint:
            raise EstimandError(
                f"given= needs the chance of being event-free, and {type(self.model).__name__} models each cause on "
                "its own. Use rs.CauseSpecific(Cox()), or refit on the subjects still at risk at that time."
            )
        event_free = at_own_time(self._event_free, design, given)
        refuse_impossible_given(event_free <= NOBODY, design)
        if quantity is Quantity.INCIDENCE:
            values = values - at_own_time(from_start, design, given)[:, None]
        return np.clip(values / event_free[:, None], 0, 1)

    def gives_intervals(self, quantity: Quantity) -> bool:
        return quantity is Quantity.INCIDENCE and self.writes("_incidence_variance")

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
        if given is not None:
            raise EstimandError(
                f"{type(self.model).__name__} has no intervals for curves with given=. For those, fit "
                "rs.CauseSpecific(Cox()) or rs.CauseSpecific(KaplanMeier())."
            )
        se = np.sqrt(self.model._incidence_variance(inputs_of(self.model).for_backend(design), times, cause))
        lower, upper = probability_interval(values, se, level, self.model.interval_scale)
        return {"se": se, "lower": lower, "upper": upper}

    def has_ended(self, design: Design) -> Bools:
        if not self.model.joint:
            return np.zeros(len(design), dtype=bool)
        return self._event_free(design, self.model.training_.times[-1:])[:, 0] == 0

    def _event_free(self, design: Design, times: Floats) -> Floats:
        left = np.ones((len(design), len(times)))
        for cause in self.model.causes_:
            left -= self.ask("_incidence", 0.0, design, times, cause)
        return np.where(left <= NOBODY, 0, left)


class IncidenceModel(Model):
    """A model of the probability of each cause by each time. Write `_fit` and `_incidence`.

    If it fits each cause on its own, so that the incidences may sum above 1, set `joint = False`.

    Attributes:
        interval_scale: The scale on which intervals are symmetric, as `transform=` of `rs.kaplan_meier` names it.
    """

    interval_scale: ClassVar[str] = "log-log"

    __interface__ = IncidenceInterface

    @placeholder
    def _incidence(self, X: Any, times: Floats, cause: Any) -> Any:
        """Rows × rising times for the cause with that label in `y.causes`; or a pair, as for `HazardModel`."""
        raise not_written(self, "_incidence(X, times, cause)")

    @placeholder
    def _incidence_variance(self, X: Any, times: Floats, cause: Any) -> Floats:
        """Rows × times: the variance of `_incidence`. It gives the curves their intervals."""
        raise not_written(self, "_incidence_variance(X, times, cause)")
