"""Keeping a spline model's hazard from being negative at any time.

The hazard has the sign of η′, which is constant outside the knots and a parabola between two of them. Write that
parabola as b₀ (1 − v)² + 2 b₁ v (1 − v) + b₂ v², for v from 0 to 1. It is positive throughout exactly if

    b₀ > 0,    b₂ > 0,    and    b₁ + √(b₀ b₂) > 0.

The logarithms of these three margins are concave in the coefficients. So the constrained maximum is the limit of
maxima of the likelihood plus μ times their sum, as μ falls to 0: the barrier method of Boyd and Vandenberghe (2004),
"Convex Optimization", section 11.3.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import (
    ColumnsByParameter,
    Distributions,
    Floats,
    Ints,
    LikelihoodProblem,
    Maximum,
    RowBlock,
    Total,
    invert,
    rows_by_stratum,
)
from riskset_plugins.parametric.spline import BasisAt, combine

# μ, as shares of the number of events.
BARRIER_WEIGHTS = 10.0 ** -np.arange(2, 11)
# A margin below this, at the last μ, is held up by the barrier alone.
TOUCHING = 1e-5
MAX_ROUNDS = 30


@dataclass(frozen=True)
class Margins:
    """The three margins of some stretches between knots. `weights` holds b₀, b₁ and b₂ of each basis function."""

    weights: Floats

    @classmethod
    def of(cls, family: Any) -> "Margins":
        knots = np.unique(np.concatenate([spline.knots for spline in family.splines]))
        points = (knots[:-1], (knots[:-1] + knots[1:]) / 2, knots[1:])
        start, middle, end = (np.array(BasisAt(family.splines, u).slopes) for u in points)
        return cls(np.array([start, 2 * middle - (start + end) / 2, end]))

    def margins(self, intercept: Any, *coefficients: Any) -> tuple[Any, Any, Any]:
        start, middle, end = (combine(coefficients, each) for each in self.weights)
        return start, end, middle + np.sqrt(start * end)

    def barrier(self, *parameters: Any) -> Any:
        start, end, middle = self.margins(*parameters)
        return np.log(start) + np.log(end) + np.log(middle)


def least_margins(fitted: Distributions, X: rs.Design, columns: ColumnsByParameter) -> Floats:
    """For each row, a number that is negative exactly if its hazard is negative at some time."""

    def least(family: Any, _: Floats, *parameters: Any) -> Floats:
        start, end, middle = Margins.of(family).margins(*parameters)
        return np.fmin(np.minimum(start, end), middle).min(axis=-1, keepdims=True)

    return fitted.evaluate(least, X, columns, np.ones(1))[:, 0]


def constrained_maximum(
    problem: LikelihoodProblem, X: rs.Design, columns: ColumnsByParameter, max_iter: int
) -> tuple[Maximum[Total], bool]:
    """The maximum among fits with no negative hazard in any row; and whether some hazard touches 0 there.

    Margins are concave in a row's predictors too, so the rows at the extremes decide. The barrier starts with those of
    each column, and gains the worst of the others until none is left negative.
    """

    def margins_at(estimates: Floats) -> Floats:
        return least_margins(Distributions(tuple(problem.families), problem.likelihood.layout, estimates), X, columns)

    best = problem.maximum(max_iter)
    if best.status != "stuck" and margins_at(best.parameters).min() >= 0:
        return best, False
    varying, strata = columns[-1], rows_by_stratum(X)
    watched = [rows[np.unique([0, *varying[rows].argmin(axis=0), *varying[rows].argmax(axis=0)])] for rows in strata]
    for _ in range(MAX_ROUNDS):
        best = _follow_barrier(problem, columns, watched, max_iter)
        margins = margins_at(best.parameters)
        if margins.min() >= 0:
            break
        watched = [np.union1d(own, rows[margins[rows].argmin()]) for own, rows in zip(watched, strata, strict=True)]
    else:
        raise rs.DataError("No fit was found in which every hazard is positive. Let fewer effects vary, or lower df.")
    if margins.min() > TOUCHING:  # The barrier was needed only to find the way.
        free = problem.climb(problem.likelihood, best.parameters, max_iter)
        if free is not None and margins_at(free.parameters).min() >= 0:
            return free, False
    return _without_barrier(best, problem), bool(margins.min() <= TOUCHING)


def _follow_barrier(
    problem: LikelihoodProblem, columns: ColumnsByParameter, watched: Sequence[Ints], max_iter: int
) -> Maximum[Total]:
    likelihood, barriers = problem.likelihood, []
    for stratum, (family, rows) in enumerate(zip(problem.families, watched, strict=True)):
        weights = Margins.of(family).weights
        margins, repeated = Margins(np.tile(weights, len(rows))), rows.repeat(weights.shape[-1])
        centred, shares = likelihood.layout.centred(columns, repeated), np.full(len(repeated), 1 / len(repeated))
        barriers.append(RowBlock(margins.barrier, likelihood.layout, stratum, repeated, centred, None, shares))

    best = None
    for weight in BARRIER_WEIGHTS * likelihood.events / len(barriers):
        weighted = [replace(barrier, weight=weight * barrier.weight) for barrier in barriers]
        objective = likelihood.with_blocks([*likelihood.blocks, *weighted])
        best = (
            problem.maximum(max_iter, objective)
            if best is None
            else problem.climb(objective, best.parameters, max_iter)
        )
    assert best is not None
    return best


def _without_barrier(best: Maximum[Total], problem: LikelihoodProblem) -> Maximum[Total]:
    """The likelihood's own value there. The errors are its own too, and so allow for estimates that leave the edge.

    Only if its curvature is not positive definite do they take the fit to be held at the edge.
    """
    point, free = problem.likelihood.at(best.parameters), np.ix_(best.estimable, best.estimable)
    with suppress(np.linalg.LinAlgError):
        covariance = np.zeros(point.curvature.shape)
        covariance[free] = invert(point.curvature[free])
        best = replace(best, point=point, covariance=covariance)
    return replace(best, value=point.value)
