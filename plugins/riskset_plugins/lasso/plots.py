"""The coefficient path and the cross-validation curve. In both the penalty falls from left to right."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import GUIDE, Floats, axes, line_style, literal

if TYPE_CHECKING:
    from riskset_plugins.lasso.path import Path
    from riskset_plugins.lasso.tuning import ValidationCurve

MOST_LINES = 2_000


def coefficient_path(path: "Path", ax: Any, labels: int, mark: float | None) -> Any:
    from matplotlib.collections import LineCollection

    shown = _on_log_axis(path.penalties)
    penalties, coef = path.penalties[shown], np.nan_to_num(path.coef[shown]) * path.spread
    ax = _penalty_axes(ax, f"log {path.estimand.ratio_name} per SD")
    reach, bounds = np.abs(coef).max(axis=0), path.layout.bounds
    for position, name in enumerate(path.entry_order[:labels]):
        k = path.predictors.index(name)
        own = slice(bounds[k], bounds[k + 1])
        style = line_style(position) | {"marker": "o" if len(shown) == 1 else ""}
        ax.plot(penalties, coef[:, own], **style)[0].set_label(literal(name))
        reach[own] = 0
    others = np.argsort(-reach)[: min(np.count_nonzero(reach), MOST_LINES)]
    lines = [np.column_stack([penalties, coef[:, j]]) for j in others]
    ax.add_collection(LineCollection(lines, colors="0.75", linewidths=0.7, zorder=1))
    ax.axhline(0, color="0.45", linewidth=0.6, zorder=0)
    if mark:
        ax.axvline(mark, **GUIDE, label="chosen λ")
    ax.autoscale_view()
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def loss_curves(results: Sequence["ValidationCurve"], chosen: "ValidationCurve", ax: Any) -> Any:
    ax = _penalty_axes(ax, f"cross-validated {chosen.loss} ± SE")
    for position, result in enumerate(results):
        shown, style = _on_log_axis(result.penalties), line_style(position)
        penalties, mean, se = result.penalties[shown], result.mean[shown], result.se[shown]
        ax.plot(penalties, mean, **style, label=f"l1_ratio {result.l1_ratio:g}" if len(results) > 1 else None)
        if result is chosen:
            with np.errstate(invalid="ignore"):
                ax.fill_between(penalties, mean - se, mean + se, color=style["color"], alpha=0.18, linewidth=0)
    for rule, dashes in (("min", "--"), ("1se", ":")):
        if penalty := chosen.penalty(rule):
            ax.axvline(penalty, **GUIDE | {"linestyle": dashes}, label=f"{rule}: λ = {penalty:.3g}")
    if chosen.loss == "deviance":
        # An overfitted end can be many times worse than no model, which would flatten the part that matters.
        best, first, margin = chosen.badness.min(), chosen.mean[0], chosen.se[chosen.position("min")]
        top = first + 2 * (first - best) + 6 * margin
        if ax.get_ylim()[1] > top > best:
            ax.set_ylim(best - 1.2 * margin - (top - best) / 20, top)
    ax.legend(frameon=False)
    return ax


def _on_log_axis(penalties: Floats) -> Any:
    """The positions of the penalties above 0, largest first."""
    if not (penalties > 0).any():
        raise rs.DataError("There is no penalty above 0 to plot.")
    return np.argsort(-penalties)[: np.count_nonzero(penalties)]


def _penalty_axes(ax: Any, label: str) -> Any:
    ax = axes(ax, "penalty λ", label)
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    return ax
