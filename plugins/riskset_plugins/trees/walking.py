"""Compiled prediction: adding up the curves of each row's leaves. `Trees` describes the arrays."""

import numpy as np

from riskset.backend import Array, Floats, descend, kernel
from riskset_plugins.trees.layout import END_STEP, FIRST_STEP


@kernel
def average_curves(
    X: Floats,
    trees: tuple[Array, Floats, Array, Floats, Array, Array],
    column: Array,
    factor: Floats,
    as_probability: bool,
    in_bag: Array,
    unit: Array,
    room: tuple[Array, Array, Array, Array, Floats],
    out: Floats,
) -> None:
    """Fill `out`, rows × times of zeros, with the mean over trees of the running sum of each row's leaf's steps.

    A step adds its hazard, times `factor[key]`, from the time `column[key]` on. `as_probability` multiplies it
    by the chance of being event-free until then. If there are `unit`s, a row uses only trees without its unit.
    """
    all_nodes, thresholds, keys, hazards, subsets, starts = trees
    rows, at, voters, last_row, jumps = room
    for tree in range(len(starts) - 1):
        first_node, first_step, count = starts[tree, 0], starts[tree, 1], 0
        nodes = all_nodes[first_node:]
        for row in range(len(X)):
            votes = len(unit) == 0 or not in_bag[tree, unit[row]]
            rows[count] = row
            count += votes
            voters[row] += votes
        descend(X, nodes, thresholds[first_node:], subsets[starts[tree, 2] :], rows, count, at)

        # The rows of a leaf are chained together, so that its steps are read once for all of them.
        leaves, chain = 0, rows[len(X) + 1 :]
        for row in range(len(X)):
            if len(unit) == 0 or not in_bag[tree, unit[row]]:
                rows[leaves] = leaf = at[row]
                leaves += last_row[leaf] == 0
                chain[row], last_row[leaf] = last_row[leaf], row + 1
        for i in range(leaves):
            leaf = rows[i]
            steps = slice(first_step + nodes[leaf, FIRST_STEP], first_step + nodes[leaf, END_STEP])
            own_keys, own_hazards, link = keys[steps], hazards[steps], last_row[leaf]
            dense, last_row[leaf], event_free = 2 * len(own_keys) > out.shape[1], 0, 1.0
            if dense:
                for time in range(out.shape[1]):
                    jumps[time] = 0
            for step in range(len(own_keys)):
                jump = own_hazards[step] * event_free
                event_free -= jump * as_probability
                if dense:
                    jumps[column[own_keys[step]]] += jump * factor[own_keys[step]]
                else:
                    jumps[step] = jump * factor[own_keys[step]]
            while link:
                target = np.uint32(link - 1)
                if dense:
                    for time in range(out.shape[1]):
                        out[target, time] += jumps[time]
                else:
                    for step in range(len(own_keys)):
                        out[target, column[own_keys[step]]] += jumps[step]
                link = chain[target]
    for row in range(len(X)):
        total = 0.0
        for time in range(out.shape[1]):
            total += out[row, time]
            out[row, time] = total / voters[row]
