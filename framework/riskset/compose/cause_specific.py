"""Any hazard model, fitted once for each cause."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from riskset.compose.incidence_errors import joint_covariance, standard_errors
from riskset.curves.evaluator import Surfaces
from riskset.data.columns import plain
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.errors import DataError, EstimandError, check_choice, listing
from riskset.estimands import Quantity, Supports
from riskset.models.base import Model
from riskset.models.capabilities import Capabilities
from riskset.models.cause_specific import CauseSpecificInterface, CauseSpecificModel
from riskset.models.composed import ComposedModel
from riskset.models.hazard import HazardInterface, HazardModel
from riskset.models.inputs import inputs_of
from riskset.models.interface import interface_of
from riskset.numerics.arrays import Floats, sum_by
from riskset.numerics.intervals import probability_interval
from riskset.regression.coefficients import side_by_side
from riskset.regression.hazard_influence import HazardInfluence, StepInfluence
from riskset.storage import stored

if TYPE_CHECKING:
    import pandas as pd


class NoEvents(HazardModel):
    """Stands in for a cause that never occurs in the training rows."""

    supports = Supports.WEIGHTS | Supports.ENTRY
    ignores_predictors = True
    smooth = True

    def _fit(self, X: Floats, y: Outcome) -> None:
        """A hazard of 0 has nothing to learn."""

    def _cumulative_hazard(self, X: Floats, times: Floats) -> Floats:
        return np.zeros((len(X), len(times)))

    def _hazard_variance(self, X: Floats, times: Floats, since: Floats | None, of_survival: bool) -> Floats:
        return np.zeros((len(X), len(times)))


class PerCauseInterface(CauseSpecificInterface):
    """Takes each cause's hazard from that cause's own model. Every `design` here is a `PartDesigns`."""

    def hazard(self, design: Any, times: Floats, given: Floats | None, cause: Any, of_survival: bool) -> Floats:
        part = design.parts[cause]
        return part.interface.hazard(part.design, times, given, of_survival)

    def values_by_row(self, quantity: Quantity, design: Any, times: Floats, cause: Any, given: Floats | None) -> Floats:
        if quantity is not Quantity.SURVIVAL or not self.model.smooth:
            return super().values_by_row(quantity, design, times, cause, given)
        parts = design.parts.values()
        return np.prod([part.interface.values_by_row(quantity, part.design, times, None, given) for part in parts], 0)

    def hazard_rate(self, design: Any, times: Floats, cause: Any) -> Floats:
        part = design.parts[cause]
        return part.interface.values(Quantity.HAZARD, part.design, times, cause, None)

    @property
    def smooth_causes(self) -> tuple[Any, ...]:
        if self.model.smooth:
            return tuple(self.model.causes_)
        occurring = {cause: part for cause, part in self.model.models_.items() if not isinstance(part, NoEvents)}
        return tuple(cause for cause, part in occurring.items() if inputs_of(part).has_smooth_curves)

    @property
    def is_exponential(self) -> bool:
        return bool(self.model.smooth or self.model.steps == "exponential")

    def proportional_factors(self, design: Any, grid: Floats) -> tuple[Floats, Floats] | None:
        risks, steps = np.ones((len(design.parts), len(design))), np.zeros((len(grid), len(design.parts), 1))
        for k, part in enumerate(design.parts.values()):
            if part.model.ignores_predictors:
                with np.errstate(invalid="ignore"):
                    shared = part.interface.hazard(part.design[:1], grid, None, of_survival=True)[0]
                    steps[:, k, 0] = np.fmax(np.diff(shared, prepend=0), 0)
                continue
            if (curves := part.interface.proportional_curves()) is None:
                return None
            baseline, stratum = curves.baseline, 0 if part.design.strata is None else part.design.strata[0]
            risks[k] = baseline.relative_risk(curves.centred_predictor(part.design))
            position = np.searchsorted(grid, baseline.steps.times[baseline.steps.of(stratum)])
            steps[:, k, 0] = sum_by(position, baseline.hazard_jumps(stratum), len(grid) + 1)[:-1]
        return steps, risks

    def parameter_covariance(self) -> Floats | None:
        return self.model.parameter_covariance_

    def moved(self, design: Any, step: Floats) -> Design:
        """Each part takes its own stretch of the step, in the order of the causes."""
        parts = dict(design.parts)
        for cause, part in design.parts.items():
            if not isinstance(part.model, NoEvents):
                own, step = np.split(step, [len(part.interface.parameter_covariance())], axis=-1)
                parts[cause] = replace(part, design=part.interface.moved(part.design, own))
        return replace(design, parts=parts)

    def is_possible(self, design: Any) -> bool:
        return all(part.interface.is_possible(part.design) for part in design.parts.values())

    def mean_time(self, design: Any) -> Floats:
        means = [part.interface.mean_time(part.design) for part in design.parts.values()]
        return means[0] if len(means) == 1 else super().mean_time(design)

    def gives_intervals(self, quantity: Quantity) -> bool:
        if quantity.is_probability:
            has_influences = self.model.influences_ is not None and not self.smooth_causes
            return has_influences or self.parameter_covariance() is not None
        parts = [part for part in self.model.models_.values() if not isinstance(part, NoEvents)]
        return all(interface_of(part).gives_intervals(quantity) for part in parts)

    def no_intervals(self, quantity: Quantity) -> EstimandError:
        if not quantity.is_probability:
            interfaces = map(interface_of, self.model.models_.values())
            return next(each for each in interfaces if not each.gives_intervals(quantity)).no_intervals(quantity)
        return EstimandError(
            "level= needs each training row's influence on the hazards, and this fit has none: one of its models "
            "gives none, or it was fitted or saved without intervals=True. The models must all be Cox or Kaplan-Meier, "
            "or else all be parametric."
        )

    def intervals(
        self,
        quantity: Quantity,
        design: Any,
        times: Floats,
        cause: Any,
        given: Floats | None,
        values: Floats,
        level: float,
    ) -> Surfaces:
        if not quantity.is_probability:
            part = design.parts[cause]
            return part.interface.intervals(quantity, part.design, times, cause, given, values, level)
        if self.parameter_covariance() is None:
            se = standard_errors(self, self.number_of_state(quantity, cause), design, times, given)
        else:
            se = self.delta_error(quantity, design, times, cause, given)
        lower, upper = probability_interval(values, se, level, "log-log")
        return {"se": se, "lower": lower, "upper": upper}

    def capabilities(self) -> Capabilities:
        parts = [part.capabilities for part in self.model.current_parts.values() if not isinstance(part, NoEvents)]
        is_tabulated = bool(parts) and all(part.coefficients and part.summary for part in parts)
        return replace(super().capabilities(), summary=is_tabulated)


@stored(
    "riskset.cause-specific",
    ["influences_", "clusters_", "parameter_covariance_"],
    upgrades=[lambda fields: fields | {"parameter_covariance_": None}],
)
class CauseSpecific(ComposedModel, CauseSpecificModel):
    """A competing-risks model made of hazard models: `CauseSpecific(Cox())` or `CauseSpecific({1: Cox(), 2: ...})`.

    `formula`, `strata`, `offset` and `missing` may be set here for all causes, or on the models themselves.

    Args:
        steps: How hazard steps at one time become chances. By default, "separate", cause k has 1 − Sₖ(t) / Sₖ(t−),
            which over Kaplan-Meier gives Aalen-Johansen. "exponential" is R's matrix exponential. They differ only
            where causes share an event time.
        intervals: Keep each training row's influence on the hazards, which `level=` needs.

    Attributes:
        models_: The fitted hazard model of each cause.
    """

    model: HazardModel | Mapping[Any, HazardModel] = field(kw_only=False)
    steps: str = "separate"
    intervals: bool = True

    __interface__ = PerCauseInterface

    def unfitted_parts(self, y: Outcome) -> dict[Any, Model]:
        if isinstance(self.model, Mapping):
            given = {plain(cause): model for cause, model in self.model.items()}
        else:
            given = dict.fromkeys(y.causes, self.model)
        if set(given) != set(y.causes):
            raise DataError(f"Give one model for each of the causes {listing(y.causes)}, not for {listing(given)}.")
        for model in given.values():
            if not isinstance(model, HazardModel):
                raise EstimandError(f"CauseSpecific takes a hazard model, such as Cox(), but got {model!r}.")
        return {cause: self.with_shared_options(given[cause]) for cause in y.causes}

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """All causes' ratios side by side. Each model's own summary has more."""
        tables = {}
        for cause, model in self.models_.items():
            if isinstance(model, NoEvents):
                continue
            can = model.capabilities
            if not (can.coefficients and can.summary):
                own = f" Each cause has its own summary: models_[{cause!r}].summary()." if can.summary else ""
                raise DataError(f"{type(model).__name__} has no coefficients to summarise.{own}")
            tables[cause] = cast(Any, model).summary(level) if can.standard_errors else model.summary()
        return side_by_side(tables, f"Cause-specific hazards: {self.training_}")

    def _fit(self, X: Table, y: Outcome) -> None:
        check_choice("steps", self.steps, ("separate", "exponential"))
        self.models_ = self.unfitted_parts(y)
        influences: dict[Any, HazardInfluence | None] = {}
        for cause in y.causes:
            own = y.for_cause(cause)
            # With no events of any cause, it is for the model itself to say whether it can be fitted.
            if y.event.any() and not own.event.any():
                self.models_[cause] = NoEvents().fit(X, own)
                continue
            try:
                interface = cast(HazardInterface, interface_of(self.models_[cause].fit(X, own)))
            except DataError as error:
                raise DataError(f"For cause {cause!r}: {error}") from None
            influences[cause] = interface.influence(X, own) if self.intervals else None
        self.influences_ = influences if all(influences.values()) else None
        self.clusters_ = y.cluster_codes if self.influences_ and y.cluster is not None else None
        fitted = {cause: part for cause, part in self.models_.items() if not isinstance(part, NoEvents)}
        self.parameter_covariance_ = joint_covariance(fitted, X, y) if self.intervals else None

    def _check_state(self) -> None:
        super()._check_state()
        rows, influences = self.training_.rows, (self.influences_ or {}).values()
        if any(isinstance(each, StepInfluence) and len(each.jump) != rows for each in influences):
            raise ValueError("the influences do not match the training rows")
        if self.clusters_ is not None and not (self.clusters_.shape == (rows,) and self.clusters_.max() < rows):
            raise ValueError("the clusters do not match the training rows")

    def _drop_patients(self) -> None:
        super()._drop_patients()
        self.influences_ = self.clusters_ = None
