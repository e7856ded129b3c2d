"""Errors and intervals for anything that is computed from the curves of a model with finitely many parameters.

Write the estimates' covariance as Σⱼ dⱼ dⱼᵀ, a sum over independent directions dⱼ. By the delta method, the variance of
a result g is Σⱼ (slope of g along dⱼ)². Each slope is a central difference between the curves of the model moved a
little way along dⱼ, forwards and backwards. So one rule serves probabilities, quantiles, means and incidences.
"""

from collections.abc import Callable, Iterator

import numpy as np

from riskset.curves.evaluator import Evaluator
from riskset.errors import DataError
from riskset.numerics.arrays import Floats
from riskset.numerics.intervals import normal_quantile

# A result once the estimates have been moved by some distance along each direction. The distances are common to all
# the results, or are results × directions of each one's own.
AfterMove = Callable[[Floats], Floats]

# How far the model is moved for a slope, in standard errors. Slopes are then right to about 8 digits.
NUDGE = 3e-5
TRIES_FOR_A_DRAW = 100


def directions_of(covariance: Floats) -> Floats:
    """The dⱼ, as directions × P. Those in which the estimates do not vary are left out."""
    unit = np.sqrt(covariance.diagonal())
    unit[unit == 0] = 1
    variances, vectors = np.linalg.eigh(covariance / unit / unit[:, None])
    varies = variances > 1e-15
    return (vectors[:, varies] * np.sqrt(variances[varies])).T * unit


def slopes(after_move: AfterMove, directions: int) -> Iterator[Floats]:
    """The slope of the results along each direction."""
    for nudge in NUDGE * np.eye(directions):
        ahead, behind = after_move(nudge), after_move(-nudge)
        with np.errstate(invalid="ignore"):  # An infinite result has no slope.
            slope = (ahead - behind) / (2 * NUDGE)
        yield slope


def standard_error(after_move: AfterMove, directions: int) -> Floats:
    total: Floats = np.zeros(1)
    for slope in slopes(after_move, directions):
        total = np.hypot(total, slope)
    return total


def steepest_interval(after_move: AfterMove, directions: int, level: float) -> tuple[Floats, Floats]:
    """For each result, its values z standard errors away along the direction in which it changes fastest.

    This is the normal interval on the scale on which the result is linear in the parameters, whichever scale that is.
    It therefore keeps to the result's range, and is skewed where the result is, as an extrapolated mean is. An
    infinite result has NaN for its lower end.
    """
    estimate = after_move(np.zeros(directions))
    slope = np.nan_to_num(np.column_stack(list(slopes(after_move, directions))), posinf=0, neginf=0)
    se = np.linalg.norm(slope, axis=1, keepdims=True)
    distances = normal_quantile(level) * np.divide(slope, se, out=np.zeros(slope.shape), where=se > 0)
    ends = np.array([after_move(-distances), estimate, after_move(distances)])
    return np.where(np.isinf(estimate), np.nan, ends.min(axis=0)), ends.max(axis=0)


def possible_draws(evaluator: Evaluator, count: int, random_state: int | None) -> list[Floats]:
    """Standard normal distances along each direction, given that the moved curves are possible."""
    if evaluator.directions == 0:
        raise DataError("Only the whole curves of a parametric model have parameters to draw.")
    random, draws = np.random.default_rng(random_state), list[Floats]()
    for _ in range(TRIES_FOR_A_DRAW * count):
        if evaluator.moved(distances := random.normal(size=evaluator.directions)).is_possible:
            draws.append(distances)
        if len(draws) == count:
            break
    if len(draws) < count:
        raise DataError("Nearly every draw gives some row a negative hazard. Ask for fewer rows, or lower the df.")
    return draws
