"""Symmetric systems that may be singular, with the redundant columns named."""

from typing import Any

import numpy as np

from riskset.numerics.arrays import Bools, Floats, row_blocks
from riskset.numerics.threads import map_in_threads

# R's `toler.chol`: a column is redundant when less than this share of it is its own.
REDUNDANT = float(np.finfo(np.float64).eps ** 0.75)


def independent_columns(matrix: Floats, scale: Floats | float | None = None) -> Bools:
    """Mark the columns of a positive semi-definite matrix that the columns before them do not explain.

    `scale` is the size of the terms whose difference each diagonal entry is; by default the diagonal.
    """
    floor = REDUNDANT * (matrix.diagonal() if scale is None else np.full(len(matrix), scale))
    try:
        if (np.linalg.cholesky(matrix).diagonal() ** 2 > floor).all():
            return np.ones(len(matrix), dtype=bool)
    except np.linalg.LinAlgError:
        pass
    factor = np.zeros_like(matrix)
    for j in range(len(matrix)):
        rest = matrix[j:, j] - factor[j:, :j] @ factor[j, :j]
        if rest[0] > max(floor[j], 0):
            factor[j:, j] = rest / np.sqrt(rest[0])
    return np.diag(factor) > 0


def invert(matrix: Floats) -> Floats:
    """The inverse of a positive definite matrix. Raises `LinAlgError` if it is not."""
    root = np.linalg.inv(np.linalg.cholesky(matrix).T)
    return root @ root.T


def quadratic_form(vector: Floats, covariance: Floats, scale: Floats | float | None = None) -> tuple[float, int]:
    """vᵀ C⁻ v and the rank of C: a Wald or score statistic with its degrees of freedom."""
    keep = independent_columns(covariance, scale)
    return float(vector[keep] @ invert(covariance[np.ix_(keep, keep)]) @ vector[keep]), int(keep.sum())


def gram(X: Floats, weight: Floats) -> Floats:
    """Xᵀ diag(weight) X for weights that are not negative, in blocks that stay in the cache."""
    root = np.sqrt(np.maximum(weight, 0))

    def square(matrix: Floats, factor: Floats) -> Floats:
        scaled = np.einsum("ij,i->ij", matrix, factor)
        return np.dot(scaled.T, scaled)

    def part(rows: slice) -> Any:
        matrix, factor = X[rows], root[rows]
        return sum(
            square(matrix[block], factor[block]) for block in row_blocks(len(matrix), matrix.shape[1], 2**16, least=512)
        )

    if X.size <= 2**16:
        return square(X, root)
    # The parts depend on the size alone, so the sum is the same for any number of threads.
    parts = row_blocks(len(X), X.shape[1], cells=2**19, least=max(len(X) // 16, 2 * X.shape[1]))
    return np.sum(map_in_threads(part, parts), axis=0)
