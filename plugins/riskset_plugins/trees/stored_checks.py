"""Checking a forest that comes from a file: its splits, as the framework does, and the steps in its leaves."""

from typing import Any

import numpy as np

from riskset.backend import COLUMN, LEAF, check_splits, require_intact, require_tree_array
from riskset_plugins.trees.ensemble import Trees
from riskset_plugins.trees.layout import END_STEP, FIRST_STEP


def check_trees(trees: Any, levels: Any, causes: int) -> None:
    """Raise `ValueError` unless the trees can be walked for columns with these numbers of `levels`."""
    require_intact(isinstance(trees, Trees), "they are missing")
    require_intact(type(trees.causes) is int and trees.causes == causes, "they are for another number of causes")
    require_tree_array("times", trees.times, np.float64, None)
    require_intact(np.isfinite(trees.times).all() and (np.diff(trees.times) > 0).all(), "the times do not rise")
    require_tree_array("starts", trees.starts, np.int64, None, 3)
    check_splits(trees.splits, levels)

    node_starts, step_starts, _ = trees.starts.T
    step_counts = np.diff(step_starts)
    require_intact(step_starts[0] == 0 and (step_starts >= 0).all() and (step_counts >= 0).all(), "their steps overlap")
    require_tree_array("step_keys", trees.step_keys, np.uint32, step_starts[-1])
    require_tree_array("step_hazards", trees.step_hazards, np.float64, step_starts[-1])
    require_intact(trees.step_keys < len(trees.times) * causes, "a step is at no event time")
    require_intact((trees.step_hazards >= 0) & (trees.step_hazards <= 1), "a step's hazard is no probability")
    is_leaf = trees.nodes[:, COLUMN] == LEAF
    first, end = trees.nodes[is_leaf, FIRST_STEP], trees.nodes[is_leaf, END_STEP]
    steps_of_tree = np.repeat(step_counts, np.diff(node_starts))[is_leaf]
    require_intact((first >= 0) & (first <= end) & (end <= steps_of_tree), "a leaf's steps are out of range")
