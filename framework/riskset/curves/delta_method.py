"""Standard errors of anything that is computed from the curves of a model with finitely many parameters.

Write the estimates' covariance as Σⱼ dⱼ dⱼᵀ, a sum over independent directions dⱼ. By the delta method, the variance of
a result g is Σⱼ (slope of g along dⱼ)². Each slope is a central difference between the curves of the model moved a
little way along dⱼ, forwards and backwards. So one rule serves probabilities, quantiles, means and incidences.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from riskset.numerics.arrays import Floats

Moved = TypeVar("Moved")

# How far the model is moved, in standard errors. The slopes are then right to about 8 digits.
NUDGE = 3e-5


def nudges(covariance: Floats) -> Floats:
    """Directions × P: `NUDGE` times each dⱼ. Directions in which the estimates do not vary are left out."""
    unit = np.sqrt(covariance.diagonal())
    unit[unit == 0] = 1
    variances, vectors = np.linalg.eigh(covariance / unit / unit[:, None])
    varies = variances > 1e-15
    return NUDGE * (vectors[:, varies] * np.sqrt(variances[varies])).T * unit


def slopes(pairs: Iterable[tuple[Moved, Moved]], result: Callable[[Moved], Floats]) -> Iterator[Floats]:
    """The slope of a result along each direction, from the `pairs` that were moved forwards and backwards."""
    for forwards, backwards in pairs:
        ahead, behind = result(forwards), result(backwards)
        with np.errstate(invalid="ignore"):  # An infinite result has no slope.
            slope = (ahead - behind) / (2 * NUDGE)
        yield slope


def standard_error(pairs: Iterable[tuple[Moved, Moved]], result: Callable[[Moved], Floats]) -> Floats:
    total: Floats = np.zeros(1)
    for slope in slopes(pairs, result):
        total = np.hypot(total, slope)
    return total
