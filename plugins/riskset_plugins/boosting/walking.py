"""Compiled sums of trees for new rows, in all periods at once."""

import numpy as np

from riskset.backend import COLUMN, LEAF, LEFT, MISSING_RIGHT, NO_SUBSET, SUBSET, Array, Floats, Splits, kernel


@kernel
def add_trees(by_column: Floats, splits: Splits, values: Floats, changes: Floats) -> None:
    """Add each leaf's value to `changes` in its first period, and take it off again after its last.

    `by_column` is columns × rows, and `changes` is (periods + 1) × rows. A split on the period, which is the column
    after the last, hands all its rows to both children. So a row goes down a tree once, and not once for each period.
    """
    nodes, n_rows = splits.nodes, by_column.shape[1]
    rows, spare = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    # A node, where its rows start and stop, and where its periods do.
    stack = np.empty((len(nodes), 5), np.int64)
    for tree in range(len(splits.node_starts) - 1):
        root, top = splits.node_starts[tree], 0
        for i in range(n_rows):
            rows[i] = i
        node, start, stop, first, last = root, 0, n_rows, 0, len(changes) - 1
        while True:
            column, own = nodes[node, COLUMN], rows[start:stop]
            if column != LEAF and start < stop:
                threshold, child = splits.thresholds[node], root + nodes[node, LEFT]
                if column == len(by_column):
                    cut = int(min(max(threshold + 1, first), last))
                    waiting, last = (child + 1, start, stop, cut, last), cut
                else:
                    bits, missing_right = level_bits(splits, tree, node), nodes[node, MISSING_RIGHT] == 1
                    middle = start + _partition(own, by_column[column], threshold, bits, missing_right, spare)
                    waiting, stop = (child + 1, middle, stop, first, last), middle
                stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3], stack[top, 4] = waiting
                node, top = child, top + 1
                continue
            value, on, off = values[node], changes[first], changes[last]
            for i in range(len(own)):
                on[own[i]] += value
            for i in range(len(own) if last < len(changes) - 1 else 0):
                off[own[i]] -= value
            if top == 0:
                break
            top -= 1
            node, start, stop, first, last = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3], stack[top, 4]


@kernel
def level_bits(splits: Splits, tree: int, node: int) -> int:
    """A bit for each level that goes right at a node, or −1 if the node splits numbers."""
    if splits.nodes[node, SUBSET] == NO_SUBSET:
        return -1
    byte = splits.subset_starts[tree] + splits.nodes[node, SUBSET]
    return int(np.int64(splits.subsets[byte]) + 256 * np.int64(splits.subsets[min(byte + 1, len(splits.subsets) - 1)]))


@kernel
def goes_right(value: float, threshold: float, bits: int, missing_right: bool) -> bool:
    if bits < 0:
        return (value > threshold) | ((value != value) & missing_right)
    return bits >> int(value) & 1 == 1 if value == value else missing_right


@kernel
def _partition(rows: Array, x: Floats, threshold: float, bits: int, missing_right: bool, spare: Array) -> int:
    """Put the rows that go left first, and count them."""
    right = 0
    for i in range(len(rows)):
        rows[np.uint32(i - right)] = spare[np.uint32(right)] = row = rows[i]
        right += goes_right(x[row], threshold, bits, missing_right)
    for i in range(right):
        rows[np.uint32(len(rows) - right + i)] = spare[i]
    return len(rows) - right
