"""Columns as small whole numbers, so that a node's rows can be summed by bin and need no sorting."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from riskset.data.design import Term
from riskset.numerics.arrays import Array, Floats, Ints, distinct, sum_by
from riskset.numerics.threads import map_in_threads

THREADED_CELLS = 100_000
BIN_SUMS = np.dtype([("size", np.float64), ("gradient", np.float64), ("curvature", np.float64)], align=True)


class BinnedColumns(NamedTuple):
    """A matrix in which each value is replaced by a code: its bin, or its level.

    Attributes:
        codes: Rows × columns. The code `n_codes[j]` means that column j is missing.
        n_codes, is_categorical: For each column, its number of bins or levels, and whether they are levels.
        low, high: The least and greatest value in each bin. Column j's bins start at `code_start[j]`.
    """

    codes: Array
    n_codes: Array
    is_categorical: Array
    code_start: Array
    low: Floats
    high: Floats


class Histogram(NamedTuple):
    """Room to sum one node's rows by their code in one column.

    The sums are of a row's size, and of the gradient and curvature (minus the second derivative) of the log likelihood
    in the row's prediction. For a log-rank split these two are the observed less the expected events, and the expected
    events. There is one set of sums for each output, such as each cause.

    Attributes:
        by_row: Outputs × rows of `BIN_SUMS`, in the order of the node's rows. The grower fills it. Sizes are above 0.
        by_code: Outputs × codes of `BIN_SUMS`. It is all 0 between uses.
        order: The codes that occur in the node, in the order in which to cut them.
        keys: Room for sorting those.
    """

    by_row: Array
    by_code: Array
    order: Array
    keys: Floats


def empty_histogram(columns: BinnedColumns, outputs: int) -> Histogram:
    """Room for any node and any of the columns. Each thread needs its own."""
    codes = int(columns.n_codes.max(initial=0)) + 2
    return Histogram(
        by_row=np.empty((outputs, len(columns.codes)), dtype=BIN_SUMS),
        by_code=np.zeros((outputs, codes), dtype=BIN_SUMS),
        order=np.empty(codes, dtype=np.uint32),
        keys=np.empty(codes),
    )


def level_counts(terms: Mapping[str, Term], columns: Sequence[str]) -> Ints:
    """The number of levels of each column that holds level codes, and 0 for the others."""
    counts = np.zeros(len(columns), dtype=np.intp)
    for term in terms.values():
        # A formula makes indicators instead, and names them after their levels.
        if term.levels is not None and [columns[j] for j in term.columns] == [term.name]:
            counts[term.columns.start] = len(term.levels)
    return counts


def bin_columns(
    matrix: Floats, levels: Ints, size: Floats, order: Ints, max_bins: int | None, n_jobs: int | None
) -> BinnedColumns:
    """Bin the numeric columns at their quantiles, and keep the level codes of the others.

    Args:
        matrix: Rows × columns, with NaN for a missing value.
        levels: Each column's number of levels, as from `level_counts`.
        size: Each row's weight in the quantiles.
        order: The row of `matrix` to put in each row of the result.
        max_bins: The most bins for a column, or None to give each distinct value its own.
    """

    def encode(j: int) -> tuple[Array, Floats, Floats]:
        values = np.ascontiguousarray(matrix[:, j])
        if levels[j]:
            codes, low, high = np.nan_to_num(values, nan=levels[j]), np.zeros(levels[j]), np.zeros(levels[j])
        else:
            codes, low, high = _bin_column(values, size, max_bins)  # type: ignore[assignment]
        return codes.astype(np.uint16 if len(low) < 2**16 else np.uint32)[order], low, high

    if len(levels) == 0:
        none = np.empty(0, dtype=np.int64)
        return BinnedColumns(np.empty((len(order), 0), np.uint16), none, levels > 0, none, np.empty(0), np.empty(0))
    columns = map_in_threads(encode, range(len(levels)), n_jobs if matrix.size > THREADED_CELLS else 1)
    codes, low, high = zip(*columns, strict=True)
    n_codes = np.array(list(map(len, low)), dtype=np.int64)
    return BinnedColumns(
        codes=np.ascontiguousarray(np.array(codes).T),
        n_codes=n_codes,
        is_categorical=levels > 0,
        code_start=np.cumsum(n_codes) - n_codes,
        low=np.concatenate(low),
        high=np.concatenate(high),
    )


def _bin_column(values: Floats, size: Floats, max_bins: int | None) -> tuple[Ints, Floats, Floats]:
    """Each value's bin, and each bin's least and greatest value. NaN gets the number after the last bin.

    Bins hold about equal `size`. With few enough distinct values, each has its own.
    """
    if (missing := np.isnan(values)).any():
        known, low, high = _bin_column(values[~missing], size[~missing], max_bins)
        codes = np.full(len(values), len(low))
        codes[~missing] = known
        return codes, low, high
    levels, rank = distinct(values)
    if max_bins is None or len(levels) <= max_bins:
        return rank, levels, levels
    mass = sum_by(rank, size, len(levels))
    so_far = np.cumsum(mass)
    # The nudge keeps a value whose middle is exactly on an edge from changing bin with rounding.
    quantile = np.minimum(((so_far - mass / 2) * (max_bins / so_far[-1]) + 1e-9).astype(np.intp), max_bins - 1)
    starts = np.append(True, quantile[1:] != quantile[:-1])
    return (np.cumsum(starts) - 1)[rank], levels[starts], levels[np.append(starts[1:], True)]
