"""The distributions of Royston and Parmar (2002), Statistics in Medicine 21, 2175-2197."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Family, Floats, Ints, lazy
from riskset_plugins.parametric.standard import ExtremeValue, Logistic, Normal

# For each scale: the distribution whose survival turns η into S, and what exp(coefficient) is.
SCALES = {
    "hazard": (ExtremeValue(), "hazard ratio"),
    "odds": (Logistic(), "odds ratio"),
    "normal": (Normal(), "exp(coef)"),
}


@rs.stored("riskset.log-time-spline")
@dataclass(frozen=True)
class LogTimeSpline:
    """The natural cubic splines of u = log t on rising `knots`, that are 0 at `reference`. They are lines outside.

    Basis function j rises by 1 from the first knot to knot j, and by 0 to each other knot. So a coefficient is the
    spline's own rise from the first knot to its knot.
    """

    knots: Floats
    reference: float

    def __len__(self) -> int:
        return len(self.knots) - 1

    def values(self, u: Floats) -> Floats:
        """Basis functions × the shape of u."""
        within = np.clip(u, self.knots[0], self.knots[-1])
        values, outside = self._pieces(within) - self._pieces(self.reference), u != within
        values[outside] += (u - within)[outside][:, None] * self._pieces(within[outside], 1)
        return np.ascontiguousarray(np.moveaxis(values, -1, 0))

    def slopes(self, u: Floats) -> Floats:
        return np.ascontiguousarray(np.moveaxis(self._pieces(np.clip(u, self.knots[0], self.knots[-1]), 1), -1, 0))

    @lazy
    def _pieces(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(self.knots, np.eye(len(self.knots))[:, 1:], bc_type="natural")


@dataclass(frozen=True)
class BasisAt:
    """The basis functions of some splines, one after the other, at the log times u."""

    splines: Sequence[LogTimeSpline]
    u: Floats

    @lazy
    def values(self) -> list[Floats]:
        return [function for spline in self.splines for function in spline.values(self.u)]

    @lazy
    def slopes(self) -> list[Floats]:
        return [function for spline in self.splines for function in spline.slopes(self.u)]


@rs.stored("riskset.family.spline")
@dataclass(frozen=True)
class SplineFamily(Family):
    """S(t) = G(η), with η = γ₀ + Σⱼ γⱼ Bⱼ(log t) and G the survival of the `scale`. So f(t) = g(η) η′ / t.

    Attributes:
        splines: The baseline's, and then any for the effects that vary. Their coefficients follow γ₀ in that order.
        first_entry: When the first subject came to be at risk. The data fix the hazard only from then on: a spline can
            add almost any constant to H, and fit as well. So curves start there, as Kaplan-Meier's do.
    """

    scale: str
    splines: tuple[LogTimeSpline, ...]
    first_entry: float

    name = "Royston-Parmar"
    delays_events = False

    @property
    def parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        numbered = zip(("spline", "varying"), self.splines, strict=False)
        return ("intercept", *(f"{name} {j + 1}" for name, spline in numbered for j in range(len(spline))))

    @property
    def ratio_name(self) -> str:  # type: ignore[override]
        return SCALES[self.scale][1]

    @property
    def is_proportional(self) -> bool:  # type: ignore[override]
        return self.scale == "hazard"

    @property
    def origin(self) -> float:
        return self.first_entry

    def prepare(self, t: Floats) -> BasisAt:
        return BasisAt(self.splines, np.log(t))

    def log_survival(self, basis: BasisAt, intercept: Any, *coefficients: Any) -> Any:
        return SCALES[self.scale][0].log_survival(intercept + combine(coefficients, basis.values))

    def log_density(self, basis: BasisAt, intercept: Any, *coefficients: Any) -> Any:
        eta, slope = intercept + combine(coefficients, basis.values), combine(coefficients, basis.slopes)
        return SCALES[self.scale][0].log_density(eta) + np.log(slope) - basis.u

    def log_hazard(self, basis: BasisAt, intercept: Any, *coefficients: Any) -> Any:
        eta, slope = intercept + combine(coefficients, basis.values), combine(coefficients, basis.slopes)
        return SCALES[self.scale][0].log_hazard(eta) + np.log(np.maximum(slope, 0)) - basis.u

    def starts(self, centre: float, spread: float) -> Sequence[Sequence[float]]:
        """The straight line η = (log t − centre) / spread, with no effect that varies."""
        baseline = self.splines[0]
        line = np.append(baseline.reference - centre, baseline.knots[1:] - baseline.knots[0]) / spread
        return [np.pad(line, (0, len(self.parameters) - len(line))).tolist()]

    def _check_state(self) -> None:
        if self.scale not in SCALES or not all((np.diff(spline.knots) > 0).all() for spline in self.splines):
            raise ValueError("the spline has no known scale, or its knots do not rise")


def combine(coefficients: Sequence[Any], functions: Sequence[Floats]) -> Any:
    """Σⱼ γⱼ Bⱼ."""
    first, *others = (each * function for each, function in zip(coefficients, functions, strict=True))
    return sum(others, first)


def place_spline(y: rs.Outcome, rows: Ints, df: int, where: str = "") -> LogTimeSpline:
    """Knots at the extreme log event times of some rows, and at df − 1 evenly spaced quantiles, as in flexsurv.

    An event in an interval counts at its middle. If ties would put two knots together, the quantiles are those of the
    distinct times.
    """
    u, weight = log_event_times(y, rows)
    shares, reference = np.linspace(0, 1, df + 1), float(_quantiles(u, weight, np.array([0.5]))[0])
    if len(distinct := u[np.diff(u, prepend=-np.inf) > 0]) <= df:
        raise rs.DataError(
            f"A spline with df={df} needs at least {df + 1} distinct event times, and there "
            f"{'is 1' if len(distinct) == 1 else f'are {len(distinct)}'}{where}. Lower df, or use Parametric."
        )
    knots = _quantiles(u, weight, shares)
    are_apart = (np.diff(knots) > 1e-6 * np.ptp(knots)).all()
    return LogTimeSpline(knots if are_apart else np.quantile(distinct, shares), reference)


def log_event_times(y: rs.Outcome, rows: Ints) -> tuple[Floats, Floats]:
    """The rising log times of the events after time 0, and their weights."""
    rows = rows[y.event[rows] & (y.time[rows] > 0)]
    u = np.log((y.lower[rows] + y.time[rows]) / 2)
    order = np.argsort(u) if y.has_weights else None
    return (np.sort(u), np.ones(len(u))) if order is None else (u[order], y.weight[rows][order])


def _quantiles(rising: Floats, weight: Floats, shares: Floats) -> Floats:
    """R's default quantiles, with whole weights as counts of repeats. Other weights are scaled to a mean of 1."""
    counts = weight if (weight == np.floor(weight)).all() else weight / weight.mean()
    position = shares * (counts.sum() - 1)
    neighbours = np.searchsorted(counts.cumsum(), np.floor(position) + np.array([[0.5], [1.5]]))
    below, above = rising[np.minimum(neighbours, len(rising) - 1)]
    quantiles = below + position % 1 * (above - below)
    return np.select([shares == 0, shares == 1], [rising[0], rising[-1]], quantiles)
