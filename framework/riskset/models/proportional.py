"""Hazard models of the form h₀(t) exp(xβ)."""

from dataclasses import field
from typing import TYPE_CHECKING, Any

from riskset.data.design import Design
from riskset.models.hazard import HazardModel
from riskset.models.inputs import inputs_of
from riskset.models.partial_likelihood_model import PartialLikelihoodModel
from riskset.numerics.arrays import Floats
from riskset.regression.proportional_curves import ProportionalCurves
from riskset.storage import stored


@stored("riskset.proportional-hazards", ["curves_"])
class ProportionalHazards(PartialLikelihoodModel, HazardModel):
    """A hazard model whose `_fit` sets `curves_`, the coefficients with their baseline. All else follows from those."""

    if TYPE_CHECKING:
        curves_: ProportionalCurves = field(init=False)

    def linear_predictor(self, X: Any) -> Floats:
        """Xβ plus any offset, not centred."""
        return inputs_of(self).for_each_row(X, self.curves_.linear_predictor)

    def _risk(self, X: Design) -> Floats:
        return self.curves_.linear_predictor(X)

    def _cumulative_hazard(self, X: Design, times: Floats) -> Floats:
        return self.curves_.cumulative_hazard(X, times)

    def _hazard_since(self, X: Design, times: Floats, since: Floats | None) -> Floats:
        return self.curves_.cumulative_hazard(X, times, since)

    def _proportional_curves(self) -> ProportionalCurves:
        return self.curves_

    def _check_state(self) -> None:
        self.curves_.check_against(self.encoder_)

    def _drop_patients(self) -> None:
        self.curves_ = self.curves_.without_variance()
