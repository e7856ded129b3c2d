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

    The step is a thousandth of t. At t = 0 it is a millionth of `scale`, and only later times are used.
    """
    at_zero = (times == 0)[:, None]
    step = STEP * np.where(at_zero, STEP * (scale or 1.0), times[:, None])
    offsets, weights = np.where(at_zero, FORWARD[0], CENTRAL[0]), np.where(at_zero, FORWARD[1], CENTRAL[1])
    rising, column = np.unique(times[:, None] + step * offsets, return_inverse=True)
    values, column = function(rising), column.reshape(offsets.shape)
    with np.errstate(invalid="ignore"):
        return sum(values[:, column[:, k]] * (weights / step)[:, k] for k in range(offsets.shape[1]))  # type: ignore[return-value]
