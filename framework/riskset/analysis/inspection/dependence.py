"""Partial dependence."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.analysis.inspection.predictors import Predictors
from riskset.data.columns import plain, read_argument
from riskset.data.frames import index_of, shared_index
from riskset.data.table import as_table
from riskset.data.timeline import read_times
from riskset.display.plot_style import axes, line_style, literal
from riskset.display.tables import summary_table
from riskset.display.terminal import progress
from riskset.errors import DataError, check_choice, listing
from riskset.models.base import Model
from riskset.models.convergence import convergence_already_reported, warn_if_not_converged
from riskset.numerics.arrays import Array, Floats
from riskset.storage import stored

if TYPE_CHECKING:
    import pandas as pd

GRID_POINTS = 20
QUANTITIES = ("incidence", "survival", "cumulative_hazard")


@stored("riskset.dependence")
@dataclass(frozen=True, eq=False, repr=False)
class Dependence:
    """The mean prediction when every row is given each of some values of one column.

    Attributes:
        mean: Values × times; or values × 1 for the risk score, which has no `times`.
        quantity: What was predicted, in words that name its estimand and cause.
        deciles: Those of a numeric column in X; None for a categorical one.
    """

    column: str
    values: Array
    times: Floats | None
    mean: Floats
    quantity: str
    deciles: Floats | None

    def summary(self) -> "pd.DataFrame":
        """A table of values by times."""
        columns = dict(zip(self._labels, self.mean.T, strict=True))
        return summary_table(columns, self.values, f"Partial dependence on {self.column}: mean {self.quantity}")

    def plot(self, ax: Any = None) -> Any:
        """Draw a line, or for levels a set of points, for each time; and return the axes. Ticks mark the deciles."""
        ax = axes(ax, self.column, f"mean {self.quantity}")
        for position, (label, mean) in enumerate(zip(self._labels, self.mean.T, strict=True)):
            if self.deciles is None:
                ax.plot(mean, "o", color=line_style(position)["color"], label=label)
            else:
                order = np.argsort(self.values)
                ax.plot(self.values[order], mean[order], marker=".", label=label, **line_style(position))
        if self.deciles is None:
            tilt = {"rotation": 40, "ha": "right"} if sum(len(str(value)) + 2 for value in self.values) > 60 else {}
            ax.set_xticks(range(len(self.values)), list(map(literal, self.values)), **tilt)
            ax.set_xlim(-0.5, len(self.values) - 0.5)
        else:
            ax.plot(self.deciles, 0 * self.deciles, "|", color="0.3", markersize=14, transform=ax.get_xaxis_transform())
        if self.times is not None:
            ax.legend(frameon=self.deciles is None)  # Unframed, its dots would pass for data.
        return ax

    def __repr__(self) -> str:
        return repr(self.summary())

    @property
    def _labels(self) -> list[str]:
        return ["risk score"] if self.times is None else [f"time {time:.10g}" for time in self.times]


def partial_dependence(
    model: Model,
    X: Any,
    column: Any,
    times: Any = None,
    *,
    values: Any = None,
    cause: Any = None,
    quantity: str | None = None,
    weight: Any = None,
    extend: bool = False,
) -> Dependence:
    """Set one column to each of some values in every row of X, and average the fitted model's predictions.

    This describes the model. It is no causal effect, and with correlated columns it averages over rows that do
    not occur.

    Args:
        times: When to read the curves. Without them the risk score is averaged.
        values: By default every level, or up to 20 observed values from the 2.5% to the 97.5% quantile.
        quantity: Which curve: "incidence" (the default), "survival" or "cumulative_hazard".
        weight: A weight for each row of X in the mean.
        cause, extend: As for `predict_incidence`.
    """
    if times is None and (quantity is not None or extend):
        raise DataError("quantity= and extend= are about curves, so they need times.")
    check_choice("quantity", quantity := "incidence" if quantity is None else quantity, QUANTITIES)
    table, times = as_table(X), None if times is None else read_times(times)
    predictors = Predictors(model, table)
    name = predictors.find(column)
    weight = None if weight is None else _read_weight(weight, table.index, predictors.kept)
    grid, deciles = _grid(predictors.frame[name], values, predictors.levels.get(name))

    warn_if_not_converged(model)
    means, words = [], "risk score" if cause is None else f"risk score of cause {cause}"
    with progress("Predicting", len(grid), show=len(predictors) > 10_000) as advance, convergence_already_reported():
        for value in grid:
            changed = predictors.replaced({name: _constant(value, len(predictors), deciles is None)})
            if times is None:
                predicted = model.predict(changed, cause)[:, None]
            else:
                curves = getattr(model, f"predict_{quantity}")(changed, times, cause=cause, extend=extend)
                predicted, words = curves.values, curves.name
            means.append(np.average(predicted, axis=0, weights=weight))
            advance()
    return Dependence(name, grid, times, np.array(means), words, deciles)


def _grid(column: "pd.Series", values: Any, levels: tuple[Any, ...] | None) -> tuple[Array, Floats | None]:
    """The values to try, and the deciles of a numeric column."""
    if values is not None and len(values := [values] if np.ndim(values) == 0 else values) == 0:
        raise DataError("values is empty. Give at least one.")
    if levels is not None or column.dtype == "category":
        levels = levels or tuple(column.cat.remove_unused_categories().cat.categories)
        chosen = levels if values is None else list(map(plain, values))
        if unknown := [repr(value) for value in chosen if value not in levels]:
            raise DataError(f"{column.name} has no level {listing(unknown)}. Its levels are: {listing(levels, 20)}.")
        return np.fromiter(chosen, dtype=object), None
    known = column.dropna().to_numpy(dtype=np.float64)
    if len(known) == 0:
        raise DataError(f"Column {column.name!r} is missing in every row of X.")
    if values is not None:
        grid = read_argument(values, "values").numbers()
    elif len(grid := np.unique(known)) > GRID_POINTS:
        grid = np.unique(np.quantile(known, np.linspace(0.025, 0.975, GRID_POINTS), method="nearest"))
    return grid, np.quantile(known, np.arange(1, 10) / 10)


def _constant(value: Any, rows: int, is_level: bool) -> Any:
    import pandas as pd

    return pd.Categorical.from_codes(np.zeros(rows, dtype=np.int8), [value]) if is_level else np.full(rows, value)


def _read_weight(weight: Any, index: Any, kept: Array) -> Floats:
    values = read_argument(weight, "weight").non_negative()
    shared_index({"X": index, "weight": index_of(weight)})
    if len(values) != len(kept):
        raise DataError(f"weight has {len(values):,} rows, but X has {len(kept):,}.")
    if not values[kept].any():
        raise DataError("weight is 0 in every row.")
    return values[kept]
