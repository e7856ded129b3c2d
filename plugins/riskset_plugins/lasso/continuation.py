"""Leading the descent from penalty to penalty. Importing this module imports numba."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from riskset.backend import Floats, row_blocks
from riskset_plugins.lasso import kernels
from riskset_plugins.lasso.descent import Descent
from riskset_plugins.lasso.groups import Groups, bounds_of
from riskset_plugins.lasso.problem import LassoProblem

LONGEST_JUMP = 0.6
LONGEST_WAY = 1e-6
RIDGE_BATCH = 25
WAYPOINT_TOLERANCE = 1e-4
# Single precision reports a residual to about 1e-7, so the solver aims below what it promises.
MARGIN = 0.9
FINEST_AIM = 2e-6

Reached = tuple[Callable[[Floats], None], float, float]


def solve_each(
    problem: LassoProblem, l1_ratio: float, start: Floats, penalties: Floats, tolerance: float, last: float
) -> Iterator[Reached]:
    """For each penalty, a function that writes out the coefficients, the log likelihood and the residual.

    `start` is the solution for the penalty `last`.
    """
    groups = problem.coding.groups.times(l1_ratio, 1 - l1_ratio)
    if len(penalties) == 0:
        return
    if l1_ratio == 0 and not problem.design.is_sparse and (groups.l2 > 0).sum() > len(problem.order):
        yield from _ridge_solutions(problem, groups, penalties, tolerance, last)
        return
    dtype = problem.precision(tolerance)
    descent = Descent(problem.likelihood, problem.matrix(dtype), problem.offset, groups, start)
    for penalty in penalties:
        _approach(descent, last, penalty, max(tolerance, WAYPOINT_TOLERANCE))
        # A residual as large as the penalty would leave open which coefficients are 0.
        aim = MARGIN * min(tolerance, max(penalty / 20, FINEST_AIM))
        residual, last = descent.solve(penalty, aim), penalty
        if not residual <= tolerance and dtype is np.float32:
            dtype, reached = np.float64, np.zeros(len(start))
            descent.write(reached)
            descent = Descent(problem.likelihood, problem.matrix(dtype), problem.offset, groups, reached)
            residual = descent.solve(penalty, aim)
        yield descent.write, descent.fitted.loglik, residual


def _ridge_solutions(
    problem: LassoProblem, groups: Groups, penalties: Floats, tolerance: float, last: float
) -> Iterator[Reached]:
    """A ridge solution lies in the span of the rows, so with more columns than rows it is sought there."""
    Z, l2 = problem.matrix(np.float64), np.repeat(groups.l2, groups.widths)
    free = l2 == 0
    root = np.divide(1, np.sqrt(l2), out=np.zeros(len(l2)), where=~free)
    blocks = (Z[block] * root[block, None] for block in row_blocks(len(Z), Z.shape[1], 2**20, least=Z.shape[1]))
    values, vectors = np.linalg.eigh(sum(scaled.T @ scaled for scaled in blocks))
    real = values > values[-1] * len(values) * np.finfo(np.float64).eps
    size, vectors = np.sqrt(values[real]), vectors[:, real]
    small = np.vstack([size[:, None] * vectors.T, Z[free]])
    cost = np.append(np.ones(len(size)), l2[free])
    plain = Groups(bounds_of(np.ones(len(small))), 0 * cost, cost)
    start = np.append(np.zeros(len(size)), problem.start[free])
    # No entry of the true residual exceeds the length of the small one, in its own column's unit.
    strict = tolerance / max(np.sqrt(len(size) * l2.max()), 1)
    descent = Descent(problem.likelihood, small, problem.offset, plain, start)
    for batch in row_blocks(len(penalties), 1, RIDGE_BATCH):
        found, fits = np.zeros((batch.stop - batch.start, len(small))), []
        for row, penalty in zip(found, penalties[batch], strict=True):
            _approach(descent, last, penalty, WAYPOINT_TOLERANCE)
            descent.solve(last := penalty, max(strict, 1e-13 * size.max()))
            descent.write(row)
            fits.append(descent.fitted)
        coefs = (found[:, : len(size)] / size @ vectors.T) @ Z.T * root**2
        coefs[:, free] = found[:, len(size) :]
        gradients = np.array([fit.gradient for fit in fits]) / -problem.likelihood.total_events @ Z.T
        for penalty, coef, gradient, fit in zip(penalties[batch], coefs, gradients, fits, strict=True):
            residual = kernels.violations(gradient, coef, groups.bounds, groups.l1, groups.l2 * penalty).max()
            yield partial(np.copyto, src=coef), fit.loglik, residual


def _approach(descent: Descent, last: float, penalty: float, tolerance: float) -> None:
    """A long jump would let in far more columns than end up selected, so it is cut into short ones."""
    floor = max(penalty, last * LONGEST_WAY)
    while (last := last * LONGEST_JUMP) > floor:
        descent.solve(last, tolerance)
