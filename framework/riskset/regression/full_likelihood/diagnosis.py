"""What the data cannot determine: aliased columns before a fit, and the reason why a fit found no maximum."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskset.errors import listing
from riskset.numerics.arrays import Bools, Floats
from riskset.numerics.linear_algebra import independent_columns
from riskset.numerics.newton import Maximum
from riskset.regression.full_likelihood.layout import ParameterLayout
from riskset.regression.full_likelihood.likelihood import FullLikelihood, Observation, RowBlock, Seen, Total

# A parameter has run off if it is this many large changes from a plain value, and has had enough steps to settle.
FAR, ENOUGH_STEPS = 3.0, 50
# An estimate is undetermined if its standard error from a single event would be this many large changes.
UNDETERMINED = 2e3


def unaliased_columns(blocks: Sequence[RowBlock], layout: ParameterLayout, k: int) -> tuple[Bools, Floats]:
    """Which columns of parameter k the strata and the columns before them do not explain; and each one's spread."""
    within_strata, squares = _cross_products(blocks, layout, k)
    total_weight = sum(block.weight.sum() for block in blocks)
    return independent_columns(within_strata, squares), np.sqrt(squares / total_weight)


def why_not_converged(best: Maximum[Total], likelihood: FullLikelihood, names: Any) -> str:
    """Empty if `best` is a maximum that the data determine. `names` is an array of those of the entries of θ."""
    layout = likelihood.layout
    is_location = np.zeros(len(layout), dtype=bool)
    is_location[layout.slopes(0)] = is_location[: layout.first_slope : layout.intercepts] = True
    se = np.sqrt(np.abs(best.covariance.diagonal()) * likelihood.events) / likelihood.large_changes
    is_vague = best.estimable & ~(se < UNDETERMINED)
    if best.converged and not is_vague.any():
        return ""
    is_free = _free_of_the_events(likelihood, best.estimable)
    if best.converged:
        if is_free is not None and (is_vague & is_free).any():
            return _infinite(names[is_vague & is_free])
        return _undetermined(names[is_vague & ~is_location]) if (is_vague & ~is_location).any() else ""
    if best.status == "unfinished" and best.iterations < ENOUGH_STEPS:
        return _still_moving(best, names)

    distance = (best.parameters - likelihood.origin) / likelihood.large_changes
    ways = names + np.where(distance > 0, " rises", " falls")
    has_run_off = best.unsettled & (np.abs(distance) > FAR)
    shapes = has_run_off & ~is_location
    if is_free is not None and (infinite := (best.unsettled | is_vague) & is_free).any():
        return _infinite(names[infinite]) + (f" {_at_the_edge(ways[shapes])}" if shapes.any() else "")
    if shapes.any():
        return _at_the_edge(ways[shapes])
    coefficients = layout.slopes(0)
    if (best.unsettled & is_vague & ~is_location).any():
        return _undetermined(names[is_vague & ~is_location])
    if is_free is None and best.status == "diverged" and best.unsettled[coefficients].any():
        return _infinite(names[coefficients][best.unsettled[coefficients]])
    if has_run_off.any():
        return _at_the_edge(ways[has_run_off])
    return _still_moving(best, names) if best.status == "unfinished" else _undetermined(names[best.unsettled])


def _infinite(names: Any) -> str:
    return (
        f"The coefficient of {listing(names)} may be infinite: no event holds it back, as when a level has no events. "
        "Its estimate and standard error mean nothing. Merge rare levels, or leave it out."
    )


def _at_the_edge(ways: Any) -> str:
    return (
        f"The likelihood keeps rising as {listing(ways, 4)}, so the best fit lies at the edge of the family. Choose "
        "another family, or a model with fewer parameters."
    )


def _undetermined(names: Any) -> str:
    return (
        f"The data do not determine {listing(names)}: other values fit them as well, as when few distinct times were "
        "recorded. Choose a model with fewer parameters."
    )


def _still_moving(best: Maximum[Total], names: Any) -> str:
    return (
        f"After {best.iterations} steps the estimate of {listing(names[best.unsettled])} was still moving. Raise "
        "max_iter, and look for extreme values."
    )


def _free_of_the_events(likelihood: FullLikelihood, estimable: Bools) -> Bools | None:
    """Mark the coefficients that can move together without changing the location of any event with two bounds.

    Only along such a direction can the likelihood rise for ever, by pushing the other rows' times outwards. With no
    such events, as in current-status data, this says nothing, and the answer is None.
    """
    bounded = [
        block
        for block in likelihood.blocks
        if isinstance(block.formula, Observation) and block.formula.seen in (Seen.EXACTLY, Seen.BETWEEN)
    ]
    if not bounded:
        return None
    at = np.arange(len(estimable))[likelihood.layout.slopes(0)]
    products, squares = _cross_products(bounded, likelihood.layout, 0)
    kept, unit = estimable[at], np.sqrt(np.where(squares > 0, squares, 1))
    variances, directions = np.linalg.eigh((products / unit / unit[:, None])[np.ix_(kept, kept)])
    marked = np.zeros(len(estimable), dtype=bool)
    marked[at[kept]] = np.linalg.norm(directions[:, variances < 1e-10], axis=1) > 1e-5
    return marked


def _cross_products(blocks: Sequence[RowBlock], layout: ParameterLayout, k: int) -> tuple[Floats, Floats]:
    """The weighted cross products of parameter k's columns about their means within strata; and their plain squares."""
    count = len(layout.centres[k])
    products, sums, weights = np.zeros((count, count)), np.zeros((layout.strata, count)), np.zeros(layout.strata)
    for block in blocks if count else ():
        columns = block.centred[k]
        products += (columns * block.weight) @ columns.T
        sums[block.stratum] += columns @ block.weight
        weights[block.stratum] += block.weight.sum()
    return products - (sums.T / np.where(weights > 0, weights, 1)) @ sums, products.diagonal()
