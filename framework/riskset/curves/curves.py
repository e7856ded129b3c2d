"""Survival, cumulative-hazard and incidence curves, tagged with what they estimate."""

import html
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.curves.areas import areas
from riskset.curves.arguments import known_columns, on_knots, read_horizons, read_probabilities
from riskset.curves.delta_method import possible_draws, slopes, standard_error, steepest_interval
from riskset.curves.evaluator import Evaluator, SampledSteps, Surfaces
from riskset.curves.life_table_steps import Estimator, LifeTableSteps
from riskset.curves.limits import check_size, warn_past_follow_up
from riskset.curves.quantiles import Crossing, normal_interval_in_log_time
from riskset.curves.tables import PRINTED_ROWS, PRINTED_TIMES, long_table, printed
from riskset.data.frames import index_of, shared_index
from riskset.data.timeline import is_past, read_times
from riskset.errors import DataError, EstimandError
from riskset.estimands import Estimand, Quantity
from riskset.numerics.arrays import Floats
from riskset.numerics.intervals import normal_quantile
from riskset.numerics.lazy import lazy, without_lazy_values
from riskset.storage import stored

if TYPE_CHECKING:
    import pandas as pd


@stored(
    "riskset.curves",
    ["quantity", "estimand", "times", "labels", "values", "se", "lower", "upper", "cause", "level", "end", "given"],
)
class Curves:
    """One curve for each row: survival, a cumulative incidence, a cumulative hazard or a hazard rate.

    *Whole* curves can be asked about any time. They hold an `evaluator`, so `at`, `quantile` and `restricted_mean` are
    exact for step and smooth curves alike, and need no array of rows × times. Curves made at chosen times hold only
    their arrays, and refuse any question that needs other times.

    Args:
        times: The times of `values`. For whole curves they rise, and include every jump.
        values, se, lower, upper: Rows × times. Given with `end`, they are taken as right-continuous steps.
        evaluator: In place of those arrays, what computes them.
        labels: What each row is: a group, or the index of a predicted row.
        cause: The cause that the curves are about, where there are several.
        level: That of the intervals.
        end: For whole curves, the time after which each is unknown, or NaN if all of it is. None at chosen times.
        given: The time already survived by each row, if the curves are conditional on it.
    """

    def __init__(
        self,
        *,
        quantity: Quantity,
        estimand: Estimand,
        times: Floats,
        labels: Sequence[Any],
        values: Floats | None = None,
        se: Floats | None = None,
        lower: Floats | None = None,
        upper: Floats | None = None,
        evaluator: Evaluator | None = None,
        cause: Any = None,
        level: float | None = None,
        end: Floats | None = None,
        given: Floats | None = None,
    ) -> None:
        self.quantity, self.estimand, self.cause, self.labels = quantity, estimand, cause, labels
        self.level, self.end, self.given = level, end, given
        if evaluator is None:
            arrays = {"values": values, "se": se, "lower": lower, "upper": upper}
            evaluator = SampledSteps(times, {k: v for k, v in arrays.items() if v is not None}, quantity.start)
        self.evaluator = evaluator
        self._grid = times
        # For `remaining` curves: each row's time 0, on the time scale of `evaluator`, `_grid`, `end` and `given`.
        self._origin: Floats | None = None

    @classmethod
    def survival(cls, times: Any, values: Any, *, whole: bool = False) -> "Curves":
        """Wrap survival probabilities made elsewhere. `whole` says that `times` holds all their jumps."""
        return _wrap(Quantity.SURVIVAL, Estimand.HAZARD, times, values, None, whole)

    @classmethod
    def incidence(cls, times: Any, values: Any, cause: Any = None, *, whole: bool = False) -> "Curves":
        """Wrap the cumulative incidence of one cause, made elsewhere."""
        return _wrap(Quantity.INCIDENCE, Estimand.CUMULATIVE_INCIDENCE, times, values, cause, whole)

    @lazy
    def times(self) -> Floats:
        """The times of `values`."""
        if self._origin is None:
            return self._grid
        since = self._grid - np.nanmin(self._origin, initial=self._grid.max())
        return since if self.end is None else since[since >= 0]

    @lazy
    def values(self) -> Floats:
        """Rows × `times`, with NaN past follow-up. Whole curves make this array only when it is asked for."""
        return self._on_own_times(intervals=False)["values"]

    @property
    def se(self) -> Floats | None:
        """The standard errors of `values`; None without `level`."""
        return self._intervals.get("se")

    @property
    def lower(self) -> Floats | None:
        return self._intervals.get("lower")

    @property
    def upper(self) -> Floats | None:
        return self._intervals.get("upper")

    @property
    def estimator(self) -> Estimator | None:
        """The counts behind curves that come straight from `rs.kaplan_meier` and the like."""
        is_whole_table = isinstance(self.evaluator, LifeTableSteps) and self.evaluator.groups is None
        return self.evaluator.estimator if is_whole_table else None  # type: ignore[attr-defined]

    @property
    def name(self) -> str:
        """What the values are, in words that cannot be taken for another estimand."""
        specific = self.estimand is Estimand.CAUSE_SPECIFIC_HAZARD
        name = str(self.quantity)
        if specific and self.quantity is not Quantity.INCIDENCE:
            name = f"{'event-free' if self.quantity is Quantity.SURVIVAL else 'cause-specific'} {name}"
        if self.cause is not None:
            name += f" of {self.cause}" if isinstance(self.cause, str) else f" of cause {self.cause}"
        return name if self.given is None else f"conditional {name}"

    @property
    def counts_from_given(self) -> bool:
        """Whether these are `remaining` curves."""
        return self._origin is not None

    @property
    def time_name(self) -> str:
        """What the times are, for an axis."""
        return "further time" if self.counts_from_given else "time"

    def _check_savable(self) -> None:
        """A model file holds curves as their arrays, which stand in only for steps on the original time scale."""
        if not self.evaluator.is_step or self._origin is not None:
            raise DataError("Smooth or remaining() curves cannot be saved in a model. Keep their values at(times).")

    def __len__(self) -> int:
        return len(self.evaluator)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __getitem__(self, rows: Any) -> "Curves":
        """The curves of some rows, by position or mask."""
        rows = np.atleast_1d(np.arange(len(self))[rows])
        labels: Any = self.labels
        chosen = without_lazy_values(self)
        chosen.evaluator = self.evaluator[rows]
        chosen.labels = labels[rows] if hasattr(labels, "take") else [labels[row] for row in rows.tolist()]
        chosen.end, chosen.given, chosen._origin = (
            None if by_row is None else by_row[rows] for by_row in (self.end, self.given, self._origin)
        )
        return chosen

    def at(self, times: Any, *, extend: bool = False) -> Floats:
        """Rows × times of the values. Past follow-up they are NaN; with `extend`, steps hold and slopes go on."""
        return self._look_up(read_times(times), extend, intervals=False)["values"]

    def select(self, times: Any, *, extend: bool = False) -> "Curves":
        """As `at`, but keeping the tags, standard errors and intervals."""
        times = read_times(times)
        tags: dict[str, Any] = {
            name: getattr(self, name) for name in ("quantity", "estimand", "cause", "level", "given")
        }
        chosen = Curves(times=times, labels=self.labels, **tags, **self._look_up(times, extend, intervals=True))
        if self._origin is not None:
            chosen._origin = np.zeros(len(self))
        return chosen

    def remaining(self) -> "Curves":
        """For curves made with `given=`: the same curves, with time counted from each row's `given`."""
        if self.given is None:
            raise DataError("remaining() counts from the time already survived, so make the curves with given=.")
        if self._origin is not None:
            return self
        known = self.given[~np.isnan(self.given)]
        if self.end is None and ((known != known[:1]).any() or (known[:1] > self._grid.min()).any()):
            raise DataError("remaining() needs whole curves, unless all rows have one `given` that precedes all times.")
        later = without_lazy_values(self)
        later._origin = self.given
        return later

    def median(self) -> Floats:
        """For each row, the time by which half have had the event; NaN if that is not reached."""
        return self.quantile(0.5)

    def quantile(self, p: float) -> Floats:
        """For each row, the time by which a share `p` has had the event; NaN if that is not reached in follow-up.

        Where a step curve is flat at exactly `p`, this is the middle of the flat part, as in R.
        """
        return self._crossing("values", p)

    def quantile_interval(self, p: float) -> tuple[Floats, Floats]:
        """The times at which the ends of the curves' intervals reach `p` (Brookmeyer and Crowley).

        For a parametric model it is normal in the log of the quantile, as in R's `survreg`.
        """
        if self.evaluator.directions:
            start, shift = self._zero_for(self.given), self._zero_for(self._origin)
            lower, upper = normal_interval_in_log_time(
                self.evaluator, self.quantile(p) + shift, start, self.level or 0.95
            )
            return lower - shift, upper - shift
        if self.level is None:
            raise DataError("These curves have no intervals. Make them with level=0.95.")
        early, late = ("lower", "upper") if self.quantity is Quantity.SURVIVAL else ("upper", "lower")
        return self._crossing(early, p), self._crossing(late, p)

    def restricted_mean(self, t: Any) -> Floats:
        """The area under each curve up to `t`: the mean time lived, or for an incidence the mean time lost.

        Args:
            t: One time, or one for each row. With curves made by `extend=True` it may be `np.inf`, which gives the
                mean itself. That is infinite for a curve that does not fall to 0 quickly enough.
        """
        end = self._whole_probabilities("A restricted mean")
        origin = self._zero_for(self._origin)
        if hasattr(self.labels, "equals") and np.size(t) > 1:  # The pandas index of the rows that were predicted.
            shared_index({"X": self.labels, "t": index_of(t)})
        limit = origin + read_horizons(t, len(self))
        past = warn_past_follow_up(limit[:, None], end, self._grid, " Curves made with extend=True go on.")[:, 0]
        rows = np.flatnonzero(~past & ~np.isnan(end))
        # A conditional curve keeps its starting value until `given`.
        start = origin if self.given is None else np.minimum(self.given, limit)
        means = np.full(len(self), np.nan)
        means[rows] = areas(self.evaluator[rows], start[rows], limit[rows], self._grid[-1])
        return means + self.quantity.start * (start - origin)

    def restricted_mean_se(self, t: Any) -> Floats:
        """The standard error of `restricted_mean`, for Kaplan-Meier, Aalen-Johansen and parametric curves."""
        end = self._whole_probabilities("A restricted mean")
        if self.evaluator.directions:
            return standard_error(lambda by: self._moved(by).restricted_mean(t), self.evaluator.directions)
        if not isinstance(self.evaluator, LifeTableSteps):
            raise DataError(
                "Only curves from rs.kaplan_meier, rs.aalen_johansen or a parametric model have this error."
            )
        (t,) = read_times([t], "t")
        return np.where(is_past(t, end, self._grid), np.nan, np.sqrt(self.evaluator.area_variance(t)))

    def restricted_mean_interval(self, t: Any) -> tuple[Floats, Floats]:
        """A normal interval for `restricted_mean`, at the curves' own level or else at 95%.

        For a parametric model its ends are the means that the model gives when its parameters move z standard errors
        in the direction that matters most. So it lies within (0, t), and may have no upper end if t has none.
        """
        level = self.level or 0.95
        if self.evaluator.directions:
            return steepest_interval(lambda by: self._moved(by).restricted_mean(t), self.evaluator.directions, level)
        mean, half = self.restricted_mean(t), normal_quantile(level) * self.restricted_mean_se(t)
        return mean - half, mean + half

    def draws(self, count: int, random_state: int | None = 0) -> Iterator["Curves"]:
        """A parametric model's curves under random draws of its parameters, for a probabilistic sensitivity analysis.

        The draws are normal around the estimates. One that would give some row a negative hazard is drawn again.
        """
        return (self._moved(distances) for distances in possible_draws(self.evaluator, count, random_state))

    def influence(self, t: float, *, of_area: bool = False) -> Floats:
        """Subjects × curves: how far each subject, or cluster, moves each curve's value at `t`.

        It is the derivative in the subject's weight, times that weight (the infinitesimal jackknife). So
        `influence.T @ influence` is the robust covariance of the curves, also when they share clusters. For a
        parametric model the rows are not subjects but independent directions of its parameters, and the same holds.

        Args:
            of_area: Give the influence on `restricted_mean(t)` instead.
        """
        if self.evaluator.directions:

            def after_move(by: Floats) -> Floats:
                return self._moved(by).restricted_mean(t) if of_area else self._moved(by).at([t])[:, 0]

            return np.array(list(slopes(after_move, self.evaluator.directions)))
        (t,) = read_times([t], "t")
        if of_area:
            self._whole_probabilities("A restricted mean")
        influence = self.evaluator.area_influence(t) if of_area else self.evaluator.influence(t)
        assert self.end is not None
        return np.where(warn_past_follow_up(np.array([t]), self.end, self._grid, remedy="")[:, 0], np.nan, influence)

    def to_frame(self) -> "pd.DataFrame":
        """A long table with one line for each curve and time."""
        return long_table(self)

    def plot(
        self,
        ax: Any = None,
        *,
        band: bool = True,
        marks: bool = True,
        at_risk: bool | None = None,
        label: str | None = None,
    ) -> Any:
        """Draw the curves on a matplotlib axes, and return it.

        Args:
            band: Shade the intervals, if there are any.
            marks: Tick the censoring times, for curves estimated without a model.
            at_risk: Put the numbers at risk under the plot. By default this is done for up to six such curves.
            label: A name for the legend, when several sets of curves share the axes.
        """
        from riskset.curves.plots import plot_curves

        return plot_curves(self, ax, band, marks, at_risk, label)

    def plot_log_minus_log(self, ax: Any = None) -> Any:
        """Draw the log cumulative hazard against log time. Proportional hazards give curves a constant gap apart."""
        from riskset.curves.plots import plot_log_minus_log

        return plot_log_minus_log(self, ax)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def __repr__(self) -> str:
        shown = np.unique(np.linspace(0, len(self.times) - 1, PRINTED_TIMES).round().astype(np.intp))
        first, times = self[:PRINTED_ROWS], self.times[shown]
        if self.end is None:
            return printed(self, times, first.values[:, shown])
        return printed(self, times, first._evaluate(times, intervals=False, warn=False)["values"])

    @lazy
    def _intervals(self) -> Surfaces:
        is_sampled = isinstance(self.evaluator, SampledSteps)
        return self._on_own_times(intervals=True) if self.level is not None or is_sampled else {}

    def _moved(self, distances: Floats) -> "Curves":
        other = without_lazy_values(self)
        other.evaluator = self.evaluator.moved(distances)
        return other

    def _zero_for(self, times: Floats | None) -> Floats:
        return np.zeros(len(self)) if times is None else times

    def _on_own_times(self, intervals: bool) -> Surfaces:
        if isinstance(self.evaluator, SampledSteps) and (self.end is None or self._origin is None):
            return self.evaluator.sampled
        return self._evaluate(self.times, intervals, warn=False)

    def _look_up(self, times: Floats, extend: bool, intervals: bool) -> dict[str, Any]:
        if self.end is not None:
            return self._evaluate(times, intervals, extend)
        columns = known_columns(self.times, times)
        surfaces = self._intervals if intervals else {"values": self.values}
        return {name: surface[:, columns] for name, surface in surfaces.items()}

    def _evaluate(self, times: Floats, intervals: bool, extend: bool = False, warn: bool = True) -> dict[str, Floats]:
        """Whole curves at any times, with NaN wherever they are unknown."""
        assert self.end is not None
        intervals = intervals and self.level is not None
        check_size(len(self), len(times), intervals)
        if self._origin is not None:
            times = on_knots(self.evaluator.knots, np.nan_to_num(self._origin)[:, None] + times)
        unknown = np.isnan(self.end)[:, None]
        if not extend:
            if is_past(times.max(initial=0), self.end, self._grid).any():
                past = warn_past_follow_up if warn else lambda t, end, grid: is_past(t, end[:, None], grid)
                unknown = unknown | past(times, self.end, self._grid)
            # What is unknown anyway is not asked of the model.
            times = np.minimum(times, np.nanmax(self.end, initial=0))
        found = self.evaluator.surfaces_at(times, intervals)
        return {name: np.where(unknown, np.nan, each) if unknown.any() else each for name, each in found.items()}

    def _whole_probabilities(self, question: str) -> Floats:
        if not self.quantity.is_probability:
            raise EstimandError(f"{question} needs a survival or incidence curve, and this is a {self.name}.")
        if self.end is None:
            raise DataError(
                f"{question} needs whole curves, but these were made at chosen times. Predict without times=."
            )
        return self.end

    def _crossing(self, surface: str, p: float) -> Floats:
        end = self._whole_probabilities("A quantile")
        if not isinstance(p, Real) or not 0 < p < 1:
            raise DataError(f"p must be one number between 0 and 1, such as 0.5 for the median, but is {p!r}.")
        falls = self.quantity is Quantity.SURVIVAL
        crossing = Crossing(self.evaluator, self._grid, surface, lambda values: 1 - values if falls else values, p)
        return crossing.times(end) - self._zero_for(self._origin)


def _wrap(quantity: Quantity, estimand: Estimand, times: Any, values: Any, cause: Any, whole: bool) -> Curves:
    times = read_times(times)
    values, order = read_probabilities(values, times, quantity), np.argsort(times)
    if whole:
        times, values = times[order], values[:, order]
    end = np.full(len(values), times[-1]) if whole else None
    labels = range(len(values))
    return Curves(quantity=quantity, estimand=estimand, times=times, values=values, labels=labels, cause=cause, end=end)
