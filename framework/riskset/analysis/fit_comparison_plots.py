"""The survival and hazard of several fits, drawn over estimates that need no model."""

from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.data.outcome import Outcome
from riskset.display.plot_style import GUIDE, axes, line_style, literal
from riskset.errors import DataError
from riskset.estimands import Quantity
from riskset.models.convergence import convergence_already_reported
from riskset.models.full_likelihood_model import FullLikelihoodModel
from riskset.nonparametric.smoothed_hazard import smoothed_hazard
from riskset.nonparametric.survival import kaplan_meier
from riskset.nonparametric.turnbull import turnbull
from riskset.numerics.arrays import Floats, row_blocks

if TYPE_CHECKING:
    from riskset.analysis.fit_comparison import FitComparison, SubjectGroup

PLOTTED_TIMES = 200
MAX_PANELS = 12


def plot_comparison(comparison: "FitComparison", quantity: Quantity, ax: Any, until: float | None) -> Any:
    groups = comparison.groups
    follow_up = max(group.y.time.max() for group in groups)
    if until is None:
        until = comparison.horizon if np.isfinite(comparison.horizon) else 2 * follow_up
    if not 0 < until < np.inf:
        raise DataError(f"until must be a finite time above 0, not {until!r}.")
    times = np.unique([np.linspace(0, last, PLOTTED_TIMES) for last in (until, min(until, follow_up))])
    times = times[1:] if quantity is Quantity.HAZARD else times  # It may be infinite at 0.
    panels = _panels(ax, len(groups))
    for panel, group in zip(panels, groups, strict=True):
        with convergence_already_reported():
            fitted = [_average(fit, group, quantity, times) for fit in comparison.fits.values()]
        axes(panel, "time", str(quantity))
        for position, (label, values) in enumerate(zip(comparison.fits, fitted, strict=True)):
            panel.plot(times, values, label=literal(label), linewidth=1.3, **_style_beside_black(position))
        highest = _draw_observed(panel, group.y, quantity)
        panel.axvline(group.y.time.max(), label="end of follow-up", **GUIDE)
        top = 1.02 if quantity is Quantity.SURVIVAL else min(1.05 * max(np.nanmax(fitted), highest), 3 * highest)
        panel.set(xlim=(0, until), ylim=(0, top), title=literal(group.title))
    for panel in panels:
        panel.set_ylim(0, max(each.get_ylim()[1] for each in panels))
    panels[-1].legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return panels[0] if len(panels) == 1 else panels


def _style_beside_black(position: int) -> dict[str, Any]:
    """Black, the palette's seventh colour, is kept for the data."""
    return line_style(position + position // 6)


def _panels(ax: Any, count: int) -> list[Any]:
    if ax is not None:
        if len(given := list(np.ravel(ax))) != count:
            raise DataError(f"There are {count} groups, so ax must be {count} axes, not {len(given)}.")
        return given
    if count > MAX_PANELS:
        raise DataError(f"{count} groups are too many to plot. The limit is {MAX_PANELS}.")
    import matplotlib.pyplot as plt

    across = min(count, 3)
    down = -(-count // across)
    figure = plt.figure(figsize=(3.0 + 4.0 * across, 4.0 * down), layout="constrained")
    return [figure.add_subplot(down, across, number + 1) for number in range(count)]


def _average(fit: FullLikelihoodModel, group: "SubjectGroup", quantity: Quantity, times: Floats) -> Floats:
    """The group's survival Σ share × S, or its hazard Σ share × S × h / Σ share × S."""
    survival, density = np.zeros(len(times)), np.zeros(len(times))
    for rows in row_blocks(len(group.X), len(times), 2**21):
        X, shares = group.X[np.arange(len(group.X))[rows]], group.shares[rows]
        own = fit.predict_survival(X, times, extend=True).values
        survival += shares @ own
        if quantity is Quantity.HAZARD:
            density += shares @ (own * np.where(own > 0, fit.predict_hazard(X, times, extend=True).values, 0))
    if quantity is Quantity.SURVIVAL:
        return survival
    return np.divide(density, survival, out=np.full(len(times), np.nan), where=survival > 0)


def _draw_observed(ax: Any, y: Outcome, quantity: Quantity) -> float:
    """Draw the estimate that needs no model, and return its highest value."""
    level = None if y.has_intervals else 0.95
    if quantity is Quantity.HAZARD:
        # Within the last bandwidth the estimate rests on a few events, and its swings would only distract.
        smoothed = smoothed_hazard(y, level=level)
        last = smoothed.times[-1] - (0 if y.has_intervals else smoothed.bandwidth[0])
        name, step = "smoothed hazard", None
        shown = smoothed.select(np.linspace(smoothed.times[0], last, PLOTTED_TIMES))
    else:
        name, whole = ("Turnbull", turnbull(y)) if y.has_intervals else ("Kaplan-Meier", kaplan_meier(y))
        shown, step = whole.select(np.union1d(whole.times, [0])), "post"
    drawstyle = "steps-post" if step else "default"
    ax.plot(shown.times, shown.values[0], color="black", linewidth=1.8, drawstyle=drawstyle, label=name, zorder=1.5)
    if shown.lower is not None and shown.upper is not None:
        ax.fill_between(shown.times, shown.lower[0], shown.upper[0], step=step, color="black", alpha=0.1, linewidth=0)
    return float(np.nanmax(shown.values))
