"""Checking trees that come from a file, since compiled code follows their positions without looking."""

from typing import Any

import numpy as np

from riskset.numerics.arrays import Ints
from riskset.trees.nodes import COLUMN, LEAF, LEFT, MISSING_RIGHT, NO_SUBSET, SUBSET, Splits


def require_intact(holds: Any, fault: str) -> None:
    """Raise `ValueError`, naming the `fault`, unless all of `holds` is true."""
    if not np.all(holds):
        raise ValueError(f"The fitted trees are damaged: {fault}.")


def require_tree_array(name: str, array: Any, dtype: Any, *shape: int | None) -> None:
    """Refuse anything but a contiguous array of this type and shape, in which None is any length."""
    require_intact(isinstance(array, np.ndarray) and array.dtype == dtype, f"{name} is no array of {np.dtype(dtype)}")
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    require_intact(fits and array.flags.c_contiguous, f"{name} has the shape {array.shape}, or is not contiguous")


def check_splits(splits: Splits, levels: Ints) -> None:
    """Raise `ValueError` unless every row reaches a leaf of every tree, for columns with these numbers of `levels`.

    What the leaves hold is for the model to check.
    """
    require_tree_array("levels", splits.levels, np.intp, len(levels))
    require_intact(splits.levels == levels, "their levels are not those of the columns")
    starts = np.column_stack([splits.node_starts, splits.subset_starts])
    require_intact(starts.dtype == np.int64, "their starts are not whole numbers")
    require_intact(len(starts) > 1 and (starts >= 0).all(), "there is no tree, or one starts below 0")
    require_intact(not starts[0].any() and (np.diff(starts, axis=0) >= [1, 0]).all(), "they do not follow one another")
    n_nodes, n_bytes = starts[-1]
    require_tree_array("nodes", splits.nodes, np.int32, n_nodes, 4)
    require_tree_array("thresholds", splits.thresholds, np.float64, n_nodes)
    require_tree_array("subsets", splits.subsets, np.uint8, n_bytes)
    require_intact(~np.isnan(splits.thresholds), "a threshold is NaN")
    _check_nodes(splits)


def _check_nodes(splits: Splits) -> None:
    node_counts, byte_counts = np.diff(splits.node_starts), np.diff(splits.subset_starts)
    nodes = splits.nodes.astype(np.int64)
    require_intact((nodes[:, COLUMN] >= LEAF) & (nodes[:, COLUMN] < len(splits.levels)), "a node splits on no column")

    position = np.flatnonzero(nodes[:, COLUMN] != LEAF)
    inner, tree = nodes[position], np.repeat(np.arange(len(node_counts)), node_counts)[position]
    left = inner[:, LEFT] + splits.node_starts[tree]
    # A child that always comes after its parent rules out cycles.
    require_intact((left > position) & (inner[:, LEFT] + 1 < node_counts[tree]), "a node's children are out of range")
    parents = np.bincount(np.concatenate([splits.node_starts[:-1], left, left + 1]), minlength=len(nodes))
    require_intact(parents == 1, "a node has no parent, or several")
    require_intact(np.isin(inner[:, MISSING_RIGHT], (0, 1)), "missing values go to no side")
    levels, subset = splits.levels[inner[:, COLUMN]], inner[:, SUBSET]
    last_byte = np.where(subset >= 0, subset + levels // 8, NO_SUBSET - 1 - subset + levels)
    in_range = (subset != NO_SUBSET) & (last_byte < byte_counts[tree])
    require_intact(np.where(levels > 0, in_range, subset == NO_SUBSET), "a node's set of levels is out of range")
