"""Compiled steps from a chosen cut to a stored split, and to the rows of the two children.

`rows` are one node's row numbers, and `goes_right` has a 0 or 1 for every training row. `nodes` describes a split.
"""

import numpy as np

from riskset.numerics.arrays import Array
from riskset.numerics.kernels import kernel
from riskset.trees.binning import BinnedColumns


@kernel
def threshold_between(columns: BinnedColumns, column: int, last_left: int, first_right: int) -> float:
    """The value halfway between two bins; or infinity, if only missing values go right."""
    if first_right == columns.n_codes[column]:
        return np.inf
    below = columns.high[columns.code_start[column] + last_left]
    above = columns.low[columns.code_start[column] + first_right]
    middle = below / 2 + above / 2
    return middle if below <= middle < above else below


@kernel
def write_subset(bits: Array, order: Array, count: int, cut: int, others_right: bool) -> None:
    """Set the bit of each level in `order[cut + 1 : count]`, and with `others_right` of those that the node lacks."""
    for byte in range(len(bits)):
        bits[byte] = 255 * others_right
    for j in range(count):
        if (j > cut) != others_right:
            bits[order[j] // 8] ^= 1 << order[j] % 8


@kernel
def send_by_subset(codes: Array, column: int, rows: Array, bits: Array, goes_right: Array) -> None:
    """Mark the rows whose level has its bit set."""
    for i in range(len(rows)):
        level = codes[rows[i], column]
        goes_right[rows[i]] = bits[level // 8] >> level % 8 & 1


@kernel
def send_by_bin(
    codes: Array, column: int, rows: Array, last_left: int, missing: int, missing_right: bool, goes_right: Array
) -> None:
    """Mark the rows in the bins after `last_left`. Those with the code `missing` follow `missing_right`."""
    for i in range(len(rows)):
        code = codes[rows[i], column]
        goes_right[rows[i]] = (code > last_left) & (missing_right | (code != missing))


@kernel
def partition_rows(rows: Array, goes_right: Array, spare: Array) -> int:
    """Put the rows that go left first, and return their number. Each side keeps its order, such as that of time.

    `spare` is room for as many rows.
    """
    left = right = 0
    for i in range(len(rows)):
        # Writing each row to both sides, and counting it on one, leaves no branch for the processor to guess.
        rows[np.uint32(left)] = spare[np.uint32(right)] = row = rows[i]
        left, right = left + 1 - goes_right[row], right + goes_right[row]
    for i in range(right):
        rows[left + i] = spare[i]
    return left
