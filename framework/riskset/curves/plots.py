"""Plots of curves over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskset.curves.curves import Curves
from riskset.curves.evaluator import SURFACES, Surfaces
from riskset.display.plot_style import COLORS, axes, line_style, literal
from riskset.errors import DataError, EstimandError, FitWarning, warn
from riskset.estimands import Quantity
from riskset.numerics.arrays import Floats

MAX_CURVES = 200
MAX_LEGEND = 12
MAX_MARKS = 1_000
SMOOTH_POINTS = 200


def plot_curves(curves: Curves, ax: Any, band: bool, marks: bool, at_risk: bool | None, label: str | None) -> Any:
    if len(curves) > MAX_CURVES:
        raise DataError(
            f"{len(curves):,} curves are too many to plot. Pick up to {MAX_CURVES}, as in curves[:5].plot()."
        )
    if at_risk and curves.estimator is None:
        raise DataError(
            "Only curves straight from rs.kaplan_meier, nelson_aalen or aalen_johansen know who was at risk."
        )
    if at_risk is None:
        at_risk = curves.estimator is not None and len(curves) <= 6 and not (ax and ax.lines)
    ax = axes(ax, curves.time_name, curves.name, 4.0 + 0.25 * (len(curves) + 1) if at_risk else 4.0)
    drawn = sum(line.get_gid() == "curve" for line in ax.lines)
    styles = [line_style(drawn + row) for row in range(len(curves))]
    for row, style in enumerate(styles):
        name = curves.labels[row] if label is None else label if len(curves) == 1 else f"{label}: {curves.labels[row]}"
        times, points = _points(curves, row)
        shape: dict[str, Any] = {"drawstyle": "steps-post"} if _has_steps(curves) else {}
        if curves.end is None:
            shape = {"marker": "o", "markersize": 4, "linestyle": ":"}
        ax.plot(times, points["values"], label=literal(name), gid="curve", **style | shape)
        if band and "lower" in points:
            step = "post" if _has_steps(curves) else None
            ax.fill_between(
                times, points["lower"], points["upper"], step=step, color=style["color"], alpha=0.15, linewidth=0
            )
        if marks and curves.estimator is not None:
            _mark_censorings(ax, curves, row, style["color"])
    ax.set_xlim(0, max(ax.get_xlim()[1] if drawn else 0, 1.02 * curves.times.max()) or 1)
    ax.set_ylim(0, 1.02 if curves.quantity is Quantity.SURVIVAL else max(ax.dataLim.y1 * 1.05, 1e-3))
    if 1 < drawn + len(curves) <= MAX_LEGEND:
        ax.legend(frameon=False, loc="best")
    if at_risk:
        _tabulate_at_risk(ax, curves, [style["color"] for style in styles])
    return ax


def plot_log_minus_log(curves: Curves, ax: Any) -> Any:
    if curves.quantity is Quantity.HAZARD:
        raise EstimandError("This plot needs a cumulative hazard, survival or incidence, and these are hazard rates.")
    name = "subdistribution hazard" if curves.quantity is Quantity.INCIDENCE else str(curves.estimand)
    name = "all-cause hazard" if curves.name.endswith("event-free survival") else name
    ax = axes(ax, "time (log scale)", f"log cumulative {name}")
    for row in range(len(curves)):
        with np.errstate(divide="ignore"):
            times, points = _points(curves, row)
            values = points["values"]
            if curves.quantity.is_probability:
                values = -np.log(values if curves.quantity is Quantity.SURVIVAL else 1 - values)
            values = np.log(values)
        shown = np.isfinite(values) & (times > 0)
        drawstyle = "steps-post" if curves.evaluator.is_step else "default"
        ax.plot(times[shown], values[shown], drawstyle=drawstyle, label=literal(curves.labels[row]), **line_style(row))
    ax.set_xscale("log")
    if 1 < len(curves) <= MAX_LEGEND:
        ax.legend(frameon=False)
    return ax


def plot_stacked(incidences: Sequence[Curves], ax: Any = None) -> Any:
    """Stack the incidences of several causes for one group or row. What is left above them is event-free."""
    if any(curves.quantity is not Quantity.INCIDENCE for curves in incidences):
        raise EstimandError("Only cumulative incidences can be stacked.")
    first = incidences[0]
    if any(len(curves) != 1 or not np.array_equal(curves.times, first.times) for curves in incidences):
        raise DataError("Stack one curve for each cause, all at the same times. Pick a group or row with curves[i].")
    ax = axes(ax, "time", "cumulative incidence, stacked")
    times, stack = _points(first, 0)[0], [_points(curves, 0)[1]["values"] for curves in incidences]
    labels = [literal(curves.name.partition(" of ")[2] or "event") for curves in incidences]
    step = "post" if _has_steps(first) else None
    ax.stackplot(times, *stack, labels=labels, colors=COLORS, alpha=0.85, step=step)
    if (top := np.sum(stack, axis=0).max()) > 1 + 1e-9:
        warn(
            f"These incidences sum to {top:.3f}, as models fitted to each cause on its own can. They are drawn as they "
            "are. Those of rs.CauseSpecific always sum to at most 1.",
            FitWarning,
        )
    ax.set(xlim=(0, times.max()), ylim=(0, max(1, top)))
    ax.legend(frameon=False, loc="upper left", reverse=True)
    return ax


def _points(curves: Curves, row: int) -> tuple[Floats, Surfaces]:
    """One row's known times in order, and its values and intervals there. All but hazard rates start at time 0."""
    one = curves[row]
    times = np.sort(one.times)
    if one.end is not None and not one.evaluator.is_step:
        times = np.union1d(times, np.linspace(0, times[-1], SMOOTH_POINTS))
        if one.quantity is Quantity.HAZARD:  # It may be infinite at 0.
            times = times[times >= times[-1] / SMOOTH_POINTS]
    known = ~np.isnan(one.values[0, np.argsort(one.times)])
    times = times[times <= np.sort(one.times)[known].max(initial=-1)] if one.end is not None else times[known]
    if len(times) == 0:
        return times, dict.fromkeys(SURFACES, times)
    chosen = one.select(times)
    surfaces = {name: surface[0] for name in SURFACES if (surface := getattr(chosen, name)) is not None}
    if one.end is None or one.quantity is Quantity.HAZARD:
        return times, surfaces
    return np.append(0, times), {name: np.append(one.quantity.start, each) for name, each in surfaces.items()}


def _has_steps(curves: Curves) -> bool:
    return curves.end is not None and curves.evaluator.is_step


def _mark_censorings(ax: Any, curves: Curves, row: int, color: str) -> None:
    assert curves.estimator is not None
    table = curves.estimator.table
    slots = np.flatnonzero((table.censored > 0) & (table.steps.strata == row))
    if len(slots) <= MAX_MARKS:  # More would only thicken the line.
        ax.plot(table.steps.times[slots], curves.estimator.values[slots], "|", color=color, markersize=6)


def _tabulate_at_risk(ax: Any, curves: Curves, colors: Sequence[str]) -> None:
    assert curves.estimator is not None
    table = curves.estimator.table
    y, groups = table.y, np.zeros(len(table.y)) if table.risk_sets.strata is None else table.risk_sets.strata
    ticks = [tick for tick in ax.get_xticks() if 0 <= tick <= ax.get_xlim()[1]]
    ax.set_xticks(ticks)

    def write(text: str, x: float, line: int, shift: float = 0, **style: Any) -> None:
        place = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points", "annotation_clip": False}
        ax.annotate(text, (x, 0), (shift, -44 - 14 * line), va="top", fontsize=9, **place, **style)

    write("at risk", 0, 0, -22, ha="right", weight="bold")
    for row, color in enumerate(colors):
        line = row + (len(curves) > 1)
        if len(curves) > 1:
            write(literal(curves.labels[row]), 0, line, -22, ha="right", color=color)
        for tick in ticks:
            entered = (y.entry < tick) | (y.entry == 0)
            write(
                f"{y.weight[(groups == row) & entered & (y.time >= tick)].sum():,.0f}",
                tick,
                line,
                ha="center",
                color=color,
            )
