"""The curve of one subject whose predictors change at known times."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from riskset.curves.curves import Curves
from riskset.curves.evaluator import Evaluator, Surfaces
from riskset.data.design import Design
from riskset.data.timeline import read_times
from riskset.errors import DataError
from riskset.estimands import Quantity
from riskset.models.convergence import warn_if_not_converged
from riskset.models.inputs import inputs_of
from riskset.models.interface import interface_of
from riskset.numerics.arrays import Floats, Ints

if TYPE_CHECKING:
    from riskset.models.hazard import HazardInterface, HazardModel


@dataclass(frozen=True)
class HistoryCurve(Evaluator):
    """The hazard of row j of `design`, summed over the stretches from `starts[j]` to the next start.

    Attributes:
        copies: How many rows it has, all the same. Picking rows of curves may repeat the only one.
    """

    interface: "HazardInterface"
    quantity: Quantity
    design: Design
    starts: Floats
    level: float | None
    is_step: bool
    knots: Floats
    copies: int = 1

    def __len__(self) -> int:
        return self.copies

    def __getitem__(self, rows: Ints) -> "HistoryCurve":
        return replace(self, copies=len(rows))

    def values(self, times: Floats) -> Floats:
        hazard, is_survival = np.zeros(len(times)), self.quantity is Quantity.SURVIVAL
        for j, stop in enumerate(self._bounds[1:]):
            own, column = np.unique(np.minimum(times, stop), return_inverse=True)
            given = self.starts[[j]] if self.starts[j] else None
            hazard += self.interface.hazard(self.design[j : j + 1], own, given, is_survival)[0, column]
        return np.tile(np.exp(-hazard) if is_survival else hazard, (self.copies, 1))

    def surfaces(self, times: Floats) -> Surfaces:
        values = self.values(times)
        if self.level is None:
            return {"values": values}
        question = (self.quantity, self.design, self._bounds, times)
        intervals = self.interface.history_intervals(*question, values, self.level)
        return {"values": values} | {name: np.broadcast_to(each, values.shape) for name, each in intervals.items()}

    @property
    def _bounds(self) -> Floats:
        """A history from time 0 includes the events at 0."""
        return np.concatenate([[self.starts[0] or -np.inf], self.starts[1:], [np.inf]])


def predict_history(model: "HazardModel", X: Any, starts: Any, times: Any, level: float | None, extend: bool) -> Curves:
    interface, inputs = cast("HazardInterface", interface_of(interface_of(model).snapshot())), inputs_of(model)
    quantity = Quantity.CUMULATIVE_HAZARD if interface.refusal(Quantity.SURVIVAL) else Quantity.SURVIVAL
    cause, starts = interface.check_question(quantity, None, level), read_times(starts, "starts")
    design, complete = inputs.encode(X)
    warn_if_not_converged(model)
    if len(starts) != len(complete) or not complete.all() or (np.diff(starts) <= 0).any():
        raise DataError("A history needs complete rows of X, each with a start that is later than the one before.")
    grid, is_step = model.training_.times, interface.is_step(quantity, cause)
    history = HistoryCurve(interface, quantity, design.detached(), starts, level, is_step, grid)
    history.surfaces(grid[-1:])  # This raises what is wrong with the request, and shows any grid of the model's own.
    knots = interface.knots(quantity, design, cause)
    knots = knots[knots <= grid[-1]] if is_step else np.union1d(knots, starts)
    curves = Curves(
        quantity=quantity,
        estimand=model.estimand_,
        cause=cause if model.training_.competing else None,
        times=knots if is_step else np.union1d(grid, starts),
        evaluator=replace(history, knots=knots),
        labels=("history",),
        end=np.array([np.inf]) if extend else inputs.follow_up(design)[-1:],
        given=starts[:1] if starts[0] else None,
        level=level,
    )
    return curves if times is None else curves.select(times)
