"""The interface for models of cumulative incidence."""

from typing import Any, ClassVar

import numpy as np

from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.refusals import recurrent_events_have_no_survival
from riskset.errors import DataError, EstimandError
from riskset.estimands import Estimand, Quantity
from riskset.models.base import Model
from riskset.models.cause_specific import require_all_causes
from riskset.models.hazard import at_own_time
from riskset.numerics.arrays import Bools, Floats

NOBODY = 1e-12


class IncidenceModel(Model):
    """A model of the probability of each cause by each time. Write `_fit` and `_incidence`.

    Attributes:
        joint: Whether the causes are modelled together, so that their incidences sum to at most 1.
    """

    joint: ClassVar[bool] = True

    def _incidence(self, X: Any, times: Floats, cause: Any) -> Any:
        """Rows × sorted times for the cause with that label in `y.causes`; or a pair, as for `HazardModel`."""
        raise self._not_written("_incidence(X, times, cause)")

    def _estimand_of(self, y: Outcome) -> Estimand:
        require_all_causes(self, y)
        if y.is_recurrent:
            raise recurrent_events_have_no_survival("a hazard model")
        return Estimand.CUMULATIVE_INCIDENCE

    def _refuse_question(self, quantity: Quantity) -> None:
        if quantity is not Quantity.INCIDENCE:
            raise EstimandError(
                f"{type(self).__name__} estimates cumulative incidence directly, which is no model of "
                f"{quantity}. Use predict_incidence, or fit rs.CauseSpecific(Cox()) for hazards and "
                "event-free survival."
            )

    def _values_of_quantity(
        self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None
    ) -> Floats:
        values = self._ask_backend("_incidence", 0.0, design, times, cause)
        if given is None:
            return values
        if not self.joint:
            raise EstimandError(
                f"given= needs the chance of being event-free, and {type(self).__name__} models each cause on "
                "its own. Use rs.CauseSpecific(Cox()), or refit on the subjects still at risk at that time."
            )
        event_free = at_own_time(self._chance_of_no_event, design, given)
        if (impossible := event_free <= NOBODY).any():
            raise DataError(
                f"The model gives no chance of surviving to the given time in {design.table.name_rows(impossible)}."
            )
        start = at_own_time(lambda rows, at: self._ask_backend("_incidence", 0.0, rows, at, cause), design, given)
        return np.clip((values - start[:, None]) / event_free[:, None], 0, 1)

    def _chance_of_no_event(self, design: Design, times: Floats) -> Floats:
        return 1 - np.sum(
            [self._ask_backend("_incidence", 0.0, design, times, cause) for cause in self.causes_], axis=0
        )

    def _has_ended(self, design: Design) -> Bools:
        if not self.joint:
            return np.zeros(len(design), dtype=bool)
        return self._chance_of_no_event(design, self.training_.times[-1:])[:, 0] <= NOBODY
