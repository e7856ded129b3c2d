"""A tree as a diagram, with each leaf's curve beneath it."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import literal
from riskset_plugins.trees.rules import Branch

MAX_LEAVES = 16
LEAF_INCHES, LEVEL_INCHES, CURVE_INCHES = 1.45, 0.75, 2.0


def draw_tree(branches: Sequence[Branch], titles: Sequence[str], curves: Sequence[rs.Curves], figure: Any) -> Any:
    """`branches` come depth first, and `titles` and `curves` in the order of the leaves among them."""
    depth = max(len(branch.turns) for branch in branches)
    heights = [max(depth * LEVEL_INCHES, 0.01), CURVE_INCHES]
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=(max(LEAF_INCHES * len(curves) + 0.7, 5), sum(heights) + 0.9), layout="constrained")
    grid = figure.add_gridspec(2, len(curves), height_ratios=heights)
    _draw_splits(figure.add_subplot(grid[0, :]), branches, depth)
    panels = [figure.add_subplot(grid[1, leaf]) for leaf in range(len(curves))]
    for panel, title, curve in zip(panels, titles, curves, strict=True):
        curve.plot(panel)
        panel.set_title(literal(title), fontsize=9)
        panel.tick_params(labelsize=8)
    end, top = max(panel.get_xlim()[1] for panel in panels), max(panel.get_ylim()[1] for panel in panels)
    for panel in panels:
        panel.set(xlim=(0, end), ylim=(0, top), ylabel=textwrap.fill(panel.get_ylabel(), 26))
        panel.label_outer()
    return figure


def _draw_splits(ax: Any, branches: Sequence[Branch], depth: int) -> None:
    leaves = [branch.turns for branch in branches if branch.is_leaf]
    x = {turns: position + 0.5 for position, turns in enumerate(leaves)}
    for branch in reversed(branches):
        if not branch.is_leaf:
            x[branch.turns] = float(np.mean([x[*branch.turns, right] for right in (False, True)]))
    for branch in branches[1:]:
        here, level = x[branch.turns], len(branch.turns)
        bottom = depth if branch.is_leaf else level
        ax.plot([x[branch.turns[:-1]], here, here], [level - 1, level - 1, bottom], color="0.45", linewidth=0.9)
        width = 20 if branch.is_leaf else 32
        text = textwrap.fill(literal(branch.last_step), width, max_lines=3, placeholder=" …")
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
        ax.text(here, level - 0.5, text, ha="center", va="center", fontsize=8.5, bbox=box, in_layout=False)
    ax.set(xlim=(0, len(leaves)), ylim=(depth, -0.05))
    ax.set_axis_off()
