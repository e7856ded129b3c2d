"""How the splits of trees are stored.

A node is a row of four 32-bit integers:

- `COLUMN`: the column that it splits on, or `LEAF`. The other three places of a leaf are the model's to use.
- `LEFT`: its left child, which comes after it. The right child follows the left.
- `MISSING_RIGHT`: 1 if a missing value goes right, and otherwise 0.
- `SUBSET`: `NO_SUBSET` if it splits numbers. If it splits levels as a set, the byte at which that set starts. If it
  splits levels by their ranks, `NO_SUBSET` − 1 − the byte at which those start.

Sets take room in proportion to nodes × levels. Ranks suit many levels, since all nodes of a tree can share them.
"""

from typing import NamedTuple

import numpy as np

from riskset.numerics.arrays import Array, Bools, Floats, Ints

COLUMN, LEFT, MISSING_RIGHT, SUBSET = range(4)
LEAF = NO_SUBSET = -1


class Splits(NamedTuple):
    """The splits of trees laid end to end. Every position stored in a node counts from its own tree's start.

    Attributes:
        nodes: Nodes × 4. Each tree's root comes first.
        thresholds: For each node that splits numbers or ranks, the greatest that goes left.
        subsets: Bytes. A set has a bit for each level and one for "missing", from the lowest bit up. It is set if the
            level goes right. Ranks have a byte for each level and one for "missing".
        node_starts, subset_starts: Where each tree's nodes and subsets start, and then where the last tree's end.
        levels: The number of levels of each column; 0 for numbers.
    """

    nodes: Array
    thresholds: Floats
    subsets: Array
    node_starts: Array
    subset_starts: Array
    levels: Ints

    def levels_going_right(self, node: int, codes: Ints) -> Bools:
        """Which of these levels go right at a node of the first tree, whether it splits by a set or by ranks."""
        subset = int(self.nodes[node, SUBSET])
        if subset >= 0:
            return np.asarray(self.subsets[subset + codes // 8] >> codes % 8 & 1 == 1)
        return np.asarray(self.subsets[NO_SUBSET - 1 - subset + codes] > self.thresholds[node])


def walkable(X: Floats, levels: Ints) -> Floats:
    """X in the one layout that the kernels are compiled for, once its level codes are known to be in range."""
    fits = X.shape[1] == len(levels)
    if fits and (categorical := levels > 0).any():
        codes = X[:, categorical]
        fits = not ((codes < 0) | (codes >= levels[categorical])).any()
    if not fits:
        raise ValueError("The encoded columns are not those that the trees were grown on.")
    view = np.ascontiguousarray(X).view()
    view.flags.writeable = False
    return view
