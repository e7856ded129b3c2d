"""SciPy's sparse matrices as predictors. SciPy is imported only once the user has given one.

Whatever format arrives, riskset works with one: a `csr_array` of float64 whose rows list their columns in rising order,
each once. A cell that is not stored is 0, and a stored NaN is a missing value.
"""

import sys
from typing import Any, TypeAlias

import numpy as np

from riskset.errors import DataError
from riskset.numerics.arrays import Bools, Floats, Ints, read_only, row_blocks

SparseMatrix: TypeAlias = Any  # SciPy declares no types.


def is_sparse(value: Any) -> bool:
    """Whether this is a SciPy sparse matrix or array, of any format."""
    scipy_sparse = sys.modules.get("scipy.sparse")
    # While another thread imports the module it has no names yet, and nothing can be sparse.
    return hasattr(scipy_sparse, "issparse") and bool(scipy_sparse.issparse(value))  # type: ignore[union-attr]


def read_sparse(source: Any) -> SparseMatrix:
    """The user's matrix in riskset's format. It may share memory with theirs, which is never changed."""
    from scipy.sparse import csr_array

    if source.ndim != 2:
        raise DataError(
            f"X must be a table of rows and columns, but has shape {source.shape}. Use X[[i]] to pick one row."
        )
    if source.dtype.kind not in "biuf":
        raise DataError(f"A sparse X must hold real numbers, but has the type {source.dtype}.")
    matrix = csr_array(source)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    # Libraries that a plugin may call, such as scikit-learn's trees, take only 32-bit positions.
    position = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
    columns, starts = (each.astype(position, copy=False) for each in (matrix.indices, matrix.indptr))
    return csr_array((matrix.data.astype(np.float64, copy=False), columns, starts), shape=matrix.shape)


def with_values(matrix: SparseMatrix, values: Floats) -> SparseMatrix:
    """A read-only matrix that stores other values in the same cells."""
    return type(matrix)(tuple(map(read_only, (values, matrix.indices, matrix.indptr))), shape=matrix.shape)


def protected(matrix: Floats | SparseMatrix) -> Floats | SparseMatrix:
    """A view of a dense or sparse matrix through which it cannot be changed."""
    return with_values(matrix, matrix.data) if is_sparse(matrix) else read_only(matrix)  # type: ignore[arg-type]


def as_dense(part: Floats | SparseMatrix) -> Floats:
    """A part of a dense or sparse matrix as an array. It is for the caller to keep that part small."""
    return part if isinstance(part, np.ndarray) else part.toarray()


def centred_product(matrix: Floats | SparseMatrix, centre: Floats, coef: Floats) -> Floats:
    """(matrix − centre) × coef. A dense matrix is centred first, which keeps more digits, and a sparse one never is."""
    if is_sparse(matrix):
        return matrix @ coef - centre @ coef
    product = np.empty(len(matrix))
    for block in row_blocks(len(matrix), matrix.shape[1], least=16):
        product[block] = (matrix[block] - centre) @ coef
    return product


def stored_values(matrix: Floats | SparseMatrix) -> Floats:
    """All the values of a dense matrix, or those that a sparse one stores."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.data


def cells_of(matrix: Floats | SparseMatrix, marked: Bools) -> tuple[Ints, Ints]:
    """The rows and the columns of the marked ones among the `stored_values`."""
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(marked)
        return rows, columns
    entries = np.flatnonzero(marked)
    return np.searchsorted(matrix.indptr, entries, side="right") - 1, matrix.indices[entries]


def known_means(matrix: SparseMatrix) -> Floats:
    """The mean of each column over the rows in which it is not missing; NaN if there are none."""
    (rows, width), missing = matrix.shape, np.isnan(matrix.data)
    totals = np.bincount(matrix.indices, np.where(missing, 0, matrix.data), width)
    with np.errstate(invalid="ignore"):
        return totals / (rows - np.bincount(matrix.indices[missing], minlength=width))


def imputed(matrix: SparseMatrix, fill: Floats) -> SparseMatrix:
    """The matrix with each missing value replaced by its column's `fill`."""
    missing = np.isnan(matrix.data)
    return with_values(matrix, np.where(missing, fill[matrix.indices], matrix.data)) if missing.any() else matrix
