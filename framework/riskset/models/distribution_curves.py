"""The curves of a model whose fit is a distribution for each row, with intervals by the delta method."""

from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from riskset.curves.evaluator import Surfaces
from riskset.data.design import Design
from riskset.data.encoding import Encoder
from riskset.errors import EstimandError
from riskset.estimands import Quantity
from riskset.models.hazard import HazardInterface, HazardModel, from_hazard
from riskset.models.interface import refuse_impossible_given
from riskset.models.second_formula import TwoFormulaInputs
from riskset.numerics.arrays import Bools, Floats
from riskset.numerics.intervals import hazard_interval
from riskset.regression.full_likelihood.distributions import Distributions
from riskset.regression.full_likelihood.estimates import LikelihoodEstimates
from riskset.regression.full_likelihood.family import Family
from riskset.regression.full_likelihood.layout import ColumnsByParameter
from riskset.storage import stored


class DistributionInterface(HazardInterface):
    """Intervals are normal in the log of the hazard or the cumulative hazard, so those of survival stay in (0, 1)."""

    def parameter_covariance(self) -> Floats | None:
        covariance = self.model.estimates_.covariance
        return covariance if np.isfinite(covariance).all() else None

    def moved(self, design: Any, step: Floats) -> Design:
        return replace(design, step=step if design.step is None else design.step + step)

    def is_possible(self, design: Design) -> bool:
        return not self.model.has_negative_hazard(design).any()

    def gives_intervals(self, quantity: Quantity) -> bool:
        return self.parameter_covariance() is not None

    def no_intervals(self, quantity: Quantity) -> EstimandError:
        return EstimandError(f"This fit has no standard errors. {self.model.estimates_.why_not_converged}")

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
        if quantity.is_probability:
            hazard = self.hazard(design, times, given, of_survival=True)
            of_hazard = self.intervals(Quantity.CUMULATIVE_HAZARD, design, times, cause, given, hazard, level)
            ends = [from_hazard(quantity, of_hazard[name]) for name in ("lower", "upper")]
            lower, upper = ends[::-1] if quantity is Quantity.SURVIVAL else ends
            return {"se": of_hazard["se"] * np.exp(-hazard), "lower": lower, "upper": upper}
        se = self.delta_error(quantity, design, times, cause, given)
        lower, upper = hazard_interval(values, se, level, "log")
        return {"se": se, "lower": lower, "upper": upper}

    def values_by_row(
        self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None
    ) -> Floats:
        if quantity is Quantity.HAZARD and self.has_shortcut("_hazard_rate"):
            return self.model._hazard_rate(design, times)
        return super().values_by_row(quantity, design, times, cause, given)

    def mean_time(self, design: Design) -> Floats:
        if not self.has_shortcut("_hazard_since"):  # A subclass has changed the curves.
            return super().mean_time(design)
        return self.model.distributions_.mean(design, self.model.columns_of(design))

    def risk(self, design: Design, cause: Any) -> Floats:
        """Where predictors act on more than the location, curves can cross, and the location does not rank them."""
        if any(len(centre) for centre in self.model.distributions_.layout.centres[1:]):
            return self.mean_incidence(design, cause)
        return super().risk(design, cause)


@stored("riskset.distribution-curves", ["distributions_", "estimates_", "second_encoder_"])
class DistributionCurves(HazardModel):
    """The half of `FullLikelihoodModel` that predicts.

    Attributes:
        distributions_: The families and the estimates θ.
        estimates_: Their covariance, the log likelihood and the like.
    """

    smooth: ClassVar[bool] = True
    uses_design: ClassVar[bool] = True

    __inputs__ = TwoFormulaInputs
    __interface__ = DistributionInterface

    if TYPE_CHECKING:
        distributions_: Distributions = field(init=False)
        estimates_: LikelihoodEstimates = field(init=False)
        second_encoder_: Encoder | None = field(init=False)

    # For authors.

    @property
    def second_formula(self) -> str | None:
        """A further formula of the model. Its columns then come with each design, as `X.second`."""
        return None

    def columns_by_parameter(self, X: Design, family: Family) -> ColumnsByParameter:
        """For each of the family's parameters, rows × the columns that act on it. The first is `X.matrix`."""
        raise NotImplementedError

    def columns_of(self, X: Design) -> ColumnsByParameter:
        """`columns_by_parameter`, for the family of the fit."""
        return self.columns_by_parameter(X, self.distributions_.families[0])

    def has_negative_hazard(self, X: Design) -> Bools:
        """Mark the rows whose parameters give no valid distribution. Most families have no such parameters."""
        return np.zeros(len(X), dtype=bool)

    def check_new_rows(self, X: Design) -> None:
        """Raise `DataError` for rows to which the fit gives no valid distribution."""

    def _cumulative_hazard(self, X: Design, times: Floats) -> Floats:
        return self.distributions_.cumulative_hazard(X, self.columns_of(X), times)

    def _hazard_rate(self, X: Design, times: Floats) -> Floats:
        return self.distributions_.hazard(X, self.columns_of(X), times)

    def _hazard_since(self, X: Design, times: Floats, since: Floats | None) -> Floats:
        if since is None:
            return self._cumulative_hazard(X, times)
        start = self._cumulative_hazard(X, since[:, None])
        refuse_impossible_given(np.isinf(start[:, 0]), X)
        return np.where(times > since[:, None], np.maximum(self._cumulative_hazard(X, times) - start, 0), 0)

    def _risk(self, X: Design) -> Floats:
        fitted = self.distributions_
        location = X.matrix @ fitted.estimates[fitted.layout.slopes(0)] + (0 if X.offset is None else X.offset)
        return -location if fitted.families[0].delays_events else location

    def _check_state(self) -> None:
        layout, estimates = self.distributions_.layout, self.estimates_
        if layout.strata != max(len(self.encoder_.strata_levels), 1) or len(layout.centres[0]) != len(self.columns_):
            raise ValueError("the estimates do not match the strata and the columns")
        if estimates.covariance.shape != (len(layout),) * 2 or estimates.estimable.shape != (len(layout),):
            raise ValueError("the covariance does not match the estimates")
