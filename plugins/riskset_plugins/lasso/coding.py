"""The solver's columns: centred, of unit variance, and with categories on a sum-to-zero basis.

The solver always sees unit variance, so that one tolerance suits every column. What `standardize` changes is the
unit in which a coefficient is penalised, and that goes into the groups' costs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import (
    Array,
    Bools,
    Floats,
    Ints,
    SparseMatrix,
    as_dense,
    is_sparse,
    listing,
    map_in_threads,
    row_blocks,
)
from riskset_plugins.lasso import sparse_coding
from riskset_plugins.lasso.groups import Groups, columns_of
from riskset_plugins.lasso.layout import Layout

STANDARDIZE = ("continuous", "all", "none")
# A column whose spread is below this share of its size varies by rounding error only.
CONSTANT = 1e-14
TILE_CELLS = 2**16
THREAD_CELLS = 2**20
MOST_DENSE_CELLS = 25_000_000


@dataclass(frozen=True)
class Standardisation:
    """How some groups of a design become the solver's columns.

    Attributes:
        columns: Their columns in the design.
        centre, spread: What is taken from each column, and what it is then divided by.
        groups: Their costs on the solver's scale, for a lasso part and a ridge part that both have weight 1.
    """

    columns: Ints
    centre: Floats
    spread: Floats
    groups: Groups

    @classmethod
    def learn(cls, design: rs.Design, layout: Layout, weight: Floats, standardize: str) -> "Standardisation":
        """Learn from the rows whose `weight` is not 0. A penalised group that is constant there is left out."""
        centre, spread = _moments(design.matrix, weight)
        if (extreme := np.flatnonzero(~np.isfinite(spread))).size:
            raise rs.DataError(
                f"The variance of {listing([design.columns[j] for j in extreme])} is too large or too small for "
                "floating point. Change its unit."
            )
        bounds, factor = layout.for_solver()
        widths, first = np.diff(bounds), bounds[:-1]
        for k in np.flatnonzero(widths > 1):
            # The root mean variance of the basis's columns, which no choice of reference level changes.
            own = slice(bounds[k], bounds[k + 1])
            shares = np.append(centre[own], 1 - centre[own].sum())
            spread[own] = np.sqrt((1 - shares @ shares) / widths[k]) if spread[own].any() else 0
        varies = spread > CONSTANT * np.abs(centre)
        spread[~varies] = 1
        unit = np.ones(len(first)) if standardize == "none" else spread[first]
        if standardize == "continuous":
            gap = _gap_of_two_values(design, np.flatnonzero(weight))[first]
            unit = np.where(widths > 1, 1, np.where(gap > 0, gap, unit))
        ratio = unit / spread[first]
        groups = Groups(bounds, factor * np.sqrt(widths) * ratio, factor * ratio**2)
        whole = cls(np.arange(len(centre)), centre, spread, groups)
        return whole.take(varies[first] | (factor == 0))

    def take(self, kept: Bools) -> "Standardisation":
        if kept.all():
            return self
        members = np.flatnonzero(kept)
        at = columns_of(self.groups.bounds, members)
        changes = {name: getattr(self, name)[at] for name in ("columns", "centre", "spread")}
        return replace(self, groups=self.groups.take(members), **changes)

    def encode(self, matrix: Floats | SparseMatrix, rows: Ints, dtype: Any) -> Array | SparseMatrix:
        """Columns × rows, for the solver. They are sparse if the matrix is."""
        if is_sparse(matrix):
            return sparse_coding.scaled_columns(matrix, rows, self.columns, self.centre, self.spread, dtype)
        Z, inverse = np.empty((len(self.columns), len(rows)), dtype), 1 / self.spread
        is_whole = len(self.columns) == matrix.shape[1]

        def fill(tile: tuple[slice, slice]) -> None:
            down, across = tile
            if not is_whole:
                values = matrix[np.ix_(rows[down], self.columns[across])]
            elif matrix.flags.f_contiguous:
                values = matrix.T[across].take(rows[down], axis=1).T
            else:
                values = matrix[rows[down], across]
            values -= self.centre[across]
            values *= inverse[across]
            Z[across, down] = values.T

        _on_tiles(fill, len(rows), len(Z), matrix.flags.f_contiguous)
        for own, basis in self._bases():
            Z[own] = basis.T @ Z[own]
        return Z

    def encode_dense(self, matrix: Floats | SparseMatrix, rows: Ints) -> Floats:
        """Rows × columns as an array, for Newton's method. Of a sparse matrix, only these columns are made dense."""
        if not is_sparse(matrix):
            return np.ascontiguousarray(self.encode(matrix, rows, np.float64).T)
        if len(rows) * len(self.columns) > MOST_DENSE_CELLS:
            raise rs.DataError(
                f"Unpenalised columns are fitted as a dense matrix, and {len(self.columns):,} of them would take "
                f"{len(rows) * len(self.columns) * 8 / 1e9:.2g} GB. Give the penalty and their penalty_factor values "
                "above 0, or pass X.toarray()."
            )
        return (as_dense(matrix[:, self.columns][rows]) - self.centre) / self.spread

    def score(self, matrix: Floats | SparseMatrix, gradient: Floats) -> Floats:
        """Z × gradient, from the design's own matrix."""
        score = ((gradient @ matrix)[self.columns] - gradient.sum() * self.centre) / self.spread
        for own, basis in self._bases():
            score[own] = score[own] @ basis
        return score

    def decode(self, coef: Floats, width: int) -> Floats:
        """The solver's coefficients (on the last axis) as those of the design's `width` columns. Overwrites `coef`."""
        coef /= self.spread
        for own, basis in self._bases():
            coef[..., own] = coef[..., own] @ basis.T
        if len(self.columns) == width:
            return coef
        wide = np.zeros((*coef.shape[:-1], width))
        wide[..., self.columns] = coef
        return wide

    def recode(self, coef: Floats) -> Floats:
        """Undo `decode`, for one vector."""
        coef = np.nan_to_num(coef[self.columns]) * self.spread
        for own, basis in self._bases():
            coef[own] = np.linalg.solve(basis, coef[own])
        return coef

    def _bases(self) -> Iterator[tuple[slice, Floats]]:
        """For each categorical group, its columns, and the matrix that takes the basis's coefficients to theirs."""
        bounds = self.groups.bounds
        for k in np.flatnonzero(self.groups.widths > 1):
            level, j = np.ogrid[: bounds[k + 1] - bounds[k] + 1, 1 : bounds[k + 1] - bounds[k] + 1]
            helmert = ((level < j) - j * (level == j)) / np.sqrt(j * (j + 1))
            yield slice(bounds[k], bounds[k + 1]), helmert[1:] - helmert[0]


def subject_weights(y: rs.Outcome) -> Floats:
    """Case weights, shared among a subject's rows by their length, so that splitting a row changes nothing."""
    if y.subject is None or not y.is_split:
        return y.weight
    subject, length = np.unique(y.subject, return_inverse=True)[1], y.time - y.entry
    return y.weight * length / np.bincount(subject, length)[subject]


def _on_tiles(function: Any, rows: int, columns: int, by_column: bool) -> list[Any]:
    """Call `function` on pieces of a matrix that fit the cache, and that follow its order in memory."""
    across = list(row_blocks(columns, rows if by_column else 128, TILE_CELLS))
    width = across[0].stop if across else 1
    tiles = [(down, part) for part in across for down in row_blocks(rows, 1 if by_column else width, TILE_CELLS)]
    batches = [tiles[part] for part in row_blocks(len(tiles), TILE_CELLS, THREAD_CELLS)]
    return [each for done in map_in_threads(lambda batch: list(map(function, batch)), batches) for each in done]


def _moments(matrix: Floats | SparseMatrix, weight: Floats) -> tuple[Floats, Floats]:
    """The weighted mean and standard deviation of each column, with the sum of the weights as divisor.

    The deviation is not finite where its square overflows or underflows.
    """
    origin, share = as_dense(matrix[[weight.argmax()]])[0], weight / weight.sum()
    with np.errstate(all="ignore"):
        mean, square = (sparse_coding.shifted_moments if is_sparse(matrix) else _shifted_moments)(matrix, share, origin)
        square[(square < np.finfo(np.float64).tiny) & (mean != 0)] = np.nan
        return origin + mean, np.sqrt(np.maximum(square - mean**2, 0))


def _shifted_moments(matrix: Floats, share: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """For each column, Σ share × (x − origin) and Σ share × (x − origin)²."""

    def sums(tile: tuple[slice, slice]) -> tuple[slice, Floats, Floats]:
        values = matrix[tile] - origin[tile[1]]
        with np.errstate(all="ignore"):
            return tile[1], share[tile[0]] @ values, share[tile[0]] @ np.square(values, out=values)

    mean, square = np.zeros((2, matrix.shape[1]))
    for across, first, second in _on_tiles(sums, len(matrix), matrix.shape[1], matrix.flags.f_contiguous):
        mean[across] += first
        square[across] += second
    return mean, square


def _gap_of_two_values(design: rs.Design, rows: Ints) -> Floats:
    """For a column that takes just two values, apart from any imputed one, the gap between them. Otherwise 0."""
    matrix, encoder = design.matrix, design.encoder
    imputed = np.full(matrix.shape[1], np.nan)
    if encoder.fill:
        imputed[:] = [np.nan if name in encoder.levels else encoder.fill.get(name, np.nan) for name in design.columns]
    if design.is_sparse:
        return sparse_coding.gap_of_two_values(matrix, rows, imputed)

    def ends(values: Floats, fill: Floats) -> tuple[Floats, Bools]:
        low, high = values.min(axis=0), values.max(axis=0)
        return high - low, ((values == low) | (values == high) | (values == fill)).all(axis=0)

    gap, suspects = np.zeros(len(imputed)), np.flatnonzero(ends(matrix[rows[:8]], imputed)[1])
    for block in row_blocks(len(suspects), len(rows), THREAD_CELLS):
        at = suspects[block]
        width, is_binary = ends(matrix[:, at] if len(rows) == len(matrix) else matrix[:, at][rows], imputed[at])
        gap[at] = width * is_binary
    return gap
