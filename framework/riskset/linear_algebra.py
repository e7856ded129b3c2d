"""Symmetric systems that may be singular, with the redundant columns named."""

import numpy as np

from riskset.arrays import Bools, Floats

# R's `toler.chol`: a column is redundant when less than this share of it is its own.
REDUNDANT = float(np.finfo(np.float64).eps ** 0.75)


def independent_columns(matrix: Floats, scale: Floats | float | None = None) -> Bools:
    """Mark the columns of a positive semi-definite matrix that the columns before them do not explain.

    `scale` is the size of the terms whose difference each diagonal entry is; by default the diagonal.
    """
    floor = REDUNDANT * (np.diag(matrix) if scale is None else np.broadcast_to(scale, len(matrix)))
    try:
        if (np.diag(np.linalg.cholesky(matrix)) ** 2 > floor).all():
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
