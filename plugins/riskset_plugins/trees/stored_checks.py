"""Checking trees that come from a file, since compiled code follows their positions without looking."""

from typing import Any

import numpy as np

from riskset_plugins.trees.ensemble import Trees
from riskset_plugins.trees.layout import COLUMN, END_STEP, FIRST_STEP, LEAF, LEFT, MISSING_RIGHT, NO_SUBSET, SUBSET


def require(holds: Any, fault: str) -> None:
    if not np.all(holds):
        raise ValueError(f"The fitted trees are damaged: {fault}.")


def require_array(name: str, array: Any, dtype: Any, *shape: int | None) -> None:
    """Refuse anything but a contiguous array of this type and shape, in which None is any length."""
    require(isinstance(array, np.ndarray) and array.dtype == dtype, f"{name} is no array of {np.dtype(dtype)}")
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    require(fits and array.flags.c_contiguous, f"{name} has the shape {array.shape}, or is not contiguous")


def check_trees(trees: Any, levels: Any, causes: int) -> None:
    """Raise `ValueError` unless the trees can be walked for columns with these numbers of `levels`."""
    require(isinstance(trees, Trees), "they are missing")
    require(type(trees.causes) is int and trees.causes == causes, "they are for another number of causes")
    require_array("levels", trees.levels, np.intp, len(levels))
    require(trees.levels == levels, "their levels are not those of the columns")
    require_array("times", trees.times, np.float64, None)
    require(np.isfinite(trees.times).all() and (np.diff(trees.times) > 0).all(), "the times do not rise")
    require_array("starts", trees.starts, np.int64, None, 3)
    require(len(trees.starts) > 1 and (trees.starts >= 0).all(), "there is no tree, or one starts below 0")
    lengths, (n_nodes, n_steps, n_bytes) = np.diff(trees.starts, axis=0), trees.starts[-1]
    require(not trees.starts[0].any() and (lengths >= [1, 0, 0]).all(), "they do not follow one another")
    require_array("nodes", trees.nodes, np.int32, n_nodes, 4)
    require_array("thresholds", trees.thresholds, np.float64, n_nodes)
    require_array("step_keys", trees.step_keys, np.uint32, n_steps)
    require_array("step_hazards", trees.step_hazards, np.float64, n_steps)
    require_array("subsets", trees.subsets, np.uint8, n_bytes)
    require(~np.isnan(trees.thresholds), "a threshold is NaN")
    require(trees.step_keys < len(trees.times) * causes, "a step is at no event time")
    require((trees.step_hazards >= 0) & (trees.step_hazards <= 1), "a step's hazard is no probability")
    _check_nodes(trees, lengths)


def _check_nodes(trees: Trees, lengths: np.ndarray) -> None:
    tree, nodes = np.repeat(np.arange(len(trees)), lengths[:, 0]), trees.nodes.astype(np.int64)
    require((nodes[:, COLUMN] >= LEAF) & (nodes[:, COLUMN] < len(trees.levels)), "a node splits on no column")
    is_leaf = nodes[:, COLUMN] == LEAF

    first, end = nodes[is_leaf, FIRST_STEP], nodes[is_leaf, END_STEP]
    require((first >= 0) & (first <= end) & (end <= lengths[tree[is_leaf], 1]), "a leaf's steps are out of range")

    inner, tree, position = nodes[~is_leaf], tree[~is_leaf], np.flatnonzero(~is_leaf)
    left = inner[:, LEFT] + trees.starts[tree, 0]
    # A child that always comes after its parent rules out cycles.
    require((left > position) & (inner[:, LEFT] + 1 < lengths[tree, 0]), "a node's children are out of range")
    parents = np.bincount(np.concatenate([trees.starts[:-1, 0], left, left + 1]), minlength=len(nodes))
    require(parents == 1, "a node has no parent, or several")
    require(np.isin(inner[:, MISSING_RIGHT], (0, 1)), "missing values go to no side")
    levels, subset = trees.levels[inner[:, COLUMN]], inner[:, SUBSET]
    in_range = (subset >= 0) & (subset + levels // 8 < lengths[tree, 2])
    require(np.where(levels > 0, in_range, subset == NO_SUBSET), "a node's set of levels is out of range")
