"""Compiled sums of a node's rows by bin, from which all the cuts of a column are scored in one pass."""

import numpy as np

from riskset.numerics.arrays import Array, Floats
from riskset.numerics.kernels import kernel
from riskset.trees.binning import Histogram


@kernel
def _sort(keys: Floats, order: Array, count: int) -> None:
    """Shell's sort of the first `count` codes by their keys. NumPy's sorts take seconds to compile."""
    gap = count
    while gap > 1:
        gap = (gap * 5 - 1) // 11 if gap > 4 else 1
        for i in range(gap, count):
            key, code, j = keys[i], order[i], i
            while j >= gap and keys[j - gap] > key:
                keys[j], order[j] = keys[j - gap], order[j - gap]
                j -= gap
            keys[j], order[j] = key, code


@kernel
def fill_histogram(codes: Array, column: int, n_codes: int, rows: Array, histogram: Histogram) -> int:
    """Sum a node's `rows` by their code in a column, list the codes that occur in rising order, and count those.

    `codes` is that of `BinnedColumns`, and `n_codes` is the column's. So the code of missing values comes last.
    """
    by_row, by_code, order, count = histogram.by_row, histogram.by_code, histogram.order, int(np.int64(0))
    # With far fewer rows than codes, sorting the codes that occur is faster than looking through all.
    sparse = n_codes > 32 * len(rows)
    for output in range(len(by_row)):
        for i in range(len(rows)):
            code = codes[rows[i], column]
            if sparse and output == 0 and by_code[0, code].size == 0:
                histogram.keys[count] = order[count] = code
                count += 1
            total, own = by_code[output, code], by_row[output, i]
            total.size, total.gradient, total.curvature = (
                total.size + own.size,
                total.gradient + own.gradient,
                total.curvature + own.curvature,
            )
    if sparse:
        _sort(histogram.keys, order, count)
    else:
        for each in range(n_codes + 1):
            order[np.uint32(count)] = each
            count += by_code[0, each].size > 0
    return count


@kernel
def order_levels(histogram: Histogram, count: int, output: int) -> None:
    """Sort the `count` levels of a node by gradient / curvature.

    The set of levels with the largest Σ gradient² / curvature over both sides is a cut of this order (Fisher 1958, "On
    grouping for maximum homogeneity"). For a log-rank split it is the order of observed / expected events.
    """
    for j in range(count):
        total = histogram.by_code[output, histogram.order[j]]
        # The constant orders the levels that have no events by their expected ones.
        histogram.keys[j] = total.gradient / (total.curvature + 1e-6)
    _sort(histogram.keys, histogram.order, count)


@kernel
def clear_histogram(histogram: Histogram, count: int) -> None:
    """Set the sums of the `count` codes that occur back to 0, ready for the next column."""
    for output in range(len(histogram.by_code)):
        for j in range(count):
            total = histogram.by_code[output, histogram.order[j]]
            total.size = total.gradient = total.curvature = 0
