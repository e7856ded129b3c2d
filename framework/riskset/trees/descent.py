"""Walking rows down to their leaves. `nodes` describes the arrays."""

import numpy as np

from riskset.numerics.arrays import Array, Floats, Ints
from riskset.numerics.kernels import kernel
from riskset.trees.nodes import COLUMN, LEAF, LEFT, MISSING_RIGHT, NO_SUBSET, SUBSET, Splits, walkable


def find_leaves(X: Floats, splits: Splits) -> Ints:
    """Rows × trees: the node in which each row ends, counted from its tree's root."""
    X, found = walkable(X, splits.levels), np.empty((len(splits.node_starts) - 1, len(X)), dtype=np.uint32)
    for at, node, byte in zip(found, splits.node_starts, splits.subset_starts, strict=False):
        rows = np.arange(len(X), dtype=np.uint32)
        descend(X, splits.nodes[node:], splits.thresholds[node:], splits.subsets[byte:], rows, len(X), at)
    return found.T.astype(np.intp)


@kernel
def descend(X: Floats, nodes: Array, thresholds: Floats, subsets: Array, rows: Array, count: int, at: Array) -> None:
    """Set `at[row]` to the leaf of each of the first `count` of `rows`, which are overwritten.

    X comes from `walkable`, and `nodes`, `thresholds` and `subsets` begin at one tree's start.
    All rows take one step before any takes the next, so the processor need not guess or wait for any one path.
    """
    for i in range(count):
        at[rows[i]] = 0
    count *= nodes[0, COLUMN] != LEAF
    while count:
        walking = 0
        for i in range(count):
            row = rows[i]
            node = at[row]
            value = X[row, np.uint32(nodes[node, COLUMN])]
            right = (value > thresholds[node]) | ((value != value) & (nodes[node, MISSING_RIGHT] == 1))
            subset = nodes[node, SUBSET]
            if subset != NO_SUBSET and value == value:
                # Unsigned positions spare the test for a negative index.
                level = np.uint32(value)
                if subset >= 0:
                    right = subsets[np.uint32(subset + level // 8)] >> level % 8 & 1 == 1
                else:
                    right = subsets[np.uint32(NO_SUBSET - 1 - subset + level)] > thresholds[node]
            at[row] = child = np.uint32(nodes[node, LEFT] + right)
            rows[np.uint32(walking)] = row
            walking += nodes[child, COLUMN] != LEAF
        count = walking
