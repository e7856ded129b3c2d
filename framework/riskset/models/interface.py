"""What the framework does for a backend: it calls the author's methods, checks them, and derives the other answers."""

import copy
from collections.abc import Callable, Mapping
from enum import Enum
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.curves.delta_method import directions_of, standard_error
from riskset.curves.evaluator import BLOCK_CELLS, Surfaces, values_by_row
from riskset.data.design import Design
from riskset.data.outcome import Outcome, find_cause
from riskset.data.refusals import recurrent_events_have_no_survival
from riskset.data.timeline import as_written
from riskset.errors import DataError, EstimandError, PluginError
from riskset.estimands import Estimand, Quantity
from riskset.models.capabilities import Capabilities
from riskset.models.hook_methods import has_shortcut, writes
from riskset.models.inputs import inputs_of
from riskset.models.returned_values import checked_array, checked_curves
from riskset.numerics.arrays import Bools, Floats, row_blocks
from riskset.numerics.intervals import normal_quantile
from riskset.numerics.lazy import lazy

if TYPE_CHECKING:
    from riskset.models.base import Model


def interface_of(model: "Model") -> "Interface":
    """The object that asks a model's methods for its curves."""
    return model.__interface__(model)


class Interface:
    """Answers questions about one model. There is a subclass for each of the three kinds of model.

    Its methods take the `design` of complete rows, rising `times`, and each row's time already survived as `given`, or
    None. Curves come back as rows × times.

    Attributes:
        own_times: The times of the last answer that a backend gave on a grid of its own.
    """

    def __init__(self, model: Any) -> None:
        self.model, self.own_times = model, np.empty(0)

    # What each kind of model decides.

    def estimand_of(self, y: Outcome) -> Estimand:
        """What a fit to this outcome would estimate. Raises `EstimandError` if the model cannot describe it."""
        raise PluginError(
            f"{type(self.model).__name__} must subclass rs.HazardModel, rs.CauseSpecificModel or rs.IncidenceModel."
        )

    def finish_fit(self, X: Any, y: Outcome) -> None:
        """Add to the fit whatever the framework estimates itself, from the X and y that `_fit` was given."""

    def refusal(self, quantity: Quantity) -> EstimandError | None:
        """Why the fit does not give this quantity; None if it does. Nothing else decides that."""
        if self.model.training_.recurrent and quantity.is_probability:
            return recurrent_events_have_no_survival("predict_cumulative_hazard")
        if quantity is Quantity.HAZARD and not self.model.smooth:
            return EstimandError(
                f"The curves of {type(self.model).__name__} are steps, which have no hazard rate. Use "
                "predict_cumulative_hazard, or a model with smooth curves."
            )
        return None

    def values(self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None) -> Floats:
        raise NotImplementedError

    def values_by_row(
        self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None
    ) -> Floats:
        """As `values`, where `times` are rows × m of each row's own."""
        return values_by_row(
            lambda rows, common: self.values(
                quantity, design[rows], common, cause, None if given is None else given[rows]
            ),
            times,
        )

    def gives_intervals(self, quantity: Quantity) -> bool:
        return False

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
        """The "se", "lower" and "upper" of `values`."""
        raise NotImplementedError

    def parameter_covariance(self) -> Floats | None:
        """If the curves follow from P estimated parameters alone: their covariance. Then write `moved` too."""
        return None

    def moved(self, design: Design, step: Floats) -> Design:
        """The same rows, to be answered as if `step` were added to the parameters. It has P or rows × P entries."""
        raise NotImplementedError

    def is_possible(self, design: Design) -> bool:
        """Whether `moved` parameters still give these rows valid curves."""
        return True

    def mean_time(self, design: Design) -> Floats:
        """Each row's mean time to the event by a formula, or NaN where there is none."""
        return np.full(len(design), np.nan)

    def is_step(self, quantity: Quantity, cause: Any) -> bool:
        return not inputs_of(self.model).has_smooth_curves

    def knots(self, quantity: Quantity, design: Design, cause: Any) -> Floats:
        """The times at which these curves may jump or have a kink. The backend must have been asked once."""
        jumps = [] if self.model.smooth else [self.model.training_.times]
        others = [each for each in (self.own_times, *inputs_of(self.model).knots(design, quantity, cause)) if len(each)]
        return jumps[0] if jumps and not others else np.unique(np.concatenate([np.empty(0), *jumps, *others]))

    def own_grids(self, design: Design) -> list[Floats]:
        """The grids of their own on which the backend, or the parts that it is made of, have answered so far."""
        grids = inputs_of(self.model).own_grids(design)
        return [self.own_times, *grids] if len(self.own_times) else grids

    def has_ended(self, design: Design) -> Bools:
        """Mark the rows that are certain to have had an event by the end of follow-up."""
        return self.values(Quantity.SURVIVAL, design, self.model.training_.times[-1:], None, None)[:, 0] <= 0

    def estimand_of_curves(self, quantity: Quantity) -> Estimand:
        return self.model.estimand_

    # What all kinds share.

    def writes(self, method: str) -> bool:
        return writes(type(self.model), method)

    def has_shortcut(self, method: str) -> bool:
        kind: type = type(self.model)
        return has_shortcut(kind, method)

    def ask(self, method: str, start: float, design: Design, times: Floats, *cause: Any) -> Floats:
        """Call a backend's curve method, and check its answer. `start` is the curve's value before its first step."""
        if len(design) == 0:
            return np.empty((0, len(times)))
        model = self.model
        answer = getattr(model, method)(inputs_of(model).for_backend(design), times.copy(), *cause)
        values = checked_curves(answer, len(design), times, start, model.smooth, f"{type(model).__name__}.{method}")
        if isinstance(answer, tuple):
            self.own_times = np.union1d(self.own_times, as_written(np.asarray(answer[0])))
        return values

    @lazy
    def directions(self) -> Floats:
        """The independent directions in which the parameters may be off, as directions × P; none if it has none."""
        covariance = None if self.model.training_.imputed else self.parameter_covariance()
        return np.empty((0, 0)) if covariance is None else directions_of(covariance)

    def delta_error(
        self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None
    ) -> Floats:
        """The standard errors of `values`, by the delta method."""

        def after_move(distances: Floats) -> Floats:
            return self.values(quantity, self.moved(design, distances @ self.directions), times, cause, given)

        return np.broadcast_to(standard_error(after_move, len(self.directions)), (len(design), len(times))).copy()

    def check_question(self, quantity: Quantity, cause: Any, level: float | None) -> Any:
        """Raise unless the fit answers this question, and return the label of the cause that it is about."""
        causes = self.model.causes_
        if (refusal := self.refusal(quantity)) is not None:
            raise refusal
        if level is not None:
            normal_quantile(level)
            self.model.training_.refuse_errors_after_imputing()
            if not self.gives_intervals(quantity):
                raise self.no_intervals(quantity)
        if quantity is not Quantity.SURVIVAL or len(causes) == 1:
            return find_cause(cause, causes)
        if cause is not None:
            raise EstimandError(
                "Survival means being free of every cause, so one cause has none of its own. Use "
                f"predict_event_free(X) for event-free survival, or predict_incidence(X, cause={cause!r})."
            )
        return None

    def no_intervals(self, quantity: Quantity) -> EstimandError:
        return EstimandError(
            self.model.why_no_errors
            or f"{type(self.model).__name__} gives no standard errors for its {quantity}, so level= cannot be used. "
            "Refit on bootstrap samples to get intervals."
        )

    def risk(self, design: Design, cause: Any) -> Floats:
        """The backend's own `_risk`, or else the incidence averaged over the training event times."""
        model = self.model
        # One score cannot rank rows across strata, nor serve several causes.
        if len(design) and self.writes("_risk") and len(model.causes_) == 1 and not model.encoder_.strata_levels:
            return self.own_risk(design)
        return self.mean_incidence(design, cause)

    def mean_incidence(self, design: Design, cause: Any) -> Floats:
        times, scores = self.model.training_.summary_times, np.empty(len(design))
        for rows in row_blocks(len(design), len(times), BLOCK_CELLS):
            scores[rows] = self.values(Quantity.INCIDENCE, design[rows], times, cause, None).mean(axis=1)
        return scores

    def own_risk(self, design: Design) -> Floats:
        answer = self.model._risk(inputs_of(self.model).for_backend(design))
        return checked_array(answer, (len(design),), f"{type(self.model).__name__}._risk")

    def snapshot(self) -> "Model":
        """A copy of the model that no later fit changes.

        A fit replaces the attributes that end in "_", so those can be shared. But if the model holds another object,
        such as an estimator that it fits in place, everything is copied.
        """
        from riskset.models.base import Model

        def is_shareable(value: Any) -> bool:
            if isinstance(value, list | tuple | Mapping):
                return all(map(is_shareable, value.values() if isinstance(value, Mapping) else value))
            # A composed model fits copies of the models that it is given.
            is_template = isinstance(value, Model) and not value.__sklearn_is_fitted__()
            return value is None or is_template or isinstance(value, str | Number | Enum)

        unfitted = {name: value for name, value in vars(self.model).items() if not name.endswith("_")}
        only_parameters = set(unfitted) <= set(self.model.parameter_names())
        return copy.copy(self.model) if only_parameters and is_shareable(unfitted) else copy.deepcopy(self.model)

    def capabilities(self) -> Capabilities:
        model = self.model
        declared: dict[str, Any] = {
            "supports": model.supports,
            "uses_predictors": not model.ignores_predictors,
            "smooth": model.smooth,
            "joint": model.joint,
            "own_survival": self.writes("_survival"),
            "own_cumulative_hazard": self.writes("_cumulative_hazard"),
            "own_risk": self.writes("_risk"),
            "summary": self.writes("summary"),
        }
        if not model.__sklearn_is_fitted__():
            return Capabilities(**declared)
        quantities = frozenset(quantity for quantity in Quantity if self.refusal(quantity) is None)
        has_errors = not model.training_.imputed
        parts = _fitted_attribute(model, "models_")
        return Capabilities(
            **declared,
            steps=self.is_step(Quantity.INCIDENCE, model.causes_[0]),
            quantities=quantities,
            intervals=frozenset(each for each in quantities if has_errors and self.gives_intervals(each)),
            by_cause=isinstance(parts, Mapping) and len(parts) > 1 and set(parts) == set(model.causes_),
            coefficients=np.shape(_fitted_attribute(model, "coef_")) == (len(model.columns_),),
            standard_errors=has_errors and np.shape(_fitted_attribute(model, "se_")) == (len(model.columns_),),
        )


def require_all_causes(model: "Model", y: Outcome) -> None:
    if y.competing:
        raise EstimandError(
            f"{type(model).__name__} needs all causes, because the chance of one depends on the others. Fit it "
            f"on y, not on y.for_cause({y.causes[0]!r}), and choose the cause when predicting."
        )


def at_own_time(curve: Callable[[Design, Floats], Floats], design: Design, own: Floats) -> Floats:
    """Each row's curve at that row's own time."""
    return values_by_row(lambda rows, times: curve(design[rows], times), own[:, None])[:, 0]


def refuse_impossible_given(impossible: Bools, design: Design) -> None:
    if impossible.any():
        raise DataError(
            f"The model gives no chance of surviving to the given time in {design.table.name_rows(impossible)}."
        )


def _fitted_attribute(model: "Model", name: str) -> Any:
    """One of the results that the plugin guide names, such as `coef_`; None if this fit has none."""
    try:
        return getattr(model, name)
    except (AttributeError, EstimandError):
        return None
