"""The work behind `Model.contributions`: reading the rows, and choosing the method."""

import copy
from numbers import Integral
from typing import Any

from riskset.data.outcome import find_cause
from riskset.data.table import Table
from riskset.errors import DataError
from riskset.models.base import Model
from riskset.models.contributions.exact import exact_shares
from riskset.models.contributions.result import Contributions
from riskset.models.contributions.sampled import sampled_shares
from riskset.models.convergence import warn_if_not_converged
from riskset.models.inputs import inputs_of, restore_rows
from riskset.models.training import incomplete_rows, warn_of_gaps
from riskset.numerics.arrays import Bools


def contributions_of(
    model: Model, X: Any, cause: Any, background: Any, samples: int, random_state: int | None
) -> Contributions:
    cause = find_cause(cause, model.causes_)
    if isinstance(samples, bool) or not isinstance(samples, Integral) or samples < 1:
        raise DataError(f"samples must be a whole number, 1 or more, not {samples!r}.")
    if not any(encoder.roles.used for encoder in inputs_of(model).encoders):
        raise DataError(f"{type(model).__name__} uses no column of X, so no predictor has a share in its score.")
    whole, complete = _read(model, X, "X", "get NaN")
    rows, others = whole if complete.all() else whole[complete], None
    if background is not None:
        others, usable = _read(model, background, "background", "were left out of the background")
        others = others[usable]
    warn_if_not_converged(model)
    shares = exact_shares(model, rows, others, cause) or sampled_shares(
        model, rows, others, cause, int(samples), random_state
    )
    # A sparse table is not read column by column, which would take a pass over it for each.
    columns = () if whole.is_sparse else set(shares.names).intersection(whole.names)
    return Contributions(
        names=shares.names,
        values=restore_rows(shares.values, complete),
        base=shares.base,
        score=restore_rows(shares.score, complete),
        labels=range(len(whole)) if whole.index is None else whole.index,
        method=shares.method,
        description=shares.description,
        cause=cause if len(model.causes_) > 1 else None,
        predictors={name: copy.deepcopy(whole.column(name)) for name in columns},
    )


def _read(model: Model, X: Any, name: str, consequence: str) -> tuple[Table, Bools]:
    """The rows under the training names, and which of them the model can predict for."""
    table, gaps = inputs_of(model).match(X)
    warn_of_gaps(gaps, consequence)
    complete = ~incomplete_rows(gaps, len(table))
    if not complete.any():
        raise DataError(f"{name} has no row that the model can predict for.")
    return table, complete
