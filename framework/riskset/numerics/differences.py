"""Derivatives of smooth functions of time, by finite differences."""

from collections.abc import Callable

import numpy as np

from riskset.numerics.arrays import Floats

STEP = 1e-3
# Where to evaluate, in steps from t, and each value's weight. Both rules are exact for polynomials of degree 4.
CENTRAL = np.array([[-2, -1, 0, 1, 2], [1 / 12, -8 / 12, 0, 8 / 12, -1 / 12]])
FORWARD = np.array([[0, 1, 2, 3, 4], [-25 / 12, 4, -3, 4 / 3, -1 / 4]])


def derivative(function: Callable[[Floats], Floats], times: Floats, scale: float) -> Floats:
    """Rows × times of the slope of `function`, which takes rising times that are not negative and gives rows × times.

    The step is a thousandth of t. `scale` is a typical time, which sets the step at t = 0.
    """
    slopes = _difference(function, times, np.where(times == 0, 1e-6 * (scale or 1.0), STEP * times))
    if (at_zero := times == 0).any():
        # For a power tᵏ the estimate at 0 goes on changing with the step, to 0 if k > 1 and to infinity if k < 1.
        fine, coarse = slopes[:, at_zero], _difference(function, np.zeros(1), np.array([1e-5 * (scale or 1.0)]))
        falling, rising = np.abs(fine) < 0.999 * np.abs(coarse), np.abs(fine) > 1.001 * np.abs(coarse)
        slopes[:, at_zero] = np.select([falling, rising], [0.0, np.inf], fine)
    return slopes


def _difference(function: Callable[[Floats], Floats], times: Floats, steps: Floats) -> Floats:
    """Central differences, and forward ones at t = 0."""
    at_zero = (times == 0)[:, None]
    offsets, weights = np.where(at_zero, FORWARD[0], CENTRAL[0]), np.where(at_zero, FORWARD[1], CENTRAL[1])
    rising, column = np.unique(times[:, None] + steps[:, None] * offsets, return_inverse=True)
    values, column = function(rising), column.reshape(offsets.shape)
    slopes = np.zeros((len(values), len(times)))
    with np.errstate(invalid="ignore"):
        for k in range(offsets.shape[1]):
            slopes += values[:, column[:, k]] * weights[:, k] / steps
    return slopes
