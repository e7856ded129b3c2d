"""Exact Shapley values of a sum of trees: path-dependent TreeSHAP (Lundberg and others 2020, Nature Mach. Intell. 2).

A set of known columns is worth the tree's mean value when the row follows the splits on those columns, and is shared
out at other splits as the training subjects were. Take one leaf with value v. For each column k on its path, let oₖ be
1 if the row obeys all the path's splits on k, and zₖ the product of the shares of subjects who did. The leaf adds
v Π oₖ Π zₖ over the known and the unknown columns. Shapley's weights are beta integrals, so column j gets

    v (oⱼ − zⱼ) ∫₀¹ Π over k ≠ j of (t oₖ + (1 − t) zₖ) dt,

which Gauss-Legendre quadrature gives exactly (Owen 1972, Management Science 18, 64-79).
"""

from collections.abc import Sequence

import numpy as np

from riskset.backend import COLUMN, LEAF, LEFT, MISSING_RIGHT, Floats, Splits, kernel, map_in_threads
from riskset_plugins.boosting.ensemble import BLOCK_ROWS, Ensemble
from riskset_plugins.boosting.settings import DEEPEST
from riskset_plugins.boosting.walking import goes_right, level_bits


def shapley_values(ensembles: Sequence[Ensemble], matrix: Floats, n_jobs: int | None) -> Floats:
    """Rows × columns, for trees that split only on the columns of `matrix`."""
    points, weights = np.polynomial.legendre.leggauss(DEEPEST // 2)
    values = np.empty(matrix.shape)

    def explain_block(first: int) -> None:
        by_column = np.array(matrix[first : first + BLOCK_ROWS].T, order="C")
        found = np.zeros(by_column.shape)
        for each in ensembles:
            _explain(each.ranked(by_column), each.splits, each.values, each.sizes, (points + 1) / 2, weights / 2, found)
        values[first : first + BLOCK_ROWS] = found.T

    map_in_threads(explain_block, range(0, len(matrix), BLOCK_ROWS), n_jobs)
    return values


@kernel
def _explain(
    by_column: Floats, splits: Splits, values: Floats, sizes: Floats, points: Floats, weights: Floats, found: Floats
) -> None:
    """Add the Shapley values of these trees to `found`. It and `by_column` are columns × rows."""
    nodes, n_rows = splits.nodes, by_column.shape[1]
    parent, subjects = np.empty(len(nodes), np.int64), np.empty(len(nodes))
    columns, shares = np.empty(DEEPEST, np.int64), np.empty(DEEPEST)
    # A row's pattern has a bit for each column of the path that it disobeys. Rows with one pattern get the same.
    pattern, is_known, table = (
        np.empty(n_rows, np.uint32),
        np.empty(2**DEEPEST, np.bool_),
        np.empty((2**DEEPEST, DEEPEST)),
    )
    for tree in range(len(splits.node_starts) - 1):
        root, end = splits.node_starts[tree], splits.node_starts[tree + 1]
        right = np.empty((end - root, n_rows), np.bool_)
        for node in range(end - 1, root - 1, -1):
            subjects[node] = sizes[node]
            if nodes[node, COLUMN] != LEAF:
                left, x = root + nodes[node, LEFT], by_column[nodes[node, COLUMN]]
                parent[left] = parent[left + 1] = node
                subjects[node] = subjects[left] + subjects[left + 1]
                threshold, bits, missing = (
                    splits.thresholds[node],
                    level_bits(splits, tree, node),
                    nodes[node, MISSING_RIGHT],
                )
                for i in range(n_rows):
                    right[node - root, i] = goes_right(x[i], threshold, bits, missing == 1)

        for leaf in range(root + 1, end):
            if nodes[leaf, COLUMN] != LEAF:
                continue
            for i in range(n_rows):
                pattern[i] = 0
            node, count = leaf, 0
            while node != root:
                above, k = parent[node], 0
                while k < count and columns[k] != nodes[above, COLUMN]:
                    k += 1
                if k == DEEPEST:
                    raise ValueError("The fitted trees are damaged: one is too deep.")
                if k == count:
                    columns[k], shares[k], count = nodes[above, COLUMN], 1.0, count + 1
                shares[k] *= subjects[node] / subjects[above]
                went_right, is_right = right[above - root], node != root + nodes[above, LEFT]
                for i in range(n_rows):
                    pattern[i] |= (went_right[i] != is_right) << k
                node = above
            for each in range(1 << count):
                is_known[each] = False
            for i in range(n_rows):
                if not is_known[pattern[i]]:
                    is_known[pattern[i]] = True
                    _integrate(pattern[i], shares[:count], points, weights, table[pattern[i]])
            for k in range(count):
                of_column, value = found[columns[k]], values[leaf]
                for i in range(n_rows):
                    of_column[i] += value * table[pattern[i], k]


@kernel
def _integrate(pattern: int, shares: Floats, points: Floats, weights: Floats, result: Floats) -> None:
    """The module's formula for each column of a path, with v = 1."""
    for j in range(len(shares)):
        result[j] = 0
    for q in range(len(points)):
        t, product = points[q], weights[q]
        for k in range(len(shares)):
            product *= t * (1 - (pattern >> k & 1)) + (1 - t) * shares[k]
        for j in range(len(shares)):
            obeys = 1 - (pattern >> j & 1)
            result[j] += (obeys - shares[j]) * product / (t * obeys + (1 - t) * shares[j])
