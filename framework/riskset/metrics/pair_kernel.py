"""Counting pairs in O(n log n)."""

import numpy as np

from riskset.arrays import Floats, Ints
from riskset.kernels import kernel

BITS = 4


@kernel
def _order_by(key: Ints, size: int) -> tuple[Ints, Ints]:
    starts = np.zeros(size + 2, dtype=np.intp)
    for k in key:
        starts[k + 2] += 1
    starts = np.cumsum(starts)
    order = np.empty(len(key), dtype=np.intp)
    for i in range(len(key)):
        order[starts[key[i] + 1]] = i
        starts[key[i] + 1] += 1
    return order, starts


@kernel
def weight_below(
    key: Ints, rank: Ints, weight: Floats, query_key: Ints, query_rank: Ints, keys: int, ranks: int
) -> Floats:
    """For each query, among items with a larger key: the weight of lower ranks plus half that of its own rank.

    Returns queries × 2: that sum, and the whole weight of those items. Keys lie in [0, keys), ranks in [0, ranks).
    """
    items, item_starts = _order_by(key, keys)
    queries, query_starts = _order_by(query_key, keys)
    rank, weight, query_rank = rank[items], weight[items], query_rank[queries]

    # A tree of sums with 16 children a node: adding touches one cell a level, and asking one run of cells.
    levels = 1
    while ranks >> (BITS * levels) > 0:
        levels += 1
    offsets = np.zeros(levels + 1, dtype=np.intp)
    for level in range(levels):
        offsets[level + 1] = offsets[level] + (ranks >> (BITS * level)) + (1 << BITS)
    tree, sums, total = np.zeros(offsets[-1]), np.empty((len(queries), 2)), 0.0
    earlier = np.tril(np.ones((1 << BITS, 1 << BITS)), -1)
    lanes = np.empty(1 << BITS)

    for k in range(keys - 1, -1, -1):
        for q in range(query_starts[k], query_starts[k + 1]):
            lanes[:] = 0.0
            for level in range(levels):
                cell = query_rank[q] >> (BITS * level)
                digit = cell & ((1 << BITS) - 1)
                start = np.uint64(offsets[level] + cell - digit)
                for lane in range(1 << BITS):
                    lanes[lane] += tree[start + np.uint64(lane)] * earlier[digit, lane]
            sums[queries[q], 0], sums[queries[q], 1] = lanes.sum() + tree[query_rank[q]] / 2, total
        for i in range(item_starts[k], item_starts[k + 1]):
            total += weight[i]
            for level in range(levels):
                tree[offsets[level] + (rank[i] >> (BITS * level))] += weight[i]
    return sums
