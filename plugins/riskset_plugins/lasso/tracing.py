"""Solving a problem for a sequence of penalties."""

from collections.abc import Callable

import numpy as np

import riskset as rs
from riskset.backend import Floats
from riskset_plugins.lasso.path import Path
from riskset_plugins.lasso.problem import LassoProblem

# An automatic path ends at this share of the lasso's first penalty, by whether there are few events for the columns.
# With few, a deeper path ends in fits that order the events perfectly, in the folds if not in all the data.
DEPTH = {True: 1e-2, False: 1e-4}
EVENTS_PER_COLUMN = 3
SATURATED = 0.99
PLATEAU = 1e-5

Stop = Callable[[Floats, float], str]


def find_path(problem: LassoProblem, l1_ratio: float, wanted: int | Floats, tolerance: float) -> Path:
    """The path for a number of penalties, or for given ones in any order."""
    if isinstance(wanted, int):
        return _automatic_path(problem, l1_ratio, wanted, tolerance)
    distinct, place = np.unique(-wanted, return_inverse=True)
    path = trace(problem, l1_ratio, 0.0 - distinct, tolerance)
    return path if np.array_equal(path.penalties, wanted) else path.take(place)


def _automatic_path(problem: LassoProblem, l1_ratio: float, count: int, tolerance: float) -> Path:
    """A path on a logarithmic grid, from the smallest penalty that gives all zeros."""
    largest, events = problem.largest_penalty(1.0), len(problem.likelihood.risk_sets.event_rows)
    if not (problem.coding.groups.l1 > 0).any():
        raise rs.DataError(
            "There is no penalty to choose, since every predictor is unpenalised or constant. Use Cox, or give "
            "penalty= a number."
        )
    # Where no column has any slope, every penalty gives zeros and any grid will do.
    largest = largest or 1.0
    end = largest * DEPTH[events < EVENTS_PER_COLUMN * len(problem.start)]
    penalties = np.geomspace(problem.largest_penalty(l1_ratio) or largest, end, count)
    null, saturated = problem.null.fitted.loglik, problem.saturated()

    def stop(loglik: Floats, residual: float) -> str:
        gain = loglik - null
        if not residual <= tolerance:
            return "the solver did not converge at the last penalty"
        if gain[-1] > max(SATURATED * (saturated - null), 0):
            return f"the fit explains over {SATURATED:.0%} of the deviance, so smaller penalties only fit noise"
        is_deep = len(gain) > 5 and penalties[len(gain) - 1] < largest / 100
        if is_deep and gain[-1] - gain[-2] < PLATEAU * gain[-1]:
            return "the likelihood has stopped rising, so smaller penalties give nearly the same fit"
        return ""

    return trace(problem, l1_ratio, penalties, tolerance, stop)


def trace(
    problem: LassoProblem,
    l1_ratio: float,
    penalties: Floats,
    tolerance: float,
    stop: Stop | None = None,
    start: Floats | None = None,
) -> Path:
    """Solve for falling penalties, each from the solution before it.

    Args:
        stop: Given the log likelihoods so far and the last residual, says why the path should end, if it should.
        start: Coefficients on the original scale that are close to the first solution.
    """
    from riskset_plugins.lasso.continuation import solve_each

    positive = penalties[penalties > 0]
    first = problem.start if start is None else problem.coding.recode(start)
    last = positive[0] if start is not None and len(positive) else problem.largest_penalty(l1_ratio)
    solutions = solve_each(problem, l1_ratio, first, positive, tolerance, last)

    coef, stopped = np.zeros((len(penalties), len(first))), ""
    loglik, residual, count = np.empty(len(penalties)), np.empty(len(penalties)), 0
    for count, (write, own_loglik, own_residual) in enumerate(solutions, 1):
        write(coef[count - 1])
        loglik[count - 1], residual[count - 1] = own_loglik, own_residual
        if stop and count < len(penalties) and (stopped := stop(loglik[:count], own_residual)):
            break
    coef = problem.decode(coef)
    if len(positive) < len(penalties):
        plain = problem.without_penalty()
        if problem.rows is None:
            plain.report()
        slope = np.abs(plain.null.fitted.score(plain.null.X)).max(initial=0) / plain.likelihood.total_events
        coef[count:], loglik[count:] = plain.decode(plain.start.copy()), plain.null.fitted.loglik
        residual[count:], count = slope if plain.null.converged else np.inf, len(penalties)
    done = slice(count)
    return Path(
        penalties[done],
        coef[done],
        residual[done],
        loglik[done],
        tolerance,
        l1_ratio,
        stopped,
        problem.design.columns,
        problem.deviation,
        problem.recipe.layout,
        rs.Estimand.CAUSE_SPECIFIC_HAZARD if problem.y.competing else rs.Estimand.HAZARD,
    )
