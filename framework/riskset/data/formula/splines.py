"""Spline terms for formulas. All keep their training knots."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskset.data.formula.transforms import MAX_BASIS, Transform, known_values
from riskset.data.formula.values import as_column, whole_number
from riskset.errors import check_choice
from riskset.numerics.arrays import Floats
from riskset.storage import stored

MAX_DEGREE = 99
EXTRAPOLATIONS = ("extend", "clip", "zero", "na", "raise")


@stored("riskset.formula.b-splines")
@dataclass(frozen=True)
class BSplines(Transform):
    """All B-splines but the first, as in R's package splines.

    Attributes:
        knots: The lower boundary, the inner knots and the upper boundary, in order.
        natural: Whether only the combinations that are linear past the boundaries are kept. Otherwise the outer
            pieces go on as polynomials.
    """

    knots: Floats
    degree: int
    natural: bool

    def apply(self, x: Any) -> Floats:
        from scipy.interpolate import BSpline

        x, degree = as_column(x), whole_number("degree", self.degree, 0, MAX_DEGREE)
        _check_knots(self.knots)
        padded, boundaries = np.pad(self.knots, degree, mode="edge"), self.knots[[0, -1]]
        spline = BSpline(padded, np.eye(len(padded) - degree - 1)[:, 1:], degree)
        if not self.natural:
            return spline(x)
        # The natural splines are the combinations with no curvature at either boundary.
        rotation, _ = np.linalg.qr(spline(boundaries, nu=2).T, mode="complete")
        spline = BSpline(padded, spline.c @ rotation[:, 2:], degree)
        edge = np.clip(x, *boundaries)
        basis, outside = spline(edge), x != edge
        basis[outside] += spline(edge[outside], nu=1) * (x - edge)[outside, None]
        return basis


def ns(x: Any, df: Any = None, knots: Any = None, *, boundary_knots: Any = None) -> BSplines:
    """R's `splines::ns`: a natural cubic spline with `df` columns, and so df − 1 inner knots."""
    return BSplines(_place_knots(known_values(x), df, 1, knots, boundary_knots), 3, natural=True)


def bs(x: Any, df: Any = None, knots: Any = None, degree: Any = 3, *, boundary_knots: Any = None) -> BSplines:
    """R's `splines::bs`: B-splines with `df` columns, and so df − degree inner knots."""
    degree = whole_number("degree", degree, 0, MAX_DEGREE)
    return BSplines(_place_knots(known_values(x), df, degree, knots, boundary_knots), degree, natural=False)


def _place_knots(x: Floats, df: Any, smallest_df: int, knots: Any, boundaries: Any) -> Floats:
    """The boundaries and inner knots. By default they are the range of x, and quantiles of the values within it."""
    if df is not None and knots is not None:
        raise ValueError("give either df or knots, not both")
    ends = np.array([x.min(), x.max()]) if boundaries is None else _sorted_numbers(boundaries)
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise ValueError("a spline needs two boundary knots that differ, so the column cannot be constant")
    low, high = ends
    if knots is not None:
        inner = _sorted_numbers(knots)
        if not ((low < inner) & (inner < high)).all():
            raise ValueError(
                f"the knots must lie between the boundary knots, {low:g} and {high:g}. Move them, or give wider "
                "boundary_knots=[low, high]"
            )
        return np.array([low, *inner, high])

    df = smallest_df if df is None else whole_number("df", df, smallest_df, MAX_BASIS)
    within = known_values(x[(low <= x) & (x <= high)])
    inner = np.quantile(within, np.linspace(0, 1, df - smallest_df + 2)[1:-1])
    at_low, at_high = inner == low, inner == high
    if at_low.any() or at_high.any():
        if (different := len(np.unique(x))) <= df:
            raise ValueError(f"{different} different values are too few to place knots for df={df}. Use a smaller df")
        # As in R, a knot on a boundary moves in by an eighth of the way to the next knot.
        inner[at_low] += (inner[~at_low].min(initial=high) - low) / 8
        inner[at_high] -= (high - inner[~at_high].max(initial=low)) / 8
    return np.array([low, *inner, high])


@stored("riskset.formula.cubic-splines")
@dataclass(frozen=True)
class CubicSplines(Transform):
    """Cubic splines given by their values and second derivatives at the knots (Wood 2017, section 5.3).

    Between knots j and j + 1, which lie h apart, let u be the share of the way gone, and v = 1 − u. Then
    f = v valuesⱼ + u valuesⱼ₊₁ + h² ((v³ − v) curvaturesⱼ + (u³ − u) curvaturesⱼ₊₁) / 6.

    Attributes:
        values, curvatures: Knots × columns.
        cyclic: Whether the splines repeat themselves. Otherwise they are linear past the outer knots.
        extrapolation: What values past the outer knots give, as one of `EXTRAPOLATIONS`.
    """

    knots: Floats
    values: Floats
    curvatures: Floats
    cyclic: bool
    extrapolation: str

    def apply(self, x: Any) -> Floats:
        _check_knots(self.knots)
        check_choice("extrapolation", self.extrapolation, EXTRAPOLATIONS)
        x, low, high = as_column(x), self.knots[0], self.knots[-1]
        outside = (x < low) | (x > high)
        if self.extrapolation == "raise" and outside.any():
            raise ValueError(f"some values lie outside its boundary knots, {low:g} and {high:g}")
        if self.extrapolation == "clip":
            x = np.clip(x, low, high)
        elif self.cyclic:
            x = np.where(outside, low + (x - low) % (high - low), x)
        j = np.clip(np.searchsorted(self.knots, x) - 1, 0, len(self.knots) - 2)
        h = np.diff(self.knots)[j, None]
        u = (x - self.knots[j])[:, None] / h
        v = 1 - u
        # Leaving out the cube of a negative share makes the spline linear past the knots.
        bend = (np.maximum(v, 0) ** 3 - v) * self.curvatures[j] + (np.maximum(u, 0) ** 3 - u) * self.curvatures[j + 1]
        basis = v * self.values[j] + u * self.values[j + 1] + h**2 * bend / 6
        if self.extrapolation in ("zero", "na"):
            basis[outside] = 0 if self.extrapolation == "zero" else np.nan
        return basis

    @classmethod
    def through(cls, knots: Floats, cyclic: bool, extrapolation: str) -> "CubicSplines":
        """One spline for each knot, which is 1 there and 0 at the others. In a cycle the last knot is the first."""
        from scipy.interpolate import CubicSpline

        _check_knots(knots)
        values = np.eye(len(knots))
        if cyclic:
            values = values[:, :-1].copy()
            values[-1] = values[0]
        curvatures = CubicSpline(knots, values, bc_type="periodic" if cyclic else "natural")(knots, nu=2)
        return cls(knots, values, curvatures, cyclic, extrapolation)

    def constrained(self, constraints: Floats) -> "CubicSplines":
        """The combinations β of these splines for which constraints @ β = 0."""
        if constraints.shape[1:] != self.values.shape[1:]:
            raise ValueError(f"each constraint needs {self.values.shape[1]} numbers")
        free = np.linalg.qr(constraints.T, mode="complete")[0][:, len(constraints) :]
        return replace(self, values=self.values @ free, curvatures=self.curvatures @ free)


def cubic_regression_spline(
    x: Any,
    df: Any = None,
    knots: Any = None,
    lower_bound: Any = None,
    upper_bound: Any = None,
    constraints: Any = None,
    *,
    cyclic: bool,
    extrapolation: str = "extend",
) -> CubicSplines:
    """mgcv's bases "cr" and "cc". With constraints="center" each column has the mean 0, and none is redundant."""
    x = known_values(x)
    if (df is None) == (knots is None):
        raise ValueError("give either df or knots")
    low, high = x.min() if lower_bound is None else lower_bound, x.max() if upper_bound is None else upper_bound
    is_centred = isinstance(constraints, str)
    if is_centred:
        check_choice("constraints", constraints, ["center"])
    elif constraints is not None:
        constraints = np.atleast_2d(np.array(constraints, dtype=np.float64))
    if knots is None:
        lost = 1 if is_centred else 0 if constraints is None else len(constraints)
        count = whole_number("df", df, 1, MAX_BASIS) + lost + (1 if cyclic else 0)
        if count < 2:
            raise ValueError("df must be at least 2")
        knots = np.quantile(np.unique(known_values(x[(low <= x) & (x <= high)])), np.linspace(0, 1, count)[1:-1])
    splines = CubicSplines.through(np.array([low, *np.unique(knots), high], dtype=np.float64), cyclic, extrapolation)
    if is_centred:
        counted = replace(splines, extrapolation="clip" if extrapolation == "clip" else "extend")
        constraints = counted.apply(x).mean(axis=0, keepdims=True)
    return splines if constraints is None else splines.constrained(constraints)


def _sorted_numbers(values: Any) -> Floats:
    return np.sort(np.ravel(np.array(values, dtype=np.float64)))


def _check_knots(knots: Floats) -> None:
    in_order = knots.ndim == 1 and np.isfinite(knots).all() and (np.diff(knots) >= 0).all()
    if not in_order or not 2 <= len(knots) <= MAX_BASIS + 2 or knots[0] == knots[-1]:
        raise ValueError(f"a spline needs up to {MAX_BASIS:,} finite knots, which lie between its boundaries")
