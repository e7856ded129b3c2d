"""Exact shares: those of a linear predictor, and those that a model's own `_contributions` gives."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from riskset.data.design import Design
from riskset.data.sparse import as_dense
from riskset.data.table import Table
from riskset.errors import DataError, PluginError
from riskset.models.base import Model
from riskset.models.contributions.result import Shares
from riskset.models.distribution_curves import DistributionCurves
from riskset.models.inputs import inputs_of
from riskset.models.interface import interface_of
from riskset.models.partial_likelihood_model import PartialLikelihoodModel
from riskset.models.returned_values import checked_array
from riskset.numerics.arrays import Floats

MAX_CELLS = 100_000_000
# Relative to the size of the shares. It allows for a learner that adds in float32.
TOLERANCE = 1e-5


def exact_shares(model: Model, rows: Table, background: Table | None, cause: Any) -> Shares | None:
    """None if the score is not the model's own `_risk`, as with strata, or if that has no exact form."""
    interface, inputs = interface_of(model), inputs_of(model)
    if not interface.writes("_risk") or len(model.causes_) > 1:
        return None
    design = inputs.encode_complete(rows)
    if not np.array_equal(interface.risk(design[:3], cause), interface.own_risk(design[:3])):
        return None
    has_hook = interface.writes("_contributions")
    by_column = _from_hook(model) if has_hook else _from_coefficients(model, design)
    if by_column is None or (found := _by_predictor(model, design, by_column)) is None:
        return None

    values, score = np.column_stack(list(found.values())), interface.own_risk(design)
    rest = score - values.sum(axis=1)
    if np.ptp(rest) > TOLERANCE * np.abs(values).sum(axis=1).max() + 1e-9 * np.abs(score).max():
        if not has_hook:
            return None  # A subclass has a score that is not linear.
        raise PluginError(
            f"The rows of {type(model).__name__}._contributions must sum to _risk less any offset and one constant, "
            f"but what is left goes from {rest.min():.6g} to {rest.max():.6g}."
        )
    base, against = float(rest.mean()), "the model's own centre" if has_hook else "the training means"
    if background is not None:
        theirs = _by_predictor(model, inputs.encode_complete(background), by_column) or {}
        means = np.array([each.mean() for each in theirs.values()])
        values, base, against = values - means, base + float(means.sum()), f"{len(background):,} background rows"
    return Shares(tuple(found), values, base, score, "exact", f"Exact, relative to {against}.")


def _from_hook(model: Model) -> Callable[[Design], Floats | None]:
    def by_column(design: Design) -> Floats | None:
        if interface_of(model).writes("_prepare_rows"):
            design = model.encoder_.encode(design.table)
        answer = model._contributions(inputs_of(model).for_backend(design))
        source = f"{type(model).__name__}._contributions"
        if answer is not None and np.shape(answer) != design.matrix.shape:
            raise PluginError(f"{source} must return rows × columns, {design.matrix.shape}, not {np.shape(answer)}.")
        return None if answer is None else checked_array(answer, design.matrix.shape, source)

    return by_column


def _from_coefficients(model: Any, design: Design) -> Callable[[Design], Floats] | None:
    """(x − x̄) β, for a regression that knows its training means x̄. In a model of time, the score is minus that."""
    if isinstance(model, PartialLikelihoodModel):
        centre = model.curves_.centre  # type: ignore[attr-defined]
    elif isinstance(model, DistributionCurves) and model.capabilities.coefficients:
        centre = model.distributions_.layout.centres[0]
    else:
        return None
    interface, slopes = interface_of(model), np.nan_to_num(model.coef_)
    if interface.writes("_prepare_rows"):
        return None
    low, high = interface.own_risk(replace(design[np.zeros(2, dtype=np.intp)], matrix=np.outer([0, 1], slopes)))
    if not np.isclose(abs(high - low), slopes @ slopes, rtol=TOLERANCE):
        return None
    return lambda rows: (as_dense(rows.matrix) - centre) * (slopes if high >= low else -slopes)


def _by_predictor(
    model: Model, design: Design, by_column: Callable[[Design], Floats | None]
) -> dict[str, Floats] | None:
    """Sum the columns of all terms that are made of one and the same predictor. Other terms keep their own names."""
    if (cells := len(design) * len(model.columns_)) > MAX_CELLS:
        raise DataError(
            f"The shares of {len(model.columns_):,} columns in {len(design):,} rows would be {cells:,} numbers, and "
            f"the limit is {MAX_CELLS:,}. Ask for fewer rows at a time."
        )
    if (columns := by_column(design)) is None:
        return None
    shares: dict[str, Floats] = {}
    for term in model.encoder_.terms.values():
        name = term.variables[0] if len(term.variables) == 1 else term.name
        shares[name] = shares.get(name, 0) + columns[:, term.columns.start : term.columns.stop].sum(axis=1)
    for name in model.encoder_.roles.offset:
        shares[name] = shares.get(name, 0) + design.table.column(name).numbers()
    return shares
