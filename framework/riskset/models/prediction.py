"""From a model's values at sorted times to the `Curves` that were asked for."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.curves.curves import SURFACES, Curves, check_size, warn_past_follow_up
from riskset.data.frames import index_of, shared_index
from riskset.data.table import Table, as_table
from riskset.data.timeline import is_past, read_times
from riskset.errors import DataError
from riskset.estimands import Quantity
from riskset.models.convergence import warn_if_not_converged
from riskset.numerics.arrays import Bools, Floats

if TYPE_CHECKING:
    from riskset.models.base import Model


def predict_curves(
    model: "Model", quantity: Quantity, X: Any, times: Any, cause: Any, level: float | None, given: Any, extend: bool
) -> Curves:
    cause, table, training = model._check_question(quantity, cause, level), as_table(X), model.training_
    asked = training.times if times is None else read_times(times)
    check_size(len(table), len(asked), intervals=level is not None)
    design, complete = model._encode_complete_rows(table)
    warn_if_not_converged(model)
    end, since = model._follow_up(design), None if given is None else _read_given(given, table)[complete]
    if since is not None and not extend and (late := is_past(since, end, training.event_times)).any():
        raise DataError(f"given is past the end of follow-up in {design.table.name_rows(late)}.")

    grid, column = asked if extend and model.smooth else np.minimum(asked, training.follow_up.max()), None
    if (grid[1:] <= grid[:-1]).any():
        grid, column = np.unique(grid, return_inverse=True)
    curves = Curves(
        quantity=quantity,
        estimand=model.estimand_,
        cause=cause if len(training.causes) > 1 or training.competing else None,
        times=grid,
        values=model._values_of_quantity(quantity, design, grid, cause, since),
        labels=range(len(table)) if table.index is None else table.index,
        given=since,
        level=level,
    )
    if level is not None and len(design) == 0:
        curves = replace(curves, se=curves.values, lower=curves.values, upper=curves.values)
    elif level is not None:
        curves = model._with_intervals(curves, design, level)

    past, goes_past = None, bool(is_past(asked.max(), end, training.event_times).any())
    if extend and (times is not None or not model.smooth):
        end, goes_past = np.full(len(design), np.inf), False
    elif quantity is not Quantity.CUMULATIVE_HAZARD and (times is None or goes_past):
        end = np.where(model._has_ended(design), np.inf, end)
    if goes_past:
        past = (
            is_past(asked, end[:, None], training.event_times)
            if times is None
            else warn_past_follow_up(asked, end, training.event_times)
        )

    def arrange(surface: Floats) -> Any:
        surface = surface if column is None else surface[:, column]
        return restore_rows(surface if past is None else np.where(past, np.nan, surface), complete)

    return replace(
        curves,
        times=asked.copy(),
        end=restore_rows(end, complete) if times is None else None,
        given=None if since is None else restore_rows(since, complete),
        **{name: arrange(surface) for name in SURFACES if (surface := getattr(curves, name)) is not None},
    )


def restore_rows(values: Floats, complete: Bools) -> Floats:
    """Put the results for complete rows back among all rows, with NaN for the others."""
    if len(values) == len(complete):
        return values
    restored = np.full((len(complete), *values.shape[1:]), np.nan)
    restored[complete] = values
    return restored


def _read_given(given: Any, table: Table) -> Floats:
    since = read_times(given, "given")
    shared_index({"X": table.index, "given": index_of(given)})
    if len(since) not in (1, len(table)):
        raise DataError(f"given must be one time, or one for each of the {len(table):,} rows of X.")
    return np.broadcast_to(since, len(table))
