"""From a question about a fitted model to the `Curves` that answer it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from riskset.curves.curves import Curves
from riskset.curves.evaluator import SURFACES, Evaluator, SampledSteps, Surfaces
from riskset.curves.limits import MAX_CELLS, check_size, warn_past_follow_up
from riskset.data.design import Design
from riskset.data.frames import index_of, shared_index
from riskset.data.table import Table
from riskset.data.timeline import is_past, read_times
from riskset.errors import DataError
from riskset.estimands import Quantity
from riskset.models.convergence import warn_if_not_converged
from riskset.models.inputs import inputs_of, restore_rows
from riskset.models.interface import Interface, interface_of
from riskset.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from riskset.models.base import Model


@dataclass(frozen=True)
class PredictedCurves(Evaluator):
    """A model's curves for some encoded rows. The model is asked whenever values are needed."""

    interface: Interface
    quantity: Quantity
    design: Design
    cause: Any
    given: Floats | None
    level: float | None
    is_step: bool
    knots: Floats

    def __len__(self) -> int:
        return len(self.design)

    def __getitem__(self, rows: Ints) -> "PredictedCurves":
        return replace(self, design=self.design[rows], given=None if self.given is None else self.given[rows])

    def values(self, times: Floats) -> Floats:
        return self.interface.values(self.quantity, self.design, times, self.cause, self.given)

    def surfaces(self, times: Floats) -> Surfaces:
        values = self.values(times)
        if self.level is None or len(self) == 0:
            return dict.fromkeys(SURFACES[:1] if self.level is None else SURFACES, values)
        question = (self.quantity, self.design, times, self.cause, self.given)
        return {"values": values, **self.interface.intervals(*question, values, self.level)}

    @property
    def directions(self) -> int:
        return len(self.interface.directions)

    def moved(self, distances: Floats) -> "PredictedCurves":
        return replace(self, design=self.interface.moved(self.design, distances @ self.interface.directions))

    @property
    def is_possible(self) -> bool:
        return self.interface.is_possible(self.design)

    def whole_areas(self) -> Floats:
        if self.quantity is not Quantity.SURVIVAL:
            return super().whole_areas()
        means = self.interface.mean_time(self.design)
        # Having survived some time changes a finite mean, but not an infinite one.
        return means if self.given is None else np.where(np.isinf(means) | (self.given == 0), means, np.nan)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """Steps are pickled as their arrays, and so without the model or the rows' predictors."""
        if self.is_step and len(self) * len(self.knots) * len(SURFACES) <= MAX_CELLS:
            return SampledSteps, (self.knots, dict(self.surfaces(self.knots)), self.quantity.start)
        return super().__reduce_ex__(protocol)

    def surfaces_at(self, times: Floats, intervals: bool) -> Surfaces:
        training = self.interface.model.training_
        if self.is_step:
            # Past the end of follow-up a step curve holds its last value, whatever the backend would say.
            times = np.minimum(training.own_times(times), training.follow_up.max())
        return super().surfaces_at(times, intervals)

    def values_by_row(self, times: Floats, surface: str = "values") -> Floats:
        if surface != "values":
            return super().values_by_row(times, surface)
        return self.interface.values_by_row(self.quantity, self.design, times, self.cause, self.given)


def curve_values(interface: Interface, quantity: Quantity, design: Design, times: Floats, cause: Any) -> Floats:
    """Rows × times of a model's curves, which go on past its follow-up as with `extend=True`."""
    is_step = interface.is_step(quantity, cause)
    curves = PredictedCurves(interface, quantity, design, cause, None, None, is_step, np.empty(0))
    return curves.surfaces_at(times, intervals=False)["values"]


def predict_curves(
    model: "Model", quantity: Quantity, X: Any, times: Any, cause: Any, level: float | None, given: Any, extend: bool
) -> Curves:
    """Check the question, encode the rows, and make curves that are whole or at the chosen `times`."""
    interface, inputs, training = interface_of(model), inputs_of(model), model.training_
    cause, table = interface.check_question(quantity, cause, level), inputs.new_rows(X)
    if times is not None:
        times = read_times(times)
        check_size(len(table), len(times), intervals=level is not None)
    design, complete = inputs.encode(table)
    warn_if_not_converged(model)
    end = inputs.follow_up(design)
    since = None if given is None else training.own_times(_read_given(given, table)[complete])
    if since is not None and not extend and (late := is_past(since, end, training.event_times)).any():
        raise DataError(f"given is past the end of follow-up in {design.table.name_rows(late)}.")
    if extend:
        end = np.full(len(design), np.inf)
    elif quantity.is_probability and (times is None or _goes_past(times, end, training.event_times)):
        end = np.where(interface.has_ended(design), np.inf, end)

    is_step = interface.is_step(quantity, cause)
    predicted = PredictedCurves(interface, quantity, design, cause, since, level, is_step, np.empty(0))
    content = _whole(predicted, end, complete) if times is None else _at_chosen_times(predicted, times, end, complete)
    return Curves(
        quantity=quantity,
        estimand=interface.estimand_of_curves(quantity),
        cause=cause if len(training.causes) > 1 or training.competing else None,
        labels=range(len(table)) if table.index is None else table.index,
        given=None if since is None else restore_rows(since, complete),
        level=level,
        **content,
    )


def _at_chosen_times(predicted: PredictedCurves, times: Floats, end: Floats, complete: Bools) -> dict[str, Any]:
    grid = predicted.interface.model.training_.event_times
    surfaces = predicted.surfaces_at(np.minimum(times, end.max(initial=0)), intervals=True)
    if _goes_past(times, end, grid):
        past = warn_past_follow_up(times, end, grid)
        surfaces = {name: np.where(past, np.nan, surface) for name, surface in surfaces.items()}
    return {"times": times.copy()} | {name: restore_rows(surface, complete) for name, surface in surfaces.items()}


def _goes_past(times: Floats, end: Floats, grid: Floats) -> bool:
    """Whether some time lies after some row's end of follow-up."""
    last = times.max()
    return bool(last > end.min(initial=np.inf) and is_past(last, end, grid).any())


def _whole(predicted: PredictedCurves, end: Floats, complete: Bools) -> dict[str, Any]:
    """An evaluator with its own copies of the model and the rows, so that later changes to either leave it alone."""
    interface = interface_of(predicted.interface.snapshot())
    predicted = replace(predicted, interface=interface, design=predicted.design.detached())
    times = interface.model.training_.times.copy()
    evaluator: Evaluator
    if len(predicted) == 0:
        unknown = np.broadcast_to(np.nan, (len(complete), len(times)))
        evaluator = SampledSteps(times, dict.fromkeys(predicted.surfaces(times[-1:]), unknown), np.nan)
        return {"times": times, "evaluator": evaluator, "end": restore_rows(end, complete)}

    # One small question now raises what is wrong with the model or the request, and shows any grid of its own.
    if predicted.given is not None:
        predicted.values(times[-1:])
    predicted[np.arange(1)].surfaces(times[-1:])
    knots = interface.knots(predicted.quantity, predicted.design, predicted.cause)
    evaluator = replace(predicted, knots=knots[knots <= times[-1]] if predicted.is_step else knots)
    if not complete.all():
        evaluator = evaluator[np.maximum(np.cumsum(complete) - 1, 0)]  # A row that was left out is masked by its `end`.
    return {
        "times": evaluator.knots if evaluator.is_step else times,
        "evaluator": evaluator,
        "end": restore_rows(end, complete),
    }


def _read_given(given: Any, table: Table) -> Floats:
    since = read_times(given, "given")
    shared_index({"X": table.index, "given": index_of(given)})
    if len(since) not in (1, len(table)):
        raise DataError(f"given must be one time, or one for each of the {len(table):,} rows of X.")
    return np.broadcast_to(since, len(table))
