"""The columns that stand for each predictor's effect.

Every column has a normal prior with mean 0. The columns of one predictor and one kind share a variance.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Bools, Floats, Ints, Term, distinct, warn

KINDS = ("linear", "curved", "categorical")
LINEAR, CURVED, CATEGORICAL = range(3)

# A spline's axis is this share of the predictor's rank, and the rest its value. Ranks are kept at this many quantiles.
RANK_SHARE, QUANTILES = 0.75, 33
# By default a spline has from 5 to 12 functions. A user may ask for up to MAX_SPLINES.
LEAST_SPLINES, MOST_SPLINES, MAX_SPLINES = 5, 12, 40
# A category has an effect for each of at least this many levels, and at most this many, as there is room.
LEAST_LEVELS, MOST_LEVELS = 150, 500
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

    def _check_state(self) -> None:
        if not (0 <= self.splines <= MAX_SPLINES and self.has_missing in (True, False)):
            raise ValueError("an effect has an impossible number of columns")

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
    def learn(cls, x: Floats, weight: Floats, levels: int, room: int) -> "CategoryEffect":
        """With more levels than `room`, those seen once share a column, and so do the rarest of the others."""
        totals = np.bincount(_codes(x, levels), weight, levels + 1)
        has_own = totals > 0
        if has_own.sum() > room:
            has_own = totals > 1
            has_own[np.argsort(-totals.round(6), kind="stable")[room:]] = False
        return cls(np.select([has_own, totals > 0], [has_own.cumsum() - 1, has_own.sum()], -1))

    @property
    def pooled(self) -> Bools:
        """Which levels share the last column."""
        is_last = self.column_of == self.column_of.max()
        return is_last & (is_last.sum() > 1)

    @property
    def kinds(self) -> list[int]:
        return [CATEGORICAL] * int(self.column_of.max() + 1)

    def columns(self, x: Floats) -> Floats:
        column = self.column_of[_codes(x, len(self.column_of) - 1)]
        return (column[:, None] == np.arange(len(self.kinds))).astype(np.float64)

    def _check_state(self) -> None:
        if not ((self.column_of >= -1) & (self.column_of < len(self.column_of))).all():
            raise ValueError("a level has an impossible column")


Effect = NumberEffect | CategoryEffect


def learn_effects(predictors: Sequence[Term], X: rs.Design, y: rs.Outcome, splines: int | None) -> tuple[Effect, ...]:
    """One for each predictor. A subject counts once, however many rows they have."""
    weight = y.weight / np.bincount(y.subject_codes)[y.subject_codes] if y.is_split else y.weight
    levels = np.array([len(each.levels) for each in predictors if each.levels], dtype=np.intp)
    numbers, level_columns = len(predictors) - len(levels), int(levels.clip(max=LEAST_LEVELS).sum())
    _require_room(len(X), numbers + level_columns)
    if splines is None:
        room = max(WANTED_COLUMNS - level_columns, WANTED_COLUMNS // 2) // max(numbers, 1)
        splines = min(round(math.cbrt(y.weight @ y.event)) + 3, MOST_SPLINES)
        splines = 0 if room < LEAST_SPLINES else min(max(splines, LEAST_SPLINES), room)
    # The large categories share half of the columns that a fit may have.
    level_room = min(MAX_COLUMNS, MAX_CELLS // len(X)) // 2 // max(int((levels > LEAST_LEVELS).sum()), 1)
    level_room = min(max(level_room, LEAST_LEVELS), MOST_LEVELS)

    effects: list[Effect] = []
    for predictor in predictors:
        x = values_of(predictor, X.matrix)
        if not predictor.levels:
            effects.append(NumberEffect.learn(x, weight, splines))
            continue
        effects.append(effect := CategoryEffect.learn(x, weight, len(predictor.levels), level_room))
        share = np.average(effect.pooled[_codes(x, len(predictor.levels))], weights=weight)
        if share > 0.25:
            warn(
                f"{predictor.name} has too many levels for each to have an effect: {effect.pooled.sum():,} of them, "
                f"with {share:.0%} of the rows, share one. Group the levels, or use CoxLasso.",
                rs.DataWarning,
            )
    _require_room(len(X), sum(len(effect.kinds) for effect in effects))
    return tuple(effects)


def predictors_of(terms: Mapping[str, Term], columns: Sequence[str]) -> list[Term]:
    """What gets an effect: each category as a whole, and each other column on its own."""
    predictors = []
    for term in terms.values():
        if term.levels and (len(term.columns) == 1 or len(term.columns) == len(term.levels) - 1):
            predictors.append(term)
        else:
            predictors += [Term(columns[j], range(j, j + 1), term.variables) for j in term.columns]
    return predictors


def values_of(predictor: Term, matrix: Floats) -> Floats:
    """A predictor's numbers, or the positions of its levels. A formula has indicators for all but the first."""
    block = matrix[:, predictor.columns.start : predictor.columns.stop]
    return block[:, 0] if block.shape[1] == 1 else block @ np.arange(1.0, block.shape[1] + 1)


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
