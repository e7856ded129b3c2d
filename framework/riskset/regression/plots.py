"""Plots of coefficients, residuals and likelihood profiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from riskset.display.plot_style import COLORS, GUIDE, axes, literal
from riskset.numerics.arrays import Floats
from riskset.numerics.intervals import normal_quantile

MAX_POINTS = 5_000


def plot_ratios(table: Any, ratio_name: str, ax: Any = None) -> Any:
    """A point for each row of a summary table, with its interval, on a log scale."""
    from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

    ax = axes(ax, f"{ratio_name} (log scale)", "", height=1.3 + 0.32 * len(table))
    places, ratios = np.arange(len(table)), table[ratio_name].to_numpy()
    bounds = table[["lower", "upper"]].to_numpy() if "lower" in table else np.column_stack([ratios, ratios])
    # A coefficient that ran off to infinity would squeeze all the others into one line.
    sane = bounds[(np.abs(np.log10(np.maximum(bounds, 1e-300))) < 6).all(axis=1)]
    low, high = sane.min(initial=1) / 1.15, sane.max(initial=1) * 1.15
    ax.hlines(places, *np.clip(bounds, low, high).T, color=COLORS[0])
    ax.plot(np.where((ratios >= low) & (ratios <= high), ratios, np.nan), places, "s", color=COLORS[0], markersize=5)
    ax.axvline(1, **GUIDE)
    ax.set(xscale="log", xlim=(low, high), ylim=(len(table) - 0.5, -0.5))
    ax.set_yticks(places, [literal(name) for name in table.index])
    subs = (1,) if high / low > 300 else (1, 2, 5) if high / low > 8 else (1, 1.25, 1.5, 2, 3, 4, 6, 8)
    ax.xaxis.set(
        major_locator=LogLocator(subs=subs), major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter()
    )
    return ax


def plot_schoenfeld(scale: Floats, times: Floats, residuals: Floats, coef: float, y_label: str, ax: Any) -> Any:
    """Scaled Schoenfeld residuals against transformed time, with ticks that show the time itself."""
    ax = axes(ax, "time", y_label)
    _scatter_and_smooth(ax, scale, residuals)
    ax.axhline(coef, **GUIDE)
    order = np.argsort(times)
    ticks = np.unique(
        [float(f"{t:.2g}") for t in np.interp(np.linspace(scale.min(), scale.max(), 7), scale[order], times[order])]
    )
    ticks = ticks[(ticks >= times.min()) & (ticks <= times.max())]
    ax.set_xticks(np.interp(ticks, times[order], scale[order]), [f"{tick:g}" for tick in ticks])
    return ax


def plot_martingale(values: Floats, levels: Sequence[Any] | None, residuals: Floats, name: str, ax: Any) -> Any:
    ax = axes(ax, name, "martingale residual")
    _scatter_and_smooth(ax, values, residuals, by_value=levels is not None)
    if levels is not None:
        ax.set_xticks(range(len(levels)), [literal(level) for level in levels])
    ax.axhline(0, **GUIDE)
    return ax


def plot_profile(values: Floats, drop: Floats, limit: float, interval: Sequence[float], x_label: str, ax: Any) -> Any:
    """Plot a profile likelihood, with the `limit` of its `drop` that marks out the `interval`."""
    ax = axes(ax, x_label, "log partial likelihood, less its maximum")
    ax.plot(values, -drop, color=COLORS[0])
    ax.axhline(-limit, **GUIDE)
    ends = [end for end in interval if np.isfinite(end)]
    ax.plot(ends, [-limit] * len(ends), "o", color=COLORS[1], label="ends of the profile interval")
    ax.legend(frameon=False, loc="lower center")
    return ax


def _scatter_and_smooth(ax: Any, x: Floats, y: Floats, by_value: bool = False) -> None:
    """The points, and a natural spline with 4 degrees of freedom and its 95% band; or means, for few values."""
    from riskset.data.formula.splines import ns

    shown = slice(None, None, -(-len(x) // MAX_POINTS))
    ax.scatter(x[shown], y[shown], s=9, color="0.45", alpha=0.45, linewidths=0)
    distinct, group = np.unique(x, return_inverse=True)
    if by_value or len(distinct) <= 5:
        means, counts = np.bincount(group, y) / np.bincount(group), np.bincount(group)
        half = normal_quantile(0.95) * np.sqrt(np.bincount(group, (y - means[group]) ** 2)) / counts
        ax.errorbar(distinct, means, half, fmt="s", color=COLORS[0], capsize=4)
        return
    grid, knots = np.linspace(x.min(), x.max(), 100), np.quantile(distinct, [1 / 3, 2 / 3])
    both = np.append(x, grid)
    basis = np.column_stack([np.ones(len(both)), ns(both, knots=knots).apply(both)])
    at_data, at_grid = basis[: len(x)], basis[len(x) :]
    inverse = np.linalg.pinv(at_data.T @ at_data)
    coef = inverse @ at_data.T @ y
    scores = at_data * (y - at_data @ coef)[:, None]
    spread = at_grid @ inverse
    half = normal_quantile(0.95) * np.sqrt(np.einsum("ij,ij->i", spread @ (scores.T @ scores), spread))
    ax.plot(grid, at_grid @ coef, color=COLORS[0])
    ax.fill_between(grid, at_grid @ coef - half, at_grid @ coef + half, color=COLORS[0], alpha=0.2, linewidth=0)
