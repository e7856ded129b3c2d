"""The solver's matrix Z for sparse predictors. Importing this module imports numba."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskset.backend import Array, Floats, Ints, SparseMatrix
from riskset_plugins.lasso import sparse_kernels


@dataclass(frozen=True)
class SparseColumns:
    """Columns × rows, with the few operations that the descent asks of an array. Picking columns copies nothing.

    Attributes:
        whole: All the columns, as a `csr_array`.
        starts, rows, chosen: As `sparse_kernels` describes them.
    """

    whole: SparseMatrix
    starts: Array
    rows: Array
    chosen: Ints

    __array_ufunc__ = None  # So that NumPy leaves `coef @ Z` to this class.

    @classmethod
    def of(cls, Z: SparseMatrix) -> "SparseColumns":
        """From a `csr_array` of columns × rows."""
        rows = Z.indices.view(np.uint32) if Z.indices.dtype == np.int32 else Z.indices.astype(np.uint32)
        return cls(Z, Z.indptr.astype(np.uint64), rows, np.arange(Z.shape[0]))

    @property
    def arrays(self) -> tuple[Array, Array, Array, Ints]:
        """The first arguments of every kernel."""
        return self.starts, self.rows, self.whole.data, self.chosen

    @property
    def n_rows(self) -> int:
        return self.whole.shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.chosen), self.n_rows

    @property
    def dtype(self) -> Any:
        return self.whole.dtype

    def followed_by(self, others: "SparseColumns") -> "SparseColumns":
        """These columns, and then others of the same matrix."""
        return replace(self, chosen=np.append(self.chosen, others.chosen))

    def to_scipy(self) -> SparseMatrix:
        """A copy of the chosen columns, as a `csr_array` in double precision."""
        return self.whole[self.chosen].astype(np.float64, copy=False)

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, columns: Ints | slice) -> "SparseColumns":
        return replace(self, chosen=self.chosen[columns])

    def __matmul__(self, by_row: Array) -> Floats:
        return sparse_kernels.products(*self.arrays, by_row)

    def __rmatmul__(self, coef: Array) -> Array:
        by_row = np.zeros(self.n_rows, self.dtype)
        sparse_kernels.add_combination(*self.arrays, coef, by_row)
        return by_row
