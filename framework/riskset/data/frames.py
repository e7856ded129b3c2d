"""Data frames and series of other libraries, as NumPy arrays.

narwhals says what an object is, and reads polars and Arrow. pandas' columns are NumPy arrays already, so they are read
directly. narwhals is imported only when something other than an array or a plain Python value arrives.
"""

import re
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from riskset.errors import DataError
from riskset.numerics.arrays import Floats

PLAIN_TYPES = (np.ndarray, list, tuple, dict, range, str, type(None), Number, Mapping)


class PandasFrame:
    """A pandas data frame, read by column position.

    Attributes:
        keys: The column labels.
        plain_numbers: For each column, whether `numbers` can read it.
    """

    def __init__(self, frame: Any) -> None:
        self._frame, self.keys, self.index = frame, list(frame.columns), frame.index
        self.plain_numbers = [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes]

    def __len__(self) -> int:
        return len(self.index)

    def column(self, position: int) -> Any:
        return self._frame[self.keys[position]]

    def numbers(self, positions: Sequence[int] | None) -> Floats:
        """Rows × the chosen columns, or all of them."""
        chosen = self._frame if positions is None else self._frame.iloc[:, positions]
        return chosen.to_numpy(dtype=np.float64)


class NarwhalsFrame:
    """As `PandasFrame`, for polars, Arrow and whatever else narwhals reads. These have no row labels."""

    index = None

    def __init__(self, frame: Any) -> None:
        self._frame, self.keys = frame, frame.columns
        self.plain_numbers = [dtype.is_float() or dtype.is_integer() for dtype in frame.schema.dtypes()]

    def __len__(self) -> int:
        return len(self._frame)

    def column(self, position: int) -> Any:
        return self._frame.get_column(self.keys[position])

    def numbers(self, positions: Sequence[int] | None) -> Floats:
        chosen = self._frame if positions is None else self._frame[:, positions]
        return np.asarray(chosen.to_numpy(), dtype=np.float64)


def as_frame(source: Any) -> PandasFrame | NarwhalsFrame | None:
    """A frame, a lazy frame or a series as a frame in memory; None for anything else."""
    if isinstance(source, PLAIN_TYPES):
        return None
    import narwhals as nw

    if nw.dependencies.is_pandas_dataframe(source):
        return PandasFrame(source)
    if nw.dependencies.is_pandas_series(source):
        return PandasFrame(source.to_frame())
    try:
        frame = nw.from_native(source, pass_through=True, allow_series=True)
        if (
            frame is source
            and hasattr(source, "__arrow_c_stream__")
            and not isinstance(frame, nw.DataFrame | nw.Series)
        ):
            frame = nw.from_arrow(source, backend="pyarrow")  # Such as a record batch.
    except nw.exceptions.DuplicateError as error:
        raise DataError(f"X has several columns of one name. Give each its own. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series):
        frame = frame.to_frame()
    return NarwhalsFrame(_without_pandas_index(frame)) if isinstance(frame, nw.DataFrame) else None


def _without_pandas_index(frame: Any) -> Any:
    """Arrow stores the row labels of a pandas frame as columns. They are no more predictors than they were in pandas.

    Arrow's schema says which they are. polars forgets that, but keeps the name that an unnamed index was given.
    """
    declared = frame.to_native().schema.pandas_metadata if frame.implementation.is_pyarrow() else None
    index = declared.get("index_columns", []) if declared else []
    labels = [name for name in frame.columns if name in index or re.fullmatch(r"__index_level_\d+__", str(name))]
    return frame.drop(labels) if labels else frame


def is_pandas_index(value: Any) -> bool:
    if isinstance(value, PLAIN_TYPES):
        return False
    from narwhals import dependencies

    return dependencies.is_pandas_index(value)


def is_pandas_series(value: Any) -> bool:
    if isinstance(value, PLAIN_TYPES):
        return False
    from narwhals import dependencies

    return dependencies.is_pandas_series(value)


def index_of(value: Any) -> Any:
    """The row labels of a pandas frame or series, or None."""
    if isinstance(value, PLAIN_TYPES):
        return None
    from narwhals import dependencies

    return value.index if dependencies.is_pandas_series(value) or dependencies.is_pandas_dataframe(value) else None


def shared_index(indexes: Mapping[str, Any]) -> Any:
    """The one index that several inputs have. Rows are paired by position, so the labels must agree."""
    found = [(name, index) for name, index in indexes.items() if index is not None]
    for name, index in found[1:]:
        if not index.equals(found[0][1]):
            raise DataError(
                f"The pandas index of {name} differs from that of {found[0][0]}, so their rows may not be "
                "the same subjects. Align them first (for example with .loc or .reindex), or pass "
                ".to_numpy() to pair the rows by position."
            )
    return found[0][1] if found else None


def unpack_series(values: Any) -> tuple[Any, Sequence[Any] | None]:
    """A column of any library as (its values, None), or if it is categorical as (its codes, its declared levels).

    The code of a missing value is −1. What is no series comes back as it is.
    """
    if isinstance(values, PLAIN_TYPES):
        return values, None
    import narwhals as nw

    pandas, arrow = nw.dependencies.get_pandas(), nw.dependencies.get_pyarrow()
    if pandas and isinstance(values, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        return _unpack_pandas(values)
    if arrow and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    series = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(series, nw.DataFrame) and series.shape[1] == 1:
        return unpack_series(series[:, 0].to_native())
    if not isinstance(series, nw.Series):
        return values, None
    if series.dtype == nw.Categorical and series.implementation.is_pyarrow():
        coded = series.to_native().combine_chunks()
        return coded.indices.cast("int64").fill_null(-1).to_numpy(), coded.dictionary.to_pylist()
    if series.dtype in (nw.Categorical, nw.Enum):
        # polars keeps an order only for an Enum.
        text = series.cast(nw.String)
        levels = series.dtype.categories if isinstance(series.dtype, nw.Enum) else sorted(text.drop_nulls().unique())
        code_of = {level: code for code, level in enumerate(levels)} | {None: -1}
        return np.fromiter(map(code_of.__getitem__, text.to_list()), dtype=np.intp, count=len(text)), levels
    if series.dtype.is_integer() and series.null_count():
        return series.to_list(), None  # As floats, long identifiers would lose their last digits.
    return series.to_numpy(), None


def _unpack_pandas(values: Any) -> tuple[Any, Sequence[Any] | None]:
    import pandas as pd

    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        return np.asarray(values), None
    array = values.array if isinstance(values, pd.Series | pd.Index) else values
    if isinstance(dtype, pd.CategoricalDtype):
        return array.codes, dtype.categories.tolist()
    if isinstance(dtype, pd.ArrowDtype):
        return unpack_series(array.__arrow_array__())
    if dtype.kind in "iu" and array.isna().any():
        return array.tolist(), None
    return np.asarray(array), None
