"""The user's table of predictors, read by column name whichever library it comes from."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from riskset.data.columns import Column, combine_labels, read_argument, read_column
from riskset.data.frames import PandasFrame, as_frame, index_of, is_pandas_series, shared_index
from riskset.data.outcome import Outcome
from riskset.data.records import is_column, records_as_columns
from riskset.data.sparse import SparseMatrix, as_dense, is_sparse, read_sparse
from riskset.errors import DataError, listing, name_rows, suggest
from riskset.numerics.arrays import Array, Floats, Ints


class Table:
    """A view of a NumPy or sparse array, a pandas, polars or Arrow frame, a dict of columns, or records.

    Nothing is read until asked.

    Attributes:
        names: The column names; x0, x1, ... for an array.
        named: Whether the source had names of its own.
        plain_numbers: The names of the columns that `block` can read in one piece.
        is_sparse: Whether the source is a SciPy sparse matrix. `block` then gives one too.
        index: The pandas index, or None.
        keeps_levels: Whether categories keep the levels that occur only in rows outside this subset.
    """

    def __init__(self, source: Any) -> None:
        self.is_sparse = is_sparse(source)
        source = read_sparse(source) if self.is_sparse else records_as_columns(source)
        self._frame = None if self.is_sparse else as_frame(source)
        if self._frame is not None:
            keys, numeric = self._frame.keys, self._frame.plain_numbers
            self._length, self.index = len(self._frame), self._frame.index
        elif isinstance(source, Mapping):
            keys, self._length = list(source), _mapping_length(source)
            self.index = shared_index({str(key): index_of(source[key]) for key in keys})
            numeric = [False] * len(keys)
        else:
            source = source if self.is_sparse else _as_matrix(source)
            fields = source.dtype.names
            keys = list(fields) if fields else [f"x{j}" for j in range(source.shape[1])]
            self._length, self.index = source.shape[0], None
            numeric = [source.dtype.kind in "biuf"] * len(keys)
        self._source, self._keys = source, keys
        self.named = not (self.is_sparse or (isinstance(source, np.ndarray) and source.ndim == 2))
        self._set_names(tuple(map(str, keys)), numeric)
        self._rows: Ints | None = None
        self._columns: dict[int, Column] = {}
        self._blocks: dict[tuple[str, ...], Floats] = {}
        self.keeps_levels = False

    def _set_names(self, names: tuple[str, ...], numeric: Sequence[bool]) -> None:
        self.names = names
        self._position = {name: j for j, name in enumerate(names)}
        self.plain_numbers = frozenset(name for name, plain in zip(names, numeric, strict=True) if plain)
        if len(self._position) < len(names):
            _refuse_repeated_names(names)

    def __len__(self) -> int:
        return self._length if self._rows is None else len(self._rows)

    def __getitem__(self, rows: Array | slice) -> "Table":
        subset = copy.copy(self)
        subset._rows = self.positions[rows]
        subset.index = None if self.index is None else self.index[rows]
        return subset

    def fold(self, rows: Array) -> "Table":
        """A subset to train on, whose model will know every level that the other rows have."""
        subset = self[rows]
        subset.keeps_levels = True
        return subset

    def without_columns(self) -> "Table":
        """Only where these rows stand in the user's table."""
        bare = Table(np.empty((self._length, 0)))
        bare._rows, bare.index = self._rows, self.index
        return bare

    @property
    def series_labels(self) -> list[str] | None:
        """The labels of the values, if the user gave a pandas series. That may be one column or one row."""
        return list(map(str, self._source.index)) if self._rows is None and is_pandas_series(self._source) else None

    def as_one_row(self) -> "Table":
        """The other reading of a pandas series: its labels name the columns, and its name labels the row."""
        import pandas as pd

        series = self._source
        _refuse_repeated_names(self.series_labels or ())
        row = Table({label: [value] for label, value in zip(series.index, series.array, strict=True)})
        row.index = None if series.name is None else pd.Index([series.name])
        return row

    def renamed(self, names: tuple[str, ...]) -> "Table":
        other = copy.copy(self)
        other._set_names(names, [name in self.plain_numbers for name in self.names])
        other._columns, other._blocks = {}, {}
        return other

    @property
    def positions(self) -> Ints:
        """Where each row stands in the user's table."""
        return np.arange(self._length) if self._rows is None else self._rows

    def name_rows(self, mask: Array) -> str:
        return name_rows(self.positions[mask])

    def require(self, names: Sequence[str], purpose: str) -> None:
        if absent := [name for name in names if name not in self._position]:
            raise DataError(
                f"X has no column {listing([repr(name) for name in absent])}, which {purpose}."
                f"{suggest(absent[0], set(self.names) - set(names))} Its columns are: {listing(self.names)}."
            )

    def refuse_sparse(self, what: str, advice: str = "") -> None:
        """Raise for a sparse table. `what` is the subject of a sentence: the work that would make it dense."""
        if self.is_sparse:
            size = self._length * len(self.names) * 8 / 1e9
            cost = f" ({size:.1f} GB)" if size >= 0.1 else ""
            raise DataError(
                f"X is a sparse matrix, and {what} needs a dense one. Pass X.toarray(){cost}, or a dense copy of the "
                f"columns that matter.{advice}"
            )

    def column(self, name: str) -> Column:
        whole = self.whole_column(name)
        return whole if self._rows is None else whole[self._rows]

    def pandas_type(self, name: str) -> str:
        """The name of the type that the column has in pandas, or would have."""
        if isinstance(self._frame, PandasFrame):
            return str(self._frame.column(self._position[name]).dtype)
        column = self.whole_column(name)
        if column.levels is None:
            return str(column.values.dtype)
        return "category" if column.declared else "object"

    def whole_column(self, name: str) -> Column:
        """The column in the user's table, whatever subset this is."""
        j = self._position[name]
        if j not in self._columns:
            if self._frame is not None:
                values = self._frame.column(j)
            elif self.is_sparse:
                # Not kept, since many such columns would add up to the dense table.
                return Column(f"Column {name!r}", as_dense(self._source[:, [j]])[:, 0])
            else:
                values = self._source[self._keys[j]] if self.named else self._source[:, j]
            self._columns[j] = read_column(values, f"Column {name!r}")
        return self._columns[j]

    def block(self, names: Sequence[str], rows: Ints | None = None) -> Floats | SparseMatrix:
        """Columns from `plain_numbers` as one matrix, which may share memory with the user's data."""
        if self._rows is not None:
            rows = self._rows if rows is None else self._rows[rows]
        names = tuple(names)
        if names not in self._blocks:
            self._blocks[names] = self._read_block(names)
        return self._blocks[names] if rows is None else self._blocks[names][rows]

    def _read_block(self, names: tuple[str, ...]) -> Floats | SparseMatrix:
        if not names:
            return np.empty((self._length, 0))
        positions = None if names == self.names else [self._position[name] for name in names]
        if self._frame is not None:
            return self._frame.numbers(positions)
        matrix = self._source
        if self.is_sparse:
            return matrix if positions is None else matrix[:, positions].sorted_indices()
        if positions is not None:
            # Each way of picking columns is the faster one for its layout in memory.
            matrix = matrix.take(positions, axis=1) if matrix.flags.c_contiguous else matrix[:, positions]
        return np.asarray(matrix, dtype=np.float64)


def as_table(X: Any, y: Outcome | None = None) -> Table:
    """Wrap X, and check that its rows are those of `y`. None stands for a table with no columns."""
    if X is None:
        X = np.empty((1 if y is None else len(y), 0))
    table = X if isinstance(X, Table) else Table(X)
    if y is not None:
        if len(table) != len(y):
            raise DataError(f"X has {len(table):,} rows, but the outcome has {len(y):,}.")
        shared_index({"the outcome": y.index, "X": table.index})
    return table


def read_groups(groups: Any, y: Outcome, role: str) -> tuple[tuple[Any, ...], Ints]:
    """The labels of a grouping column, or of a table of them, and each row's position among those labels."""
    if isinstance(groups, Mapping) or len(getattr(groups, "shape", ())) == 2:
        table = Table(groups)
        columns, index = [table.column(name) for name in table.names], table.index
    else:
        columns, index = [read_argument(groups, role)], index_of(groups)
    if not columns or len(columns[0]) != len(y):
        rows = len(columns[0]) if columns else 0
        raise DataError(f"{role} has {rows:,} rows, but the outcome has {len(y):,}.")
    shared_index({"the outcome": y.index, role: index})
    return combine_labels([column.complete() for column in columns])


def _refuse_repeated_names(names: Sequence[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"X has several columns named {listing(twice)}. Give each its own name.")


def _mapping_length(columns: Mapping[Any, Any]) -> int:
    def length(key: Any, values: Any) -> int:
        return len(values if is_column(values) else read_column(values, f"Column {key!r}"))

    lengths = {str(key): length(key, values) for key, values in columns.items()}
    if len(set(lengths.values())) != 1:
        found = listing([f"{name}: {length:,}" for name, length in lengths.items()]) or "no columns"
        raise DataError(f"The columns of X must have one length, but X has {found}.")
    return next(iter(lengths.values()))


def _as_matrix(source: Any) -> Array:
    if hasattr(source, "toarray"):
        raise DataError("X is sparse, but not one of SciPy's matrices. Convert it to a scipy.sparse.csr_array.")
    if isinstance(source, np.ma.MaskedArray):
        source = np.where(np.ma.getmaskarray(source), np.nan, source.data)
    try:
        matrix = np.asarray(source)
    except ValueError:
        raise DataError("The rows of X have different lengths.") from None
    if matrix.dtype.kind == "U" and not isinstance(source, np.ndarray):
        matrix = np.asarray(source, dtype=object)
    if matrix.ndim != (1 if matrix.dtype.names else 2):
        raise DataError(
            f"X must be a table of rows and columns, but has shape {matrix.shape}. Use X.reshape(-1, 1) for "
            "one predictor, or X.reshape(1, -1) for one row."
        )
    return matrix
