"""The encoded predictors that a backend receives."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.data.sparse import SparseMatrix, as_dense, is_sparse, protected
from riskset.errors import DataError
from riskset.numerics.arrays import Array, Floats, Ints
from riskset.storage import stored

if TYPE_CHECKING:
    from riskset.data.encoding import Encoder
    from riskset.data.table import Table

MAX_ADDED_CELLS = 250_000_000


@stored("riskset.term")
@dataclass(frozen=True)
class Term:
    """One predictor, or one term of a formula, and the matrix columns that encode it.

    Attributes:
        name: The column's name, or the term as the formula writes it.
        columns: Its positions in the matrix.
        variables: The user's columns that it is made from.
        levels: For a categorical predictor, its levels. They are coded as indicators of all but the first;
            or, for a model that supports `CATEGORIES`, as one column of positions in `levels`.
    """

    name: str
    columns: range
    variables: tuple[str, ...]
    levels: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class Design:
    """A read-only float64 matrix of rows × columns, and what else a model may need to know about the rows.

    Attributes:
        matrix: An array; or, if the user's X is sparse, a `scipy.sparse.csr_array`.
        strata: Each row's stratum as a position in `strata_levels`, or None.
        offset: A known part of each row's linear predictor, or None.
    """

    matrix: Floats | SparseMatrix
    strata: Ints | None
    offset: Floats | None
    encoder: "Encoder" = field(repr=False)
    table: "Table" = field(repr=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.encoder.columns

    @property
    def terms(self) -> Mapping[str, Term]:
        return self.encoder.terms

    @property
    def strata_levels(self) -> tuple[Any, ...]:
        return self.encoder.strata_levels

    @property
    def n_strata(self) -> int:
        return max(len(self.strata_levels), 1)

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.matrix)

    @property
    def cells(self) -> int:
        """Rows × columns, whether the matrix stores them all or not."""
        return self.matrix.shape[0] * self.matrix.shape[1]

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, rows: Array | slice) -> "Design":
        return replace(
            self,
            matrix=protected(self.matrix[rows]),
            strata=None if self.strata is None else self.strata[rows],
            offset=None if self.offset is None else self.offset[rows],
            table=self.table[rows],
        )

    def detached(self) -> "Design":
        """The same rows with no tie to the user's table, of which a matrix of plain numbers may be a view."""
        matrix = self.matrix.copy() if self.is_sparse else self.matrix.copy(order="K")
        return replace(self, matrix=protected(matrix), table=self.table.without_columns())

    def fingerprint(self) -> int:
        """A checksum of up to 2,048 evenly spread rows, which tells other or reordered predictors apart."""
        rows, checksum = slice(None, None, len(self) // 2_048 + 1), 0
        for array in (self.matrix[:, :64], self.strata, self.offset):
            if array is not None:
                with np.errstate(over="ignore"):
                    checksum = zlib.crc32(as_dense(array[rows]).astype(np.float32).tobytes(), checksum)
        return checksum

    def relearn(self, train: Array) -> "Design":
        """All rows again, with imputed values, spline knots and the like learned from `train` alone.

        The columns and strata stay the same, so coefficients compare across folds.
        """
        if not self.encoder.learns_from_values:
            return self
        return self.encoder.relearn(self.table[train]).encode(self.table)


def check_design_size(rows: int, columns: int, predictors: int) -> None:
    """Refuse indicators and interactions that would take far more memory than the user's own columns do."""
    if rows * (columns - predictors) > MAX_ADDED_CELLS:
        raise DataError(
            f"The predictors expand to {columns:,} columns, which for {rows:,} rows would take "
            f"{rows * columns * 8 / 1e9:.1f} GB, and the limit is {MAX_ADDED_CELLS * 8 / 1e9:g} GB more than the "
            "predictors take themselves. Merge rare levels, use a category with many levels as strata, or predict "
            "for fewer rows at a time."
        )
