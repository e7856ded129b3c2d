"""What `coding` learns from a matrix and makes of it, for a sparse one. Every cost is linear in the stored values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from riskset.backend import Floats, Ints, SparseMatrix, row_blocks

BLOCK_VALUES = 2**18


def shifted_moments(matrix: SparseMatrix, share: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """For each column, Σ share × (x − origin) and Σ share × (x − origin)². The rows' shares sum to 1."""
    rows, width = np.flatnonzero(share), matrix.shape[1]
    first, second, stored_share, count = np.zeros((4, width))
    for own, block in _blocks(matrix, rows):
        columns, weight = block.indices.astype(np.intp), np.repeat(share[own], np.diff(block.indptr))
        values = block.data - origin[columns]
        count += np.bincount(columns, minlength=width)
        stored_share += np.bincount(columns, weight, width)
        first += np.bincount(columns, weight * values, width)
        second += np.bincount(columns, weight * values**2, width)
    # Exactly 0 for a column that is stored in full, or rounding would give a constant one a variance.
    share_of_zeros = np.where(count == len(rows), 0, np.maximum(1 - stored_share, 0))
    return first - share_of_zeros * origin, second + share_of_zeros * origin * origin


def gap_of_two_values(matrix: SparseMatrix, rows: Ints, imputed: Floats) -> Floats:
    """For a column that takes just two values in `rows`, apart from its `imputed` one, the gap between them; else 0."""
    width = matrix.shape[1]
    low, high, count = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width)
    for _, block in _blocks(matrix, rows):
        np.minimum.at(low, block.indices, block.data)
        np.maximum.at(high, block.indices, block.data)
        count += np.bincount(block.indices, minlength=width)
    has_zeros = count < len(rows)
    low, high = np.where(has_zeros, np.minimum(low, 0), low), np.where(has_zeros, np.maximum(high, 0), high)
    has_third = has_zeros & (low != 0) & (high != 0) & (imputed != 0)
    for _, block in _blocks(matrix, rows):
        columns, values = block.indices, block.data
        has_third[columns[(values != low[columns]) & (values != high[columns]) & (values != imputed[columns])]] = True
    return np.where(has_third, 0, high - low)


def scaled_columns(matrix: SparseMatrix, rows: Ints, columns: Ints, centre: Floats, spread: Floats, dtype: Any) -> Any:
    """The chosen columns × rows, each divided by its spread, as a `csr_array`.

    Centring would fill in the zeros, and the partial likelihood does not change when a column is shifted. So only a
    column whose mean exceeds its spread is centred, to keep its digits. Such a column is mostly not zero already.
    """
    from scipy.sparse import csr_array

    Z = matrix[rows].T.tocsr()
    if len(columns) < Z.shape[0]:
        Z = Z[columns]
    shift = np.where(np.abs(centre) > spread, centre, 0)
    if shift.any():
        Z = Z - csr_array(shift[:, None]) @ csr_array(np.ones((1, len(rows))))
    Z.data /= np.repeat(spread, np.diff(Z.indptr))
    return csr_array((Z.data.astype(dtype, copy=False), Z.indices, Z.indptr), shape=Z.shape)


def _blocks(matrix: SparseMatrix, rows: Ints) -> Iterator[tuple[Ints, SparseMatrix]]:
    """Some rows in pieces that fit the cache: each piece's rows, and its matrix."""
    values_per_row, width = matrix.nnz // matrix.shape[0] + 1, matrix.shape[1]
    for part in row_blocks(len(rows), values_per_row, max(BLOCK_VALUES, width)):
        yield rows[part], matrix[rows[part]]
