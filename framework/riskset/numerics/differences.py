"""Derivatives of smooth functions of time, by finite differences."""

from collections.abc import Callable

import numpy as np

from riskset.numerics.arrays import Floats

STEP = 1e-3
# The weights of five values a step apart, with t in the middle or first. Both rules are exact up to degree 4.
CENTRAL = np.array([1 / 12, -8 / 12, 0, 8 / 12, -1 / 12])
FORWARD = np.array([-25 / 12, 4, -3, 4 / 3, -1 / 4])


def derivative(function: Callable[[Floats], Floats], times: Floats, scale: float) -> Floats:
    """Rows × times of the slope of a function that never falls.

    `function` takes rising times from 0 on, and gives rows × times. The step is a thousandth of t, and at t = 0 it is
    set by `scale`, a typical time.
    """
    points = times[:, None] * (1 + STEP * np.arange(-4, 5))
    rising, column = np.unique(points, return_inverse=True)
    values = function(rising)[:, column.reshape(points.shape)]
    with np.errstate(invalid="ignore", divide="ignore"):
        slopes = _change_per_step(values) / (STEP * times)
        if (times == 0).any():
            slopes[:, times == 0] = _slope_at_zero(function, scale or 1.0)[:, None]
        return np.maximum(slopes, 0)


def _change_per_step(values: Floats) -> Floats:
    """From nine values around t: the central difference, or beside a kink that of a smooth side."""
    third = np.abs(np.diff(values, 3))
    rough_before, rough_around, rough_after = (third[..., first : first + 2].max(axis=-1) for first in (0, 2, 4))
    return np.select(
        [100 * rough_after < rough_around, 100 * rough_before < rough_around],
        [values[..., 4:] @ FORWARD, -values[..., 4::-1] @ FORWARD],
        values[..., 2:7] @ CENTRAL,
    )


def _slope_at_zero(function: Callable[[Floats], Floats], scale: float) -> Floats:
    """For a power tᵏ the estimate goes on changing as the step shrinks: to 0 if k > 1, and to infinity if k < 1."""
    coarse, fine = (function(np.linspace(0, 4 * step, 5)) @ FORWARD / step for step in (1e-5 * scale, 1e-6 * scale))
    return np.select([abs(fine) < 0.999 * abs(coarse), abs(fine) > 1.001 * abs(coarse)], [0.0, np.inf], fine)
