"""The columns that stand for each predictor's effect.

Every column has a normal prior with mean 0. The columns of one predictor and one kind share a variance.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Floats, Ints, distinct

KINDS = ("linear", "curved", "categorical")
LINEAR, CURVED, CATEGORICAL = range(3)

# A spline's axis is this share of the predictor's rank, and the rest its value. Ranks are kept at this many quantiles.
RANK_SHARE, QUANTILES = 0.75, 33
LEAST_SPLINES, MOST_SPLINES = 5, 12
# Rarer levels than the commonest MAX_LEVELS share one effect.
MAX_LEVELS = 150
# Splines get fewer functions, or none, so that there are about this many columns. Past the limit a fit is refused.
WANTED_COLUMNS, MAX_COLUMNS, MAX_CELLS = 500, 2_000, 250_000_000


@rs.stored("riskset.additive.number")
@dataclass(frozen=True)
class NumberEffect:
    """A standardised line, a cubic P-spline, and an indicator for missing. Both are flat outside the training range.

    Attributes:
        values, axis: Some rising values of the predictor, from its least to its greatest, and their places in [0, 1].
        splines: The number of B-splines; 0 for no curve.
        centre: The means of the line's and the spline's columns. A missing value gets these.
    """

    values: Floats
    axis: Floats
    spread: float
    splines: int
    has_missing: bool
    centre: Floats

    @classmethod
    def learn(cls, x: Floats, weight: Floats, splines: int) -> "NumberEffect":
        known = ~np.isnan(x)
        if not known.any():
            return cls(np.zeros(1), np.zeros(1), 1.0, 0, False, np.zeros(1))
        values, position = distinct(x[known])
        share = np.bincount(position, weight[known]) / weight[known].sum()
        mean = share @ values
        spread = float(np.sqrt(share @ (values - mean) ** 2)) if len(values) > 1 else 1.0
        splines = min(splines, max(len(values) + 1, LEAST_SPLINES)) if len(values) > 2 else 0

        rank = share.cumsum() - share / 2
        # The small shift keeps rounding from deciding between two values whose ranks are exactly at a quantile.
        kept = np.unique(np.searchsorted(rank, np.linspace(0, 1, QUANTILES) - 1e-9).clip(max=len(values) - 1))
        axis = RANK_SHARE * _to_unit(rank[kept]) + (1 - RANK_SHARE) * _to_unit(values[kept])
        effect = cls(values[kept], axis, spread, splines, not known.all(), np.zeros(1))
        return replace(effect, centre=share @ effect._uncentred(values))

    @property
    def kinds(self) -> list[int]:
        return [LINEAR] + [CURVED] * max(self.splines - 1, 0) + [CATEGORICAL] * self.has_missing

    def columns(self, x: Floats) -> Floats:
        """Rows × `kinds`."""
        is_missing = np.isnan(x)
        columns = self._uncentred(np.where(is_missing, self.values[0], x)) - self.centre
        columns[is_missing] = 0
        return np.column_stack([columns, is_missing]) if self.has_missing else columns

    def _uncentred(self, x: Floats) -> Floats:
        line = (np.clip(x, self.values[0], self.values[-1]) - self.values[0])[:, None] / self.spread
        if self.splines == 0:
            return line
        return np.hstack([line, curve_basis(self.splines)(np.interp(x, self.values, self.axis))])


@rs.stored("riskset.additive.category")
@dataclass(frozen=True)
class CategoryEffect:
    """An indicator for each level. A level that the training rows lack has none, and so the effect 0.

    Attributes:
        column_of: For each level, and last for a missing value, its column; −1 if it has none.
    """

    column_of: Ints

    @classmethod
    def learn(cls, x: Floats, weight: Floats, levels: int) -> "CategoryEffect":
        totals = np.bincount(_codes(x, levels), weight, levels + 1)
        floor = np.sort(totals)[-MAX_LEVELS - 1] * (1 + 1e-9) if len(totals) > MAX_LEVELS else 0
        is_common = totals > floor
        return cls(np.select([is_common, totals > 0], [is_common.cumsum() - 1, is_common.sum()], -1))

    @property
    def kinds(self) -> list[int]:
        return [CATEGORICAL] * int(self.column_of.max() + 1)

    def columns(self, x: Floats) -> Floats:
        column = self.column_of[_codes(x, len(self.column_of) - 1)]
        return (column[:, None] == np.arange(len(self.kinds))).astype(np.float64)


Effect = NumberEffect | CategoryEffect


def learn_effects(X: rs.Design, y: rs.Outcome, splines: int | None) -> tuple[Effect, ...]:
    """One for each column of the design. A subject counts once, however many rows they have."""
    weight = y.weight / np.bincount(y.subject_codes)[y.subject_codes] if y.is_split else y.weight
    levels = {term.columns[0]: len(term.levels) for term in X.terms.values() if term.levels and not X.encoder.formula}
    numbers = len(X.columns) - len(levels)
    _require_room(len(X), numbers + sum(min(count, MAX_LEVELS) for count in levels.values()))
    if splines is None:
        room = (WANTED_COLUMNS - sum(min(count, MAX_LEVELS) for count in levels.values())) // max(numbers, 1)
        splines = min(round(math.cbrt(y.weight @ y.event)) + 3, MOST_SPLINES)
        splines = 0 if room < LEAST_SPLINES else min(max(splines, LEAST_SPLINES), room)
    effects = tuple(
        CategoryEffect.learn(x, weight, levels[j]) if j in levels else NumberEffect.learn(x, weight, splines)
        for j, x in enumerate(X.matrix.T)
    )
    _require_room(len(X), sum(len(effect.kinds) for effect in effects))
    return effects


@cache
def curve_basis(splines: int) -> Any:
    """A function from places in [0, 1] to splines − 1 columns, whose independent priors are a P-spline's.

    A P-spline has evenly spaced cubic B-splines, and independent second differences Dc of their coefficients c (Eilers
    and Marx 1996, Statistical Science 11, 89-121). So c = D⁺δ for independent δ. The last column is the slope along the
    axis, which D leaves free. Each of the two parts is scaled so that, with δ of variance 1, the coefficients' mean
    square is ½.
    """
    from scipy.interpolate import BSpline

    bends = np.linalg.pinv(np.diff(np.eye(splines), 2, axis=0))
    slope = np.arange(splines)[:, None] - (splines - 1) / 2
    coefficients = np.hstack([part / np.sqrt(2 * (part**2).sum() / splines) for part in (bends, slope)])
    return BSpline(np.arange(-3, splines + 1) / (splines - 3), coefficients, 3)


def _to_unit(rising: Floats) -> Floats:
    return (rising - rising[0]) / (np.ptp(rising) or 1)


def _codes(x: Floats, levels: int) -> Ints:
    return np.where(np.isnan(x), levels, x).astype(np.intp)


def _require_room(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise rs.DataError(
            f"The effects need {columns:,} columns for {rows:,} rows, and the limits are {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Choose fewer predictors, or use CoxLasso or BoostedTrees."
        )
