"""Survival, cumulative-hazard and incidence curves, tagged with what they estimate."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.data.timeline import LAST_DIGITS, ROUNDING, is_past, read_times
from riskset.errors import DataError, EstimandError, FollowUpWarning, listing, warn
from riskset.estimands import Estimand, Quantity
from riskset.numerics.arrays import Array, Bools, Floats, row_blocks
from riskset.numerics.intervals import normal_quantile
from riskset.numerics.steps import step_values

if TYPE_CHECKING:
    import pandas as pd

    from riskset.curves.estimator import Estimator

MAX_CELLS = 250_000_000
SURFACES = ("values", "se", "lower", "upper")
FEWER_TIMES = "Ask for the times that you need with times=, or for fewer curves."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Curves:
    """One curve per row: `values`, and any `se`, `lower` and `upper`, are rows × times.

    Whole curves are right-continuous steps. Curves made at chosen times know only those times, and refuse
    any question that needs others.

    Attributes:
        labels: What each row is: a group, or the index of a predicted row.
        cause: The cause that the curves are about, where there are several.
        end: For whole curves, the time after which each is unknown; None for curves at chosen times.
        given: The time already survived by each row, if the curves are conditional on it.
        estimator: The counts behind Kaplan-Meier and similar curves.
    """

    quantity: Quantity
    estimand: Estimand
    times: Floats
    values: Floats
    labels: Sequence[Any]
    cause: Any = None
    se: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    level: float | None = None
    end: Floats | None = None
    given: Floats | None = None
    estimator: "Estimator | None" = field(default=None)

    @classmethod
    def survival(cls, times: Any, values: Any, *, whole: bool = False) -> "Curves":
        """Wrap survival probabilities made elsewhere. `whole` says that `times` holds all their jumps."""
        return _wrap(Quantity.SURVIVAL, Estimand.HAZARD, times, values, None, whole)

    @classmethod
    def incidence(cls, times: Any, values: Any, cause: Any = None, *, whole: bool = False) -> "Curves":
        """Wrap the cumulative incidence of one cause, made elsewhere."""
        return _wrap(Quantity.INCIDENCE, Estimand.CUMULATIVE_INCIDENCE, times, values, cause, whole)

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

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Curves":
        """The curves of some rows, by position or mask."""
        rows = np.atleast_1d(np.arange(len(self))[rows])
        by_row = {name: getattr(self, name) for name in (*SURFACES, "end", "given")}
        chosen: dict[str, Any] = {name: value[rows] for name, value in by_row.items() if value is not None}
        labels: Any = self.labels
        labels = labels[rows] if hasattr(labels, "take") else [labels[row] for row in rows.tolist()]
        return replace(self, labels=labels, estimator=None, **chosen)

    def at(self, times: Any, *, extend: bool = False) -> Floats:
        """Rows × times of the values. Past follow-up they are NaN, or with `extend` the last value."""
        return self._look_up(read_times(times), extend, ("values",))["values"]

    def select(self, times: Any, *, extend: bool = False) -> "Curves":
        """As `at`, but keeping the tags, standard errors and intervals."""
        times = read_times(times)
        return replace(self, times=times, end=None, estimator=None, **self._look_up(times, extend, SURFACES))

    def quantile(self, p: float) -> Floats:
        """For each row, the time by which a share `p` has had the event; NaN if that is not reached.

        Where a curve is flat at exactly `p`, this is the middle of the flat part, as in R.
        """
        return self._crossing(self.values, p)

    def quantile_interval(self, p: float) -> tuple[Floats, Floats]:
        """The times at which the ends of the curves' intervals reach `p` (Brookmeyer and Crowley)."""
        if self.lower is None or self.upper is None:
            raise DataError("These curves have no intervals. Make them with level=0.95.")
        early, late = (self.lower, self.upper) if self.quantity is Quantity.SURVIVAL else (self.upper, self.lower)
        return self._crossing(early, p), self._crossing(late, p)

    def restricted_mean(self, t: float) -> Floats:
        """The area under each curve up to `t`: the mean time lived, or for an incidence the mean time lost."""
        end = self._whole_probabilities("A restricted mean")
        (t,) = read_times([t], "t")
        inside = int(np.searchsorted(self.times, t))
        widths = np.diff(self.times[:inside], append=t)
        area = self.values[:, :inside] @ widths + self.quantity.start * (t - widths.sum())
        past = warn_past_follow_up(np.array([t]), end, self.times, remedy="")[:, 0]
        return np.where(past | np.isnan(end), np.nan, area)

    def restricted_mean_se(self, t: float) -> Floats:
        """The standard error of `restricted_mean`, for Kaplan-Meier and Aalen-Johansen curves."""
        if self.estimator is None:
            raise DataError("Only curves straight from rs.kaplan_meier or rs.aalen_johansen have this error.")
        end = self._whole_probabilities("A restricted mean")
        (t,) = read_times([t], "t")
        return np.where(is_past(t, end, self.times), np.nan, np.sqrt(self.estimator.area_variance(t)))

    def restricted_mean_interval(self, t: float) -> tuple[Floats, Floats]:
        """A normal interval for `restricted_mean`, at the curves' own level."""
        half = normal_quantile(self.level or 0.95) * self.restricted_mean_se(t)
        mean = self.restricted_mean(t)
        return mean - half, mean + half

    def to_frame(self) -> "pd.DataFrame":
        """A long table with one line for each curve and time."""
        import pandas as pd

        row, column = np.divmod(np.arange(self.values.size), len(self.times))
        counts = {}
        if self.estimator is not None:
            table = self.estimator.table
            row, column = table.steps.strata, np.searchsorted(self.times, table.steps.times)
            counts = {"at risk": table.at_risk, "events": self.estimator.events, "censored": table.censored}
        surfaces = {self.name: self.values, "se": self.se, "lower": self.lower, "upper": self.upper}
        return pd.DataFrame(
            {"label": pd.Series(list(self.labels)).to_numpy()[row], "time": self.times[column]}
            | counts
            | {name: surface[row, column] for name, surface in surfaces.items() if surface is not None}
        )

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
        shown = np.arange(len(self.times))
        if len(shown) > 7:
            shown = np.linspace(0, len(shown) - 1, 7).round().astype(np.intp)
        lines = [["time", *(f"{time:.5g}" for time in self.times[shown])]]
        lines += [[str(self.labels[i]), *(f"{v:.4f}" for v in self.values[i, shown])] for i in range(len(self))[:10]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        body = ["  ".join(map(str.rjust, line, widths)) for line in lines] + ["..."] * (len(self) > 10)
        interval = f", with {100 * self.level:g}% intervals" if self.level else ""
        title = f"Curves of {self.name}: {len(self):,} rows × {len(self.times):,} times{interval}"
        return "\n".join([title, *body])

    def _look_up(self, times: Floats, extend: bool, names: Sequence[str]) -> dict[str, Any]:
        surfaces = {name: surface for name in names if (surface := getattr(self, name)) is not None}
        if self.end is None:
            columns = self._known_columns(times)
            return {name: surface[:, columns] for name, surface in surfaces.items()}
        check_size(len(self), len(times), intervals=len(surfaces) > 1)
        if extend:
            past = is_past(times, self.end[:, None], self.times)
        else:
            past = warn_past_follow_up(times, self.end, self.times)
        last = np.searchsorted(self.times, self.end, side="right") - 1
        found = {}
        for name, surface in surfaces.items():
            values = step_values(self.times, surface, times, 0.0 if name == "se" else self.quantity.start)
            found[name] = np.where(past, surface[np.arange(len(self)), last, None] if extend else np.nan, values)
            found[name][np.isnan(self.end)] = np.nan  # A row that was left out.
        return found

    def _known_columns(self, times: Floats) -> Array:
        order = np.argsort(self.times)
        nearest = np.interp(times, self.times[order], np.arange(len(order))).round().astype(np.intp)
        columns = order[nearest]
        if (unknown := ~np.isclose(self.times[columns], times, rtol=LAST_DIGITS, atol=0)).any():
            raise DataError(
                f"These curves were made at the times {listing(self.times)}, so their value at "
                f"{listing(times[unknown])} is not known. Predict at those times, or without times=."
            )
        return columns

    def _whole_probabilities(self, question: str) -> Floats:
        if self.quantity is Quantity.CUMULATIVE_HAZARD:
            raise EstimandError(f"{question} needs a survival or incidence curve, and this is a {self.name}.")
        if self.end is None:
            raise DataError(
                f"{question} needs whole curves, but these were made at chosen times. Predict without times=."
            )
        return self.end

    def _crossing(self, surface: Floats, p: float) -> Floats:
        end = np.minimum(self._whole_probabilities("A quantile"), self.times[-1])
        if not isinstance(p, Real) or not 0 < p < 1:
            raise DataError(f"p must be one number between 0 and 1, such as 0.5 for the median, but is {p!r}.")
        result = np.empty(len(self))
        for rows in row_blocks(len(surface), surface.shape[1]):
            share = 1 - surface[rows] if self.quantity is Quantity.SURVIVAL else surface[rows]
            reached, passed = share >= p - ROUNDING, share >= p + ROUNDING
            leaves = np.where(passed.any(axis=1), self.times[passed.argmax(axis=1)], end[rows])
            result[rows] = np.where(reached.any(axis=1), (self.times[reached.argmax(axis=1)] + leaves) / 2, np.nan)
        return result


def warn_past_follow_up(
    times: Floats, end: Floats, grid: Floats, remedy: str = " Pass extend=True to carry the curves on."
) -> Bools:
    """Rows × times: mark the times after each row's end of follow-up, and warn once if there are any."""
    past = is_past(times, end[:, None], grid)
    if past.any():
        warn(
            f"Follow-up ends at {end[past.any(axis=1)].min():g}, so the result for "
            f"{listing([f'{time:g}' for time in times[past.any(axis=0)]], limit=4)} is unknown, and is NaN.{remedy}",
            FollowUpWarning,
        )
    return past


def check_size(rows: int, times: int, intervals: bool = False, remedy: str = FEWER_TIMES) -> None:
    """Refuse curves of more than `MAX_CELLS` numbers. With intervals, each value comes with three more."""
    cells = rows * times * (len(SURFACES) if intervals else 1)
    if cells > MAX_CELLS:
        what = f"{rows:,} curves at {times:,} times" + (", with their intervals," if intervals else "")
        raise DataError(
            f"{what} would take {cells * 8 / 1e9:.1f} GB, and the limit is {MAX_CELLS * 8 / 1e9:g} GB. {remedy}"
        )


def _wrap(quantity: Quantity, estimand: Estimand, times: Any, values: Any, cause: Any, whole: bool) -> Curves:
    times = read_times(times)
    try:
        values = np.atleast_2d(np.array(values, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise DataError(f"values must be a table of numbers, rows × times: {error}") from None
    if values.ndim != 2 or values.shape[1] != len(times):
        raise DataError(f"values must be rows × {len(times)} times, but has shape {values.shape}.")
    if ((values < -1e-6) | (values > 1 + 1e-6)).any():
        raise DataError(f"The {quantity} must lie in [0, 1], but goes from {values.min():g} to {values.max():g}.")
    order = np.argsort(times)
    change = np.diff(values[:, order], axis=1) * (-1 if quantity is Quantity.SURVIVAL else 1)
    if change.size and np.nanmean(change) < -1e-9:
        other = "Curves.incidence" if quantity is Quantity.SURVIVAL else "Curves.survival"
        raise EstimandError(f"These values move the wrong way over time for a {quantity} curve. Is it {other}?")
    if whole:
        times, values = times[order], values[:, order]
    end = np.full(len(values), times[-1]) if whole else None
    labels = range(len(values))
    return Curves(quantity=quantity, estimand=estimand, times=times, values=values, labels=labels, cause=cause, end=end)
