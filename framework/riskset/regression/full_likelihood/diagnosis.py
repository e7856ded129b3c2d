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

# A parameter has run off if it is this many large changes from where it started.
FAR = 3.0


def unaliased_columns(blocks: Sequence[RowBlock], layout: ParameterLayout, k: int) -> tuple[Bools, Floats]:
    """Which columns of parameter k the strata and the columns before them do not explain; and each one's spread."""
    within_strata, squares = _cross_products(blocks, layout, k)
    total_weight = sum(block.weight.sum() for block in blocks)
    return independent_columns(within_strata, squares), np.sqrt(squares / total_weight)


def why_not_converged(best: Maximum[Total], likelihood: FullLikelihood, names: Any) -> str:
    """Empty if `best` is a maximum that the data determine. `names` is an array of those of the entries of θ."""
    layout, free, moving = likelihood.layout, best.estimable, best.unsettled.copy()
    if best.converged:
        moving[free] = ~independent_columns(best.point.curvature[np.ix_(free, free)])
        if not moving.any() and np.isfinite(best.covariance).all():
            return ""

    distance = (best.parameters - likelihood.origin) / likelihood.large_changes
    is_location = np.zeros(len(layout), dtype=bool)
    is_location[layout.slopes(0)] = is_location[: layout.first_slope : layout.intercepts] = True
    reasons = []
    if (infinite := moving & _free_of_the_events(likelihood, free)).any():
        reasons.append(
            f"The coefficient of {listing(names[infinite])} may be infinite: no event holds it back, as when a level "
            "has no events. Its estimate and standard error mean nothing. Merge rare levels, or leave it out."
        )
    far = moving & ~infinite & (np.abs(distance) > FAR)
    if not best.converged and (runs := far & ~is_location if reasons or (far & ~is_location).any() else far).any():
        ways = [f"{names[j]} {'rises' if distance[j] > 0 else 'falls'}" for j in np.flatnonzero(runs)]
        reasons.append(
            f"The likelihood keeps rising as {listing(ways, 4)}, so the best fit lies at the edge of the family. "
            "Choose another family, or a model with fewer parameters."
        )
    if reasons:
        return " ".join(reasons)
    if best.status == "unfinished":
        return (
            f"After {best.iterations} steps the estimate of {listing(names[moving])} was still moving. Raise max_iter, "
            "and look for extreme values."
        )
    return (
        f"The data do not determine {listing(names[moving]) or 'every parameter'}: other values fit them as well, as "
        "when few distinct times were recorded. Choose a model with fewer parameters."
    )


def _free_of_the_events(likelihood: FullLikelihood, estimable: Bools) -> Bools:
    """Mark the coefficients that can move together without changing the location of any event with two bounds.

    Only along such a direction can the likelihood rise for ever, by pushing the other rows' times outwards.
    """
    at = np.arange(len(estimable))[likelihood.layout.slopes(0)]
    bounded = [
        block
        for block in likelihood.blocks
        if isinstance(block.formula, Observation) and block.formula.seen in (Seen.EXACTLY, Seen.BETWEEN)
    ]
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
