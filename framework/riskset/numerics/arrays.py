"""Array types, and the few array operations that NumPy has no fast form of."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

CACHE_CELLS = 2**15


def row_blocks(rows: int, columns: int, cells: int = CACHE_CELLS, least: int = 1) -> Iterator[slice]:
    """Cut `rows` into slices of about `cells` numbers each, and of at least `least` rows."""
    step = max(cells // max(columns, 1), least)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def sort_values(values: Array) -> tuple[Array, Ints]:
    """The values in ascending order, and the stable order that puts them so. There may be no NaN."""
    if len(values) < 2_000:
        order = np.argsort(values, kind="stable")
        return values[order], order
    # NumPy sorts several times faster than it argsorts. So each position rides in the last bits of its
    # value, and a second sort, linear on nearly sorted input, mends the few values that this confuses.
    keys = np.add(values, 0.0, dtype=np.float64).view(np.int64)
    if keys.min() < 0:
        keys ^= (keys >> 63) & np.iinfo(np.int64).max
    low_bits = (1 << (len(values) - 1).bit_length()) - 1
    keys &= ~low_bits
    keys |= np.arange(len(values))
    keys.sort()
    keys &= low_bits
    ordered = values.take(keys)
    if (ordered[1:] < ordered[:-1]).any():
        # Only a value that is smaller than an earlier one, or larger than a later one, has to move.
        confused = np.flatnonzero(np.maximum.accumulate(ordered) > np.minimum.accumulate(ordered[::-1])[::-1])
        mended = confused[np.argsort(ordered[confused], kind="stable")]
        ordered[confused], keys[confused] = ordered[mended], keys[mended]
    return ordered, keys


def starts_of_runs(ordered: Array) -> Bools:
    """Mark each value that differs from the one before it."""
    starts = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def rank_runs(starts: Bools, order: Ints) -> Ints:
    """Number the runs of sorted values from 0, and return those numbers in the unsorted order."""
    ranks = np.empty(len(order), dtype=np.intp)
    numbers: Ints = np.cumsum(starts, dtype=np.intp)
    numbers -= 1
    ranks[order] = numbers
    return ranks


def count_whole_numbers(values: Array) -> tuple[Array, Ints] | None:
    """`distinct` without a sort, if the values are whole numbers from 0 to a few times their count; else None."""
    if (
        len(values) == 0
        or not float(values[0]).is_integer()
        or values.min() < 0
        or (top := values.max()) > 4 * len(values)
    ):
        return None
    whole = values.astype(np.intp, copy=False)
    if values.dtype.kind == "f" and not (whole == values).all():
        return None
    present = np.zeros(int(top) + 1, dtype=bool)
    present[whole] = True
    found = np.flatnonzero(present).astype(values.dtype)
    return found, (present.cumsum() - 1).take(whole)


def distinct(values: Array) -> tuple[Array, Ints]:
    """The sorted distinct values, and the position of each value among them."""
    if counted := count_whole_numbers(values):
        return counted
    ordered, order = sort_values(values)
    starts = starts_of_runs(ordered)
    return ordered[starts], rank_runs(starts, order)


def sum_by(group: Ints, values: Floats, size: int) -> Floats:
    """Sum the rows of `values` within each of `size` groups."""
    if values.ndim == 1:
        return np.bincount(group, values, size).astype(np.float64, copy=False)
    return scatter_rows(group[:, None], np.ones((len(group), 1)), values, size)


def scatter_rows(targets: Ints, weights: Floats, X: Floats, size: int, rows: Ints | None = None) -> Floats:
    """Add `weights[i, j] * X[rows[i]]` to row `targets[i, j]` of a new matrix with `size` rows.

    `rows` must rise, and are all rows by default.
    """
    if targets.size * X.shape[1] <= CACHE_CELLS // 2:
        # Too small to repay building a sparse matrix, let alone importing SciPy.
        width, chosen = X.shape[1], X if rows is None else X[rows]
        cells = targets[:, :, None] * width + np.arange(width)
        terms = weights.reshape(targets.shape)[:, :, None] * chosen[:, None]
        return sum_by(cells.ravel(), terms.ravel(), size * width).reshape(size, width)
    from scipy.sparse import csc_array

    if rows is None:
        starts = np.arange(0, targets.size + 1, targets.shape[1])
    else:
        starts = np.zeros(len(X) + 1, dtype=np.intp)
        starts[rows + 1] = targets.shape[1]
        np.cumsum(starts, out=starts)
    return csc_array((weights.ravel(), targets.ravel(), starts), shape=(size, len(X))) @ X


def read_only(array: Array) -> Array:
    """A view through which the array cannot be changed."""
    view = array.view()
    view.flags.writeable = False
    return view


def rows_by_value(values: Ints) -> Iterator[tuple[int, Ints]]:
    """Each value that occurs, with its positions."""
    present, group = distinct(values)
    positions = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    return zip(present.tolist(), positions, strict=False)
