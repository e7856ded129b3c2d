"""Counting pairs in O(n log n)."""

import numpy as np

from riskset.numerics.arrays import Array, Floats, Ints
from riskset.numerics.kernels import kernel

BITS = 3


@kernel
def _places(key: Ints, size: int) -> tuple[Array, Array]:
    """A counting sort: where each item goes, and where each key's items start."""
    starts, place = np.zeros(size + 1, dtype=np.uint32), np.empty(len(key), dtype=np.uint32)
    for i in range(len(key)):
        place[i] = starts[key[i] + 1]
        starts[key[i] + 1] += 1
    for k in range(size):
        starts[k + 1] += starts[k]
    for i in range(len(key)):
        place[i] += starts[key[i]]
    return place, starts


@kernel
def weight_below(
    key: Ints, rank: Ints, weight: Floats, query_key: Ints, query_rank: Ints, keys: int, ranks: int
) -> Floats:
    """For each query, among items with a larger key: the weight of lower ranks plus half that of its own rank.

    Returns 2 × queries: that sum, and the whole weight of those items. Keys lie in [0, keys), ranks in [0, ranks).
    """
    place, item_starts = _places(key, keys)
    query_place, query_starts = _places(query_key, keys)
    added, asked, amount = np.empty(len(key), np.uint32), np.empty(len(query_key), np.uint32), np.empty(len(key))
    for i in range(len(key)):
        added[place[i]], amount[place[i]] = rank[i], weight[i]
    for q in range(len(query_key)):
        asked[query_place[q]] = query_rank[q]

    # A tree of sums with 8 children a node: adding touches one cell a level, and asking one cache line.
    levels = 1
    while ranks >> (BITS * levels) > 0:
        levels += 1
    offsets = np.zeros(levels + 1, dtype=np.uint64)
    for level in range(levels):
        offsets[level + 1] = offsets[level] + np.uint64((ranks >> (BITS * level + BITS)) + 1)
    tree, found, total = np.zeros((offsets[-1], 1 << BITS)), np.empty((len(asked), 2)), 0.0
    earlier = np.tril(np.ones((1 << BITS, 1 << BITS)), -1)
    bits, last = np.uint64(BITS), np.uint64((1 << BITS) - 1)

    for k in range(keys - 1, -1, -1):
        for q in range(query_starts[k], query_starts[k + 1]):
            cell = np.uint64(asked[q])
            below = tree[cell >> bits, cell & last] / 2
            for level in range(levels):
                node, mask = tree[offsets[level] + (cell >> bits)], earlier[cell & last]
                low = (node[0] * mask[0] + node[1] * mask[1]) + (node[2] * mask[2] + node[3] * mask[3])
                below += low + ((node[4] * mask[4] + node[5] * mask[5]) + node[6] * mask[6])
                cell >>= bits
            found[q, 0], found[q, 1] = below, total
        for i in range(item_starts[k], item_starts[k + 1]):
            cell = np.uint64(added[i])
            total += amount[i]
            for level in range(levels):
                tree[offsets[level] + (cell >> bits), cell & last] += amount[i]
                cell >>= bits
    sums = np.empty((2, len(asked)))
    for q in range(len(asked)):
        sums[0, q], sums[1, q] = found[query_place[q], 0], found[query_place[q], 1]
    return sums
