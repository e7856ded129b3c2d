"""The gradient of the columns outside the working set, mostly without reading them."""

import numpy as np

from riskset.backend import Array, Floats, Ints
from riskset_plugins.lasso import kernels
from riskset_plugins.lasso.groups import Groups, columns_of
from riskset_plugins.lasso.sparse_columns import SparseColumns

MOST_DIRECTIONS = 32
CACHED_CELLS = 300_000
# Reading more than this share of the columns one by one is no cheaper than reading them all.
DOUBTFUL_SHARE = 0.2


class InactiveGradient:
    """Multiplies Z (columns × rows) by a vector that moves slowly along the path.

    The products with a few orthonormal directions are remembered. They give Zr up to Ze, where e is the part of r
    that those directions miss, and |zᵀe| ≤ ‖z‖ ‖e‖. Only a column that this bound leaves in doubt is read.
    """

    def __init__(self, Z: Array, groups: Groups) -> None:
        self._Z, self._groups, self._count = Z, groups, 0
        room = min(MOST_DIRECTIONS, min(Z.shape) // 8) if Z.size > CACHED_CELLS else 0
        self._directions, self._products = np.empty((room, Z.shape[1]), Z.dtype), np.empty((room, len(Z)), Z.dtype)
        if room:
            self._reach = groups.norms(np.sqrt(np.einsum("ij,ij->i", Z, Z), dtype=np.float64))

    def gradient_norms(self, slope: Array, penalty: float, inside: Ints) -> Floats:
        """‖Z_g slope‖ for each group g; −∞ for those `inside`. It is exact wherever it can reach `penalty` × l1."""
        groups, rest = self._groups, slope.astype(self._Z.dtype)
        if len(self._directions) == 0:
            return self._norms(self._Z @ rest, inside)
        known = self._directions[: self._count]
        weights = known @ rest
        rest -= weights @ known
        product, missed = weights @ self._products[: self._count], float(np.linalg.norm(rest))
        doubtful = np.flatnonzero(self._norms(product, inside) + missed * self._reach > penalty * groups.l1)
        if len(doubtful) <= DOUBTFUL_SHARE * len(groups) or missed == 0:
            kernels.add_products(product, self._Z, columns_of(groups.bounds, doubtful), rest)
            return self._norms(product, inside)
        if self._count == len(self._directions):
            self._count, rest, product = 0, slope.astype(self._Z.dtype), 0 * product
            missed = float(np.linalg.norm(rest))
        self._directions[self._count] = rest / missed
        self._products[self._count] = self._Z @ self._directions[self._count]
        self._count += 1
        return self._norms(product + missed * self._products[self._count - 1], inside)

    def _norms(self, product: Array, inside: Ints) -> Floats:
        norms = self._groups.norms(product.astype(np.float64))
        norms[inside] = -np.inf
        return norms


class SparseInactiveGradient:
    """As `InactiveGradient`. A sparse column is read sooner than a bound on it is found, so all of them are."""

    def __init__(self, Z: SparseColumns) -> None:
        self._Z = Z

    def gradient_norms(self, slope: Array, penalty: float, inside: Ints) -> Floats:
        norms = np.zeros(len(self._Z))
        norms[inside] = -np.inf
        outside = np.flatnonzero(norms == 0)
        norms[outside] = np.abs(self._Z[outside] @ slope)
        return norms
