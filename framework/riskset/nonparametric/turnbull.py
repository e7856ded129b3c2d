"""Turnbull's estimator of survival from interval-censored times."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.counting.life_table import LifeTable
from riskset.curves.curves import Curves
from riskset.curves.evaluator import Evaluator
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.refusals import one_cause_is_no_probability, recurrent_events_have_no_survival, require_one_cause
from riskset.errors import DataWarning, FitWarning, warn
from riskset.estimands import Estimand, Quantity
from riskset.nonparametric.innermost import innermost_intervals
from riskset.nonparametric.interval_likelihood import TOLERANCE, maximise_over
from riskset.numerics.arrays import Bools, Floats, Ints, distinct, rows_by_value
from riskset.numerics.steps import step_values
from riskset.numerics.threads import one_blas_thread

if TYPE_CHECKING:
    import pandas as pd


def turnbull(y: Any, by: Any = None, *, extend: bool = False) -> "TurnbullCurves":
    """Survival curves by nonparametric maximum likelihood, one per group, for any mix of censoring.

    The curve maximises Σ weight × log((S(lower) − S(upper)) / S(entry)), where an exact time has S just before it in
    place of S(lower). Without left or interval censoring it is Kaplan-Meier's.

    The data say how far the curve falls within each innermost interval, but not where. It drops at the middle, as in
    R, and `plot` shades the box in which it could run. There are no standard errors or intervals: with interval
    censoring the estimate is in general not normal, and converges more slowly than 1 / √n.

    Args:
        y: An outcome with one cause, usually from `Outcome.between`. It may have weights and delayed entry.
        by: A column, or a table of columns, whose values define the groups.
        extend: Hold each curve's last value past its follow-up, where it would be NaN.
    """
    y = as_outcome(y, intervals=True)
    incidence_call = f"rs.aalen_johansen(y, cause={y.causes[0]!r})"
    require_one_cause(y, "rs.nelson_aalen({y})", incidence_call)
    if y.competing:
        raise one_cause_is_no_probability(y.causes[0], y.competing, incidence_call)
    if y.is_recurrent:
        raise recurrent_events_have_no_survival("rs.nelson_aalen(y)")

    table = LifeTable.by(y, by)
    estimates = tuple(TurnbullEstimate.of(table.y, rows) for rows in rows_of_groups(table))
    for estimate in estimates:
        _warn_of_early_end(estimate)
    corners = [times for each in estimates for times in (each.lower, each.middle, each.upper, [each.last_time])]
    times = distinct(np.concatenate(corners))[0]
    return TurnbullCurves(
        quantity=Quantity.SURVIVAL,
        estimand=Estimand.HAZARD,
        times=times,
        evaluator=TurnbullSteps(times, estimates),
        labels=table.labels,
        end=np.array([np.inf if extend or each.survival[-1] == 0 else each.last_time for each in estimates]),
    )


def rows_of_groups(table: LifeTable) -> list[Ints]:
    """The positions in `table.y` of each group's rows."""
    groups = table.risk_sets.strata
    return [np.arange(len(table.y))] if groups is None else [rows for _, rows in rows_by_value(groups)]


@dataclass(frozen=True)
class TurnbullEstimate:
    """One group's estimate: −log S rises by `increments` in the intervals (lower, upper], and is flat elsewhere."""

    lower: Floats
    upper: Floats
    increments: Floats
    loglik: float
    converged: bool
    last_entry: float
    last_time: float

    @classmethod
    def of(cls, y: Outcome, rows: Ints) -> "TurnbullEstimate":
        """From some rows of `y`, none of weight 0."""
        entry = y.entry[rows]
        intervals = innermost_intervals(y.lower[rows], y.upper[rows], entry if y.has_entry else None, y.weight[rows])
        with one_blas_thread():
            maximum = maximise_over(intervals)
        if not maximum.converged:
            warn(
                f"The estimate did not converge: its optimality conditions are off by {maximum.violation:.1e}, "
                f"where {TOLERANCE:g} is allowed. Look for weights that differ by many orders of magnitude.",
                FitWarning,
            )
        falls = maximum.increments > 0
        support = intervals.lower[falls], intervals.upper[falls], maximum.increments[falls]
        return cls(*support, maximum.loglik, maximum.converged, entry.max(), y.time[rows].max())

    @property
    def middle(self) -> Floats:
        return self.lower + (self.upper - self.lower) / 2

    @property
    def survival(self) -> Floats:
        """1, and then S after each interval."""
        return np.exp(-np.append(0, self.increments.cumsum()))


@dataclass(frozen=True)
class TurnbullSteps(Evaluator):
    """Each estimate as a step function that drops at the middle of its intervals."""

    knots: Floats
    estimates: tuple[TurnbullEstimate, ...]

    is_step = True

    def __len__(self) -> int:
        return len(self.estimates)

    def __getitem__(self, rows: Ints) -> "TurnbullSteps":
        return TurnbullSteps(self.knots, tuple(self.estimates[row] for row in rows))

    def values(self, times: Floats) -> Floats:
        values = [step_values(each.middle, each.survival[1:], times, 1.0) for each in self.estimates]
        return np.reshape(values, (len(self), len(times)))


class TurnbullCurves(Curves):
    """What `turnbull` returns: whole survival curves that also know their innermost intervals and likelihood."""

    evaluator: TurnbullSteps

    @property
    def loglik(self) -> Floats:
        """The maximised log likelihood of each group. An exact time counts with its mass, not with a density."""
        return np.array([each.loglik for each in self.evaluator.estimates])

    @property
    def converged(self) -> Bools:
        """Whether each group's estimate meets the conditions for a maximum (Karush-Kuhn-Tucker) to 1e-9."""
        return np.array([each.converged for each in self.evaluator.estimates])

    def masses(self) -> "pd.DataFrame":
        """A table of each group's intervals (lower, upper] that have mass, with the survival after each.

        `lower` equals `upper` at an exact time. Whatever is left at the end of follow-up lies in a last interval with
        an infinite `upper`, so each group's masses sum to 1.
        """
        import pandas as pd

        parts = []
        for each in self.evaluator.estimates:
            mass = each.survival * -np.expm1(-np.append(each.increments, np.inf))
            ends = np.append(each.lower, each.last_time), np.append(each.upper, np.inf)
            parts.append(np.column_stack([*ends, mass, np.append(each.survival[1:], 0)])[mass > 0])
        table = pd.DataFrame(np.vstack(parts), columns=["lower", "upper", "mass", "survival"])
        table.insert(0, "label", pd.Series(list(self.labels)).to_numpy().repeat([len(part) for part in parts]))
        return table

    def plot(self, ax: Any = None, *, band: bool = True, **options: Any) -> Any:
        """As `Curves.plot`. With `band`, the boxes in which the data do not determine the curve are shaded."""
        from matplotlib.collections import PolyCollection

        ax = super().plot(ax, band=band, **options)
        if not band:
            return ax
        lines = [line for line in ax.lines if line.get_gid() == "curve"][-len(self) :]
        for each, line in zip(self.evaluator.estimates, lines, strict=True):
            left, right, top, bottom = each.lower, each.upper, each.survival[:-1], each.survival[1:]
            boxes = np.transpose([[left, top], [right, top], [right, bottom], [left, bottom]], (2, 0, 1))
            ax.add_collection(
                PolyCollection(list(boxes[left < right]), color=line.get_color(), alpha=0.25, linewidth=0)
            )
        return ax


def _warn_of_early_end(estimate: TurnbullEstimate) -> None:
    fatal = estimate.upper[np.isinf(estimate.increments)]
    if len(fatal) and fatal[0] <= estimate.last_entry:
        warn(
            f"Nobody who entered before time {fatal[0]:g} is known to outlive it, so the curve ends there and rows "
            "that enter later count for nothing. To start once more subjects are at risk, raise the entry times to "
            "that start and leave out rows whose lower end is before it.",
            DataWarning,
        )
