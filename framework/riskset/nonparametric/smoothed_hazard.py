"""The hazard rate without a model, by kernel smoothing."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from riskset.counting.life_table import LifeTable
from riskset.curves.curves import Curves
from riskset.curves.evaluator import SURFACES, Evaluator, Surfaces
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.refusals import require_one_cause
from riskset.errors import DataError, DataWarning, listing, warn
from riskset.estimands import Estimand, Quantity
from riskset.nonparametric.kernel_sums import BoundaryKernel
from riskset.nonparametric.turnbull import TurnbullEstimate, rows_of_groups
from riskset.numerics.arrays import Bools, Floats, Ints, distinct, sum_by
from riskset.numerics.intervals import normal_quantile
from riskset.numerics.range_sums import RangeSums

MIN_AT_RISK = 10
GRID_POINTS = 101
PIECES_PER_BANDWIDTH = 50
MAX_BANDWIDTHS = 10_000  # In the range of one curve.


def smoothed_hazard(
    y: Any, by: Any = None, level: float | None = 0.95, *, bandwidth: float | None = None
) -> "SmoothedHazardCurves":
    """Hazard rates h(t) = Σ K((t − tⱼ) / b) / b × eventsⱼ / at riskⱼ, one curve per group (Ramlau-Hansen 1983).

    K is Epanechnikov's kernel, with Müller and Wang's corrections at both ends, and a negative sum is raised to 0.
    A curve runs from the first to the last time at which enough are at risk: 10, or the square root of the largest
    number at risk if that is more. It is NaN elsewhere, and within one bandwidth of a time when nobody is at risk.

    For `y.for_cause(k)` this is the cause-specific hazard, and for recurrent events their rate. With interval
    censoring, the hazard of `turnbull` is spread evenly over each innermost interval and then smoothed. That curve
    ends one bandwidth sooner, since the correction at the end would magnify the estimate's last few jumps.

    Args:
        y: An outcome with one cause.
        by: A column, or a table of columns, whose values define the groups.
        level: The level of the pointwise intervals; None to skip errors and intervals, as interval censoring needs.
            They allow for chance, but not for the flattening of peaks. Clusters and weights that are not whole numbers
            get the infinitesimal jackknife, which takes a pass over the rows for each time that is asked for.
        bandwidth: b, the half-width of the window, in the unit of time. By default each group gets Silverman's rule
            for its event times, 2.34 × min(standard deviation, interquartile range / 1.349) / events^(1/5), but at
            least three times their median gap, and at most half of the curve's range.
    """
    y = as_outcome(y, intervals=True)
    require_one_cause(y, "rs.smoothed_hazard({y})", f"rs.aalen_johansen(y, cause={y.causes[0]!r})")
    if level is not None:
        normal_quantile(level)
        if y.has_intervals:
            raise DataError(
                "Some events are known only to lie in an interval, so their smoothed hazard has no standard errors. "
                "Pass level=None, or fit a parametric model for a hazard with intervals."
            )
    if bandwidth is not None and (not isinstance(bandwidth, Real) or not 0 < bandwidth < np.inf):
        raise DataError(f"bandwidth must be one positive number, in the unit of time, but is {bandwidth!r}.")

    table = LifeTable.by(y, by)
    groups = zip(table.labels, rows_of_groups(table), strict=True)
    hazards = tuple(KernelHazard.of(table.y[rows], bandwidth, label) for label, rows in groups)
    ends = np.array([[each.kernel.start, each.end] for each in hazards if each is not None])
    too_few = f"There is no stretch of time in which {MIN_AT_RISK} are known to be at risk"
    if len(ends) == 0:
        raise DataError(f"{too_few}{'' if by is None else ' in any group'}, so there is too little to smooth.")
    if small := [label for label, each in zip(table.labels, hazards, strict=True) if each is None]:
        warn(f"{too_few} in these groups, so their hazard is NaN: {listing(small)}.", DataWarning)

    times = np.union1d(ends, np.linspace(ends.min(), ends.max(), GRID_POINTS))
    return SmoothedHazardCurves(
        quantity=Quantity.HAZARD,
        estimand=Estimand.CAUSE_SPECIFIC_HAZARD if y.competing else Estimand.HAZARD,
        cause=y.causes[0] if y.competing else None,
        times=times,
        evaluator=KernelHazards(np.unique(ends), hazards, level),
        labels=table.labels,
        level=level,
        end=np.array([np.nan if each is None else each.end for each in hazards]),
    )


@dataclass(frozen=True)
class KnownAtRisk:
    """How many rows have entered and are known to be event-free: `counts[k]` on (times[k], times[k + 1]]."""

    times: Floats
    counts: Floats

    @classmethod
    def of(cls, y: Outcome) -> "KnownAtRisk":
        """Weights that are whole numbers count as identical rows. Others have no natural scale, so rows are counted."""
        times, ranks = distinct(np.concatenate([y.entry, y.lower]))
        copies = y.weight if (y.weight == np.floor(y.weight)).all() else np.ones(len(y))
        return cls(times, RangeSums(ranks[: len(y)], ranks[len(y) :], len(times) - 1).sum_rows(copies))

    def at(self, times: Floats) -> Floats:
        return self.counts[np.maximum(self.times.searchsorted(times) - 1, 0)]

    def range_with_enough(self) -> tuple[float, float] | None:
        enough = np.flatnonzero(self.counts >= max(MIN_AT_RISK, np.sqrt(self.counts.max(initial=0))))
        return (self.times[enough[0]], self.times[enough[-1] + 1]) if len(enough) else None

    def is_ever_empty(self, low: Floats, high: Floats) -> Bools:
        """Whether nobody is at risk at some time between each `low` and `high`."""
        empty = np.flatnonzero(self.counts == 0)
        return self.times[empty].searchsorted(high) > self.times[empty + 1].searchsorted(low, side="right")


@dataclass(frozen=True)
class KernelHazard:
    """One group's smoothed hazard.

    Attributes:
        points, increments: The times, in order, at which the cumulative hazard rises in the range, and by how much.
        table: The counts behind them; None if some events lie in intervals.
    """

    kernel: BoundaryKernel
    points: Floats
    increments: Floats
    at_risk: KnownAtRisk
    table: LifeTable | None

    @classmethod
    def of(cls, y: Outcome, bandwidth: float | None, label: Any) -> "KernelHazard | None":
        """None if too few are ever at risk."""
        at_risk = KnownAtRisk.of(y)
        if (limits := at_risk.range_with_enough()) is None:
            return None
        start, end = limits
        table = None if y.has_intervals else LifeTable(y)
        if table is None:
            lower, upper, increments = _turnbull_increments(y, start, end)
        else:
            counted = (table.hazard > 0) & _is_in_range(table, start, end)
            lower, upper = _starts_of_periods(table)[counted], table.steps.times[counted]
            increments = table.hazard[counted]

        if bandwidth is None:
            middle = (lower + upper) / 2
            bandwidth = _default_bandwidth(middle, increments * at_risk.at(middle), end - start)
        elif not 2 <= (end - start) / bandwidth <= MAX_BANDWIDTHS:
            raise DataError(
                f"Enough of the group {label!r} are at risk from {start:g} to {end:g}, so the bandwidth must lie "
                f"between {(end - start) / MAX_BANDWIDTHS:g} and {(end - start) / 2:g}, but is {bandwidth:g}."
            )
        points, increments = _spread(lower, upper, increments, bandwidth / PIECES_PER_BANDWIDTH)
        return cls(BoundaryKernel(start, end, float(bandwidth)), points, increments, at_risk, table)

    @property
    def end(self) -> float:
        """The last time of the curve."""
        return self.kernel.end - self.kernel.bandwidth if self.table is None else self.kernel.end

    def surfaces(self, times: Floats, level: float | None) -> Surfaces:
        """The hazard at `times`, and with a `level` its errors and intervals. Past the end it holds its last value."""
        start, end, bandwidth = self.kernel.start, self.kernel.end, self.kernel.bandwidth
        inside = np.clip(times, start, self.end)
        window = np.maximum(inside - bandwidth, start), np.minimum(inside + bandwidth, end)
        known = (times >= start) & ~self.at_risk.is_ever_empty(*window)
        inside = inside[known]
        hazard = np.maximum(self.kernel.sums(inside, self.points, self.increments), 0)
        found = [hazard]
        if level is not None:
            # The score interval of a Poisson rate, whose variance is the rate times `unit`. Unlike a plain or a log
            # interval, it neither vanishes nor explodes where the estimate is 0.
            z, variance = normal_quantile(level), self._variance(inside)
            unit = self.kernel.roughness(inside) / self.at_risk.at(np.maximum(inside, np.nextafter(start, end)))
            centre, half = hazard + z**2 * unit / 2, z * np.sqrt(variance + (z * unit / 2) ** 2)
            found += [np.sqrt(variance), np.clip(centre - half, 0, hazard), centre + half]
        surfaces = np.full((len(found), len(times)), np.nan)
        surfaces[:, known] = found
        return dict(zip(SURFACES, surfaces, strict=False))

    def _variance(self, times: Floats) -> Floats:
        """Σ (kernel weight)² × events / (at risk)², or else the sum of the clusters' squared influences."""
        table, kernel = self.table, self.kernel
        assert table is not None
        y, slots = table.y, table.steps.times
        if not y.needs_robust_variance:
            at_risk = table.at_risk[slots.searchsorted(self.points)]
            return np.maximum(kernel.sums(times, self.points, self.increments / at_risk, squared=True), 0)
        counted, clusters = _is_in_range(table, kernel.start, kernel.end), y.cluster_codes.max() + 1
        middles = (_starts_of_periods(table) + slots) / 2
        influences = (table.influence(y.event, counted * kernel.weights(t, middles)) for t in times)
        return np.array([np.square(sum_by(y.cluster_codes, each, clusters)).sum() for each in influences])


@dataclass(frozen=True)
class KernelHazards(Evaluator):
    """Each group's smoothed hazard; None for a group that is too small."""

    knots: Floats
    hazards: tuple[KernelHazard | None, ...]
    level: float | None

    is_step = False

    def __len__(self) -> int:
        return len(self.hazards)

    def __getitem__(self, rows: Ints) -> "KernelHazards":
        return KernelHazards(self.knots, tuple(self.hazards[row] for row in rows), self.level)

    def values(self, times: Floats) -> Floats:
        return self._stacked(times, None)["values"]

    def surfaces(self, times: Floats) -> Surfaces:
        return self._stacked(times, self.level)

    def _stacked(self, times: Floats, level: float | None) -> Surfaces:
        names = SURFACES[:1] if level is None else SURFACES
        stacked = {name: np.full((len(self), len(times)), np.nan) for name in names}
        for row, hazard in enumerate(self.hazards):
            if hazard is not None:
                for name, surface in hazard.surfaces(times, level).items():
                    stacked[name][row] = surface
        return stacked


class SmoothedHazardCurves(Curves):
    """What `smoothed_hazard` returns: whole curves of the hazard rate that also know their bandwidths."""

    evaluator: KernelHazards

    @property
    def bandwidth(self) -> Floats:
        """The half-width of each group's window, in the unit of time."""
        return np.array([np.nan if each is None else each.kernel.bandwidth for each in self.evaluator.hazards])


def _starts_of_periods(table: LifeTable) -> Floats:
    """When each slot's events began. Ties show that times are whole periods, whose events came throughout them.

    At the period's end they would make a constant hazard seem to rise. The period is the least gap between two times.
    """
    times = table.steps.times
    y = table.y
    events = y.event.sum() if y.needs_robust_variance else table.events.sum()  # Whole weights count as tied rows.
    if len(times) < 2 or np.count_nonzero(table.events) == events:
        return times
    return np.maximum(times - np.diff(times).min(), 0)


def _is_in_range(table: LifeTable, start: float, end: float) -> Bools:
    """Marks the slots in (start, end]. Without entry times, rows are at risk at time 0 itself."""
    times = table.steps.times
    return (times <= end) & (times > start if table.y.has_entry else True)


def _turnbull_increments(y: Outcome, start: float, end: float) -> tuple[Floats, Floats, Floats]:
    """The intervals within (start, end] in which Turnbull's cumulative hazard has a finite rise, and that rise.

    Over an interval it is the rise in −log S. At an exact time it is the share that has the event, as in Nelson-Aalen.
    """
    estimate = TurnbullEstimate.of(y, np.arange(len(y)))
    lower, upper, rise = estimate.lower, estimate.upper, estimate.increments
    rise = np.where(lower < upper, rise, -np.expm1(-rise))
    # `start` is an entry time and `end` a lower end, so no innermost interval straddles either.
    kept = np.isfinite(rise) & (upper <= end) & (upper > start if y.has_entry else True)
    return lower[kept], upper[kept], rise[kept]


def _spread(lower: Floats, upper: Floats, increments: Floats, longest: float) -> tuple[Floats, Floats]:
    """Cut each interval into equal pieces no longer than `longest`: their middles, and their shares of `increments`."""
    pieces = np.maximum(np.ceil((upper - lower) / longest), 1).astype(np.intp)
    source = np.repeat(np.arange(len(lower)), pieces)
    number = np.arange(len(source)) - (pieces.cumsum() - pieces)[source]
    return lower[source] + (number + 0.5) * ((upper - lower) / pieces)[source], (increments / pieces)[source]


def _default_bandwidth(times: Floats, events: Floats, length: float) -> float:
    """Silverman's rule for the Epanechnikov kernel, from rising `times` with so many `events`, on a range of `length`.

    Times on a coarse grid, such as whole years, need a window that spans several of them, or the curve would ripple.
    """
    if len(times) < 2:
        return length / 2
    deviation = np.sqrt(np.average((times - np.average(times, weights=events)) ** 2, weights=events))
    # The margin keeps rounding from choosing between two times when a quartile falls exactly between them.
    quartiles = times[events.cumsum().searchsorted(np.array([0.25, 0.75]) * events.sum() * (1 - 1e-9))]
    spread = min(deviation, (quartiles[1] - quartiles[0]) / 1.349) or deviation
    bandwidth = max(2.34 * spread / events.sum() ** 0.2, 3 * np.median(np.diff(times)))
    return float(np.clip(bandwidth, length / MAX_BANDWIDTHS, length / 2))
