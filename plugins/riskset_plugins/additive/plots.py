"""Each predictor's effect, with its band."""

from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import COLORS, GUIDE, axes, literal
from riskset_plugins.additive.effects import NumberEffect

if TYPE_CHECKING:
    from riskset_plugins.additive.model import Additive

MAX_PANELS, MAX_DRAWN_LEVELS = 16, 30


def plot_effects(model: "Additive", ax: Any, level: float) -> list[Any]:
    """A panel for each of the strongest predictors, strongest first, all on one scale."""
    import matplotlib.pyplot as plt

    if ax is not None or not model.predictors_:
        raise rs.DataError("Name the predictor to draw on ax." if model.predictors_ else "The model has no predictors.")
    strongest = np.argsort(-model.spread_, kind="stable")[:MAX_PANELS]
    across = min(len(strongest), 3 if len(strongest) <= 9 else 4)
    down = -(-len(strongest) // across)
    figure, panels = plt.figure(figsize=(3.4 * across, 2.8 * down), layout="constrained"), list[Any]()
    for number, j in enumerate(strongest):
        panel = figure.add_subplot(down, across, number + 1, sharey=panels[0] if panels else None)
        panels.append(plot_effect(model, model.predictors_[j], panel, level))
        if number % across:
            panel.set_ylabel("")
    if len(strongest) < len(model.predictors_):
        figure.suptitle(f"The {MAX_PANELS} strongest of {len(model.predictors_):,} predictors")
    return panels


def plot_effect(model: "Additive", predictor: str, ax: Any, level: float) -> Any:
    """A curve with a band for a number, with ticks at its quantiles; points with bars for levels and for missing."""
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    table, j = model.effect(predictor, level=level), model.predictors_.index(predictor)
    effect, ax = model.effects_[j], axes(ax, predictor, model.ratio_name)
    ratio, lower, upper = (table[name].to_numpy() for name in (model.ratio_name, "lower", "upper"))

    def draw_points(places: Any, rows: Any) -> None:
        bars = [ratio[rows] - lower[rows], upper[rows] - ratio[rows]]
        ax.errorbar(places, ratio[rows], bars, fmt="o", color=COLORS[0], markersize=4)

    if isinstance(effect, NumberEffect) and len(effect.values) > 2:
        known = slice(len(table) - effect.has_missing)
        x = np.array(table.index[known], dtype=np.float64)
        ax.plot(x, ratio[known], color=COLORS[0])
        ax.fill_between(x, lower[known], upper[known], color=COLORS[0], alpha=0.15, linewidth=0)
        ax.plot(effect.values, np.full(len(effect.values), 0.02), "|", color="0.4", transform=ax.get_xaxis_transform())
        if effect.has_missing:
            draw_points([place := x[-1] + np.ptp(x) / 8], [-1])
            ax.annotate("missing", (place, upper[-1]), (0, 3), textcoords="offset points", ha="center", fontsize=8)
    else:
        shown = np.sort(np.argsort(-np.abs(table["effect"].to_numpy()), kind="stable")[:MAX_DRAWN_LEVELS])
        labels = [literal(f"{label:g}" if isinstance(label, float) else label) for label in table.index[shown]]
        draw_points(np.arange(len(shown)), shown)
        ax.set_xticks(np.arange(len(shown)), labels, rotation=90 if sum(map(len, labels)) > 30 else 0)
        ax.set_xlim(-0.6, len(shown) - 0.4)
        if len(shown) < len(table):
            ax.set_xlabel(literal(f"{predictor}: the {len(shown)} largest effects"))
    ax.axhline(1, **GUIDE)
    ax.set_yscale("log")
    ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=StrMethodFormatter("{x:g}"))
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.update_datalim([(ax.dataLim.x0, 0.45), (ax.dataLim.x0, 2.2)])  # So that a weak effect looks weak.
    ax.autoscale_view(scalex=False)
    return ax
