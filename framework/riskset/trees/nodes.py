"""How the splits of trees are stored.

A node is a row of four 32-bit integers:

- `COLUMN`: the column that it splits on, or `LEAF`. The other three places of a leaf are the model's to use.
- `LEFT`: its left child, which comes after it. The right child follows the left.
- `MISSING_RIGHT`: 1 if a missing value goes right, and otherwise 0.
- `SUBSET`: the byte at which its set of levels starts, or `NO_SUBSET` if it splits numbers.
"""

from typing import NamedTuple

import numpy as np

from riskset.numerics.arrays import Array, Floats, Ints

COLUMN, LEFT, MISSING_RIGHT, SUBSET = range(4)
LEAF = NO_SUBSET = -1


class Splits(NamedTuple):
    """The splits of trees laid end to end. Every position stored in a node counts from its own tree's start.

    Attributes:
        nodes: Nodes × 4. Each tree's root comes first.
        thresholds: For each node that splits numbers, the greatest value that goes left.
        subsets: Bytes. A node that splits levels has a bit for each level and one for "missing", from the lowest bit
            up. It is set if the level goes right.
        node_starts, subset_starts: Where each tree's nodes and subsets start, and then where the last tree's end.
        levels: The number of levels of each column; 0 for numbers.
    """

    nodes: Array
    thresholds: Floats
    subsets: Array
    node_starts: Array
    subset_starts: Array
    levels: Ints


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
