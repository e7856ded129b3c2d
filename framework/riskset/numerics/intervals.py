"""Normal intervals, and the transforms that keep a curve's interval in range."""

from numbers import Real
from statistics import NormalDist

import numpy as np

from riskset.errors import DataError, check_choice
from riskset.numerics.arrays import Floats

TRANSFORMS = ("log", "log-log", "plain", "logit", "arcsin")


def normal_quantile(level: float) -> float:
    """The z of a two-sided interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise DataError(f"level must lie between 0 and 1, such as 0.95, but is {level!r}.")
    return NormalDist().inv_cdf((1 + level) / 2)


def probability_interval(p: Floats, se: Floats, level: float, transform: str) -> tuple[Floats, Floats]:
    """A normal interval on the scale of `transform`, by the delta method, mapped back into [0, 1].

    Where `se` is 0 the interval is the point itself. Where it is NaN, so is the interval.
    """
    check_choice("transform", transform, TRANSFORMS)
    half = normal_quantile(level) * se
    with np.errstate(all="ignore"):
        if transform == "plain":
            lower, upper = np.maximum(p - half, 0), p + half
        elif transform == "log":
            # In place, since this is the default and the curves may be large.
            factor = np.exp(np.divide(half, p, out=half), out=half)
            lower = p / factor
            upper = np.multiply(p, factor, out=factor)
        elif transform == "log-log":
            power = np.exp(-half / (p * np.log(p)))
            lower, upper = p**power, p ** (1 / power)
        elif transform == "logit":
            factor, odds_against = np.exp(half / (p * (1 - p))), (1 - p) / p
            lower, upper = 1 / (1 + odds_against * factor), 1 / (1 + odds_against / factor)
        else:
            angle, turn = np.arcsin(np.sqrt(p)), half / (2 * np.sqrt(p * (1 - p)))
            lower, upper = (np.sin(np.clip(angle + sign * turn, 0, np.pi / 2)) ** 2 for sign in (-1, 1))
    np.minimum(upper, 1, out=upper)
    certain = se == 0
    lower[certain] = upper[certain] = p[certain]
    return lower, upper


def hazard_interval(hazard: Floats, se: Floats, level: float, transform: str) -> tuple[Floats, Floats]:
    """A normal interval for a cumulative hazard, on the "log" or the "plain" scale."""
    check_choice("transform", transform, ("log", "plain"))
    half = normal_quantile(level) * se
    if transform == "plain":
        return np.maximum(hazard - half, 0), hazard + half
    with np.errstate(all="ignore"):
        factor = np.exp(np.where(se == 0, 0, half / hazard))
        return hazard / factor, hazard * factor
